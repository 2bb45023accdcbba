// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "lib/device.h"
#include "lib/file.h"
#include "lib/program.h"

/* OpenZFS's request for the name of a zvol's dataset. */
#define DATASET_NAME_SIZE 256
#define BLKZNAME _IOR(0x12, 125, char[DATASET_NAME_SIZE])

struct text device_dir(dev_t number)
{
	struct text dir;

	sprintf(dir.s, "/sys/dev/block/%u:%u", major(number), minor(number));
	return dir;
}

char *device_attribute(dev_t number, const char *name)
{
	return file_line("%s/%s", device_dir(number).s, name);
}

static bool is_zvol(dev_t number)
{
	char *path __autofree = realpath(device_dir(number).s, NULL);

	return path && starts_with(basename(path), "zd");
}

char *device_dataset(const struct device *device)
{
	char dataset[DATASET_NAME_SIZE] = "";

	if (!is_zvol(device->number) || ioctl(device->fd, BLKZNAME, dataset))
		return NULL;
	return format("%s", dataset);
}

/* libzfs has no stable interface. */
char *dataset_property(const char *dataset, const char *name)
{
	return program_line(ARGV("zfs", "get", "-Hpo", "value", name, dataset));
}

static int zvol_identity(struct device *device, const char *path)
{
	char *dataset __autofree = device_dataset(device);
	char *guid __autofree = dataset ? dataset_property(dataset, "guid") :
					  NULL;

	if (!guid || !isdigit((unsigned char)*guid))
		return fail(EIO,
			    "'zfs get guid' failed, so %s cannot be identified",
			    path);
	device->identity = format("zvol:%llu", strtoull(guid, NULL, 10));
	return 0;
}

static char *sysfs_identity(dev_t number, bool partition)
{
	static const struct {
		const char *kind, *file;
	} sources[] = {
		{ "dm", "dm/uuid" },	{ "md", "md/uuid" },
		{ "wwid", "wwid" },	{ "wwid", "device/wwid" },
		{ "serial", "serial" }, {},
	};

	for (size_t i = 0; sources[i].kind; i++) {
		char *file __autofree =
			format("%s%s", partition ? "../" : "", sources[i].file);
		char *value __autofree = device_attribute(number, file);

		if (!value || !*value)
			continue;
		for (char *c = value; *c; c++)
			if (!isgraph((unsigned char)*c) || strchr("\"'#;", *c))
				*c = '_';
		return format("%s:%s", sources[i].kind, value);
	}
	return format("%s", "");
}

static int identify(struct device *device, const char *path)
{
	char *partition __autofree =
		device_attribute(device->number, "partition");

	if (is_zvol(device->number)) {
		int err = zvol_identity(device, path);

		if (err)
			return err;
	} else {
		device->identity = sysfs_identity(device->number, partition);
	}
	if (partition && *device->identity)
		append(&device->identity, ":part%s", partition);
	return 0;
}

int device_open(struct device *device, const char *path)
{
	uint64_t size;
	struct stat st;

	device->fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (device->fd < 0 && errno == ENOENT)
		return fail(ENOENT, "backing device %s does not exist", path);
	if (device->fd < 0 || fstat(device->fd, &st))
		return fail_errno("cannot open %s", path);
	if (!S_ISBLK(st.st_mode)) {
		error_set("%s is not a block device", path);
		if (S_ISREG(st.st_mode))
			error_hint(
				"Put a loop device over it: losetup --find --show %s",
				path);
		return -ENOTBLK;
	}
	if (ioctl(device->fd, BLKGETSIZE64, &size) ||
	    ioctl(device->fd, BLKSSZGET, &device->block_size) ||
	    ioctl(device->fd, BLKROGET, &device->read_only))
		return fail_errno("cannot get the size of %s", path);
	/* Loop, dm and md nodes are there before they are set up. */
	if (!size)
		return fail(ENODEV,
			    "backing device %s is empty, or not set up yet",
			    path);
	device->number = st.st_rdev;
	return identify(device, path);
}

void device_close(struct device *device)
{
	close_fd(&device->fd);
	free(device->identity);
	device->identity = NULL;
}

static char *find_link(dev_t number, const char *pattern)
{
	DECLARE_WORDS(links);
	struct stat st;

	files_find(&links, "%s", pattern);
	for (size_t i = 0; i < links.count; i++) {
		const char *path = links.word[i];

		/* That name comes from the contents, which a guest controls. */
		if (strstr(path, "/lvm-pv-uuid-"))
			continue;
		if (!stat(path, &st) && S_ISBLK(st.st_mode) &&
		    st.st_rdev == number)
			return format("%s", path);
	}
	return NULL;
}

static char *stable_link(const struct device *device)
{
	static const char *const patterns[] = {
		"/dev/mapper/*",	 "/dev/disk/by-id/md-uuid-*",
		"/dev/disk/by-id/wwn-*", "/dev/disk/by-id/nvme-eui.*",
		"/dev/disk/by-id/*",	 NULL,
	};
	char *dataset __autofree = device_dataset(device);
	char *link = NULL;

	if (dataset) {
		char *pattern __autofree = format("/dev/zvol/%s*", dataset);

		return find_link(device->number, pattern);
	}
	for (size_t i = 0; !link && patterns[i]; i++)
		link = find_link(device->number, patterns[i]);
	return link;
}

char *device_stable_path(const struct device *device, const char *path)
{
	char *copy __autofree = format("%s", path);
	char *dir __autofree = realpath(dirname(copy), NULL);
	const char *slash = strrchr(path, '/');
	char *link = NULL;
	struct stat st;

	if (dir && streq(dir, "/dev") && !lstat(path, &st) &&
	    S_ISBLK(st.st_mode))
		link = stable_link(device);
	if (link)
		return link;
	if (*path == '/' || !dir)
		return format("%s", path);
	return format("%s/%s", dir, slash ? slash + 1 : path);
}
