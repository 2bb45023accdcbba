// SPDX-License-Identifier: GPL-2.0
/*
 * A queue lends its owner memory that the device has mapped already, so that
 * small I/O needs no copy, no allocation and no DMA mapping of its own.
 *
 * A payload that has come is lent where it lies. Its frame then changes buffers
 * with one from rx_loans, and is posted again at once, so a loan never withholds
 * a credit. For a payload that is to be sent, the owner gets room in a buffer of
 * tx_loans, and the frame that carries it is gathered from there.
 *
 * A borrower holds a reference to each chunk that it uses, and a buffer is free
 * when no such reference is left. So a borrower need not report back, and may
 * outlive the queue. It may also keep its loan for as long as a backing device
 * hangs. Nobody waits for that: when no buffer is free the loan is refused, and
 * the owner copies the data.
 *
 * The buffers are zeroed when they are allocated, and never leave their queue.
 * So they hold nothing that the peer has not sent or been entitled to.
 */
#include <linux/dma-mapping.h>
#include <linux/scatterlist.h>

#include "compat.h"
#include "transport/queue.h"

bool rbdma_loan_is_out(const struct rbdma_buffer *buf)
{
	int i;

	for (i = 0; i < RBDMA_CHUNKS; i++)
		if (page_ref_count(buf->chunks[i]) > 1)
			return true;
	/*
	 * This pairs with the barrier in the last borrower's put_page(), so that
	 * it is done with the memory before anybody uses that again.
	 */
	smp_acquire__after_ctrl_dep();
	return false;
}

static void rbdma_loan_put_back(struct rbdma_loan_pool *pool)
{
	if (pool->taken)
		pool->taken->state = RBDMA_LOAN_READY;
	pool->taken = NULL;
}

/*
 * Replaces the pool's taken buffer by a free one. If there is none, this asks
 * for one more. So a pool grows only as far as the load needs.
 */
static bool rbdma_loan_take(struct rbdma_queue *queue,
			    struct rbdma_loan_pool *pool)
{
	struct rbdma_loan_buffer *loan;
	bool complete = true;
	unsigned int i;

	/* Through bounce buffers the data is copied in any case. */
	if (pool->exhausted || queue->bounces)
		return false;
	spin_lock_bh(&queue->lock);
	rbdma_loan_put_back(pool);
	for (i = 0; !pool->taken && i < pool->wanted; i++) {
		loan = &pool->buffers[i];
		if (loan->state == RBDMA_LOAN_ABSENT) {
			complete = false;
		} else if (!rbdma_loan_is_out(&loan->buf)) {
			loan->state = RBDMA_LOAN_TAKEN;
			pool->taken = loan;
		}
	}
	if (!pool->taken && complete && pool->wanted < RBDMA_LOAN_BUFFERS &&
	    queue->running && !rbdma_queue_idle(queue)) {
		pool->wanted++;
		queue_work(system_dfl_wq, &queue->frame_pool_work);
	}
	spin_unlock_bh(&queue->lock);
	pool->used = 0;
	pool->exhausted = !pool->taken;
	return pool->taken;
}

/* Lends as much of the range as lies within one chunk, and returns that much. */
static u32 rbdma_loan_lend(const struct rbdma_buffer *buf, u32 offset,
			   u32 length, struct scatterlist *sg)
{
	struct page *chunk = buf->chunks[offset / RBDMA_CHUNK_SIZE];

	offset %= RBDMA_CHUNK_SIZE;
	length = min_t(u32, length, RBDMA_CHUNK_SIZE - offset);
	get_page(chunk);
	/* The block layer has a shortcut for data within the page that is named. */
	sg_set_page(sg, chunk + offset / PAGE_SIZE, length,
		    offset_in_page(offset));
	return length;
}

/**
 * rbdma_queue_borrow_payload() - keep a payload after ->capsule has returned
 * @queue: the queue whose ->capsule is running
 * @cap: the capsule that it was given
 * @align_mask: the bits that have to be clear in the payload's address
 * @sgl: room for RBDMA_CHUNKS entries. The caller puts the page of each that is
 *	filled in, and must not write to it.
 *
 * Return: the number of entries, or 0 if the caller has to copy the payload.
 */
unsigned int rbdma_queue_borrow_payload(struct rbdma_queue *queue,
					const struct rbdma_capsule *cap,
					u32 align_mask, struct scatterlist *sgl)
{
	const struct rbdma_buffer *buf = &queue->reading->buf;
	u32 offset = cap->payload - buf->data;
	u32 end = offset + cap->payload_length;
	unsigned int count = 0;

	if ((offset | RBDMA_CHUNK_SIZE) & align_mask)
		return 0;
	if (!queue->rx_loans.taken && !rbdma_loan_take(queue, &queue->rx_loans))
		return 0;
	while (offset < end)
		offset += rbdma_loan_lend(buf, offset, end - offset,
					  &sgl[count++]);
	return count;
}
EXPORT_SYMBOL_GPL(rbdma_queue_borrow_payload);

/**
 * rbdma_queue_borrow_room() - get memory from which a payload can be sent
 * @queue: the queue whose ->capsule is running
 * @send: the send that will carry it. Its ->fill is still needed, for a frame
 *	that has too many pieces already.
 * @length: the payload's, at most RBDMA_MAX_INLINE
 * @align_mask: the bits that have to be clear in the payload's address
 * @sg: is set to the memory. The caller puts its page once the send is done, or
 *	if it sends no payload after all.
 *
 * Return: false if the caller has to find other memory.
 */
bool rbdma_queue_borrow_room(struct rbdma_queue *queue, struct rbdma_send *send,
			     u32 length, u32 align_mask, struct scatterlist *sg)
{
	struct rbdma_loan_pool *pool = &queue->tx_loans;
	u32 offset;

	static_assert(RBDMA_MAX_INLINE <= RBDMA_CHUNK_SIZE);
	/* Two devices may be filling neighbours, which must not share a line. */
	align_mask |= dma_get_cache_alignment() - 1;
	if (RBDMA_CHUNK_SIZE & align_mask)
		return false;
	offset = (pool->used + align_mask) & ~align_mask;
	if (offset % RBDMA_CHUNK_SIZE + length > RBDMA_CHUNK_SIZE)
		offset = round_up(offset, RBDMA_CHUNK_SIZE);
	if (!pool->taken || offset >= RBDMA_FRAME_SIZE) {
		if (!rbdma_loan_take(queue, pool))
			return false;
		offset = 0;
	}
	pool->used =
		offset + rbdma_loan_lend(&pool->taken->buf, offset, length, sg);
	send->source = &pool->taken->buf;
	send->source_offset = offset;
	return true;
}
EXPORT_SYMBOL_GPL(rbdma_queue_borrow_room);

/* A frame has been read. If it was lent, this gives @rx another buffer. */
void rbdma_loan_frame_read(struct rbdma_queue *queue, struct rbdma_rx_frame *rx)
{
	lockdep_assert_held(&queue->lock);
	if (queue->rx_loans.taken) {
		swap(rx->buf, queue->rx_loans.taken->buf);
		rbdma_loan_put_back(&queue->rx_loans);
	}
	/* The peer's keepalives bring us here even if no I/O does. */
	if (rbdma_queue_idle(queue))
		rbdma_loan_put_back(&queue->tx_loans);
	queue->rx_loans.exhausted = false;
	queue->tx_loans.exhausted = false;
}
