// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <linux/fs.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/device.h"
#include "lib/file.h"

/* OpenZFS's request for the name of a zvol's dataset. */
#define DATASET_NAME_SIZE 256
#define BLKZNAME _IOR(0x12, 125, char[DATASET_NAME_SIZE])

char *device_attribute(dev_t number, const char *name)
{
	char *path __autofree = format("/sys/dev/block/%u:%u/%s", major(number),
				       minor(number), name);
	char *text;

	if (file_read(path, &text))
		return NULL;
	text[strcspn(text, "\n")] = '\0';
	return text;
}

static bool is_zvol(dev_t number)
{
	char *link __autofree =
		format("/sys/dev/block/%u:%u", major(number), minor(number));
	char *path __autofree = realpath(link, NULL);

	return path && starts_with(basename(path), "zd");
}

/* Runs a program, and returns whether it succeeded and printed something. */
static bool capture(char *const argv[], char *output, size_t size)
{
	posix_spawn_file_actions_t actions;
	int ends[2], status = -1;
	ssize_t length = 0;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return false;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	if (posix_spawn(&pid, argv[0], &actions, NULL, argv, environ))
		pid = 0;
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (pid && waitpid(pid, &status, 0) == pid && !status)
		length = read(ends[0], output, size - 1);
	close(ends[0]);
	output[length > 0 ? length : 0] = '\0';
	return length > 0;
}

/* The guid is not in sysfs, and libzfs has no stable interface. */
static int zvol_identity(struct device *device, const char *path)
{
	static char *const programs[] = { "/usr/sbin/zfs", "/sbin/zfs",
					  "/usr/local/sbin/zfs", "/usr/bin/zfs",
					  NULL };
	char dataset[DATASET_NAME_SIZE] = "", guid[32];
	char *argv[7] = { NULL, "get", "-Hpo", "value", "guid", dataset };
	char *const *program = programs;

	if (ioctl(device->fd, BLKZNAME, dataset))
		return fail_errno("cannot find the dataset of %s", path);
	while (*program && access(*program, X_OK))
		program++;
	argv[0] = *program;
	if (!*program || !capture(argv, guid, sizeof(guid)) ||
	    !isdigit((unsigned char)*guid))
		return fail(
			EIO,
			"'zfs get guid %s' failed, so %s cannot be identified",
			dataset, path);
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
	char *link = NULL;
	struct stat st;
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		return NULL;
	for (size_t i = 0; !link && i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];

		/* That name comes from the contents, which a guest controls. */
		if (strstr(path, "/lvm-pv-uuid-"))
			continue;
		if (!stat(path, &st) && S_ISBLK(st.st_mode) &&
		    st.st_rdev == number)
			link = format("%s", path);
	}
	globfree(&found);
	return link;
}

static char *stable_link(const struct device *device)
{
	static const char *const patterns[] = {
		"/dev/mapper/*",	 "/dev/disk/by-id/md-uuid-*",
		"/dev/disk/by-id/wwn-*", "/dev/disk/by-id/nvme-eui.*",
		"/dev/disk/by-id/*",	 NULL,
	};
	char dataset[DATASET_NAME_SIZE] = "";
	char *link = NULL;

	if (is_zvol(device->number) && !ioctl(device->fd, BLKZNAME, dataset)) {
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
