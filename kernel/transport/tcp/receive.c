// SPDX-License-Identifier: GPL-2.0
/*
 * Receives one message after another, each into the place where it is needed. The
 * header of a message says where that is, so nothing is read ahead but the next
 * header. On an encrypted socket the record layer checks each record before it
 * gives us any of its bytes.
 */
#include <linux/highmem.h>
#include <net/sock.h>

#include "proto/message.h"
#include "transport/tcp/tcp.h"

/* The most headers and bodies, or parts of them, in one run of the work item. */
#define RBDMA_TCP_RECEIVE_BUDGET 16

/* The frames are filled in turn, so that an idle queue can retire its spare ones. */
int rbdma_tcp_post_receive(struct rbdma_queue *queue, struct rbdma_rx_frame *rx)
{
	struct rbdma_tcp_queue *tq = queue->priv;

	tq->posted[(tq->first_posted + tq->nr_posted++) % RBDMA_RECV_FRAMES] =
		rx;
	return 0;
}

/* Returns NULL if the peer has sent a frame with no credit. */
static struct rbdma_rx_frame *rbdma_tcp_take_frame(struct rbdma_tcp_queue *tq)
{
	struct rbdma_rx_frame *frame = NULL;

	spin_lock_bh(&tq->queue->lock);
	if (tq->nr_posted) {
		frame = tq->posted[tq->first_posted];
		tq->first_posted = (tq->first_posted + 1) % RBDMA_RECV_FRAMES;
		tq->nr_posted--;
	}
	spin_unlock_bh(&tq->queue->lock);
	return frame;
}

/* Returns the number of bytes that it has received into @msg, or an errno. */
static int rbdma_tcp_read(struct rbdma_tcp_queue *tq, struct msghdr *msg)
{
	size_t wanted = msg_data_left(msg);
	struct sock *sk = tq->sock->sk;
	int got;

	/* This pairs with the release in rbdma_tcp_look(). */
	if (!atomic_xchg(&tq->readable, false))
		return -EAGAIN;
	got = sock_recvmsg(tq->sock, msg, MSG_DONTWAIT);
	if (got == -EAGAIN)
		return got;
	if (!got)
		return rbdma_queue_fail_with(tq->queue, -ECONNRESET,
					     "the peer closed the socket");
	if (got < 0)
		return rbdma_tcp_check(
			tq, READ_ONCE(tq->offered) ? "receive" : "connect",
			got);

	/*
	 * A short read has emptied the socket, which spares us the call that would
	 * say so. But its end may have come with the same wakeup.
	 */
	if (got == wanted || READ_ONCE(sk->sk_err) ||
	    (READ_ONCE(sk->sk_shutdown) & RCV_SHUTDOWN))
		atomic_set(&tq->readable, true);
	tq->rx.bytes += got;
	return got;
}

/*
 * The proofs cover both offers. So a host that has checked the transport in the
 * server's offer makes a proof that no listener of another kind accepts, and nobody
 * on the way can turn an encrypted queue into a plain one.
 */
static int rbdma_tcp_take_offer(struct rbdma_tcp_queue *tq)
{
	struct rbdma_queue *queue = tq->queue;
	struct rbdma_wire_offer *offer = &queue->auth.offers[!tq->side];

	if (rbdma_offer_decode(offer, &tq->rx.offer, sizeof(tq->rx.offer)))
		return -EPROTO;
	if (le16_to_cpu(offer->transport) != queue->transport->id)
		return -EPROTOTYPE;
	/* This publishes the offer to rbdma_tcp_offered(). */
	smp_store_release(&tq->offered, true);
	queue->ops->event(queue);
	return 0;
}

static int rbdma_tcp_take_reject(struct rbdma_tcp_queue *tq)
{
	char text[RBDMA_REJECT_TEXT_SIZE];

	if (!rbdma_reject_decode(text, &tq->rx.reject, sizeof(tq->rx.reject)))
		return -EPROTO;
	return rbdma_queue_fail_with(tq->queue, -ECONNABORTED,
				     "the server says: %s", text);
}

