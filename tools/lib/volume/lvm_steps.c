// SPDX-License-Identifier: GPL-2.0
/* Changes to an LVM thin pool. lvm.h says how its volumes are named. */
#include "lib/base/program.h"
#include "lib/volume/lvm.h"
#include "lib/volume/property.h"
#include "lib/volume/size.h"
#include "lib/volume/steps.h"

static void add_mark(struct words *argv, const char *key, const char *value)
{
	char *tag __autofree = lvm_tag(key, value);

	if (streq(value, "-"))
		return;
	words_add(argv, "--addtag");
	words_add(argv, tag);
}

static void note_rounding(const struct zvol *zvol, uint64_t size)
{
	DECLARE_VOLUME_GROUP(group);
	const struct lv *lv;

	volume_group_read(&group, zvol->dataset, 0);
	lv = lv_find(&group, zvol->name);
	if (lv && lv->size != size)
		note("%s has %s, as LVM rounds up to whole extents", zvol->name,
		     bytes_text(lv->size).s);
}

static int lvm_create(const struct order *order, const struct zvol *zvol,
		      const struct volume_options *options,
		      struct export_config *export)
{
	char *pool __autofree = lv_path(zvol->dataset, zvol->pool->thin_pool);
	char *wish __autofree = property_wish(export);
	uint64_t size = size_plan(order->request.size, 0, 0).bytes;
	DECLARE_WORDS(argv);
	int err = check_thin_room(zvol, size, options);

	if (err)
		return err;
	words_split(&argv, "lvcreate -y -n", " ");
	words_add(&argv, zvol->name);
	words_addf(&argv, "--virtualsize=%jub", (uintmax_t)size);
	words_addf(&argv, "--thinpool=%s", pool);
	add_mark(&argv, EXPORT_PROPERTY, wish);
	err = lvm_run(words_argv(&argv));
	if (!err)
		note_rounding(zvol, size);
	return err;
}

static int lvm_resize(const struct order *order, const struct zvol *zvol)
{
	char *option __autofree = NULL;
	uint64_t size = size_plan(order->request.size, 0, 0).bytes;
	int err;

	option = format("--size=%jub", (uintmax_t)size);
	err = lvm_run(ARGV("lvextend", option, zvol->dataset));
	if (!err)
		note_rounding(zvol, size);
	return err;
}

static int lvm_rename(const struct zvol *old, const struct zvol *next)
{
	return lvm_run(ARGV("lvrename", old->dataset, next->dataset));
}

/* Gives what the names of a volume's snapshots start with in LVM. */
static int snapshot_prefix(const struct zvol *zvol, char **prefix)
{
	char *family __autofree = NULL;
	DECLARE_VOLUME_GROUP(group);
	const struct lv *lv;
	int err = volume_group_read(&group, zvol->dataset, 0) ?:
			  lv_need(&group, zvol->dataset, &lv);

	if (err)
		return err;
	family = lv_family(lv);
	*prefix = format(LV_PREFIX "%s+", family);
	return 0;
}

static int snapshot_lv(const struct order *order, const struct zvol *zvol,
		       char **name)
{
	int err = snapshot_prefix(zvol, name);

	if (!err)
		append(name, "%s", order->request.snapshot);
	return err;
}

/* With a volume, LVM would remove each snapshot of it that is outside its pool. */
static int check_no_dependent(const struct zvol *zvol, const char *name)
{
	DECLARE_VOLUME_GROUP(group);
	int err = volume_group_read(&group, zvol->dataset, 0);

	for (size_t i = 0; i < group.count; i++)
		if (streq(group.lv[i].origin, name) &&
		    !streq(group.lv[i].pool, zvol->pool->thin_pool))
			return fail(
				EBUSY,
				"the server's logical volume %s depends on %s",
				group.lv[i].name, name);
	return err;
}

static int remove_lv(const struct zvol *zvol, const char *name)
{
	char *path __autofree = lv_path(zvol->dataset, name);

	return check_no_dependent(zvol, name) ?:
		       lvm_run(ARGV("lvremove", "-y", path));
}

/* Removes the snapshots after @first, or all. */
static int remove_snapshots(const struct zvol *zvol, const char *first)
{
	char *prefix __autofree = NULL;
	struct json_object *snapshot;
	bool doomed = !first;
	int err = check_no_dependent(zvol, zvol->name) ?:
			  snapshot_prefix(zvol, &prefix);

	if (err)
		return err;
	for_each_row(snapshot, row_get(zvol->row, "snapshots")) {
		char *name __autofree =
			format("%s%s", prefix, row_text(snapshot, "name"));

		if (doomed && !err)
			err = remove_lv(zvol, name);
		doomed = doomed || streq(row_text(snapshot, "name"), first);
	}
	return err;
}

static int lvm_remove(const struct zvol *zvol, bool with_snapshots)
{
	int err = with_snapshots ? remove_snapshots(zvol, NULL) : 0;

	return err ?: remove_lv(zvol, zvol->name);
}

/* Starts the command that makes @name with the contents of @source. */
static void twin_command(struct words *argv, const struct zvol *zvol,
			 const char *source, const char *name, bool read_only)
{
	char *path __autofree = lv_path(zvol->dataset, source);

	words_split(argv, "lvcreate -y --snapshot -n", " ");
	words_add(argv, name);
	words_addf(argv, "--permission=%s", read_only ? "r" : "rw");
	words_add(argv, path);
}

