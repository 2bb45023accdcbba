// SPDX-License-Identifier: GPL-2.0
/* blkdev_get_by_dev() takes holder operations, and blkdev_put() the holder. */
#include <linux/blkdev.h>

void probe(void *holder)
{
	blkdev_put(blkdev_get_by_dev(0, BLK_OPEN_READ, holder, NULL), holder);
}
