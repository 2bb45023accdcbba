// SPDX-License-Identifier: GPL-2.0
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/device.h"
#include "lib/base/file.h"
#include "lib/base/program.h"
#include "lib/base/stack.h"
#include "lib/base/zfs_history.h"

#define ZFS_SUPER_MAGIC 0x2fc12fc1

bool loop_read(struct loop *loop, dev_t number)
{
	loop->file = device_attribute(number, "loop/backing_file");
	loop->offset = file_number("%s/loop/offset", device_dir(number).s);
	loop->size_limit =
		file_number("%s/loop/sizelimit", device_dir(number).s);
	return loop->file && !stat(loop->file, &loop->stat);
}

void loop_free(struct loop *loop)
{
	free(loop->file);
}

bool file_is_on_zfs(const char *path)
{
	struct statfs fs;

	return !statfs(path, &fs) && fs.f_type == ZFS_SUPER_MAGIC;
}

char *file_dataset(const char *path)
{
	return program_line(ARGV("zfs", "list", "-Ho", "name", path));
}

static void add_dataset(struct stack *stack, char *dataset)
{
	if (dataset)
		words_add_once(&stack->datasets, dataset);
	free(dataset);
}

static void add_loop(struct stack *stack, const struct loop *loop)
{
	if (S_ISBLK(loop->stat.st_mode)) {
		stack_read(stack, loop->stat.st_rdev);
	} else if (file_is_on_zfs(loop->file)) {
		add_dataset(stack, file_dataset(loop->file));
		stack->has_zfs_file = true;
	} else if (major(loop->stat.st_dev)) {
		stack_read(stack, loop->stat.st_dev);
	}
}

void stack_read(struct stack *stack, dev_t number)
{
	dev_t disk = device_disk(number);
	DECLARE_WORDS(slaves);
	DECLARE_LOOP(loop);

	for (size_t i = 0; i < stack->count; i++)
		if (stack->disk[i] == disk)
			return;
	stack->disk = grow(stack->disk, stack->count, sizeof(disk));
	stack->disk[stack->count++] = disk;
	add_dataset(stack, zvol_dataset(disk));
	if (loop_read(&loop, disk))
		add_loop(stack, &loop);
	files_find(&slaves, "%s/slaves/*/dev", device_dir(disk).s);
	for (size_t i = 0; i < slaves.count; i++)
		stack_read(stack, device_number_in(slaves.word[i]));
}

void stack_free(struct stack *stack)
{
	free(stack->disk);
	words_free(&stack->datasets);
}

/*
 * Writing "write through" to queue/write_cache only stops the kernel from
 * sending flushes. The device goes on caching, and so would lose writes.
 */
static int check_hidden_cache(dev_t disk)
{
	char *believed __autofree = device_attribute(disk, "queue/write_cache");
	char *actual __autofree = NULL;
	char *node __autofree = NULL;
	struct text dir = device_dir(disk);
	DECLARE_WORDS(files);

	if (!believed || !streq(believed, "write through") ||
	    file_number("%s/ro", dir.s))
		return 0;
	files_find(&files, "%s/cache_type", dir.s);
	files_find(&files, "%s/device/scsi_disk/*/cache_type", dir.s);
	actual = files.count ? file_line("%s", files.word[0]) : NULL;
	if (!device_is(disk, "zd") && !device_is(disk, "loop") &&
	    !(actual && starts_with(actual, "write back")))
		return 0;
	node = device_node(disk);
	error_set(
		"%s has a write cache, and this kernel was told to send it no flushes",
		node);
	error_hint("echo 'write back' >%s/queue/write_cache", dir.s);
	return -EMEDIUMTYPE;
}

/*
 * With zvol_use_blk_mq=1 a zvol ignores flushes, before OpenZFS 2.2.9, 2.3.5
 * and 2.4.0.
 */
static int check_blk_mq_zvol(dev_t disk)
{
	char *queues __autofree = format("%s/mq", device_dir(disk).s);
	char *version __autofree = NULL;
	char *node __autofree = NULL;

	if (!device_is(disk, "zd") || !file_exists(queues))
		return 0;
	version = file_line("/sys/module/zfs/version") ?: format("%s", "");
	if (strverscmp(version,
		       starts_with(version, "2.2.") ? "2.2.9" : "2.3.5") >= 0)
		return 0;
	node = device_node(disk);
	error_set(
		"%s ignores flushes, as OpenZFS %s does with zvol_use_blk_mq=1",
		node, version);
	error_hint("take zvol_use_blk_mq out of /etc/modprobe.d, and reboot");
	return -EMEDIUMTYPE;
}

int stack_check_disks(const struct stack *stack)
{
	int err = 0;

	for (size_t i = 0; !err && i < stack->count; i++)
		err = check_hidden_cache(stack->disk[i]) ?:
			      check_blk_mq_zvol(stack->disk[i]);
	return err;
}

static int check_sync_property(const char *dataset)
{
	char *sync __autofree = dataset_property(dataset, "sync");

	if (!sync)
		return fail(EIO, "'zfs get sync %s' failed", dataset);
	if (!streq(sync, "disabled"))
		return 0;
	error_set("%s ignores flushes, as it has sync=disabled", dataset);
	error_hint("zfs set sync=standard %s", dataset);
	return -EMEDIUMTYPE;
}

int stack_check_flushes(const struct stack *stack)
{
	int err = stack_check_disks(stack);

	for (size_t i = 0; !err && i < stack->datasets.count; i++)
		err = check_sync_property(stack->datasets.word[i]);
	return err;
}

const char *stack_zvol(const struct stack *stack)
{
	if (stack->count != 1 || !stack->datasets.count ||
	    !device_is(stack->disk[0], "zd"))
		return NULL;
	return stack->datasets.word[0];
}

int stack_check_durability(const struct stack *stack, bool *needs_commits)
{
	int err = stack_check_disks(stack);

	*needs_commits = false;
	if (err)
		return err;
	err = stack_check_flushes(stack);
	/*
	 * A layer on top of a zvol, such as md, relies on its own flushes too, and
	 * a commit cannot stand in for those.
	 */
	*needs_commits = err == -EMEDIUMTYPE && stack_zvol(stack);
	return *needs_commits ? 0 : err;
}

/*
 * ZFS fails every flush of a read-only zvol. Such a zvol has nothing to flush,
 * because ZFS has committed the pool to make it read-only.
 */
static int flush_device(const struct stack *stack, int fd)
{
	int read_only = 0;
	int err = fsync(fd) ? fail_errno("cannot flush the device") : 0;

	if (err && stack_zvol(stack) && !ioctl(fd, BLKROGET, &read_only) &&
	    read_only)
		return 0;
	return err;
}

int stack_sync(const struct stack *stack, int fd)
{
	int err = flush_device(stack, fd);

	for (size_t i = 0; !err && i < stack->count; i++)
		err = check_hidden_cache(stack->disk[i]);
	/*
	 * A flush is not enough where ZFS ignores it. Nor is it for a file on
	 * ZFS: after a power cut, replaying the intent log would give the file
	 * another time, and it would look changed. So commit the pool in both
	 * cases.
	 */
	if (err || (!stack->has_zfs_file && !stack_check_flushes(stack)))
		return err;
	for (size_t i = 0; !err && i < stack->datasets.count; i++) {
		struct text pool = dataset_pool(stack->datasets.word[i]);
		DECLARE_PROGRAM(zpool);

		err = program_run(&zpool, ARGV("zpool", "sync", pool.s)) ?:
			      program_check(&zpool, "zpool sync");
	}
	return err;
}
