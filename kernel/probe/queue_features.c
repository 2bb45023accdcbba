// SPDX-License-Identifier: GPL-2.0
/* A disk is allocated with its limits and features. */
#include <linux/blk-mq.h>

void *probe(struct queue_limits *lim)
{
	lim->features = BLK_FEAT_WRITE_CACHE;
	return blk_mq_alloc_disk(NULL, lim, NULL);
}
