/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_FRAME_POOL_H
#define RBDMA_FRAME_POOL_H

#include "transport/queue.h"

void rbdma_frame_pool_work(struct work_struct *work);
int rbdma_frame_pool_start(struct rbdma_queue *queue);
int rbdma_frame_pool_return(struct rbdma_queue *queue,
			    struct rbdma_rx_frame *rx)
	__must_hold(&queue->lock);
void rbdma_frame_pool_tick(struct rbdma_queue *queue) __must_hold(&queue->lock);
void rbdma_frame_pool_close(struct rbdma_queue *queue);
void rbdma_frame_pool_free(struct rbdma_queue *queue);

#endif
