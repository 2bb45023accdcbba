// SPDX-License-Identifier: GPL-2.0
/* Changes to a pool on ZFS. */
#include "lib/base/device.h"
#include "lib/volume/property.h"
#include "lib/volume/reservation.h"
#include "lib/volume/size.h"
#include "lib/volume/steps.h"
#include "lib/volume/zfs.h"

#define DEFAULT_VOLBLOCKSIZE "16384"

static char *snapshot_of(const struct order *order, const struct zvol *zvol)
{
	return format("%s@%s", zvol->dataset, order->request.snapshot);
}

/* The settings go onto the zvol as it is made, so a kill cannot part the two. */
static int zfs_create(const struct order *order, const struct zvol *zvol,
		      const struct volume_options *options,
		      struct export_config *export)
{
	char *wish __autofree = NULL;
	const char *block = volume_option(options, VOLUME_VOLBLOCKSIZE) ?:
				    DEFAULT_VOLBLOCKSIZE;
	bool thin = volume_option_is(options, VOLUME_PROVISIONING, "thin");
	DECLARE_WORDS(argv);
	struct size size;
	int err;

	size = size_plan(order->request.size, export->block_size,
			 strtoull(block, NULL, 10));
	export->exact_size = exact_size_usable(size.exact);
	wish = property_wish(export);
	words_split(&argv, thin ? "zfs create -s" : "zfs create", " ");
	if (!thin && !volume_option_is(options, VOLUME_PROVISIONING, "thick"))
		argv_add_property(&argv, RESERVATION_MARK, "on");
	argv_add_property(&argv, "volblocksize", block);
	argv_add_property(&argv, "compression",
			  volume_option(options, VOLUME_COMPRESSION));
	argv_add_property(&argv, EXPORT_PROPERTY, wish);
	argv_add_usual(&argv, zvol->pool);
	words_add(&argv, "-V");
	words_add(&argv, number_text(size.volsize).s);
	words_add(&argv, zvol->dataset);
	err = run_with_room(order, zvol->pool, words_argv(&argv));
	if (err == -ENOSPC && !thin)
		return explain_no_room(zvol, size.volsize, "use --sparse");
	return err ? dataset_check_unlocked(zvol->pool->dataset) ?: err : 0;
}

/* The step that comes first cannot be taken back, so this foresees what can fail. */
static int check_growth(const struct zvol *zvol, uint64_t volsize)
{
	uint64_t more = volsize - row_u64(zvol->row, "size");
	struct pool_space space;
	int err = dataset_check_unlocked(zvol->dataset);

	if (!err && row_is(zvol->row, "read_only"))
		err = fail(EROFS, "%s is read-only", zvol->name);
	if (err || !streq(row_text(zvol->row, "provisioning"), "thick"))
		return err;
	err = pool_space(zvol->pool, ZFS_TIMEOUT_MS, &space);
	return err || more < space.available ?
		       err :
		       explain_no_room(zvol, volsize,
				       "run 'rbdma volume thin' first");
}

/*
 * The export gets its exact size first, or hosts would see the whole of the new
 * last block and then a disk that shrinks. ZFS grows a reservation with the zvol.
 */
static int zfs_resize(const struct order *order, const struct zvol *zvol)
{
	char *volsize __autofree = NULL;
	struct size size = size_plan_for(zvol->row, order->request.size);
	int err = check_growth(zvol, size.volsize) ?:
			  volume_set_exact_size(order, zvol, size.exact);

	if (err)
		return err;
	volsize = format("volsize=%ju", (uintmax_t)size.volsize);
	err = run_with_room(order, zvol->pool,
			    ARGV("zfs", "set", volsize, zvol->dataset));
	if (err == -ENOSPC &&
	    !streq(row_text(zvol->row, "provisioning"), "thin"))
		return explain_no_room(zvol, size.volsize,
				       "run 'rbdma volume thin' first");
	return err;
}

static int zfs_rename(const struct zvol *old, const struct zvol *next)
{
	return zfs_run(ARGV("zfs", "rename", old->dataset, next->dataset));
}

