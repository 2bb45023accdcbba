// SPDX-License-Identifier: GPL-2.0
#include "lib/base/program.h"
#include "lib/volume/dataset.h"
#include "lib/volume/lvm.h"
#include "lib/volume/property.h"

/* A tag cannot have the first signs, and no mark has those that stand in for them. */
#define MARK_SIGNS "; ,@"
#define TAG_SIGNS "&!/#"

#define FIRST_FIELDS "lv_name,lv_uuid,pool_lv,lv_attr,lv_size,data_percent"
#define LAST_FIELDS "lv_time,vg_extent_size,vg_uuid,origin,lv_tags"

enum field {
	F_NAME,
	F_UUID,
	F_POOL,
	F_ATTRIBUTES,
	F_SIZE,
	F_PERCENT,
	F_CREATED,
	F_EXTENT_SIZE,
	F_GROUP_UUID,
	F_ORIGIN,
	F_TAGS,
	FIELDS
};

/*
 * LVM closes the descriptors that it inherits, and with them a command's claims. So
 * it runs under a parent that keeps those. That sets no limit: LVM may leave a device
 * suspended if it is killed.
 */
int lvm_run(const char *const argv[])
{
	DECLARE_PROGRAM(lvm);
	DECLARE_WORDS(words);

	words_split(&words, "timeout 0 lvm", " ");
	while (*argv)
		words_add(&words, *argv++);
	return program_run(&lvm, words_argv(&words)) ?:
						       program_check(&lvm, "lvm");
}

char *lv_path(const char *dataset, const char *name)
{
	const char *group = dataset + strlen(LVM_DIR);

	return format("%.*s/%s", (int)strcspn(group, "/"), group, name);
}

static void add_lv(struct volume_group *group, char *line)
{
	char *field[FIELDS];
	struct lv *lv;

	line += strspn(line, " ");
	for (int i = 0; i < FIELDS; i++)
		field[i] = strsep(&line, "\t") ?: "";
	group->lv = grow(group->lv, group->count, sizeof(*lv));
	lv = &group->lv[group->count++];
	lv->name = field[F_NAME];
	lv->guid = lvm_guid(field[F_UUID]);
	lv->pool = field[F_POOL];
	lv->attributes = field[F_ATTRIBUTES];
	lv->size = strtoull(field[F_SIZE], NULL, 10);
	lv->used = (uint64_t)((double)lv->size *
			      strtod(field[F_PERCENT], NULL) / 100);
	lv->created = strtoull(field[F_CREATED], NULL, 10);
	lv->has_usage = *field[F_PERCENT];
	lv->origin = field[F_ORIGIN];
	lv->tags = field[F_TAGS];
	group->guid = lvm_guid(field[F_GROUP_UUID]);
	group->extent_size = strtoull(field[F_EXTENT_SIZE], NULL, 10);
}

int volume_group_read(struct volume_group *group, const char *dataset,
		      uint32_t timeout_ms)
{
	char *name __autofree = lv_path(dataset, "");
	const char *fields = FIRST_FIELDS "," LAST_FIELDS;
	DECLARE_PROGRAM(lvm);
	int err;

	*strchr(name, '/') = '\0';
	lvm.timeout_ms = timeout_ms;
	err = program_run(
		&lvm,
		ARGV("lvm", "lvs", "--noheadings", "--separator", "\t",
		     "--units", "b", "--nosuffix", "--reportformat", "basic",
		     "--config",
		     "report/time_format=\"%s\" report/list_item_separator=\",\"",
		     "-O", "thin_id", "-o", fields, name));
	if (!err)
		err = program_check(&lvm, "lvm");
	words_split(&group->lines, err ? NULL : lvm.output, "\n");
	for (size_t i = 0; i < group->lines.count; i++)
		add_lv(group, group->lines.word[i]);
	return err;
}

void volume_group_free(struct volume_group *group)
{
	words_free(&group->lines);
	free(group->lv);
}

const struct lv *lv_find(const struct volume_group *group, const char *name)
{
	for (size_t i = 0; i < group->count; i++)
		if (streq(group->lv[i].name, name))
			return &group->lv[i];
	return NULL;
}

int lv_need(const struct volume_group *group, const char *dataset,
	    const struct lv **lv)
{
	*lv = lv_find(group, strrchr(dataset, '/') + 1);
	return *lv ? 0 : fail(ENOENT, "%s does not exist", dataset);
}

static char *translate(char *text, const char *from, const char *to)
{
	for (char *c = text; (c = strpbrk(c, from)); c++)
		*c = to[strchr(from, *c) - from];
	return text;
}

char *lvm_tag(const char *key, const char *value)
{
	return translate(format("%s=%s", key, value), MARK_SIGNS, TAG_SIGNS);
}

void lv_tags(struct words *found, const struct lv *lv, const char *key)
{
	char *start __autofree = lvm_tag(key, "");
	DECLARE_WORDS(tags);

	words_split(&tags, lv->tags, ",");
	for (size_t i = 0; i < tags.count; i++)
		if (starts_with(tags.word[i], start))
			words_add(found, tags.word[i]);
}

/* A tag that the admin adds stands beside the old one, and the safer of them counts. */
char *lv_mark(const struct lv *lv, const char *key)
{
	char *safe __autofree =
		lvm_tag(key, streq(key, PROTECTION_MARK) ? "on" : PROPERTY_OFF);
	DECLARE_WORDS(tags);
	const char *tag;

	lv_tags(&tags, lv, key);
	if (!tags.count)
		return format("-");
	tag = words_have(&tags, safe) ? safe : tags.word[0];
	return translate(format("%s", tag + strlen(key) + 1), TAG_SIGNS,
			 MARK_SIGNS);
}

char *lv_family(const struct lv *lv)
{
	char *mark __autofree = lv_mark(lv, FAMILY_MARK);

	return streq(mark, "-") ? format("%jx", (uintmax_t)lv->guid) :
				  format("%s", mark);
}

/* The next volume is complete before the present one is removed. */
int lvm_settle(const char *dataset)
{
	char *from __autofree = NULL;
	char *to __autofree = NULL;
	const char *next = strrchr(dataset, '/') + 1;
	const char *name = next + strlen(LV_NEXT_PREFIX);
	DECLARE_VOLUME_GROUP(group);
	int err = volume_group_read(&group, dataset, 0);

	if (err || !lv_find(&group, next))
		return err;
	from = lv_path(dataset, next);
	to = lv_path(dataset, name);
	return lvm_run(lv_find(&group, name) ? ARGV("lvremove", "-y", from) :
					       ARGV("lvrename", from, to));
}