static int lvm_snapshot(const struct order *order,
			const struct zvol *const *zvols,
			size_t count __always_unused,
			bool paused __always_unused)
{
	char *name __autofree = NULL;
	const struct zvol *zvol = zvols[0];
	DECLARE_WORDS(argv);
	int err;

	if (strpbrk(order->request.snapshot, ": "))
		return pool_need_zfs(zvol->pool,
				     "have ':' or a space in a name");
	err = snapshot_lv(order, zvol, &name);
	if (err)
		return err;
	twin_command(&argv, zvol, zvol->name, name, true);
	if (zvol->right != RIGHT_CHANGE)
		add_mark(&argv, OWNER_MARK, order->request.host);
	return lvm_run(words_argv(&argv));
}

static int lvm_remove_snapshot(const struct order *order,
			       const struct zvol *zvol)
{
	char *name __autofree = NULL;

	return snapshot_lv(order, zvol, &name) ?: remove_lv(zvol, name);
}

static int make_next(const struct order *order, const struct zvol *zvol,
		     const char *next)
{
	static const char *const kept[] = { EXPORT_PROPERTY, PROTECTION_MARK,
					    ORIGIN_MARK, CLONER_MARK, NULL };
	char *snapshot __autofree = NULL;
	char *family __autofree = NULL;
	DECLARE_VOLUME_GROUP(group);
	DECLARE_WORDS(argv);
	const struct lv *lv;
	int err = volume_group_read(&group, zvol->dataset, 0) ?:
			  lv_need(&group, zvol->dataset, &lv);

	if (!err)
		err = snapshot_lv(order, zvol, &snapshot);
	if (err)
		return err;
	twin_command(&argv, zvol, snapshot, next,
		     row_is(zvol->row, "read_only"));
	words_add(&argv, "--setactivationskip=n");
	family = lv_family(lv);
	add_mark(&argv, FAMILY_MARK, family);
	for (const char *const *key = kept; *key; key++) {
		char *value __autofree = lv_mark(lv, *key);

		add_mark(&argv, *key, value);
	}
	return lvm_run(words_argv(&argv));
}

/* It is another device, and so another export, but one with all the settings. */
static int renew_export(const struct order *order, const struct zvol *zvol,
			const char *dataset)
{
	const struct export_config *export =
		volume_own_export(order, zvol->name);
	char *settings __autofree = export ? settings_text(export) : NULL;
	char *text __autofree = NULL;
	DECLARE_VOLUME_GROUP(group);
	const struct lv *lv;
	struct id id;
	int err = volume_group_read(&group, dataset, 0);

	lv = lv_find(&group, strrchr(dataset, '/') + 1);
	if (err || !export || !lv)
		return err;
	id_draw(&id);
	text = property_text(lv->guid, &id, settings);
	return property_store(dataset, text, 0);
}

/*
 * A merge would use the snapshot up, and part the older ones from the volume. So a
 * twin of the snapshot takes the volume's place.
 */
static int lvm_rollback(const struct order *order, const struct zvol *zvol)
{
	char *dataset __autofree = format("%s/" LV_NEXT_PREFIX "%s",
					  zvol->pool->dataset, zvol->name);
	struct error cause;
	int err = make_next(order, zvol, strrchr(dataset, '/') + 1) ?:
			  renew_export(order, zvol, dataset);

	if (!err)
		err = remove_snapshots(zvol, order->request.snapshot) ?:
			      remove_lv(zvol, zvol->name);
	if (!err)
		return lvm_settle(dataset);
	error_save(&cause);
	lvm_settle(dataset);
	error_restore(&cause);
	return err;
}

static int make_twin(const struct order *order, const struct zvol *source,
		     const struct zvol *twin,
		     const struct export_config *export, bool is_clone)
{
	char *wish __autofree = property_wish(export);
	char *snapshot __autofree = NULL;
	const struct request *request = &order->request;
	bool read_only = is_clone && request->read_only;
	DECLARE_WORDS(argv);
	int err = *request->snapshot ? snapshot_lv(order, source, &snapshot) :
				       0;

	if (err)
		return err;
	twin_command(&argv, source, snapshot ?: source->name, twin->name,
		     read_only);
	words_add(&argv, "--setactivationskip=n");
	add_mark(&argv, EXPORT_PROPERTY, wish);
	if (is_clone && snapshot)
		add_mark(&argv, ORIGIN_MARK, snapshot);
	if (read_only)
		add_mark(&argv, CLONER_MARK, request->host);
	return lvm_run(words_argv(&argv));
}

static int lvm_clone(const struct order *order, const struct zvol *source,
		     const struct zvol *clone)
{
	DECLARE_SETTINGS(export);

	settings_inherit(&export, order, source);
	return make_twin(order, source, clone, &export, true);
}

/* Thin volumes share blocks, but none depends on another. */
static int lvm_copy(const struct order *order, const struct zvol *source,
		    const struct zvol *copy, const struct export_config *export)
{
	int err = *order->request.snapshot ? 0 :
					     volume_await_replay(order, source);

	return err ?: make_twin(order, source, copy, export, false);
}

static int lvm_flatten(const struct zvol *zvol)
{
	return lvm_driver.set_mark(zvol->dataset, ORIGIN_MARK, NULL, 0);
}

const struct steps lvm_steps = {
	.create = lvm_create,
	.resize = lvm_resize,
	.rename = lvm_rename,
	.remove = lvm_remove,
	.snapshot = lvm_snapshot,
	.remove_snapshot = lvm_remove_snapshot,
	.rollback = lvm_rollback,
	.clone = lvm_clone,
	.copy = lvm_copy,
	.flatten = lvm_flatten,
};
