// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/device.h"
#include "lib/base/file.h"
#include "lib/base/identity.h"
#include "lib/base/program.h"
#include "lib/base/rbd.h"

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

dev_t device_number_in(const char *path)
{
	char *line __autofree = file_line("%s", path);
	const char *colon = line ? strchr(line, ':') : NULL;

	if (!colon)
		return 0;
	return makedev(strtoul(line, NULL, 10), strtoul(colon + 1, NULL, 10));
}

dev_t device_disk(dev_t number)
{
	char *partition __autofree = device_attribute(number, "partition");
	char *path __autofree = format("%s/../dev", device_dir(number).s);

	return partition ? device_number_in(path) : number;
}

char *device_node(dev_t number)
{
	char *dir __autofree = realpath(device_dir(number).s, NULL);
	char *node = format("/dev/%s", dir ? basename(dir) : "");

	/* sysfs writes '!' for the slash in a name such as cciss/c0d0. */
	for (char *c = node; (c = strchr(c, '!'));)
		*c = '/';
	return node;
}

bool device_is(dev_t number, const char *driver)
{
	char *node __autofree = device_node(number);

	return starts_with(node + strlen("/dev/"), driver);
}

char *device_dataset(const struct device *device)
{
	char dataset[DATASET_NAME_SIZE] = "";

	if (!device_is(device->number, "zd") ||
	    ioctl(device->fd, BLKZNAME, dataset))
		return NULL;
	return format("%s", dataset);
}

char *zvol_dataset(dev_t number)
{
	char *node __autofree = device_node(number);
	DECLARE_DEVICE(device);

	if (!device_is(number, "zd"))
		return NULL;
	device.number = number;
	device.fd = open(node, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return device_dataset(&device);
}

/* This runs the zfs program, because libzfs has no stable interface. */
char *dataset_property(const char *dataset, const char *name)
{
	if (!dataset_is_zfs(dataset))
		return NULL;
	return program_line(ARGV("zfs", "get", "-Hpo", "value", name, dataset));
}

bool dataset_has(const char *dataset, const char *name, const char *value)
{
	char *actual __autofree = dataset_property(dataset, name);

	return actual && value && streq(actual, value);
}

bool dataset_exists(const char *dataset)
{
	char *type __autofree = dataset_property(dataset, "type");

	return type;
}

static int no_such_device(const char *path)
{
	char *link __autofree = format(ZVOL_DIR "%s", path);

	if (is_on_ceph(path)) {
		rbd_explain_absence(path);
		return -ENOENT;
	}
	error_set("backing device %s does not exist", path);
	if (!access(link, F_OK))
		error_hint("That zvol's device is %s.", link);
	return -ENOENT;
}

int dataset_check_unlocked(const char *dataset)
{
	char *key __autofree = dataset_property(dataset, "keystatus");
	char *root __autofree = NULL;

	if (!key || !streq(key, "unavailable"))
		return 0;
	root = dataset_property(dataset, "encryptionroot");
	error_set("%s is encrypted, and its key is not loaded", dataset);
	error_hint("Run 'zfs load-key %s' on the server.", root ?: dataset);
	return -ENOKEY;
}

/*
 * The name is safe to give to zfs: a pool's name starts with a letter, so it
 * cannot pass for an option.
 */
void device_explain_absence(const char *path)
{
	if (starts_with(path, ZVOL_DIR) &&
	    isalpha((unsigned char)path[strlen(ZVOL_DIR)]))
		dataset_check_unlocked(path + strlen(ZVOL_DIR));
}

static char *device_file(const char *path)
{
	return is_on_ceph(path) ? rbd_link(path) : format("%s", path);
}

dev_t device_number_at(const char *path)
{
	char *file __autofree = device_file(path);
	struct stat node;

	return !stat(file, &node) && S_ISBLK(node.st_mode) ? node.st_rdev : 0;
}

int device_open(struct device *device, const char *path)
{
	char *file __autofree = device_file(path);
	struct stat st;
	int err;

	device->fd = open(file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (device->fd < 0 && errno == ENOENT)
		return no_such_device(path);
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
	if (ioctl(device->fd, BLKGETSIZE64, &device->size) ||
	    ioctl(device->fd, BLKSSZGET, &device->block_size) ||
	    ioctl(device->fd, BLKROGET, &device->read_only))
		return fail_errno("cannot get the size of %s", path);
	/* Loop, dm and md nodes are there before they are set up. */
	if (!device->size)
		return fail(ENODEV,
			    "backing device %s is empty, or not set up yet",
			    path);
	device->number = st.st_rdev;
	err = identity_read(device->number, &device->identity);
	if (err)
		error_prefix("cannot identify %s", path);
	return err;
}

int device_open_known(struct device *device, const char *path,
		      const char *identity)
{
	char *node __autofree = NULL;
	int err = device_open(device, path);
	struct error cause;

	if (!*identity || (!err && streq(identity, device->identity)))
		return err;
	if (!err)
		err = fail(
			ENXIO,
			"%s is another device now: its identity is '%s', not '%s'",
			path, device->identity, identity);
	error_save(&cause);
	node = identity_find_loop(identity);
	device_close(device);
	if (node && !device_open(device, node) &&
	    streq(identity, device->identity))
		return 0;
	error_restore(&cause);
	return err;
}

int device_reopen(const struct device *device, int flags)
{
	char *path __autofree = format("/proc/self/fd/%d", device->fd);

	return open(path, flags | O_RDONLY | O_NONBLOCK | O_CLOEXEC);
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

		/*
		 * udev takes this link's name from the device's contents, which
		 * a guest controls.
		 */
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
		char *pattern __autofree = format(ZVOL_DIR "%s*", dataset);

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
	if (*path == '/' || is_on_ceph(path) || !dir)
		return format("%s", path);
	return format("%s/%s", dir, slash ? slash + 1 : path);
}
