// SPDX-License-Identifier: GPL-2.0
/*
 * A queue's frames. It always keeps the few with which any I/O can make
 * progress. It adds spare ones while it is busy, if memory is easy to find, and
 * frees those again when it has been idle for a while.
 */
#include <linux/sched/mm.h>

#include "compat.h"
#include "transport/frame_pool.h"

/*
 * A queue sends an empty frame when it owes more than half of its credits. With
 * fewer than four frames, such an empty frame and one reply would make the peer
 * owe that much in turn, and so every request would cost extra frames.
 */
static_assert(RBDMA_RECV_KEPT >= 4);

/* A queue is busy if it receives this many capsules within one tick. */
#define RBDMA_BUSY_CAPSULES 8

#define RBDMA_KEPT_GFP (GFP_KERNEL | __GFP_RETRY_MAYFAIL)
#define RBDMA_SPARE_GFP (GFP_NOWAIT | __GFP_NOMEMALLOC)

static int rbdma_frame_pool_prepare(struct rbdma_queue *queue,
				    struct rbdma_buffer *buf, gfp_t gfp)
{
	int err = rbdma_buffer_alloc(buf, queue->node, gfp);

	if (err || !queue->transport->map_buffer)
		return err;
	return queue->transport->map_buffer(queue, buf);
}

static void rbdma_frame_pool_release(struct rbdma_queue *queue,
				     struct rbdma_buffer *buf)
{
	if (queue->transport->unmap_buffer)
		queue->transport->unmap_buffer(queue, buf);
	rbdma_buffer_free(buf);
}

static int rbdma_frame_pool_add_tx(struct rbdma_queue *queue,
				   struct rbdma_tx_frame *tx, gfp_t gfp)
{
	int err;

	if (tx->in_use)
		return 0;
	err = rbdma_frame_pool_prepare(queue, &tx->buf, gfp);
	if (err)
		return err;
	spin_lock_bh(&queue->lock);
	tx->in_use = true;
	list_add_tail(&tx->node, &queue->tx_free);
	spin_unlock_bh(&queue->lock);
	return 0;
}

static void rbdma_frame_pool_drop_tx(struct rbdma_queue *queue,
				     struct rbdma_tx_frame *tx)
{
	spin_lock_bh(&queue->lock);
	/* A frame that is not signalled needs a free one to follow it. */
	if (tx->in_use && !tx->length &&
	    queue->tx_busy == queue->tx_signalled) {
		tx->in_use = false;
		list_del(&tx->node);
	}
	spin_unlock_bh(&queue->lock);
	if (!tx->in_use)
		rbdma_frame_pool_release(queue, &tx->buf);
}

static bool rbdma_frame_pool_has_rx(struct rbdma_queue *queue,
				    struct rbdma_rx_frame *rx)
{
	bool in_use;

	spin_lock_bh(&queue->lock);
	in_use = rx->in_use;
	spin_unlock_bh(&queue->lock);
	return in_use;
}

/* The peer may use the frame once our next frame has granted it the credit. */
static int rbdma_frame_pool_post(struct rbdma_queue *queue,
				 struct rbdma_rx_frame *rx)
	__must_hold(&queue->lock)
{
	int err = queue->transport->post_receive(queue, rx);

	if (!err)
		queue->owed++;
	return err;
}

static int rbdma_frame_pool_add_rx(struct rbdma_queue *queue,
				   struct rbdma_rx_frame *rx, gfp_t gfp)
{
	int err;

	if (rbdma_frame_pool_has_rx(queue, rx))
		return 0;
	err = rbdma_frame_pool_prepare(queue, &rx->buf, gfp);
	if (err)
		return err;
	spin_lock_bh(&queue->lock);
	err = rbdma_frame_pool_post(queue, rx);
	if (!err) {
		rx->in_use = true;
		queue->nr_rx++;
	}
	spin_unlock_bh(&queue->lock);
	return err;
}

static int rbdma_frame_pool_fill(struct rbdma_queue *queue, unsigned int nr_tx,
				 unsigned int nr_rx, gfp_t gfp)
{
	unsigned int i;
	int err = 0;

	for (i = 0; !err && i < nr_tx; i++)
		err = rbdma_frame_pool_add_tx(queue, &queue->tx[i], gfp);
	for (i = 0; !err && i < nr_rx; i++)
		err = rbdma_frame_pool_add_rx(queue, &queue->rx[i], gfp);
	return err;
}

