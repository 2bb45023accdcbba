// SPDX-License-Identifier: GPL-2.0
/*
 * How many frames a queue has. It keeps the few that any I/O can get by on,
 * and adds the others while it is busy and memory is easy to find.
 */
#include <linux/sched/mm.h>

#include "compat.h"
#include "transport/queue.h"

/*
 * With fewer, a frame that only returns credits, and the reply behind it, would
 * call for another such frame, and so on for every request.
 */
static_assert(RBDMA_RECV_KEPT >= 4);

#define RBDMA_BUSY_CAPSULES 8 /* in one tick */
#define RBDMA_IDLE_TICKS 10

#define RBDMA_KEPT_GFP (GFP_KERNEL | __GFP_RETRY_MAYFAIL)
#define RBDMA_SPARE_GFP (GFP_NOWAIT | __GFP_NOMEMALLOC)

static int rbdma_frame_pool_prepare(struct rbdma_queue *queue,
				    struct rbdma_buffer *buf,
				    enum dma_data_direction dir, gfp_t gfp)
{
	return rbdma_buffer_alloc(buf, ibdev_to_node(queue->dev), gfp) ?:
		       rbdma_buffer_map(buf, queue->pd, dir);
}

static void rbdma_frame_pool_release(struct rbdma_queue *queue,
				     struct rbdma_buffer *buf)
{
	rbdma_buffer_unmap(buf, queue->dev);
	rbdma_buffer_free(buf);
}

static int rbdma_frame_pool_add_tx(struct rbdma_queue *queue,
				   struct rbdma_tx_frame *tx, gfp_t gfp)
{
	int err;

	if (tx->allocated)
		return 0;
	err = rbdma_frame_pool_prepare(queue, &tx->buf, DMA_TO_DEVICE, gfp);
	if (err)
		return err;
	spin_lock_bh(&queue->lock);
	tx->allocated = true;
	list_add_tail(&tx->node, &queue->tx_free);
	spin_unlock_bh(&queue->lock);
	return 0;
}

static void rbdma_frame_pool_drop_tx(struct rbdma_queue *queue,
				     struct rbdma_tx_frame *tx)
{
	spin_lock_bh(&queue->lock);
	if (tx->allocated && !tx->length) {
		tx->allocated = false;
		list_del(&tx->node);
	}
	spin_unlock_bh(&queue->lock);
	if (!tx->allocated)
		rbdma_frame_pool_release(queue, &tx->buf);
}

static bool rbdma_frame_pool_has_rx(struct rbdma_queue *queue,
				    struct rbdma_rx_frame *rx)
{
	bool allocated;

	spin_lock_bh(&queue->lock);
	allocated = rx->allocated;
	spin_unlock_bh(&queue->lock);
	return allocated;
}

static int rbdma_frame_pool_add_rx(struct rbdma_queue *queue,
				   struct rbdma_rx_frame *rx, gfp_t gfp)
{
	int err;

