// SPDX-License-Identifier: GPL-2.0
/* A block device points to its page cache, and not to its inode. */
#include <linux/blkdev.h>

void *probe(struct block_device *bdev)
{
	return bdev->bd_mapping;
}
