// SPDX-License-Identifier: GPL-2.0
/* Finds out who keeps a block device busy. */
#include <dlfcn.h>
#include <fcntl.h>
#include <libmount.h>
#include <sys/stat.h>

#include "lib/base/device.h"
#include "lib/base/file.h"

/*
 * libmount brings libblkid, libselinux and PCRE with it. Linking those would
 * slow the start of every command, for the sake of one error message.
 */
#define LIBMOUNT "libmount.so.1"

/*
 * This goes by the source's node, and not by the number in mountinfo, because
 * swap has no such number and btrfs makes one up.
 */
static bool is_device(const char *source, dev_t number)
{
	struct stat st;

	return source && starts_with(source, "/dev/") && !stat(source, &st) &&
	       S_ISBLK(st.st_mode) && st.st_rdev == number;
}

/*
 * Looks for a device in /proc/self/mountinfo or /proc/swaps. Returns its mount
 * point, which is empty for swap, or NULL if the device is not listed.
 */
static char *find_in_table(const char *path, dev_t number)
{
	void *lib = dlopen(LIBMOUNT, RTLD_LAZY);
	struct libmnt_table *table;
	struct libmnt_iter *iter;
	struct libmnt_fs *fs;
	char *target = NULL;

	table = lib ? DLSYM(lib, mnt_new_table_from_file)(path) : NULL;
	if (!table)
		return NULL;
	iter = must(DLSYM(lib, mnt_new_iter)(MNT_ITER_FORWARD));
	while (!target && !DLSYM(lib, mnt_table_next_fs)(table, iter, &fs))
		if (is_device(DLSYM(lib, mnt_fs_get_srcpath)(fs), number))
			target = format(
				"%s", DLSYM(lib, mnt_fs_get_target)(fs) ?: "");
	DLSYM(lib, mnt_free_iter)(iter);
	DLSYM(lib, mnt_unref_table)(table);
	return target;
}

/* In the name of an LV's device, "--" is a dash and "-" ends the VG's name. */
static char *volume_group(const char *name)
{
	char *group = format("%s", "");

	while (*name && (*name != '-' || name[1] == '-')) {
		append(&group, "%c", *name);
		name += *name == '-' ? 2 : 1;
	}
	return group;
}

static bool blame_stacked_device(dev_t number, const char *what)
{
	char *group __autofree = NULL;
	char *name __autofree = NULL;
	char *uuid __autofree = NULL;
	DECLARE_WORDS(holders);
	const char *node;

	files_find(&holders, "%s/holders/*", device_dir(number).s);
	if (!holders.count)
		return false;
	node = basename(holders.word[0]);
	name = file_line("%s/dm/name", holders.word[0]);
	uuid = file_line("%s/dm/uuid", holders.word[0]);
	if (!name) {
		error_set("%s is held by /dev/%s", what, node);
		error_hint("Stop that with 'mdadm --stop /dev/%s'.", node);
	} else if (uuid && starts_with(uuid, "LVM-")) {
		group = volume_group(name);
		error_set(
			"%s is held by this machine's LVM, for /dev/mapper/%s",
			what, name);
		error_hint(
			"Stop that with 'vgchange -an %s'. To keep LVM off zvols, add \"r|/dev/zd.*|\" to global_filter in lvm.conf.",
			group);
	} else {
		error_set("%s is held by /dev/mapper/%s", what, name);
		error_hint("Stop that with 'dmsetup remove %s'.", name);
	}
	return true;
}

static bool blame_user(dev_t number, const char *what)
{
	char *mount __autofree = find_in_table("/proc/self/mountinfo", number);
	char *swap __autofree = find_in_table("/proc/swaps", number);

	if (mount) {
		error_set("%s is mounted on %s", what, mount);
		error_hint("Unmount it first.");
	} else if (swap) {
		error_set("%s is in use as swap", what);
		error_hint("Run swapoff on it first.");
	}
	return mount || swap || blame_stacked_device(number, what);
}

static bool blame_partition(dev_t number)
{
	DECLARE_WORDS(files);

	files_find(&files, "%s/*/partition", device_dir(number).s);
	for (size_t i = 0; i < files.count; i++) {
		char *what __autofree = NULL;
		char *node __autofree = NULL;
		char *dir = files.word[i];
		struct stat st;

		*strrchr(dir, '/') = '\0';
		node = format("/dev/%s", basename(dir));
		what = format("its partition %s", node);
		if (!stat(node, &st) && blame_user(st.st_rdev, what))
			return true;
	}
	return false;
}

int device_check_free(const struct device *device, const char *path)
{
	int fd __autoclose = device_reopen(device, O_EXCL);

	if (fd >= 0 || errno != EBUSY)
		return 0;
	if (!blame_user(device->number, "it") &&
	    !blame_partition(device->number)) {
		error_set("a program or a driver holds it exclusively");
		error_hint(
			"Look for it with 'fuser -v %s', 'lsblk' and 'zpool status'.",
			path);
	}
	error_prefix("backing device %s is busy", path);
	return -EBUSY;
}
