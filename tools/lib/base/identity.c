// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "lib/base/device.h"
#include "lib/base/file.h"
#include "lib/base/identity.h"
#include "lib/base/program.h"
#include "lib/base/rbd.h"
#include "lib/base/stack.h"

#define LOOP_PREFIX "loop:"
/* The snap_id of an RBD image itself. */
#define NO_SNAPSHOT "18446744073709551614"

static int dataset_identity(const char *kind, const char *dataset,
			    char **identity)
{
	char *guid __autofree = dataset ? dataset_property(dataset, "guid") :
					  NULL;

	if (!guid || !isdigit((unsigned char)*guid))
		return fail(EIO, "'zfs get guid' failed");
	append(identity, "%s:%llu", kind, strtoull(guid, NULL, 10));
	return 0;
}

static char *sysfs_identity(dev_t number)
{
	static const struct {
		const char *kind, *file;
	} sources[] = {
		{ "dm", "dm/uuid" },	{ "md", "md/uuid" },
		{ "wwid", "wwid" },	{ "wwid", "device/wwid" },
		{ "serial", "serial" }, {},
	};

	for (size_t i = 0; sources[i].kind; i++) {
		char *value __autofree =
			device_attribute(number, sources[i].file);

		if (!value || !*value)
			continue;
		for (char *c = value; *c; c++)
			if (!isgraph((unsigned char)*c) || strchr("\"'#;", *c))
				*c = '_';
		return format("%s:%s", sources[i].kind, value);
	}
	return format("%s", "");
}

/*
 * An inode's number is used again, but not with the same birth time. Both stay
 * when the file is renamed, or its filesystem gets another device number. A ZFS
 * replica has them too, so there the dataset's guid is added.
 */
int file_identity(const char *path, char **identity)
{
	char *dataset __autofree = NULL;
	struct statx file;

	if (statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &file) ||
	    !(file.stx_mask & STATX_BTIME)) {
		*identity = format("%s", "");
		return 0;
	}
	*identity = format("file:%ju:%jd.%09u", (uintmax_t)file.stx_ino,
			   (intmax_t)file.stx_btime.tv_sec,
			   file.stx_btime.tv_nsec);
	if (!file_is_on_zfs(path))
		return 0;
	dataset = file_dataset(path);
	return dataset_identity(":zfs", dataset, identity);
}

/* A loop device's number can change, so it is identified by what backs it. */
static int loop_identity(const struct loop *loop, char **identity)
{
	char *lower __autofree = NULL;
	int err = S_ISBLK(loop->stat.st_mode) ?
			  identity_read(loop->stat.st_rdev, &lower) :
			  file_identity(loop->file, &lower);

	if (err)
		return err;
	*identity = format("%s%s", *lower ? LOOP_PREFIX : "", lower);
	if (*lower && loop->offset)
		append(identity, ":offset%ju", loop->offset);
	return 0;
}

/*
 * DRBD gives its devices no serial number. What both machines have in common is the
 * name of the resource, and the volume's number in it. A line that tells them is:
 *
 *	exists device name:r0 volume:0 minor:1 disk:UpToDate
 */
static int drbd_identity(dev_t number, char **identity)
{
	char *wanted __autofree = format("minor:%u", minor(number));
	DECLARE_PROGRAM(drbd);
	DECLARE_WORDS(words);

	/* Without that program, the device has no identity. */
	program_run(&drbd, ARGV("drbdsetup", "events2", "--now", "all"));
	words_split(&words, drbd.output, "\n ");
	for (size_t i = 2; i < words.count; i++) {
		const char *name = words.word[i - 2];
		const char *volume = words.word[i - 1];

		if (streq(words.word[i], wanted) &&
		    starts_with(name, "name:") &&
		    starts_with(volume, "volume:")) {
			append(identity, "drbd%s%s", strchr(name, ':'),
			       strchr(volume, ':'));
			return 0;
		}
	}
	*identity = format("%s", "");
	return 0;
}

/* A copy of a whole pool keeps the ids of its images, so the pool's id counts too. */
char *rbd_identity(dev_t number)
{
	char *cluster __autofree =
		device_attribute(number, "device/cluster_fsid");
	char *pool __autofree = device_attribute(number, "device/pool_id");
	char *image __autofree = device_attribute(number, "device/image_id");
	char *snapshot __autofree = device_attribute(number, "device/snap_id");
	char *identity;

	/* An image of Ceph's first format has no id. */
	if (!cluster || !pool || !image || !*image || !snapshot)
		return NULL;
	identity = format(RBD_IDENTITY "%s:%s:%s", cluster, pool, image);
	if (!streq(snapshot, NO_SNAPSHOT))
		append(&identity, ":snap%s", snapshot);
	return identity;
}

static int disk_identity(dev_t number, char **identity)
{
	char *dataset __autofree = NULL;
	DECLARE_LOOP(loop);

	if (loop_read(&loop, number))
		return loop_identity(&loop, identity);
	if (device_is(number, "drbd"))
		return drbd_identity(number, identity);
	if (device_is(number, "zd")) {
		dataset = zvol_dataset(number);
		return dataset_identity("zvol", dataset, identity);
	}
	*identity = rbd_identity(number) ?: sysfs_identity(number);
	return 0;
}

int identity_read(dev_t number, char **identity)
{
	char *partition __autofree = device_attribute(number, "partition");
	int err = disk_identity(device_disk(number), identity);

	if (!err && partition && **identity)
		append(identity, ":part%s", partition);
	return err;
}

char *identity_find_loop(const char *identity)
{
	DECLARE_WORDS(files);

	if (!starts_with(identity, LOOP_PREFIX))
		return NULL;
	files_find(&files, "/sys/class/block/loop*/dev");
	for (size_t i = 0; i < files.count; i++) {
		char *found __autofree = NULL;
		dev_t number = device_number_in(files.word[i]);

		if (!identity_read(number, &found) && streq(found, identity))
			return device_node(number);
	}
	return NULL;
}
