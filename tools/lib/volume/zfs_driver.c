// SPDX-License-Identifier: GPL-2.0
/* Reads a pool that is a ZFS dataset. */
#include "lib/volume/dataset.h"
#include "lib/volume/property.h"
#include "lib/volume/reservation.h"
#include "lib/volume/scratch.h"
#include "lib/volume/zfs.h"

/* ZFS prints them in this order, and "type" starts a dataset's lines. */
static const char properties[] =
	"type,guid,logicalreferenced,origin,readonly," RESERVATION_MARK
	"," TRANSFER_MARK "," EXPORT_PROPERTY;

enum field {
	F_DATASET,
	F_PROPERTY,
	F_SOURCE,
	F_VALUE,
	FIELDS
};

/*
 * An inherited export is not this zvol's. A received one describes the zvol that
 * this one is a copy of.
 */
static bool is_of_zvol(const char *source)
{
	return streq(source, "local") || streq(source, "received");
}

static void take_value(struct zvol_info *zvol, char *const *field)
{
	const char *key = field[F_PROPERTY], *value = field[F_VALUE];

	if (streq(key, "guid"))
		zvol->guid = strtoull(value, NULL, 10);
	else if (streq(key, "logicalreferenced"))
		zvol->bytes = strtoull(value, NULL, 10);
	else if (streq(key, "origin"))
		text_replace(&zvol->origin, value);
	else if (streq(key, "readonly"))
		zvol->read_only = streq(value, "on");
	else if (streq(key, RESERVATION_MARK))
		zvol->reserved = streq(value, "on");
	else if (streq(key, TRANSFER_MARK))
		zvol->marked = streq(field[F_SOURCE], "local");
	else if (streq(key, EXPORT_PROPERTY) && is_of_zvol(field[F_SOURCE]))
		text_replace(&zvol->property, value);
}

static void add_other(struct listing *listing, const char *dataset)
{
	if (ends_with(dataset, COPY_SUFFIX) || ends_with(dataset, MOVED_SUFFIX))
		words_add(&listing->scratch, dataset);
	else if (!ends_with(dataset, MOVE_SUFFIX))
		words_add(&listing->misnamed, dataset);
}

static void take_line(struct listing *listing, const char *dataset,
		      const struct words *names, char *line)
{
	char *field[FIELDS];
	const char *name;
	bool begins_zvol;

	for (int i = 0; i < F_VALUE; i++)
		field[i] = strsep(&line, "\t");
	field[F_VALUE] = line;
	if (!line)
		return;
	if (streq(field[F_DATASET], dataset) &&
	    streq(field[F_PROPERTY], "guid"))
		listing->guid = strtoull(line, NULL, 10);
	if (streq(field[F_DATASET], dataset) &&
	    streq(field[F_PROPERTY], EXPORT_PROPERTY))
		listing->off = streq(line, PROPERTY_OFF);
	name = dataset_child(dataset, field[F_DATASET]);
	begins_zvol = streq(field[F_PROPERTY], "type") && streq(line, "volume");
	if (name && begins_zvol && name_check(name))
		add_other(listing, field[F_DATASET]);
	if (!name || name_check(name) || (names && !words_have(names, name)))
		return;
	if (begins_zvol)
		listing_add(listing, field[F_DATASET]);
	else if (listing->count &&
		 streq(listing->zvol[listing->count - 1].name, name))
		take_value(&listing->zvol[listing->count - 1], field);
}

/*
 * ZFS prints a user property as it is, and that may have come in a stream from
 * anywhere. A line break in it must not let it speak for another zvol.
 */
static int check_no_repeats(const struct words *lines)
{
	DECLARE_LOOKUP(seen);

	for (int64_t i = 0; i < (int64_t)lines->count; i++) {
		char *key __autofree = format("%s", lines->word[i]);
		char *tab = strchr(key, '\t');

		if (!tab)
			continue;
		*strchrnul(tab + 1, '\t') = '\0';
		if (lookup_add(&seen, key, i) != i)
			return fail(
				EBADMSG,
				"ZFS lists '%.200s' twice; some zvol's rbdma: property has a line break",
				key);
	}
	return 0;
}

static bool only_names_are_missing(const struct program *zfs)
{
	DECLARE_WORDS(lines);

	words_split(&lines, zfs->errors, "\n");
	for (size_t i = 0; i < lines.count; i++)
		if (!strstr(lines.word[i], "does not exist"))
			return false;
	return true;
}

