// SPDX-License-Identifier: GPL-2.0
/* ->open() takes the disk, not one of its block devices. */
#include <linux/blkdev.h>

int probe(struct gendisk *disk)
{
	return disk->fops->open(disk, BLK_OPEN_READ);
}