	if (rbdma_frame_pool_has_rx(queue, rx))
		return 0;
	err = rbdma_frame_pool_prepare(queue, &rx->buf, DMA_FROM_DEVICE, gfp);
	if (err)
		return err;
	spin_lock_bh(&queue->lock);
	err = rbdma_queue_post_frame(queue, rx);
	if (!err) {
		rx->allocated = true;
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

static bool rbdma_frame_pool_idle(const struct rbdma_queue *queue)
{
	return READ_ONCE(queue->idle_ticks) >= RBDMA_IDLE_TICKS;
}

static bool rbdma_frame_pool_busy(const struct rbdma_queue *queue)
{
	return queue->stats.records_received - queue->capsules_at_tick >=
	       RBDMA_BUSY_CAPSULES;
}

/* Apart from the owner's work, whose keepalives must not wait for memory. */
void rbdma_frame_pool_work(struct work_struct *work)
{
	struct rbdma_queue *queue =
		container_of(work, typeof(*queue), frame_pool_work);
	unsigned int noio = memalloc_noio_save();
	int i;

	if (rbdma_frame_pool_idle(queue)) {
		for (i = RBDMA_SEND_KEPT; i < RBDMA_SEND_FRAMES; i++)
			rbdma_frame_pool_drop_tx(queue, &queue->tx[i]);
		for (i = RBDMA_RECV_KEPT; i < RBDMA_RECV_FRAMES; i++)
			if (!rbdma_frame_pool_has_rx(queue, &queue->rx[i]))
				rbdma_frame_pool_release(queue,
							 &queue->rx[i].buf);
	} else {
		/* What fails now is tried again in the next tick. */
		rbdma_frame_pool_fill(queue, RBDMA_SEND_FRAMES,
				      RBDMA_RECV_FRAMES, RBDMA_SPARE_GFP);
	}
	memalloc_noio_restore(noio);
}

/*
 * A buffer that is posted cannot be taken back. So an idle queue lets each
 * spare one take a last frame, a keepalive as a rule, and keeps the credit.
 */
int rbdma_frame_pool_return(struct rbdma_queue *queue,
			    struct rbdma_rx_frame *rx) __must_hold(&queue->lock)
{
	/* A burst may be over by the next tick. */
	if (rbdma_frame_pool_idle(queue) && rbdma_frame_pool_busy(queue)) {
		WRITE_ONCE(queue->idle_ticks, 0);
		queue_work(system_dfl_wq, &queue->frame_pool_work);
	}
	if (rx - queue->rx < RBDMA_RECV_KEPT || !rbdma_frame_pool_idle(queue))
		return rbdma_queue_post_frame(queue, rx);
	rx->allocated = false;
	queue->nr_rx--;
	return 0;
}

/* Whether the work has anything to add or to drop. */
static bool rbdma_frame_pool_unsettled(const struct rbdma_queue *queue)
{
	bool idle = rbdma_frame_pool_idle(queue);
	int i;

	for (i = RBDMA_SEND_KEPT; i < RBDMA_SEND_FRAMES; i++)
		if (idle ? !!READ_ONCE(queue->tx[i].buf.chunks[0]) :
			   !queue->tx[i].allocated)
			return true;
	for (i = RBDMA_RECV_KEPT; i < RBDMA_RECV_FRAMES; i++)
		if (idle ? !!READ_ONCE(queue->rx[i].buf.chunks[0]) :
			   !queue->rx[i].allocated)
			return true;
	return false;
}

void rbdma_frame_pool_tick(struct rbdma_queue *queue) __must_hold(&queue->lock)
{
	if (rbdma_frame_pool_busy(queue))
		WRITE_ONCE(queue->idle_ticks, 0);
	else if (!rbdma_frame_pool_idle(queue))
		WRITE_ONCE(queue->idle_ticks, queue->idle_ticks + 1);
	queue->capsules_at_tick = queue->stats.records_received;
	/* A spare frame that took each keepalive would never be found free. */
	if (rbdma_frame_pool_idle(queue) && !queue->tx[0].length)
		list_move(&queue->tx[0].node, &queue->tx_free);
	if (rbdma_frame_pool_unsettled(queue))
		queue_work(system_dfl_wq, &queue->frame_pool_work);
}

/* The queue pair is gone. The memory stays, so a reconnect need find none. */
void rbdma_frame_pool_close(struct rbdma_queue *queue)
{
	int i;

	for (i = 0; i < RBDMA_RECV_FRAMES; i++) {
		rbdma_buffer_unmap(&queue->rx[i].buf, queue->dev);
		queue->rx[i].allocated = false;
	}
	for (i = 0; i < RBDMA_SEND_FRAMES; i++) {
		rbdma_buffer_unmap(&queue->tx[i].buf, queue->dev);
		queue->tx[i].allocated = false;
	}
	queue->nr_rx = 0;
}

void rbdma_frame_pool_free(struct rbdma_queue *queue)
{
	int i;

	for (i = 0; i < RBDMA_RECV_FRAMES; i++)
		rbdma_buffer_free(&queue->rx[i].buf);
	for (i = 0; i < RBDMA_SEND_FRAMES; i++)
		rbdma_buffer_free(&queue->tx[i].buf);
}
