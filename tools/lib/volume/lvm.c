// SPDX-License-Identifier: GPL-2.0
#include "lib/base/program.h"
#include "lib/volume/dataset.h"
#include "lib/volume/lvm.h"

/* A tag cannot have the first signs, and no mark has those that stand in for them. */
#define MARK_SIGNS "; ,@"
#define TAG_SIGNS "&!/#"

enum field {
	F_NAME,
	F_UUID,
	F_POOL,
	F_ATTRIBUTES,
	F_SIZE,
	F_PERCENT,
	F_CREATED,
	F_EXTENT_SIZE,
	F_TAGS,
	FIELDS
};

static int lvm_read(struct program *lvm, const char *const argv[])
{
	DECLARE_WORDS(words);

	words_add(&words, "lvm");
	while (*argv)
		words_add(&words, *argv++);
	return program_run(lvm, words_argv(&words)) ?:
						      program_check(lvm, "lvm");
}

int lvm_run(const char *const argv[])
{
	DECLARE_PROGRAM(lvm);

	return lvm_read(&lvm, argv);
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
	lv->tags = field[F_TAGS];
	group->extent_size = strtoull(field[F_EXTENT_SIZE], NULL, 10);
}

int volume_group_read(struct volume_group *group, const char *dataset,
		      uint32_t timeout_ms)
{
	char *name __autofree = lv_path(dataset, "");
	DECLARE_PROGRAM(lvm);
	int err;

	*strchr(name, '/') = '\0';
	lvm.timeout_ms = timeout_ms;
	err = lvm_read(
		&lvm,
		ARGV("lvs", "--noheadings", "--separator", "\t", "--units", "b",
		     "--nosuffix", "--reportformat", "basic", "--config",
		     "report/time_format=\"%s\" report/list_item_separator=\",\"",
		     "-O", "thin_id", "-o",
		     "lv_name,lv_uuid,pool_lv,lv_attr,lv_size,data_percent,lv_time,vg_extent_size,lv_tags",
		     name));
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

char *lv_mark(const struct lv *lv, const char *key)
{
	char *start __autofree = lvm_tag(key, "");
	DECLARE_WORDS(tags);

	words_split(&tags, lv->tags, ",");
	for (size_t i = 0; i < tags.count; i++)
		if (starts_with(tags.word[i], start))
			return translate(format("%s",
						tags.word[i] + strlen(start)),
					 TAG_SIGNS, MARK_SIGNS);
	return format("-");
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
