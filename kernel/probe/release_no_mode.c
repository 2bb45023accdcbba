// SPDX-License-Identifier: GPL-2.0
/* ->release() is not told the mode of the open. */
#include <linux/blkdev.h>

void probe(struct gendisk *disk)
{
	disk->fops->release(disk);
}
