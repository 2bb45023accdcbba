// SPDX-License-Identifier: GPL-2.0
/* Presents an LVM thin pool in the way that ZFS presents a dataset. */
#include "lib/base/file.h"
#include "lib/volume/dataset.h"
#include "lib/volume/lvm.h"
#include "lib/volume/property.h"

/* The places in LVM's lv_attr, which has ten letters. */
#define ATTRIBUTE_TYPE 0
#define ATTRIBUTE_PERMISSION 1
#define ATTRIBUTE_ZEROING 7
#define ATTRIBUTE_ACTIVATION_SKIP 9

static bool has_attribute(const struct lv *lv, size_t place, char letter)
{
	return strlen(lv->attributes) > place &&
	       lv->attributes[place] == letter;
}

/* The device mapper doubles each "-" within the name of a group. */
static int lvm_check(const char *dataset)
{
	char *doubled __autofree = NULL;
	const char *group = dataset + strlen(LVM_DIR);
	int length = (int)strcspn(group, "/");
	DECLARE_WORDS(devices);

	for (int i = 0; i < length; i++)
		append(&doubled, "%c%s", group[i], group[i] == '-' ? "-" : "");
	files_find(&devices, "/dev/mapper/%s-[!-]*", doubled);
	if (devices.count)
		return 0;
	return fail(ENOENT, "LVM has not activated %.*s; see 'vgchange -ay'",
		    length, group);
}

static int find_thin_pool(const struct volume_group *group,
			  const struct pool *pool, const struct lv **thin)
{
	*thin = lv_find(group, pool->thin_pool);
	if (*thin && has_attribute(*thin, ATTRIBUTE_TYPE, 't'))
		return 0;
	return fail(ENOENT, "%s/%s is not a thin pool", pool->dataset,
		    pool->thin_pool);
}

/* A volume group, and how its volumes, snapshots and clones are related. */
struct family_tree {
	const char *dataset; /* of the pool */
	struct volume_group group;
	struct lookup volumes; /* the place of each in @group, by its family */
	struct lookup cloned; /* the snapshots that have clones */
};

static void family_tree_free(struct family_tree *tree)
{
	volume_group_free(&tree->group);
	lookup_free(&tree->volumes);
	lookup_free(&tree->cloned);
}

/* Gives "DATASET/NAME@SNAPSHOT" for a snapshot's name in LVM, or else "-". */
static char *snapshot_dataset(const struct family_tree *tree, const char *name)
{
	char *copy __autofree = format("%s", name);
	char *rest = copy;
	int64_t place = -1;

	if (starts_with(name, LV_PREFIX)) {
		rest += strlen(LV_PREFIX);
		place = lookup_find(&tree->volumes, strsep(&rest, "+"));
	}
	if (place < 0 || !rest)
		return format("-");
	return format("%s/%s@%s", tree->dataset, tree->group.lv[place].name,
		      rest);
}

static int family_tree_read(struct family_tree *tree, uint32_t timeout_ms)
{
	const struct volume_group *group = &tree->group;
	int err = volume_group_read(&tree->group, tree->dataset, timeout_ms);

	for (size_t i = 0; i < group->count; i++) {
		char *origin __autofree = lv_mark(&group->lv[i], ORIGIN_MARK);
		char *family __autofree = lv_family(&group->lv[i]);

		if (starts_with(group->lv[i].name, LV_PREFIX))
			continue;
		lookup_add(&tree->volumes, family, (int64_t)i);
		lookup_add(&tree->cloned, origin, 0);
	}
	return err;
}

static char *origin_of(const struct family_tree *tree, const struct lv *lv)
{
	char *mark __autofree = lv_mark(lv, ORIGIN_MARK);

	return snapshot_dataset(tree, mark);
}

/*
 * A snapshot that the admin has made holds its origin's data, but has none of its
 * tags. So nothing says who may have it, and it is no volume.
 */
