// SPDX-License-Identifier: GPL-2.0
/*
 * Sends in rounds. A round has all the frames and FETCHes that wait, in one call,
 * and then one chunk of the oldest transfer. So a frame waits for no more large
 * data than that chunk, and what the socket has taken already.
 *
 * Frames are copied into the socket, so one counts as sent as soon as it is there.
 * That would leave batch.c nothing to gather capsules behind, and each request
 * would get a packet of its own. So on a deep queue the host asks the server for an
 * ACK, and reports its frames only when something has come back. TCP's own ACK is
 * of no use for that, since the server's kernel may delay it for 40 ms.
 */
#include <linux/highmem.h>
#include <linux/timekeeping.h>

#include "transport/tcp/tcp.h"

/* The most rounds in one run of the work item. */
#define RBDMA_TCP_SEND_BUDGET 8
/* An ACK lets the server's workers go first, and then its reply list. */
#define RBDMA_TCP_ACK_DEFERRALS 2
/*
 * Frames are costly if sending them has taken more than one part in this many of
 * the last period. Below that, to gather capsules would only add latency.
 */
#define RBDMA_TCP_COSTLY_SHARE 32
#define RBDMA_TCP_COST_PERIOD (16 * NSEC_PER_MSEC)

void rbdma_tcp_stage_frame(struct rbdma_queue *queue, struct rbdma_tx_frame *tx)
{
	struct rbdma_tcp_queue *tq = queue->priv;

	tq->staged[tq->nr_staged++] = tx;
}

/* A message is the nearest thing to a work request. */
unsigned int rbdma_tcp_commit(struct rbdma_queue *queue)
{
	struct rbdma_tcp_queue *tq = queue->priv;
	unsigned int count = tq->nr_staged - tq->nr_committed;

	tq->nr_committed = tq->nr_staged;
	rbdma_tcp_kick(tq);
	return count;
}

static void rbdma_tcp_add_bytes(struct rbdma_tcp_sender *tx, void *bytes,
				size_t length)
{
	tx->vecs[tx->nr_vecs++] = (struct kvec){ bytes, length };
	tx->length += length;
}

static void rbdma_tcp_add_header(struct rbdma_tcp_sender *tx,
				 const struct rbdma_header *header)
{
	struct rbdma_wire_header *wire = &tx->headers[tx->nr_headers++];

	rbdma_header_encode(wire, header);
	rbdma_tcp_add_bytes(tx, wire, sizeof(*wire));
}

static void rbdma_tcp_add_frame(struct rbdma_tcp_queue *tq,
				const struct rbdma_tx_frame *frame)
{
	bool ask = frame->paces && rbdma_tcp_is_host(tq);
	struct rbdma_header header = {
		.type = RBDMA_MSG_FRAME,
		.flags = ask ? RBDMA_MSG_F_ACK : 0,
		.length = frame->length,
	};
	struct rbdma_tcp_sender *tx = &tq->tx;
	unsigned int i;

	rbdma_tcp_add_header(tx, &header);
	for (i = 0; i < frame->nr_pieces; i++) {
		const struct rbdma_piece *piece = &frame->pieces[i];
		void *bytes = piece->buf->data + piece->offset;

		/* A device has filled a lent buffer through its other mapping. */
		if (piece->buf != &frame->buf)
			invalidate_kernel_vmap_range(bytes, piece->length);
		rbdma_tcp_add_bytes(tx, bytes, piece->length);
	}
	tx->nr_frames++;
	tx->asks_ack |= ask;
}

/* Adds the header of a FETCH or a DATA for @send. */
static void rbdma_tcp_add_transfer(struct rbdma_tcp_sender *tx, u8 type,
				   const struct rbdma_send *send, u32 length)
{
	struct rbdma_header header = {
		.type = type,
		.length = length,
		.disk = send->cap.disk,
		.tag = send->cap.tag,
	};

	rbdma_tcp_add_header(tx, &header);
}

/* Adds the next chunk of @send, which is the first of the outgoing ones. */
static int rbdma_tcp_add_chunk(struct rbdma_tcp_queue *tq,
			       struct rbdma_send *send)
{
	struct rbdma_queue *queue = tq->queue;
	struct rbdma_tcp_sender *tx = &tq->tx;
	u32 left;
	int err;

	if (!tx->pages.send) {
		err = rbdma_tcp_pages_load(tq, &tx->pages, send);
		if (err)
			return err;
		/* The record layer has read the pages when a send returns. */
		if (!tx->pin && !tx->pages.copy && !queue->transport->encrypts)
			tx->pin = rbdma_tcp_pin_alloc();
	}
	left = iov_iter_count(&tx->pages.iter);
	tx->chunk = min_t(u32, left, RBDMA_DATA_CHUNK);
	rbdma_tcp_add_transfer(tx, RBDMA_MSG_DATA, send, left);
	if (left > tx->chunk)
		return 0;

