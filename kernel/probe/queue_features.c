// SPDX-License-Identifier: GPL-2.0
/* The write cache and the like are features in the queue's limits. */
#include <linux/blkdev.h>

void probe(struct queue_limits *lim)
{
	lim->features = BLK_FEAT_WRITE_CACHE | BLK_FEAT_ROTATIONAL;
}
