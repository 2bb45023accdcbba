// SPDX-License-Identifier: GPL-2.0
/* A disk is allocated with its limits. */
#include <linux/blk-mq.h>

void *probe(struct queue_limits *lim)
{
	return blk_mq_alloc_disk(NULL, lim, NULL);
}
