// SPDX-License-Identifier: GPL-2.0
/* The operations that change volumes, on the server. */
#include "lib/device.h"
#include "lib/program.h"
#include "volume/volume.h"

/* The property by which a second try knows a rename that is done. */
#define OLD_NAME "rbdma:old-name"

static bool is_set(struct json_object *row, const char *key)
{
	return json_object_get_boolean(row_get(row, key));
}

static uint64_t zvol_size(const struct zvol *zvol)
{
	return json_object_get_uint64(row_get(zvol->row, "size"));
}

static char *snapshot_dataset(const struct zvol *zvol,
			      const struct request *request)
{
	return format("%s@%s", zvol->dataset, request->snapshot);
}

static int need_zvol(struct zvol *zvol, const struct order *order)
{
	int err = zvol_find(zvol, order, order->request.name);

	if (err || zvol->row)
		return err;
	return fail(ENOENT, "there is no volume %s", order->request.name);
}

static int need_snapshot(struct zvol *zvol, const struct order *order)
{
	const char *name = order->request.snapshot;
	int err = need_zvol(zvol, order);

	if (err || zvol_snapshot(zvol, name))
		return err;
	return fail(ENOENT, "%s has no snapshot %s", zvol->name, name);
}

static int choose_pool(struct zvol *zvol, const struct order *order)
{
	for (size_t i = 0; i < order->config.pool_count; i++) {
		const struct pool *pool = &order->config.pool[i];

		if (!may_change(order, pool))
			continue;
		if (zvol->pool)
			return fail(
				EINVAL,
				"there are several pools, so --pool is needed");
		zvol_name(zvol, pool, order->request.name);
	}
	return 0;
}

/* With volmode=dev, the server looks for no partitions in it. */
static int create_zvol(struct zvol *zvol, const struct order *order)
{
	int err = choose_pool(zvol, order);

	if (err)
		return err;
	/* A removal that was cut short has left the export of another zvol. */
	if (volume_own_export(order, zvol->name))
		return fail(EEXIST,
			    "the removal of %s is unfinished; run it again",
			    zvol->name);
	err = volume_check_name(order, zvol->name);
	if (err)
		return err;
	return zfs_run(ARGV("zfs", "create", "-s", "-b",
			    number_text(VOLUME_BLOCK_SIZE).s, "-o",
			    "volmode=dev", "-V",
			    number_text(order->request.size).s, zvol->dataset));
}

int op_create(struct order *order)
{
	const struct request *request = &order->request;
	DECLARE_ZVOL(zvol);
	int err = zvol_find(&zvol, order, request->name);

	if (err)
		return err;
	if (!zvol.row)
		err = create_zvol(&zvol, order);
	else if (zvol_size(&zvol) != request->size ||
		 row_get(zvol.row, "origin"))
		err = fail(EEXIST,
			   "volume %s exists, with another size or as a clone",
			   zvol.name);
	return err ?: volume_export(order, &zvol, NULL, false);
}

/* Those that come after the one named @first, or all, would be destroyed. */
static int check_snapshots(const struct zvol *zvol, const char *first,
			   bool force)
{
	struct json_object *snapshot;
	bool doomed = !first;

	for_each_row(snapshot, row_get(zvol->row, "snapshots")) {
		const char *name = row_text(snapshot, "name");

		if (doomed && is_set(snapshot, "cloned"))
			return fail(EBUSY, "%s@%s has clones", zvol->name,
				    name);
		if (doomed && !force) {
			error_set("that would destroy the snapshot %s@%s",
				  zvol->name, name);
			error_hint("Remove it first, or use --force.");
			return -EBUSY;
		}
		doomed = doomed || streq(name, first);
	}
	return 0;
}

static int remove_snapshot(const struct zvol *zvol,
			   const struct request *request)
{
	struct json_object *snapshot =
		zvol->row ? zvol_snapshot(zvol, request->snapshot) : NULL;
	char *dataset __autofree = snapshot ? snapshot_dataset(zvol, request) :
					      NULL;

	if (snapshot && is_set(snapshot, "cloned"))
		return fail(EBUSY, "%s@%s has clones", zvol->name,
			    request->snapshot);
	return snapshot ? zfs_run(ARGV("zfs", "destroy", dataset)) : 0;
}

/* The export goes last, so that it keeps its settings if the zvol stays. */
int op_remove(struct order *order)
{
	const struct request *request = &order->request;
	DECLARE_ZVOL(zvol);
	int err = zvol_find(&zvol, order, request->name);

	if (err || *request->snapshot)
		return err ?: remove_snapshot(&zvol, request);
	if (zvol.row) {
		err = check_snapshots(&zvol, NULL, request->force) ?:
			      volume_stop(order, &zvol);
		if (err)
			return err;
		err = zfs_run(
			request->force ?
				ARGV("zfs", "destroy", "-r", zvol.dataset) :
				ARGV("zfs", "destroy", zvol.dataset));
		if (err)
			return volume_start(order, &zvol, err);
	}
	return volume_unexport(order, request->name);
}

