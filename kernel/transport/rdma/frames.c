// SPDX-License-Identifier: GPL-2.0
/* Posts greetings, frames and chains of work requests, and handles their ends. */
#include <linux/highmem.h>

#include "transport/rdma/rdma.h"

static int rbdma_rdma_post_recv(struct rbdma_rdma_queue *rq, struct ib_cqe *cqe,
				struct ib_sge *sges, int nr_sges)
{
	struct ib_recv_wr wr = {
		.wr_cqe = cqe,
		.sg_list = sges,
		.num_sge = nr_sges,
	};

	return rbdma_rdma_check_verb(rq, "ib_post_recv",
				     ib_post_recv(rq->qp, &wr, NULL));
}

static int rbdma_rdma_map_greeting(struct rbdma_rdma_queue *rq, void *buf,
				   struct ib_sge *sge,
				   enum dma_data_direction dir)
{
	sge->addr = ib_dma_map_single(rq->dev, buf, RBDMA_GREETING_MAX, dir);
	if (ib_dma_mapping_error(rq->dev, sge->addr))
		return rbdma_rdma_check_verb(rq, "ib_dma_map_single", -ENOMEM);
	sge->length = RBDMA_GREETING_MAX;
	sge->lkey = rq->pd->local_dma_lkey;
	return 0;
}

static void rbdma_rdma_unmap_greeting(struct rbdma_rdma_queue *rq,
				      struct ib_sge *sge,
				      enum dma_data_direction dir)
{
	if (sge->length)
		ib_dma_unmap_single(rq->dev, sge->addr, RBDMA_GREETING_MAX,
				    dir);
	sge->length = 0;
}

static void rbdma_rdma_greeting_received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rbdma_rdma_queue *rq = cq->cq_context;

	if (!rbdma_rdma_check_wc(rq, "receive of the greeting", wc))
		return;
	ib_dma_sync_single_for_cpu(rq->dev, rq->greeting_in.addr,
				   RBDMA_GREETING_MAX, DMA_FROM_DEVICE);
	rbdma_queue_greeted(rq->queue, wc->byte_len);
}

static void rbdma_rdma_greeting_sent(struct ib_cq *cq, struct ib_wc *wc)
{
	rbdma_rdma_check_wc(cq->cq_context, "SEND of the greeting", wc);
}

/* Posts the first receive, which has to be there before the peer can send. */
int rbdma_rdma_expect_greeting(struct rbdma_rdma_queue *rq)
{
	int err = rbdma_rdma_map_greeting(rq, rq->queue->greeting_in,
					  &rq->greeting_in, DMA_FROM_DEVICE);

	return err   ?:
		       rbdma_rdma_post_recv(rq, &rq->greeting_in_cqe,
					    &rq->greeting_in, 1);
}

int rbdma_rdma_greet(struct rbdma_queue *queue, u32 length)
{
	struct rbdma_rdma_queue *rq = queue->priv;
	struct ib_send_wr wr = {
		.wr_cqe = &rq->greeting_out_cqe,
		.sg_list = &rq->greeting_out,
		.num_sge = 1,
		.opcode = IB_WR_SEND,
		.send_flags = IB_SEND_SIGNALED,
	};
	int err;

	err = rbdma_rdma_map_greeting(rq, queue->greeting_out,
				      &rq->greeting_out, DMA_TO_DEVICE);
	if (err)
		return err;
	rq->greeting_out.length = length;
	return rbdma_rdma_check_verb(rq, "ib_post_send",
				     ib_post_send(rq->qp, &wr, NULL));
}

int rbdma_rdma_map_buffer(struct rbdma_queue *queue, struct rbdma_buffer *buf)
{
	struct rbdma_rdma_queue *rq = queue->priv;
	struct rbdma_rdma_buffer *dma = buf->priv;

	for (; dma->nr_mapped < RBDMA_CHUNKS; dma->nr_mapped++) {
		struct ib_sge *sge = &dma->sges[dma->nr_mapped];

		sge->addr = ib_dma_map_page(rq->dev,
					    buf->chunks[dma->nr_mapped], 0,
					    RBDMA_CHUNK_SIZE, dma->dir);
		if (ib_dma_mapping_error(rq->dev, sge->addr))
			return -ENOMEM;
		sge->length = RBDMA_CHUNK_SIZE;
		sge->lkey = rq->pd->local_dma_lkey;
	}
	return 0;
}

static void rbdma_rdma_unmap(struct rbdma_rdma_queue *rq,
			     struct rbdma_rdma_buffer *dma)
{
	while (dma->nr_mapped)
		ib_dma_unmap_page(rq->dev, dma->sges[--dma->nr_mapped].addr,
				  RBDMA_CHUNK_SIZE, dma->dir);
	dma->length = 0;
}

void rbdma_rdma_unmap_buffer(struct rbdma_queue *queue,
			     struct rbdma_buffer *buf)
{
	rbdma_rdma_unmap(queue->priv, buf->priv);
}

