/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_LOAN_H
#define RBDMA_LOAN_H

#include "transport/buffer.h"

struct rbdma_capsule;
struct rbdma_queue;
struct rbdma_rx_frame;
struct rbdma_send;
struct scatterlist;

/* The most buffers that a busy queue has for each direction. */
#define RBDMA_LOAN_BUFFERS 8

enum rbdma_loan_state {
	/* Only frame_pool_work may touch the buffer, to allocate or free it. */
	RBDMA_LOAN_ABSENT,
	/* It is mapped, and can be taken once its borrowers have let go. */
	RBDMA_LOAN_READY,
	/* It belongs to the completion handler. */
	RBDMA_LOAN_TAKEN,
};

struct rbdma_loan_buffer {
	struct rbdma_buffer buf;
	enum rbdma_loan_state state; /* under the queue's lock */
};

struct rbdma_loan_pool {
	struct rbdma_loan_buffer buffers[RBDMA_LOAN_BUFFERS];
	unsigned int wanted; /* how many it should have; under the queue's lock */

	/* Only the completion handler uses these. */
	struct rbdma_loan_buffer *taken;
	u32 used; /* the bytes of @taken that have been lent for replies */
	bool exhausted; /* None was free during the frame that is being read. */
};

/* The owner may call these from its ->capsule, and only from there. */
unsigned int rbdma_queue_borrow_payload(struct rbdma_queue *queue,
					const struct rbdma_capsule *cap,
					u32 align_mask,
					struct scatterlist *sgl);
bool rbdma_queue_borrow_room(struct rbdma_queue *queue, struct rbdma_send *send,
			     u32 length, u32 align_mask,
			     struct scatterlist *sg);

/* These are for frame_pool.c. */
void rbdma_loan_frame_read(struct rbdma_queue *queue,
			   struct rbdma_rx_frame *rx);
bool rbdma_loan_is_out(const struct rbdma_buffer *buf);

#endif
