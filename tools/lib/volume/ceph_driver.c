// SPDX-License-Identifier: GPL-2.0
/* Presents a pool of Ceph in the way that ZFS presents a dataset. */
#include "lib/base/program.h"
#include "lib/reconcile/ceph.h"
#include "lib/volume/dataset.h"
#include "lib/volume/driver.h"

/* The fields of a line of "rbdma-ceph serve ... list" that is about a volume. */
enum {
	F_KIND,
	F_NAME,
	F_GUID,
	F_READ_ONLY,
	F_ORIGIN,
	F_PROPERTY,
	FIELDS
};

/* No call hangs, since rbdma-ceph has limits of its own. */
static int ceph_check(const char *dataset __always_unused)
{
	return 0;
}

static void list_line(struct listing *listing, const char *dataset, char *line)
{
	char *image __autofree = NULL;
	struct zvol_info *zvol;
	char *field[FIELDS];

	for (int i = 0; i < FIELDS; i++)
		field[i] = strsep(&line, "\t") ?: "";
	image = format("%s/%s", dataset, field[F_NAME]);
	if (streq(field[F_KIND], "pool")) {
		listing->guid = strtoull(field[F_NAME], NULL, 10);
	} else if (streq(field[F_KIND], "scratch")) {
		words_addf(&listing->scratch, "%s/+%s", dataset, field[F_NAME]);
	} else if (name_check(field[F_NAME])) {
		words_add(&listing->misnamed, image);
	} else {
		zvol = listing_add(listing, image);
		zvol->guid = strtoull(field[F_GUID], NULL, 10);
		zvol->read_only = streq(field[F_READ_ONLY], "on");
		text_replace(&zvol->origin, field[F_ORIGIN]);
		if (!streq(field[F_PROPERTY], "-"))
			text_replace(&zvol->property, field[F_PROPERTY]);
	}
}

static int ceph_list(struct listing *listing, const char *dataset,
		     const struct words *names, uint32_t timeout_ms)
{
	DECLARE_WORDS(lines);
	DECLARE_WORDS(argv);
	int err;

	words_add(&argv, "list");
	words_add(&argv, dataset);
	for (size_t i = 0; names && i < names->count; i++)
		words_add(&argv, names->word[i]);
	err = ceph_run(&lines, words_argv(&argv), timeout_ms);
	for (size_t i = 0; i < lines.count; i++)
		list_line(listing, dataset, lines.word[i]);
	return err;
}

static int ceph_describe(struct words *lines, const struct pool *pool,
			 const char *name, bool snapshots, uint32_t timeout_ms)
{
	return ceph_run(lines,
			ARGV(snapshots ? "describe-all" : "describe",
			     pool->dataset, *name ? name : NULL),
			timeout_ms);
}

static int ceph_space(const struct pool *pool, uint32_t timeout_ms,
		      struct pool_space *space)
{
	DECLARE_WORDS(lines);
	int err = ceph_run(&lines, ARGV("space", pool->dataset), timeout_ms);
	char *rest;

	if (err || !lines.count)
		return err ?: fail(EIO, "rbdma-ceph has printed nothing");
	space->used = strtoull(lines.word[0], &rest, 10);
	space->available = strtoull(rest, &rest, 10);
	space->promised = strtoull(rest, NULL, 10);
	return 0;
}

static char *ceph_get_mark(const char *dataset, const char *key)
{
	char *pool __autofree = dataset_parent(dataset);
	const char *name = strrchr(dataset, '/') + 1;
	DECLARE_WORDS(lines);

	if (ceph_run(&lines, ARGV("get-mark", pool, name, key), 0) ||
	    !lines.count)
		return NULL;
	return format("%s", lines.word[0]);
}

static int ceph_set_mark(const char *dataset, const char *key,
			 const char *value, uint32_t timeout_ms)
{
	char *pool __autofree = dataset_parent(dataset);
	const char *name = strrchr(dataset, '/') + 1;

	return ceph_run(NULL, ARGV("set-mark", pool, name, key, value),
			timeout_ms);
}

static int ceph_settle(const char *scratch)
{
	char *pool __autofree = dataset_parent(scratch);

	return ceph_run(NULL, ARGV("settle", pool, strrchr(scratch, '+') + 1),
			0);
}

const struct driver ceph_driver = {
	.name = "Ceph",
	.check = ceph_check,
	.list = ceph_list,
	.describe = ceph_describe,
	.space = ceph_space,
	.get_mark = ceph_get_mark,
	.set_mark = ceph_set_mark,
	.settle = ceph_settle,
};