/* These two hand over the first @length bytes of a list of SGEs. */
static void rbdma_rdma_sync_for_cpu(struct rbdma_rdma_queue *rq,
				    const struct ib_sge *sge, u32 length,
				    enum dma_data_direction dir)
{
	u32 part;

	for (; length; length -= part, sge++) {
		part = min(length, sge->length);
		ib_dma_sync_single_for_cpu(rq->dev, sge->addr, part, dir);
	}
}

static void rbdma_rdma_sync_for_device(struct rbdma_rdma_queue *rq,
				       const struct ib_sge *sge, u32 length,
				       enum dma_data_direction dir)
{
	u32 part;

	for (; length; length -= part, sge++) {
		part = min(length, sge->length);
		ib_dma_sync_single_for_device(rq->dev, sge->addr, part, dir);
	}
}

static void rbdma_rdma_frame_received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rbdma_rdma_buffer *dma =
		container_of(wc->wr_cqe, typeof(*dma), cqe);
	struct rbdma_rdma_queue *rq = cq->cq_context;
	struct rbdma_queue *queue = rq->queue;
	struct rbdma_rx_frame *rx = dma->rx;
	struct rbdma_frame_reader reader;
	int err;

	if (!rbdma_rdma_check_wc(rq, "receive", wc) || READ_ONCE(queue->error))
		return;
	rq->invalidated = wc->wc_flags & IB_WC_WITH_INVALIDATE;
	rq->invalidated_rkey = wc->ex.invalidate_rkey;

	dma->length = min_t(u32, wc->byte_len, RBDMA_FRAME_SIZE);
	rbdma_rdma_sync_for_cpu(rq, dma->sges, dma->length, DMA_FROM_DEVICE);
	invalidate_kernel_vmap_range(rx->buf.data, dma->length);
	err = rbdma_queue_read_frame(queue, rx, wc->byte_len, &reader);
	/*
	 * rbdma_rdma_revoke() clears the flag for the reply that the rkey belongs
	 * to. If it is still set, the peer has invalidated some other region.
	 */
	if (!err && rq->invalidated)
		err = -EPROTO;
	if (!err)
		err = rbdma_queue_return_frame(queue, rx, wc->byte_len,
					       &reader);
	if (err)
		rbdma_queue_fail(queue, err);
}

int rbdma_rdma_post_receive(struct rbdma_queue *queue,
			    struct rbdma_rx_frame *rx)
{
	struct rbdma_rdma_buffer *dma = rx->buf.priv;

	rbdma_rdma_sync_for_device(queue->priv, dma->sges, dma->length,
				   DMA_FROM_DEVICE);
	dma->rx = rx;
	return rbdma_rdma_post_recv(queue->priv, &dma->cqe, dma->sges,
				    RBDMA_CHUNKS);
}

static void rbdma_rdma_stage(struct rbdma_rdma_queue *rq, struct ib_send_wr *wr)
{
	*rq->staged_tail = wr;
	rq->staged_tail = &wr->next;
	rq->nr_staged++;
}

/*
 * The work requests point to the queue's own ib_cqes, and never into the send.
 * A completion can be lost or late on a dying queue pair, and must not then
 * reach memory that the send's owner has taken back.
 */
void rbdma_rdma_stage_work(struct rbdma_queue *queue, struct rbdma_send *send)
{
	const struct rbdma_rdma_chain *chain = send->priv;
	struct rbdma_rdma_queue *rq = queue->priv;
	struct ib_send_wr *wr = chain->first;
	unsigned int left = send->slots;

	for (;; wr = wr->next) {
		wr->wr_cqe = &rq->step_cqe;
		/* siw goes on reading the pages of an unsignalled WRITE. */
		if (rq->iwarp && wr->opcode == IB_WR_RDMA_WRITE)
			wr->send_flags |= IB_SEND_SIGNALED;
		rbdma_rdma_stage(rq, wr);
		if (!--left)
			break;
	}
	/*
	 * Work without a capsule has no frame behind it, whose completion would
	 * stand for it. So it needs a completion of its own.
	 */
	if (!send->cap.type) {
		wr->wr_cqe = &rq->chain_cqe;
		wr->send_flags |= IB_SEND_SIGNALED;
	}
}

/* Fills in the SGEs for a piece of a frame, and returns the one after them. */
static struct ib_sge *rbdma_rdma_add_piece(struct ib_sge *sge,
					   const struct rbdma_piece *piece)
{
	const struct rbdma_rdma_buffer *dma = piece->buf->priv;
	u32 at = piece->offset, end = at + piece->length;

	for (; at < end; at += sge++->length) {
		u32 skip = at % RBDMA_CHUNK_SIZE;

		*sge = dma->sges[at / RBDMA_CHUNK_SIZE];
		sge->addr += skip;
		sge->length = min_t(u32, end - at, RBDMA_CHUNK_SIZE - skip);
	}
	return sge;
}

void rbdma_rdma_stage_frame(struct rbdma_queue *queue,
			    struct rbdma_tx_frame *tx)
{
	struct rbdma_rdma_queue *rq = queue->priv;
	struct rbdma_rdma_send *send = &rq->sends[tx - queue->tx];
	struct ib_sge *sge = send->sges;
	unsigned int i;