static int rbdma_tcp_end_frame(struct rbdma_tcp_queue *tq)
{
	struct rbdma_rx_frame *frame = tq->rx.frame;
	bool host = rbdma_tcp_is_host(tq);
	u32 length = tq->rx.header.length;
	struct rbdma_frame_reader reader;
	int err;

	/* The buffer may be lent to a device, which has another mapping of it. */
	flush_kernel_vmap_range(frame->buf.data, length);
	if (!host && (tq->rx.header.flags & RBDMA_MSG_F_ACK))
		tq->tx.owes_ack = true;

	/* A host's completions may raise a softirq, which the enable then runs. */
	if (host)
		local_bh_disable();
	err = rbdma_queue_read_frame(tq->queue, frame, length, &reader);
	if (host)
		local_bh_enable();
	return err   ?:
		       rbdma_queue_return_frame(tq->queue, frame, length,
						&reader);
}

static int rbdma_tcp_take_fetch(struct rbdma_tcp_queue *tq)
{
	struct rbdma_send *send = rbdma_tcp_region_claim(tq, &tq->rx.header);

	if (!send)
		return -EPROTO;
	spin_lock_bh(&tq->queue->lock);
	list_add_tail(&send->link, &tq->outgoing);
	spin_unlock_bh(&tq->queue->lock);
	return 0;
}

static int rbdma_tcp_begin_transfer(struct rbdma_tcp_queue *tq)
{
	struct rbdma_tcp_receiver *rx = &tq->rx;
	struct rbdma_send *send;

	if (rbdma_tcp_is_host(tq))
		send = rbdma_tcp_region_claim(tq, &rx->header);
	else
		send = rbdma_tcp_transfer_claim(tq, &rx->header);
	return send ? rbdma_tcp_pages_load(tq, &rx->pages, send) : -EPROTO;
}

static void rbdma_tcp_end_chunk(struct rbdma_tcp_queue *tq)
{
	struct rbdma_send *send = tq->rx.pages.send;

	/*
	 * On a slow link the peer's keepalives can be stuck behind its data. Only a
	 * whole chunk counts, or a byte now and then would keep a dead queue open.
	 */
	WRITE_ONCE(tq->queue->heard, true);
	WRITE_ONCE(tq->fetched, true);
	if (tq->rx.stream.left)
		return;

	tq->rx.pages.send = NULL;
	if (rbdma_tcp_is_host(tq)) {
		rbdma_tcp_region_done(send, NULL);
	} else {
		list_del(&send->link);
		send->done(send, 0);
	}
}

/* The whole of a message has come. */
static int rbdma_tcp_end_message(struct rbdma_tcp_queue *tq)
{
	switch (tq->rx.header.type) {
	case RBDMA_MSG_OFFER:
		return rbdma_tcp_take_offer(tq);
	case RBDMA_MSG_REJECT:
		return rbdma_tcp_take_reject(tq);
	case RBDMA_MSG_GREETING:
		rbdma_queue_greeted(tq->queue, tq->rx.header.length);
		return 0;
	case RBDMA_MSG_FRAME:
		return rbdma_tcp_end_frame(tq);
	case RBDMA_MSG_FETCH:
		return rbdma_tcp_take_fetch(tq);
	case RBDMA_MSG_DATA:
		rbdma_tcp_end_chunk(tq);
		return 0;
	default:
		return 0;
	}
}

/* A header has come. This finds the place for its body. */
static int rbdma_tcp_begin_message(struct rbdma_tcp_queue *tq)
{
	struct rbdma_tcp_receiver *rx = &tq->rx;
	int err = rbdma_stream_next(&rx->stream, &rx->wire, &rx->header);

	if (err)
		return err;
	rx->wire_length = 0;
	rx->left = rbdma_header_body(&rx->header);
	if (tq->tx.awaits_ack)
		rbdma_tcp_acked(tq);

	switch (rx->header.type) {
	case RBDMA_MSG_OFFER:
		rx->at = &rx->offer;
		return 0;
	case RBDMA_MSG_REJECT:
		rx->at = &rx->reject;
		return 0;
	case RBDMA_MSG_GREETING:
		rx->at = tq->queue->greeting_in;
		return 0;
	case RBDMA_MSG_FRAME:
		rx->frame = rbdma_tcp_take_frame(tq);
		if (!rx->frame)
			return -EPROTO;
		rx->at = rx->frame->buf.data;
		return 0;
	case RBDMA_MSG_DATA:
		return rx->pages.send ? 0 : rbdma_tcp_begin_transfer(tq);
	default:
		return rbdma_tcp_end_message(tq);
	}
}