int op_resize(struct order *order)
{
	char *size __autofree =
		format("volsize=%s", number_text(order->request.size).s);
	DECLARE_ZVOL(zvol);
	int err = need_zvol(&zvol, order);

	if (!err && order->request.size < zvol_size(&zvol))
		return fail(EINVAL, "%s has %s, and cannot shrink", zvol.name,
			    bytes_text(zvol_size(&zvol)).s);
	return err ?: zfs_run(ARGV("zfs", "set", size, zvol.dataset));
}

/* ZFS includes all that the zvol has acknowledged, flushed or not. */
int op_snapshot(struct order *order)
{
	char *dataset __autofree = NULL;
	const struct request *request = &order->request;
	DECLARE_ZVOL(zvol);
	int err = need_zvol(&zvol, order);

	if (err)
		return err;
	if (zvol_snapshot(&zvol, request->snapshot)) {
		note("%s@%s exists, and stays as it is", zvol.name,
		     request->snapshot);
		return 0;
	}
	dataset = snapshot_dataset(&zvol, request);
	if (!request->force)
		err = volume_await_replay(order, &zvol);
	return err ?: zfs_run(ARGV("zfs", "snapshot", dataset));
}

int op_rollback(struct order *order)
{
	char *dataset __autofree = NULL;
	const struct request *request = &order->request;
	DECLARE_ZVOL(zvol);
	int err = need_snapshot(&zvol, order);

	if (!err)
		err = check_snapshots(&zvol, request->snapshot, request->force) ?:
			      volume_stop(order, &zvol);
	if (err)
		return err;
	dataset = snapshot_dataset(&zvol, request);
	err = zfs_run(request->force ? ARGV("zfs", "rollback", "-r", dataset) :
				       ARGV("zfs", "rollback", dataset));
	return volume_start(order, &zvol, err);
}

int op_clone(struct order *order)
{
	char *origin __autofree =
		format("%s@%s", order->request.name, order->request.snapshot);
	char *dataset __autofree = NULL;
	const struct request *request = &order->request;
	DECLARE_ZVOL(source);
	DECLARE_ZVOL(clone);
	int err = need_snapshot(&source, order) ?:
			  zvol_find(&clone, order, request->target);

	if (err)
		return err;
	if (clone.row && (!streq(row_text(clone.row, "origin"), origin) ||
			  is_set(clone.row, "read_only") != request->read_only))
		return fail(EEXIST, "volume %s exists, and is not such a clone",
			    clone.name);
	if (!clone.row) {
		err = volume_check_name(order, request->target);
		if (err)
			return err;
		zvol_name(&clone, source.pool, request->target);
		dataset = snapshot_dataset(&source, request);
		err = zfs_run(ARGV("zfs", "clone", "-o", "volmode=dev", "-o",
				   request->read_only ? "readonly=on" :
							"readonly=off",
				   dataset, clone.dataset));
	}
	return err ?: volume_export(order, &clone, NULL, request->read_only);
}

static bool was_named(const struct zvol *zvol, const char *name)
{
	char *old __autofree = dataset_property(zvol->dataset, OLD_NAME);

	return old && streq(old, name);
}

static int rename_zvol(const struct order *order, const struct zvol *old,
		       struct zvol *next)
{
	char *mark __autofree = format(OLD_NAME "=%s", old->name);
	int err;

	if (next->row || config_export(&order->config, order->request.target))
		return fail(EEXIST, "the name %s is taken",
			    order->request.target);
	zvol_name(next, old->pool, order->request.target);
	err = volume_stop(order, old);
	if (err)
		return err;
	err = zfs_run(ARGV("zfs", "set", mark, old->dataset)) ?:
		      zfs_run(ARGV("zfs", "rename", old->dataset,
				   next->dataset));
	if (err)
		return volume_start(order, old, err);
	next->row = json_object_get(old->row);
	return 0;
}

/* The old export goes last, since it has the settings for the new one. */
int op_rename(struct order *order)
{
	const struct request *request = &order->request;
	DECLARE_ZVOL(next);
	DECLARE_ZVOL(old);
	int err = zvol_find(&old, order, request->name) ?:
			  zvol_find(&next, order, request->target);

	if (!err && !old.row && (!next.row || !was_named(&next, request->name)))
		return fail(ENOENT, "there is no volume %s", request->name);
	if (!err && old.row)
		err = rename_zvol(order, &old, &next);
	if (!err)
		err = volume_export(order, &next,
				    volume_own_export(order, request->name),
				    is_set(next.row, "read_only"));
	return err ?: volume_unexport(order, request->name);
}
