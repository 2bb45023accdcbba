// SPDX-License-Identifier: GPL-2.0
/*
 * The last close of a block device writes its page cache back, and drops any
 * error. So a copy that never calls fsync succeeds even if none of it arrives.
 * The kernel keeps the error for whoever asks next, and here "unmap" asks.
 */
#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/reconcile/host_node.h"
#include "rbdma/writeback.h"

/* udev opens a disk for a moment after each program that has written to it. */
#define CLOSE_WAIT_MS 1500
#define CLOSE_POLL_MS 100

/* Unlike fsync(), this sends nothing, and so cannot wait for the server. */
static int take_error(const char *path)
{
	int fd __autoclose = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd >= 0 && sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE))
		return negative_errno();
	return 0;
}

/* Each partition has a page cache of its own. */
static bool report_error(const struct attrs *disk)
{
	struct disk_name name = node_disk_name(disk);
	struct text path = node_path(disk);
	DECLARE_WORDS(partitions);
	int err = take_error(path.s);

	/* A search of /dev for each of thousands of disks would be slow. */
	files_find(&partitions, "/sys/block/%s/rbdma*p[0-9]*",
		   basename(path.s));
	for (size_t i = 0; !err && i < partitions.count; i++) {
		char *node __autofree =
			format("/dev/%s", basename(partitions.word[i]));

		err = take_error(node);
	}
	if (err)
		note("%s has lost writes that a program left in the page cache: %s",
		     disk_name_text(&name).s, strerror(-err));
	return err;
}

int writeback_check(struct netlink *nl, const struct attrs *disk, bool *lost)
{
	int64_t deadline = now_ms() + CLOSE_WAIT_MS;
	struct disk_name name = node_disk_name(disk);
	DECLARE_REPLIES(disks);

	/* An open disk may be in the middle of a writeback that cannot end. */
	while (get_u32(disk, RBDMA_A_OPENERS)) {
		int err;

		if (now_ms() >= deadline)
			return fail(EBUSY, "the disk is open");
		err = sleep_ms(CLOSE_POLL_MS) ?:
			      netlink_dump(nl, RBDMA_CMD_DISK_GET, &disks);
		if (err)
			return err;
		disk = replies_find_disk(&disks, &name);
	}
	*lost = has(disk, RBDMA_A_INDEX) && report_error(disk);
	return 0;
}