	spin_lock_bh(&queue->lock);
	list_del(&send->link);
	spin_unlock_bh(&queue->lock);
	/*
	 * A server pushes the reply now, so that it can share a packet with the end
	 * of its data. It leaves in the next round, and the pages stay until then.
	 */
	if (!rbdma_tcp_is_host(tq)) {
		tx->pages.send = NULL;
		rbdma_queue_push(queue, send);
		rbdma_queue_kick(queue);
	}
	return 0;
}

/*
 * Any other message serves as an ACK, and a device that answers from its cache has
 * its replies ready soon. So the work item first goes to the back of its CPU's
 * queue. A stalled device cannot hold it up, as a worker that sleeps lets it run.
 */
static void rbdma_tcp_add_ack(struct rbdma_tcp_queue *tq)
{
	static const struct rbdma_header ack = { .type = RBDMA_MSG_ACK };
	struct rbdma_tcp_sender *tx = &tq->tx;

	if (!tx->length) {
		if (tx->ack_deferrals++ < RBDMA_TCP_ACK_DEFERRALS) {
			rbdma_tcp_schedule(tq);
			return;
		}
		rbdma_tcp_add_header(tx, &ack);
	}
	tx->owes_ack = false;
	tx->ack_deferrals = 0;
}

/* Puts the next round together. Returns false if there is nothing to send. */
static bool rbdma_tcp_plan(struct rbdma_tcp_queue *tq)
{
	struct rbdma_tcp_sender *tx = &tq->tx;
	struct rbdma_send *send, *next;
	unsigned int i;

	tx->nr_headers = 0;
	tx->nr_vecs = 0;
	tx->length = 0;

	spin_lock_bh(&tq->queue->lock);
	for (i = 0; i < tq->nr_staged; i++)
		rbdma_tcp_add_frame(tq, tq->staged[i]);
	tq->nr_staged = 0;
	tq->nr_committed = 0;
	/* The owner starts no more than RBDMA_MAX_TRANSFERS, so these fit. */
	list_for_each_entry_safe(send, next, &tq->unasked, link) {
		rbdma_tcp_add_transfer(tx, RBDMA_MSG_FETCH, send, send->bulk);
		list_move_tail(&send->link, &tq->asked);
	}
	send = list_first_entry_or_null(&tq->outgoing, typeof(*send), link);
	spin_unlock_bh(&tq->queue->lock);

	if (send && rbdma_tcp_add_chunk(tq, send))
		return false;
	if (tx->owes_ack)
		rbdma_tcp_add_ack(tq);

	iov_iter_kvec(&tx->iter, WRITE, tx->vecs, tx->nr_vecs, tx->length);
	return tx->length;
}

/*
 * Sends as much of @msg as the socket takes, and advances @iter by that. Returns
 * the number of bytes, or an errno if it took none.
 */
static int rbdma_tcp_write(struct rbdma_tcp_queue *tq, struct msghdr *msg,
			   struct iov_iter *iter)
{
	int sent;

	msg->msg_flags |= MSG_DONTWAIT | MSG_NOSIGNAL;
	sent = sock_sendmsg(tq->sock, msg);
	if (sent <= 0)
		return sent ?: -EAGAIN;
	iov_iter_advance(iter, sent);
	tq->tx.bytes += sent;
	return sent;
}

static void rbdma_tcp_report_frames(struct rbdma_tcp_queue *tq)
{
	for (; tq->tx.nr_unreported; tq->tx.nr_unreported--)
		rbdma_queue_frame_sent(tq->queue);
}

/* On a host, a message has come from the server. */
void rbdma_tcp_acked(struct rbdma_tcp_queue *tq)
{
	tq->tx.awaits_ack = false;
	rbdma_tcp_report_frames(tq);
}

/* Adds the time since @began to the cost of a host's frames. */
static void rbdma_tcp_note_cost(struct rbdma_tcp_queue *tq, u64 began)
{
	struct rbdma_tcp_sender *tx = &tq->tx;
	u64 now = ktime_get_ns(), period = now - tx->cost_since;

	tx->cost += now - began;
	if (period < RBDMA_TCP_COST_PERIOD)
		return;
	WRITE_ONCE(tq->queue->frames_costly,
		   tx->cost * RBDMA_TCP_COSTLY_SHARE > period);
	tx->cost_since = now;
	tx->cost = 0;
}