static bool is_admins_snapshot(const struct lv *lv)
{
	DECLARE_WORDS(tags);

	lv_tags(&tags, lv, EXPORT_PROPERTY);
	lv_tags(&tags, lv, ORIGIN_MARK);
	lv_tags(&tags, lv, FAMILY_MARK);
	return !tags.count && !starts_with(lv->name, LV_PREFIX) &&
	       (*lv->origin ||
		has_attribute(lv, ATTRIBUTE_ACTIVATION_SKIP, 'k'));
}

static void list_volume(struct listing *listing, const struct family_tree *tree,
			const struct lv *lv)
{
	char *path __autofree = format("%s/%s", tree->dataset, lv->name);
	char *property __autofree = lv_mark(lv, EXPORT_PROPERTY);
	char *origin __autofree = origin_of(tree, lv);
	struct zvol_info *zvol = listing_add(listing, path);

	zvol->guid = lv->guid;
	zvol->read_only = has_attribute(lv, ATTRIBUTE_PERMISSION, 'r');
	text_replace(&zvol->origin, origin);
	if (!streq(property, "-"))
		text_replace(&zvol->property, property);
}

static void list_lv(struct listing *listing, const struct family_tree *tree,
		    const struct words *names, const struct lv *lv)
{
	bool next = starts_with(lv->name, LV_NEXT_PREFIX);
	const char *name = lv->name + (next ? strlen(LV_NEXT_PREFIX) : 0);

	if ((names && !words_have(names, name)) ||
	    starts_with(name, LV_PREFIX) || is_admins_snapshot(lv))
		return;
	if (name_check(name))
		words_addf(&listing->misnamed, "%s/%s", tree->dataset,
			   lv->name);
	else if (next)
		words_addf(&listing->scratch, "%s/%s", tree->dataset, lv->name);
	else
		list_volume(listing, tree, lv);
}

/* The volumes of a pool that has left server.conf may be in any thin pool. */
static int lvm_list(struct listing *listing, const char *dataset,
		    const struct words *names, uint32_t timeout_ms)
{
	struct family_tree tree __cleanup(
		family_tree_free) = { .dataset = dataset };
	char *property __autofree = NULL;
	const struct volume_group *group = &tree.group;
	const struct lv *thin = NULL;
	DECLARE_SERVER_CONFIG(config);
	int err = server_config_load(&config) ?:
			  family_tree_read(&tree, timeout_ms);

	for (size_t i = 0; !err && i < config.pool_count; i++)
		if (streq(config.pool[i].dataset, dataset))
			err = find_thin_pool(group, &config.pool[i], &thin);
	if (err)
		return err;
	property = thin ? lv_mark(thin, EXPORT_PROPERTY) : NULL;
	listing->off = property && streq(property, PROPERTY_OFF);
	listing->guid = thin ? thin->guid : group->guid;
	for (size_t i = 0; i < group->count; i++)
		if (thin ? streq(group->lv[i].pool, thin->name) :
			   *group->lv[i].pool)
			list_lv(listing, &tree, names, &group->lv[i]);
	return 0;
}

static void describe_lv(struct words *lines, const struct family_tree *tree,
			const struct lv *lv, const char *dataset)
{
	char *origin __autofree = origin_of(tree, lv);
	char *protection __autofree = lv_mark(lv, PROTECTION_MARK);
	char *owner __autofree = lv_mark(lv, OWNER_MARK);

	words_addf(
		lines,
		"%s\t%ju\t%ju\t%s\t%s\t%ju\t%s\t%ju\t%ju\toff\t0\t0\t-\t%s\t%s",
		dataset, (uintmax_t)lv->size, (uintmax_t)lv->used, origin,
		has_attribute(lv, ATTRIBUTE_PERMISSION, 'r') ? "on" : "off",
		(uintmax_t)lv->created,
		lookup_find(&tree->cloned, lv->name) < 0 ? "-" : "some",
		(uintmax_t)lv->guid, (uintmax_t)tree->group.extent_size,
		protection, owner);
}

