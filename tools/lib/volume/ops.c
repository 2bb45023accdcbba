// SPDX-License-Identifier: GPL-2.0
/* The operations that change volumes, on the server. */
#include <time.h>

#include "lib/base/device.h"
#include "lib/base/program.h"
#include "lib/volume/reservation.h"
#include "lib/base/zfs_history.h"
#include "lib/volume/order.h"
#include "lib/volume/sync.h"
#include "lib/volume/zfs.h"

/* By this property a rename that is run again knows that it is done. */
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
		return err ?: volume_check_same(order, zvol);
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

		if (pool_right(order, pool) != RIGHT_CHANGE)
			continue;
		if (zvol->pool)
			return fail(
				EINVAL,
				"there are several pools, so --pool is needed");
		zvol_name(zvol, pool, order->request.name);
	}
	return zvol->pool ? 0 : fail(EACCES, "the pool has just been removed");
}

/* ZFS counts a write in its properties only once its transaction group ends. */
static int sync_pool(const struct pool *pool)
{
	struct text name = dataset_pool(pool->dataset);

	return zfs_run(ARGV("zpool", "sync", name.s));
}

/* The pool's lock keeps a volume from being made anew after it has been listed. */
static int end_reservations(const struct order *order, const struct pool *pool)
{
	int lock __autoclose = pool_lock(pool->dataset, TURN_WAIT_MS);
	DECLARE_LISTING(listing);

	if (lock < 0)
		return lock;
	return listing_take(&listing, pool->dataset, NULL, 0) ?:
		       reservations_end(&order->config, &listing);
}

/*
 * Runs a step that needs space. If there is none, this ends the reservations that
 * rbdmad is about to end anyway, and tries again.
 */
static int run_with_room(const struct order *order, const struct pool *pool,
			 const char *const argv[])
{
	int err = zfs_run(argv);

	if (err != -ENOSPC)
		return err;
	return sync_pool(pool)			     ?:
		       end_reservations(order, pool) ?:
						       zfs_run(argv);
}

/*
 * Runs "zfs create" or "zfs clone". With volmode=dev, the server looks for no
 * partitions in the zvol. It must not inherit sync=disabled, under which it
 * would ignore its guest's flushes.
 */
static int make_zvol(const struct order *order, const struct zvol *zvol,
		     const char *verb, const char *const arguments[])
{
	char *sync __autofree = dataset_property(zvol->pool->dataset, "sync");
	const char *argv[16] = { "zfs", verb, "-o", "volmode=dev" };
	size_t count = 4;

	if (sync && streq(sync, "disabled")) {
		argv[count++] = "-o";
		argv[count++] = "sync=standard";
	}
	while (*arguments)
		argv[count++] = *arguments++;
	argv[count] = zvol->dataset;
	return run_with_room(order, zvol->pool, argv);
}

static int explain_no_room(const struct zvol *zvol, uint64_t size,
			   const char *otherwise)
{
	DECLARE_JSON(space, row_new());
	int err = pool_row(space, zvol->pool);

	if (err)
		return err;
	error_set(
		"pool %s has %s free, too little to reserve %s for %s",
		zvol->pool->name,
		bytes_text(json_object_get_uint64(row_get(space, "available")))
			.s,
		bytes_text(size).s, zvol->name);
	error_hint("Make room. If nothing is to be copied onto it, %s.",
		   otherwise);
	return -ENOSPC;
}