static int zfs_list(struct listing *listing, const char *dataset,
		    const struct words *names, uint32_t timeout_ms)
{
	DECLARE_PROGRAM(zfs);
	DECLARE_WORDS(lines);
	DECLARE_WORDS(argv);
	int err;

	words_split(&argv, "zfs get -Hp -o name,property,source,value", " ");
	if (!names)
		words_split(&argv, "-d 1 -t filesystem,volume", " ");
	words_add(&argv, properties);
	for (size_t i = 0; names && i < names->count; i++) {
		words_addf(&argv, "%s/%s", dataset, names->word[i]);
		words_addf(&argv, "%s/%s" COPY_SUFFIX, dataset, names->word[i]);
		words_addf(&argv, "%s/%s" MOVED_SUFFIX, dataset,
			   names->word[i]);
	}
	/*
	 * ZFS opens the datasets in this order. If the last one is there, then a
	 * zvol before it was not missing merely because the pool had gone.
	 */
	words_add(&argv, dataset);
	zfs.timeout_ms = timeout_ms;
	err = zfs_read(&zfs, words_argv(&argv));
	if (err && (err != -ENOENT || !only_names_are_missing(&zfs)))
		return err;
	words_split(&lines, zfs.output, "\n");
	err = check_no_repeats(&lines);
	if (err)
		return err;
	for (size_t i = 0; i < lines.count; i++)
		take_line(listing, dataset, names, lines.word[i]);
	return listing->guid ? 0 :
			       fail(ENOENT, "there is no dataset %s", dataset);
}

/* These three follow enum description. */
#define VOLUME_FIELDS "name,volsize,used,origin,readonly,creation,clones,guid"
#define LAYOUT_FIELDS "volblocksize,compression,refreservation,userrefs"
#define MARK_FIELDS RESERVATION_MARK "," PROTECTION_MARK "," OWNER_MARK

static int zfs_describe(struct words *lines, const struct pool *pool,
			const char *name, bool snapshots, uint32_t timeout_ms)
{
	char *dataset __autofree =
		format("%s%s%s", pool->dataset, *name ? "/" : "", name);
	struct pool_space space;
	DECLARE_PROGRAM(zfs);
	int err;

	zfs.timeout_ms = timeout_ms;
	err = zfs_read(&zfs,
		       ARGV("zfs", "list", "-Hp", "-t",
			    snapshots ? "volume,snapshot" : "volume", "-d",
			    *name ? "1" : "2", "-s", "createtxg", "-o",
			    VOLUME_FIELDS "," LAYOUT_FIELDS "," MARK_FIELDS,
			    dataset));
	/* A dataset that is missing must not pass for an empty one. */
	if (err == -ENOENT)
		return pool_space(pool, ZFS_TIMEOUT_MS, &space);
	words_split(lines, zfs.output, "\n");
	return err;
}

/* Takes a line of the listing below, which is the dataset's own or a child's. */
static int pool_space_add(struct pool_space *space, const char *dataset,
			  char *line)
{
	const char *name = strsep(&line, "\t");
	const char *used = strsep(&line, "\t") ?: "";
	const char *available = strsep(&line, "\t") ?: "";
	/* A filesystem has "-" here, which reads as 0. */
	uint64_t size = strtoull(line ?: "", NULL, 10);

	if (!streq(name, dataset)) {
		/* Thin volumes can have any size, so their sum can overflow. */
		if (__builtin_add_overflow(space->promised, size,
					   &space->promised))
			space->promised = UINT64_MAX;
		return 0;
	}
	if (size)
		return fail(EIO, "%s is a zvol, so it cannot hold volumes",
			    dataset);
	space->used = strtoull(used, NULL, 10);
	space->available = strtoull(available, NULL, 10);
	return 0;
}

static int zfs_space(const struct pool *pool, uint32_t timeout_ms,
		     struct pool_space *space)
{
	DECLARE_PROGRAM(zfs);
	DECLARE_WORDS(lines);
	int err;

	zfs.timeout_ms = timeout_ms;
	err = zfs_read(&zfs,
		       ARGV("zfs", "list", "-Hp", "-d", "1", "-t",
			    "filesystem,volume", "-o",
			    "name,used,available,volsize", pool->dataset));
	if (!err)
		words_split(&lines, zfs.output, "\n");
	for (size_t i = 0; !err && i < lines.count; i++)
		err = pool_space_add(space, pool->dataset, lines.word[i]);
	return err;
}

static int zfs_set_mark(const char *dataset, const char *key, const char *value,
			uint32_t timeout_ms)
{
	char *assignment __autofree = format("%s=%s", key, value ?: "");
	DECLARE_PROGRAM(zfs);

	zfs.timeout_ms = timeout_ms;
	return zfs_read(&zfs, value ? ARGV("zfs", "set", assignment, dataset) :
				      ARGV("zfs", "inherit", key, dataset));
}

const struct driver zfs_driver = {
	.name = "ZFS",
	.check = zfs_check_pool,
	.list = zfs_list,
	.describe = zfs_describe,
	.space = zfs_space,
	.get_mark = dataset_property,
	.set_mark = zfs_set_mark,
};