int rbdma_frame_pool_start(struct rbdma_queue *queue)
{
	int err;

	queue->idle_ticks = RBDMA_IDLE_TICKS;
	err = rbdma_frame_pool_fill(queue, RBDMA_SEND_KEPT, RBDMA_RECV_KEPT,
				    RBDMA_KEPT_GFP);
	if (err == -ENOMEM)
		rbdma_queue_fail_with(
			queue, err, "cannot allocate or map the frame buffers");
	return err;
}

/* Gives a pool of loan.c the buffers that it has asked for. */
static void rbdma_frame_pool_add_loans(struct rbdma_queue *queue,
				       struct rbdma_loan_pool *pool)
{
	struct rbdma_loan_buffer *loan;
	unsigned int i;
	int err = 0;

	spin_lock_bh(&queue->lock);
	for (i = 0; !err && i < pool->wanted; i++) {
		loan = &pool->buffers[i];
		if (loan->state != RBDMA_LOAN_ABSENT)
			continue;
		spin_unlock_bh(&queue->lock);
		err = rbdma_frame_pool_prepare(queue, &loan->buf,
					       RBDMA_SPARE_GFP);
		spin_lock_bh(&queue->lock);
		if (!err)
			loan->state = RBDMA_LOAN_READY;
	}
	spin_unlock_bh(&queue->lock);
}

/*
 * A buffer that is still lent stays, since a send may be gathered from it. That
 * also keeps a hung device from pinning ever new ones.
 */
static void rbdma_frame_pool_drop_loans(struct rbdma_queue *queue,
					struct rbdma_loan_pool *pool)
{
	struct rbdma_loan_buffer *loan;
	unsigned int i;

	spin_lock_bh(&queue->lock);
	pool->wanted = 0;
	for (i = 0; i < RBDMA_LOAN_BUFFERS; i++) {
		loan = &pool->buffers[i];
		if (loan->state == RBDMA_LOAN_TAKEN ||
		    (loan->state == RBDMA_LOAN_READY &&
		     rbdma_loan_is_out(&loan->buf)))
			continue;
		loan->state = RBDMA_LOAN_ABSENT;
		spin_unlock_bh(&queue->lock);
		rbdma_frame_pool_release(queue, &loan->buf);
		spin_lock_bh(&queue->lock);
	}
	spin_unlock_bh(&queue->lock);
}

static bool rbdma_frame_pool_loans_need_work(const struct rbdma_loan_pool *pool,
					     bool idle)
{
	unsigned int i;

	for (i = 0; i < RBDMA_LOAN_BUFFERS; i++)
		if (idle ? !!READ_ONCE(pool->buffers[i].buf.chunks[0]) :
			   i < pool->wanted &&
				    pool->buffers[i].state == RBDMA_LOAN_ABSENT)
			return true;
	return false;
}

static bool rbdma_frame_pool_busy(const struct rbdma_queue *queue)
{
	return queue->stats.records_received - queue->capsules_at_tick >=
	       RBDMA_BUSY_CAPSULES;
}

/*
 * Adds or frees the spare frames. This is not done in the owner's work item,
 * because that sends the keepalives, which must not wait for memory.
 */
void rbdma_frame_pool_work(struct work_struct *work)
{
	struct rbdma_queue *queue =
		container_of(work, typeof(*queue), frame_pool_work);
	unsigned int noio = memalloc_noio_save();
	int i;

	if (rbdma_queue_idle(queue)) {
		for (i = RBDMA_SEND_KEPT; i < RBDMA_SEND_FRAMES; i++)
			rbdma_frame_pool_drop_tx(queue, &queue->tx[i]);
		for (i = RBDMA_RECV_KEPT; i < RBDMA_RECV_FRAMES; i++)
			if (!rbdma_frame_pool_has_rx(queue, &queue->rx[i]))
				rbdma_frame_pool_release(queue,
							 &queue->rx[i].buf);
		rbdma_frame_pool_drop_loans(queue, &queue->rx_loans);
		rbdma_frame_pool_drop_loans(queue, &queue->tx_loans);
	} else {
		/* What fails now is tried again in the next tick. */
		rbdma_frame_pool_fill(queue, RBDMA_SEND_FRAMES,
				      RBDMA_RECV_FRAMES, RBDMA_SPARE_GFP);
		rbdma_frame_pool_add_loans(queue, &queue->rx_loans);
		rbdma_frame_pool_add_loans(queue, &queue->tx_loans);
	}
	memalloc_noio_restore(noio);
}