static int create_zvol(struct zvol *zvol, const struct order *order)
{
	static const char mark[] = RESERVATION_MARK "=on";
	const struct request *request = &order->request;
	struct text block = number_text(VOLUME_BLOCK_SIZE);
	struct text size = number_text(request->size);
	int err = choose_pool(zvol, order);

	if (err)
		return err;
	/* The export of a zvol that is missing waits for that to come back. */
	if (volume_own_export(order, zvol->name))
		return fail(
			EEXIST,
			"the zvol of %s is missing; to give it up, run 'rbdma volume rm'",
			zvol->name);
	err = volume_check_name(order, zvol->name);
	if (err)
		return err;
	err = make_zvol(order, zvol, "create",
			request->sparse ?
				ARGV("-s", "-b", block.s, "-V", size.s) :
				ARGV("-o", mark, "-b", block.s, "-V", size.s));
	if (err == -ENOSPC && !request->sparse)
		return explain_no_room(zvol, request->size, "use --sparse");
	return err ? dataset_check_unlocked(zvol->pool->dataset) ?: err : 0;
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
	else
		err = volume_check_same(order, &zvol);
	return err ?: volume_export(order, &zvol);
}

/* Checks the snapshots that would be destroyed: those after @first, or all. */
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
	char *dataset __autofree = snapshot_dataset(zvol, request);

	if (is_set(zvol_snapshot(zvol, request->snapshot), "cloned"))
		return fail(EBUSY, "%s@%s has clones", zvol->name,
			    request->snapshot);
	return zfs_run(ARGV("zfs", "destroy", dataset));
}

/* An export may have outlived its zvol. */
static bool has_any_left(const struct order *order, const struct zvol *zvol)
{
	const struct request *request = &order->request;

	if (*request->snapshot)
		return zvol->row && zvol_snapshot(zvol, request->snapshot);
	return zvol->row || volume_own_export(order, request->name);
}

int op_remove(struct order *order)
{
	const struct request *request = &order->request;
	DECLARE_ZVOL(zvol);
	int err = zvol_find(&zvol, order, request->name);

	if (err)
		return err;
	/* Nothing is left to remove. The host decides whether that is an error. */
	if (!has_any_left(order, &zvol)) {
		row_bool(rows_add(order->rows), "missing", true);
		return 0;
	}
	if (!zvol.row)
		return volume_unexport(order, request->name);
	err = volume_check_same(order, &zvol);
	if (err || *request->snapshot)
		return err ?: remove_snapshot(&zvol, request);
	err = check_snapshots(&zvol, NULL, request->force) ?:
		      volume_hold(order, &zvol);
	if (err)
		return err;
	err = zfs_run(request->force ?
			      ARGV("zfs", "destroy", "-r", zvol.dataset) :
			      ARGV("zfs", "destroy", zvol.dataset));
	if (!err) {
		json_object_put(zvol.row);
		zvol.row = NULL;
	}
	return volume_release(order, &zvol, err);
}

int op_resize(struct order *order)
{
	char *size __autofree =
		format("volsize=%s", number_text(order->request.size).s);
	DECLARE_ZVOL(zvol);
	int err = need_zvol(&zvol, order);

	if (err)
		return err;
	if (order->request.size < zvol_size(&zvol))
		return fail(EINVAL, "%s has %s, and cannot shrink", zvol.name,
			    bytes_text(zvol_size(&zvol)).s);
	/* ZFS grows a reservation along with the zvol. */
	err = dataset_check_unlocked(zvol.dataset) ?:
		      run_with_room(order, zvol.pool,
				    ARGV("zfs", "set", size, zvol.dataset));
	if (err == -ENOSPC && is_set(zvol.row, "reserved"))
		return explain_no_room(&zvol, order->request.size,
				       "run 'rbdma volume thin' first");
	return err;
}

int op_thin(struct order *order)
{
	DECLARE_ZVOL(zvol);
	int err = need_zvol(&zvol, order);

	if (err || !is_set(zvol.row, "reserved"))
		return err;
	return reservation_end(zvol.dataset);
}

static bool property_is(const char *dataset, const char *name,
			const char *value)
{
	char *actual __autofree = dataset_property(dataset, name);

	return actual && value && streq(actual, value);
}

/*
 * A snapshot that equals the volume is what was asked for, as when the command
 * is repeated. Blocks that were only discarded do not count as written.
 */