static int lvm_describe(struct words *lines, const struct pool *pool,
			const char *name, bool snapshots, uint32_t timeout_ms)
{
	struct family_tree tree __cleanup(
		family_tree_free) = { .dataset = pool->dataset };
	const struct lv *thin;
	int err = family_tree_read(&tree, timeout_ms) ?:
			  find_thin_pool(&tree.group, pool, &thin);

	for (size_t i = 0; !err && i < tree.group.count; i++) {
		char *dataset __autofree = NULL;
		const struct lv *lv = &tree.group.lv[i];
		bool ours = starts_with(lv->name, LV_PREFIX);

		if (!streq(lv->pool, thin->name) || is_admins_snapshot(lv) ||
		    (ours ? !snapshots : *name && !streq(lv->name, name)))
			continue;
		dataset = ours ? snapshot_dataset(&tree, lv->name) :
				 format("%s/%s", pool->dataset, lv->name);
		describe_lv(lines, &tree, lv, dataset);
	}
	return err;
}

static int lvm_space(const struct pool *pool, uint32_t timeout_ms,
		     struct pool_space *space)
{
	DECLARE_VOLUME_GROUP(group);
	const struct lv *thin;
	int err = volume_group_read(&group, pool->dataset, timeout_ms) ?:
			  find_thin_pool(&group, pool, &thin);

	if (err)
		return err;
	if (!has_attribute(thin, ATTRIBUTE_ZEROING, 'z'))
		return fail(
			EIO,
			"it does not zero new blocks, so one host could read what another has left; run 'lvchange -Zy %s/%s'",
			pool->dataset, pool->thin_pool);
	if (!thin->has_usage)
		return fail(ENOENT,
			    "LVM has not activated %s/%s; see 'lvchange -ay'",
			    pool->dataset, pool->thin_pool);
	space->used = thin->used;
	space->available = thin->size - thin->used;
	for (size_t i = 0; i < group.count; i++)
		if (streq(group.lv[i].pool, thin->name) &&
		    !starts_with(group.lv[i].name, LV_PREFIX))
			space->promised += group.lv[i].size;
	return 0;
}

static char *lvm_get_mark(const char *dataset, const char *key)
{
	char *parent __autofree = dataset_parent(dataset);
	struct family_tree tree __cleanup(
		family_tree_free) = { .dataset = parent };
	const struct lv *lv;

	if (family_tree_read(&tree, 0) || lv_need(&tree.group, dataset, &lv))
		return NULL;
	return streq(key, "origin") ? origin_of(&tree, lv) : lv_mark(lv, key);
}

/* One command takes the old tags off and puts the new one on, in one step. */
static int lvm_set_mark(const char *dataset, const char *key, const char *value,
			uint32_t timeout_ms)
{
	char *tag __autofree = value ? lvm_tag(key, value) : NULL;
	DECLARE_VOLUME_GROUP(group);
	DECLARE_WORDS(argv);
	DECLARE_WORDS(old);
	const struct lv *lv;
	int err = volume_group_read(&group, dataset, timeout_ms) ?:
			  lv_need(&group, dataset, &lv);

	if (err)
		return err;
	lv_tags(&old, lv, key);
	words_add(&argv, "lvchange");
	for (size_t i = 0; i < old.count; i++)
		if (!tag || !streq(old.word[i], tag))
			words_addf(&argv, "--deltag=%s", old.word[i]);
	if (tag && !words_have(&old, tag))
		words_addf(&argv, "--addtag=%s", tag);
	if (argv.count == 1)
		return 0;
	words_add(&argv, dataset);
	return lvm_run(words_argv(&argv));
}

const struct driver lvm_driver = {
	.name = "LVM",
	.check = lvm_check,
	.list = lvm_list,
	.describe = lvm_describe,
	.space = lvm_space,
	.get_mark = lvm_get_mark,
	.set_mark = lvm_set_mark,
	.settle = lvm_settle,
};
