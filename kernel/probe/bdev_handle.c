// SPDX-License-Identifier: GPL-2.0
/* Block devices are opened as a struct bdev_handle. */
#include <linux/blkdev.h>

void *probe(void)
{
	return bdev_open_by_dev(0, BLK_OPEN_READ, NULL, NULL);
}
