// SPDX-License-Identifier: GPL-2.0
#include "lib/base/zfs_history.h"
#include "lib/volume/zfs.h"

/* udev opens a zvol for a moment after it appears, and after it is closed. */
#define BUSY_RETRY_MS 20000
#define BRIEF_RETRY_MS 2000
#define BUSY_POLL_MS 200

static _Thread_local int64_t limit;

void zfs_limit(uint32_t total_ms)
{
	limit = total_ms ? now_ms() + total_ms : 0;
}

int zfs_check_limit(void)
{
	return limit && now_ms() >= limit ?
		       fail(ETIMEDOUT, "ZFS took too long") :
		       0;
}

static void apply_limit(struct program *zfs)
{
	int64_t left = limit - now_ms();

	if (limit && (!zfs->timeout_ms || left < zfs->timeout_ms))
		zfs->timeout_ms = left > 0 ? left : 1;
}

static int explain(const struct program *zfs, int err)
{
	if (err == -EIO && strstr(zfs->errors, "does not exist"))
		return -ENOENT;
	if (err == -EIO && (strstr(zfs->errors, "out of space") ||
			    strstr(zfs->errors, "than available space")))
		return -ENOSPC;
	return err == -EIO && strstr(zfs->errors, "is busy") ? -EBUSY : err;
}

int zfs_read(struct program *zfs, const char *const argv[])
{
	if (zfs_check_limit())
		return -ETIMEDOUT;
	apply_limit(zfs);
	return explain(zfs,
		       program_run(zfs, argv) ?: program_check(zfs, argv[0]));
}

int zfs_wait(struct program *zfs)
{
	apply_limit(zfs);
	return explain(zfs,
		       program_wait(zfs, "zfs") ?: program_check(zfs, "zfs"));
}

int zfs_run(const char *const argv[])
{
	int64_t deadline = now_ms() + (limit ? BRIEF_RETRY_MS : BUSY_RETRY_MS);
	DECLARE_PROGRAM(zfs);
	int err;

	do
		err = zfs_read(&zfs, argv);
	while (err == -EBUSY && now_ms() < deadline && !sleep_ms(BUSY_POLL_MS));
	return err;
}

int zfs_sync(const char *dataset)
{
	struct text pool = dataset_pool(dataset);

	return zfs_run(ARGV("zpool", "sync", pool.s));
}

static int get(const char *dataset, const char *name, const char *sources,
	       char **value)
{
	DECLARE_PROGRAM(zfs);
	int err;

	zfs.timeout_ms = ZFS_TIMEOUT_MS;
	err = zfs_read(&zfs, ARGV("zfs", "get", "-Hp", "-s", sources, "-o",
				  "value", name, dataset));
	*value = format("%s", err ? "" : zfs.output);
	*strchrnul(*value, '\n') = '\0';
	return err;
}

int zfs_get_local(const char *dataset, const char *name, char **value)
{
	return get(dataset, name, "local", value);
}

int zfs_get_guid(const char *dataset, uint64_t *guid)
{
	char *text __autofree = NULL;
	int err = get(dataset, "guid", "none", &text);

	*guid = strtoull(text, NULL, 10);
	return err || *guid ? err : fail(EIO, "ZFS gives %s no guid", dataset);
}

/* A user property may have line breaks, after which its value goes on. */
int zfs_own_properties(struct words *fields, const char *dataset,
		       bool of_snapshots)
{
	char *start __autofree =
		format("%s%c", dataset, of_snapshots ? '@' : '\t');
	DECLARE_PROGRAM(zfs);
	DECLARE_WORDS(lines);
	int err = zfs_read(
		&zfs, ARGV("zfs", "get", "-Hp", "-s", "local,received", "-d",
			   "1", "-t", of_snapshots ? "snapshot" : "volume",
			   "-o", "name,property,value", "all", dataset));

	words_split(&lines, err ? NULL : zfs.output, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		char *rest = lines.word[i];

		if (starts_with(rest, start)) {
			words_add(fields, strsep(&rest, "\t"));
			words_add(fields, strsep(&rest, "\t") ?: "");
			words_add(fields, rest ?: "");
		} else if (fields->count) {
			append(&fields->word[fields->count - 1], "\n%s", rest);
		}
	}
	return err;
}

int snapshots_list(struct snapshots *snapshots, const char *dataset)
{
	DECLARE_PROGRAM(zfs);
	DECLARE_WORDS(lines);
	int err = zfs_read(&zfs, ARGV("zfs", "list", "-Hp", "-t", "snapshot",
				      "-d", "1", "-s", "createtxg", "-o",
				      "guid,name", dataset));

	words_split(&lines, err ? NULL : zfs.output, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		char *rest = lines.word[i], *at = strchr(rest, '@');

		if (!at)
			continue;
		words_add(&snapshots->guids, strsep(&rest, "\t"));
		words_add(&snapshots->names, at + 1);
	}
	return err;
}

void snapshots_free(struct snapshots *snapshots)
{
	words_free(&snapshots->names);
	words_free(&snapshots->guids);
}

/* ZFS takes no lock to show this file. */
int zfs_check_pool(const char *dataset)
{
	char *path __autofree =
		format("/proc/spl/kstat/zfs/%s/state", dataset_pool(dataset).s);
	char *state __autofree = file_line("%s", path);
	struct text pool = dataset_pool(dataset);

	if (!file_exists(path))
		return fail(ENOENT,
			    "ZFS has not imported %s; see 'zpool import'",
			    pool.s);
	if (state && streq(state, "SUSPENDED"))
		return fail(EIO, "ZFS has suspended %s; see 'zpool status'",
			    pool.s);
	return 0;
}