static int check_unchanged(const struct zvol *zvol, const char *name,
			   const char *dataset)
{
	char *bytes __autofree = dataset_property(dataset, "referenced");
	char *written __autofree = format("written@%s", name);
	int64_t created = json_object_get_int64(
		row_get(zvol_snapshot(zvol, name), "created"));
	int err = sync_pool(zvol->pool);

	if (err)
		return err;
	if (property_is(zvol->dataset, written, "0") &&
	    property_is(zvol->dataset, "referenced", bytes)) {
		note("%s@%s exists, and %s has not changed since", zvol->name,
		     name, zvol->name);
		return 0;
	}
	error_set("%s@%s exists, from %jd s ago, and %s has changed since",
		  zvol->name, name, (intmax_t)(time(NULL) - created),
		  zvol->name);
	error_hint("Use another name, or remove that snapshot first.");
	return -EEXIST;
}

/* ZFS includes all that the zvol has acknowledged, flushed or not. */
int op_snapshot(struct order *order)
{
	char *dataset __autofree = NULL;
	const struct request *request = &order->request;
	DECLARE_ZVOL(zvol);
	int err = need_zvol(&zvol, order);

	if (!err && !request->force)
		err = volume_await_replay(order, &zvol);
	if (err)
		return err;
	dataset = snapshot_dataset(&zvol, request);
	if (zvol_snapshot(&zvol, request->snapshot))
		return check_unchanged(&zvol, request->snapshot, dataset);
	return run_with_room(order, zvol.pool,
			     ARGV("zfs", "snapshot", dataset));
}

int op_rollback(struct order *order)
{
	char *dataset __autofree = NULL;
	const struct request *request = &order->request;
	DECLARE_ZVOL(zvol);
	int err = need_snapshot(&zvol, order);

	if (!err)
		err = check_snapshots(&zvol, request->snapshot, request->force) ?:
			      volume_hold(order, &zvol);
	if (err)
		return err;
	dataset = snapshot_dataset(&zvol, request);
	err = run_with_room(order, zvol.pool,
			    request->force ?
				    ARGV("zfs", "rollback", "-r", dataset) :
				    ARGV("zfs", "rollback", dataset));
	return volume_release(order, &zvol, err);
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
	dataset = snapshot_dataset(&source, request);
	if (!clone.row) {
		zvol_name(&clone, source.pool, request->target);
		err = volume_check_name(order, request->target) ?:
			      dataset_check_unlocked(source.dataset);
		if (!err)
			err = make_zvol(order, &clone, "clone",
					ARGV("-o",
					     request->read_only ?
						     "readonly=on" :
						     "readonly=off",
					     dataset));
	}
	return err ?: volume_export(order, &clone);
}

/* The export keeps its id and its settings, since those go with the zvol. */
static int rename_zvol(const struct order *order, const struct zvol *old,
		       struct zvol *next)
{
	char *mark __autofree = format(OLD_NAME "=%s", old->name);
	int err;

	if (next->row || config_export(&order->config, order->request.target))
		return fail(EEXIST, "the name %s is taken",
			    order->request.target);
	zvol_name(next, old->pool, order->request.target);
	err = volume_check_same(order, old) ?: volume_hold(order, old);
	if (err)
		return err;
	err = zfs_run(ARGV("zfs", "set", mark, old->dataset)) ?:
		      zfs_run(ARGV("zfs", "rename", old->dataset,
				   next->dataset));
	next->row = json_object_get(old->row);
	return volume_release(order, err ? old : next, err);
}

int op_rename(struct order *order)
{
	const struct request *request = &order->request;
	DECLARE_ZVOL(next);
	DECLARE_ZVOL(old);
	int err = zvol_find(&old, order, request->name) ?:
			  zvol_find(&next, order, request->target);

	if (err || old.row)
		return err ?: rename_zvol(order, &old, &next);
	if (!next.row || !property_is(next.dataset, OLD_NAME, request->name))
		return fail(ENOENT, "there is no volume %s", request->name);
	return volume_export(order, &next);
}