	for (i = 0; i < tx->nr_pieces; i++)
		sge = rbdma_rdma_add_piece(sge, &tx->pieces[i]);
	flush_kernel_vmap_range(tx->buf.data, tx->length);
	rbdma_rdma_sync_for_device(rq, send->sges, tx->length, DMA_TO_DEVICE);
	send->length = tx->length;
	send->wr = (struct ib_send_wr){
		.wr_cqe = &send->cqe,
		.sg_list = send->sges,
		.num_sge = sge - send->sges,
		.opcode = IB_WR_SEND,
		.send_flags = tx->signalled ? IB_SEND_SIGNALED : 0,
	};
	if (tx->ends_region) {
		send->wr.opcode = IB_WR_SEND_WITH_INV;
		send->wr.ex.invalidate_rkey = tx->peer_rkey;
	}
	rbdma_rdma_stage(rq, &send->wr);
}

unsigned int rbdma_rdma_commit(struct rbdma_queue *queue)
{
	struct rbdma_rdma_queue *rq = queue->priv;
	unsigned int count = rq->nr_staged;

	*rq->staged_tail = NULL;
	rbdma_rdma_check_verb(rq, "ib_post_send",
			      ib_post_send(rq->qp, rq->staged, NULL));
	rq->staged_tail = &rq->staged;
	rq->nr_staged = 0;
	return count;
}

static void rbdma_rdma_frame_sent(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rbdma_rdma_send *send =
		container_of(wc->wr_cqe, typeof(*send), cqe);
	struct rbdma_rdma_queue *rq = cq->cq_context;

	if (!rbdma_rdma_check_wc(rq, "SEND", wc) || READ_ONCE(rq->queue->error))
		return;
	rbdma_rdma_sync_for_cpu(rq, send->sges, send->length, DMA_TO_DEVICE);
	rbdma_queue_frame_sent(rq->queue);
}

/*
 * Completes work that has no capsule. Its last work request is an RDMA READ on
 * a server, and a LOCAL_INV on a host.
 */
static void rbdma_rdma_chain_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rbdma_rdma_queue *rq = cq->cq_context;

	if (rbdma_rdma_check_wc(rq, "RDMA READ or LOCAL_INV", wc) &&
	    !READ_ONCE(rq->queue->error))
		rbdma_queue_work_done(rq->queue);
}

/* A later completion stands for this work request too, unless it has failed. */
static void rbdma_rdma_step_done(struct ib_cq *cq, struct ib_wc *wc)
{
	rbdma_rdma_check_wc(cq->cq_context, "RDMA transfer or registration",
			    wc);
}

static void rbdma_rdma_init_buffer(struct rbdma_rdma_buffer *dma,
				   struct rbdma_buffer *buf,
				   enum dma_data_direction dir)
{
	buf->priv = dma;
	dma->dir = dir;
	dma->cqe.done = rbdma_rdma_frame_received;
}

void rbdma_rdma_init_frames(struct rbdma_rdma_queue *rq)
{
	struct rbdma_rdma_buffer *rx = rq->rx, *tx = rq->tx;
	struct rbdma_queue *queue = rq->queue;
	int i;

	for (i = 0; i < RBDMA_RECV_FRAMES; i++)
		rbdma_rdma_init_buffer(rx++, &queue->rx[i].buf,
				       DMA_FROM_DEVICE);
	for (i = 0; i < RBDMA_SEND_FRAMES; i++) {
		rbdma_rdma_init_buffer(tx++, &queue->tx[i].buf, DMA_TO_DEVICE);
		rq->sends[i].cqe.done = rbdma_rdma_frame_sent;
	}
	for (i = 0; i < RBDMA_LOAN_BUFFERS; i++) {
		rbdma_rdma_init_buffer(rx++, &queue->rx_loans.buffers[i].buf,
				       DMA_FROM_DEVICE);
		rbdma_rdma_init_buffer(tx++, &queue->tx_loans.buffers[i].buf,
				       DMA_TO_DEVICE);
	}
	rq->staged_tail = &rq->staged;
	rq->greeting_in_cqe.done = rbdma_rdma_greeting_received;
	rq->greeting_out_cqe.done = rbdma_rdma_greeting_sent;
	rq->chain_cqe.done = rbdma_rdma_chain_done;
	rq->step_cqe.done = rbdma_rdma_step_done;
}

/* The queue pair must be gone, since a posted receive cannot be taken back. */
void rbdma_rdma_unmap_frames(struct rbdma_rdma_queue *rq)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(rq->rx); i++)
		rbdma_rdma_unmap(rq, &rq->rx[i]);
	for (i = 0; i < ARRAY_SIZE(rq->tx); i++)
		rbdma_rdma_unmap(rq, &rq->tx[i]);
	rbdma_rdma_unmap_greeting(rq, &rq->greeting_in, DMA_FROM_DEVICE);
	rbdma_rdma_unmap_greeting(rq, &rq->greeting_out, DMA_TO_DEVICE);
}