/*
 * Posts a received frame again, or retires it. A frame that is posted cannot be
 * taken back, so an idle queue waits until the peer has filled each spare one,
 * usually with a keepalive, and then does not return the credit for it.
 */
int rbdma_frame_pool_return(struct rbdma_queue *queue,
			    struct rbdma_rx_frame *rx) __must_hold(&queue->lock)
{
	/* Grow at once, since a burst may be over by the next tick. */
	if (rbdma_queue_idle(queue) && rbdma_frame_pool_busy(queue)) {
		WRITE_ONCE(queue->idle_ticks, 0);
		queue_work(system_dfl_wq, &queue->frame_pool_work);
	}
	rbdma_loan_frame_read(queue, rx);
	if (rx - queue->rx < RBDMA_RECV_KEPT || !rbdma_queue_idle(queue))
		return rbdma_frame_pool_post(queue, rx);
	rx->in_use = false;
	queue->nr_rx--;
	return 0;
}

/* Whether frame_pool_work has any frame to add or to free. */
static bool rbdma_frame_pool_needs_work(const struct rbdma_queue *queue)
{
	bool idle = rbdma_queue_idle(queue);
	int i;

	for (i = RBDMA_SEND_KEPT; i < RBDMA_SEND_FRAMES; i++)
		if (idle ? !!READ_ONCE(queue->tx[i].buf.chunks[0]) :
			   !queue->tx[i].in_use)
			return true;
	for (i = RBDMA_RECV_KEPT; i < RBDMA_RECV_FRAMES; i++)
		if (idle ? !!READ_ONCE(queue->rx[i].buf.chunks[0]) :
			   !queue->rx[i].in_use)
			return true;
	return rbdma_frame_pool_loans_need_work(&queue->rx_loans, idle) ||
	       rbdma_frame_pool_loans_need_work(&queue->tx_loans, idle);
}

void rbdma_frame_pool_tick(struct rbdma_queue *queue) __must_hold(&queue->lock)
{
	if (rbdma_frame_pool_busy(queue))
		WRITE_ONCE(queue->idle_ticks, 0);
	else if (!rbdma_queue_idle(queue))
		WRITE_ONCE(queue->idle_ticks, queue->idle_ticks + 1);
	queue->capsules_at_tick = queue->stats.records_received;
	/*
	 * Put the kept frame first. If a spare one carried each keepalive,
	 * frame_pool_work would always find it busy, and could never free it.
	 */
	if (rbdma_queue_idle(queue) && !queue->tx[0].length)
		list_move(&queue->tx[0].node, &queue->tx_free);
	if (rbdma_frame_pool_needs_work(queue))
		queue_work(system_dfl_wq, &queue->frame_pool_work);
}

/*
 * Marks all frames as unused, once the transport has unmapped them. Their
 * memory stays, so that a reconnect need not allocate it. Only a server's queue
 * lends, and that is never opened again.
 */
void rbdma_frame_pool_close(struct rbdma_queue *queue)
{
	int i;

	for (i = 0; i < RBDMA_RECV_FRAMES; i++)
		queue->rx[i].in_use = false;
	for (i = 0; i < RBDMA_SEND_FRAMES; i++)
		queue->tx[i].in_use = false;
	queue->nr_rx = 0;
}

void rbdma_frame_pool_free(struct rbdma_queue *queue)
{
	int i;

	for (i = 0; i < RBDMA_RECV_FRAMES; i++)
		rbdma_buffer_free(&queue->rx[i].buf);
	for (i = 0; i < RBDMA_SEND_FRAMES; i++)
		rbdma_buffer_free(&queue->tx[i].buf);
	for (i = 0; i < RBDMA_LOAN_BUFFERS; i++) {
		rbdma_buffer_free(&queue->rx_loans.buffers[i].buf);
		rbdma_buffer_free(&queue->tx_loans.buffers[i].buf);
	}
}
