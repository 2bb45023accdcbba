/* SPDX-License-Identifier: GPL-2.0 */
/* What queue.c needs of a queue's sending half. The owner's part is in queue.h. */
#ifndef RBDMA_BATCH_H
#define RBDMA_BATCH_H

#include "transport/queue.h"

static inline bool rbdma_capsule_is_request(const struct rbdma_capsule *cap)
{
	return cap->type < RBDMA_REPLY;
}

void rbdma_batch_probe(struct timer_list *timer);
void rbdma_batch_init(struct rbdma_queue *queue);
void rbdma_batch_pump(struct rbdma_queue *queue) __must_hold(&queue->lock);
void rbdma_batch_abort(struct rbdma_queue *queue);

#endif