static int rbdma_tcp_send_messages(struct rbdma_tcp_queue *tq)
{
	struct rbdma_tcp_sender *tx = &tq->tx;
	/* Beside large data, fewer frames would save next to nothing. */
	bool timed = rbdma_tcp_is_host(tq) && !tx->chunk;
	u64 began = timed ? ktime_get_ns() : 0;
	int sent;

	while (iov_iter_count(&tx->iter)) {
		struct msghdr msg = {
			.msg_iter = tx->iter,
			.msg_flags = tx->chunk ? MSG_MORE : 0,
		};

		sent = rbdma_tcp_write(tq, &msg, &tx->iter);
		if (sent < 0)
			return sent;
	}
	if (timed)
		rbdma_tcp_note_cost(tq, began);

	tx->nr_unreported += tx->nr_frames;
	tx->nr_frames = 0;
	tx->awaits_ack |= tx->asks_ack;
	tx->asks_ack = false;
	if (!tx->awaits_ack)
		rbdma_tcp_report_frames(tq);
	return 0;
}

/*
 * Returns the flags for the end of a chunk. MSG_MORE is only for when another round
 * is sure to follow, as the record layer would hold the rest back for ever.
 */
static unsigned int rbdma_tcp_chunk_flags(struct rbdma_tcp_queue *tq)
{
	bool last = iov_iter_count(&tq->tx.pages.iter) == tq->tx.chunk;

	/* If later bytes joined this packet, the pin would wait for their ACK. */
	if (last && tq->tx.pin && rbdma_tcp_is_host(tq))
		return MSG_EOR;
	return !last || READ_ONCE(tq->nr_staged) ? MSG_MORE : 0;
}

/*
 * Sends the part of the chunk that lies in its next page, by that page's address.
 * The record layer takes a reference to any page that it is given as one.
 */
static int rbdma_tcp_send_copy(struct rbdma_tcp_queue *tq)
{
	struct iov_iter *iter = &tq->tx.pages.iter;
	size_t offset = iter->bvec->bv_offset + iter->iov_offset;
	void *page = kmap_local_page(iter->bvec->bv_page + offset / PAGE_SIZE);
	struct kvec vec = {
		.iov_base = page + offset_in_page(offset),
		.iov_len = min3(iov_iter_single_seg_count(iter),
				(size_t)(PAGE_SIZE - offset_in_page(offset)),
				(size_t)tq->tx.chunk),
	};
	struct msghdr msg = {
		.msg_flags = vec.iov_len < tq->tx.chunk ?
				     MSG_MORE :
				     rbdma_tcp_chunk_flags(tq),
	};
	int sent;

	iov_iter_kvec(&msg.msg_iter, WRITE, &vec, 1, vec.iov_len);
	sent = rbdma_tcp_write(tq, &msg, iter);
	kunmap_local(page);
	return sent;
}

static int rbdma_tcp_send_pages(struct rbdma_tcp_queue *tq)
{
	struct rbdma_tcp_sender *tx = &tq->tx;
	struct msghdr msg = {
		.msg_iter = tx->pages.iter,
		.msg_flags = rbdma_tcp_chunk_flags(tq),
	};

	iov_iter_truncate(&msg.msg_iter, tx->chunk);
	if (tx->pin)
		rbdma_tcp_pin_use(tx->pin, &msg);
	return rbdma_tcp_write(tq, &msg, &tx->pages.iter);
}

static int rbdma_tcp_send_chunk(struct rbdma_tcp_queue *tq)
{
	struct rbdma_tcp_sender *tx = &tq->tx;
	int sent;

	while (tx->chunk) {
		sent = tx->pages.copy ? rbdma_tcp_send_copy(tq) :
					rbdma_tcp_send_pages(tq);
		if (sent < 0)
			return sent;
		tx->chunk -= sent;
	}

	/* A host has a pin for each request, and a server one for them all. */
	if (tx->pages.send && !iov_iter_count(&tx->pages.iter)) {
		rbdma_tcp_region_done(tx->pages.send, tx->pin);
		tx->pages.send = NULL;
		tx->pin = NULL;
	}
	return 0;
}

/* Returns true if it has stopped only because its budget is spent. */
bool rbdma_tcp_send(struct rbdma_tcp_queue *tq)
{
	struct rbdma_tcp_sender *tx = &tq->tx;
	int round, err = 0;

	for (round = 0; !err && round < RBDMA_TCP_SEND_BUDGET; round++) {
		if (READ_ONCE(tq->queue->error))
			return false;
		if (!iov_iter_count(&tx->iter) && !tx->chunk &&
		    !rbdma_tcp_plan(tq))
			return false;
		err = rbdma_tcp_send_messages(tq) ?: rbdma_tcp_send_chunk(tq);
	}

	if (err == -EAGAIN || err == -ENOMEM)
		rbdma_tcp_retry_soon(tq);
	else
		rbdma_tcp_check(tq, "send", err);
	return !err;
}