static int zfs_remove(const struct zvol *zvol, bool with_snapshots)
{
	return zfs_run(with_snapshots ?
			       ARGV("zfs", "destroy", "-r", zvol->dataset) :
			       ARGV("zfs", "destroy", zvol->dataset));
}

static int zfs_snapshot(const struct order *order,
			const struct zvol *const *zvols, size_t count,
			bool paused)
{
	DECLARE_WORDS(argv);

	words_split(&argv, "zfs snapshot", " ");
	for (size_t i = 0; i < count; i++)
		if (zvols[i]->right != RIGHT_CHANGE)
			argv_add_property(&argv, OWNER_MARK,
					  order->request.host);
	for (size_t i = 0; i < count; i++)
		words_addf(&argv, "%s@%s", zvols[i]->dataset,
			   order->request.snapshot);
	return paused ? zfs_run(words_argv(&argv)) :
			run_with_room(order, zvols[0]->pool, words_argv(&argv));
}

/*
 * ZFS counts a write only once its transaction group has ended. Blocks that were
 * only discarded do not count as written, so the sizes are compared too.
 */
static int zfs_is_unchanged(const struct order *order, const struct zvol *zvol)
{
	char *snapshot __autofree = snapshot_of(order, zvol);
	char *bytes __autofree = dataset_property(snapshot, "referenced");
	char *written __autofree = format("written@%s", snapshot);
	int err = zfs_sync(zvol->dataset);

	if (err)
		return err;
	return dataset_has(zvol->dataset, written, "0") &&
	       dataset_has(zvol->dataset, "referenced", bytes);
}

static int zfs_remove_snapshot(const struct order *order,
			       const struct zvol *zvol)
{
	char *snapshot __autofree = snapshot_of(order, zvol);

	return zfs_run(ARGV("zfs", "destroy", snapshot));
}

/*
 * "zfs rollback -r" destroys the later snapshots one by one, and stops at one that
 * is being sent. A range goes as a whole or not at all.
 */
static int destroy_later(const struct zvol *zvol, const char *name)
{
	struct json_object *snapshot;
	bool later = false;
	int err = 0;

	for_each_row(snapshot, row_get(zvol->row, "snapshots")) {
		char *range __autofree = format("%s@%s%%", zvol->dataset,
						row_text(snapshot, "name"));

		if (later) {
			err = zfs_run(ARGV("zfs", "destroy", range));
			break;
		}
		later = streq(row_text(snapshot, "name"), name);
	}
	if (err == -EBUSY)
		error_hint("Some snapshot is being sent or copied.");
	return err;
}

static int zfs_rollback(const struct order *order, const struct zvol *zvol)
{
	char *snapshot __autofree = snapshot_of(order, zvol);
	int err = destroy_later(zvol, order->request.snapshot);

	return err   ?:
		       run_with_room(order, zvol->pool,
				     order->request.force ?
					     ARGV("zfs", "rollback", "-r",
						  snapshot) :
					     ARGV("zfs", "rollback", snapshot));
}

static int zfs_clone(const struct order *order, const struct zvol *source,
		     const struct zvol *clone)
{
	const struct request *request = &order->request;
	DECLARE_WORDS(argv);

	words_split(&argv, "zfs clone", " ");
	if (request->read_only)
		argv_add_property(&argv, CLONER_MARK, request->host);
	argv_add_property(&argv, "readonly", request->read_only ? "on" : "off");
	argv_add_property(&argv, "compression",
			  volume_option(&clone->pool->defaults,
					VOLUME_COMPRESSION));
	argv_add_usual(&argv, clone->pool);
	words_addf(&argv, "%s@%s", source->dataset, request->snapshot);
	words_add(&argv, clone->dataset);
	return dataset_check_unlocked(source->dataset) ?:
		       run_with_room(order, clone->pool, words_argv(&argv));
}

const struct steps zfs_steps = {
	.create = zfs_create,
	.resize = zfs_resize,
	.rename = zfs_rename,
	.remove = zfs_remove,
	.snapshot = zfs_snapshot,
	.is_unchanged = zfs_is_unchanged,
	.remove_snapshot = zfs_remove_snapshot,
	.rollback = zfs_rollback,
	.clone = zfs_clone,
};