static int rbdma_tcp_receive_header(struct rbdma_tcp_queue *tq)
{
	struct rbdma_tcp_receiver *rx = &tq->rx;
	struct kvec vec = { (u8 *)&rx->wire + rx->wire_length,
			    sizeof(rx->wire) - rx->wire_length };
	struct msghdr msg = {};
	int got;

	if (vec.iov_len) {
		iov_iter_kvec(&msg.msg_iter, READ, &vec, 1, vec.iov_len);
		got = rbdma_tcp_read(tq, &msg);
		if (got < 0)
			return got;
		rx->wire_length += got;
	}
	if (rx->wire_length < sizeof(rx->wire))
		return 0;
	return rbdma_tcp_begin_message(tq);
}

static int rbdma_tcp_receive_chunk(struct rbdma_tcp_queue *tq)
{
	struct rbdma_tcp_receiver *rx = &tq->rx;
	struct msghdr msg = { .msg_iter = rx->pages.iter };
	int got;

	iov_iter_truncate(&msg.msg_iter, rx->left);
	got = rbdma_tcp_read(tq, &msg);
	if (got < 0)
		return got;
	iov_iter_advance(&rx->pages.iter, got);
	rx->left -= got;
	return rx->left ? 0 : rbdma_tcp_end_message(tq);
}

/* The header that follows a frame is received with it, to save a call. */
static int rbdma_tcp_receive_body(struct rbdma_tcp_queue *tq)
{
	struct rbdma_tcp_receiver *rx = &tq->rx;
	struct kvec vecs[] = { { rx->at, rx->left },
			       { &rx->wire, sizeof(rx->wire) } };
	u32 ahead = rx->header.type == RBDMA_MSG_FRAME ? sizeof(rx->wire) : 0;
	struct msghdr msg = {};
	int got;

	iov_iter_kvec(&msg.msg_iter, READ, vecs, ARRAY_SIZE(vecs),
		      rx->left + ahead);
	got = rbdma_tcp_read(tq, &msg);
	if (got < 0)
		return got;
	if (got < rx->left) {
		rx->at += got;
		rx->left -= got;
		return 0;
	}
	rx->wire_length = got - rx->left;
	rx->left = 0;
	return rbdma_tcp_end_message(tq);
}

static int rbdma_tcp_receive_step(struct rbdma_tcp_queue *tq)
{
	struct rbdma_tcp_receiver *rx = &tq->rx;

	if (rx->left)
		return rx->header.type == RBDMA_MSG_DATA ?
			       rbdma_tcp_receive_chunk(tq) :
			       rbdma_tcp_receive_body(tq);
	/*
	 * What follows the greeting stays in the socket until the peer is admitted,
	 * and the record layer has its key. The acquire pairs with the release in
	 * rbdma_tcp_let_frames_flow().
	 */
	if (rx->stream.phase == RBDMA_STREAM_FRAMES &&
	    !smp_load_acquire(&tq->open)) /* see above */
		return -EAGAIN;
	return rbdma_tcp_receive_header(tq);
}

/* Returns true if it has stopped only because its budget is spent. */
bool rbdma_tcp_receive(struct rbdma_tcp_queue *tq)
{
	int step, err = 0;

	for (step = 0; !err && step < RBDMA_TCP_RECEIVE_BUDGET; step++)
		err = READ_ONCE(tq->queue->error) ? -EAGAIN :
						    rbdma_tcp_receive_step(tq);
	if (err && err != -EAGAIN)
		rbdma_queue_fail(tq->queue, err);
	return !err;
}
