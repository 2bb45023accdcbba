// SPDX-License-Identifier: GPL-2.0
/* Block devices are opened as files. */
#include <linux/blkdev.h>

void *probe(void)
{
	return bdev_file_open_by_dev(0, BLK_OPEN_READ, NULL, NULL);
}
