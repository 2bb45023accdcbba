// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a socket, from its connect to its close. The server sends its offer
 * first, so the host learns from that alone that it is connected, and to what.
 */
#include <linux/slab.h>
#include <linux/tcp.h>
#include <net/sock.h>

#include "transport/tcp/tcp.h"

/*
 * The socket takes no more data while it has this much that it could not send yet.
 * A frame has to wait behind all of that, so it should be little, but enough to
 * keep a fast link busy until the work item has run.
 */
#define RBDMA_TCP_MAX_UNSENT (2 * RBDMA_DATA_CHUNK)

/* Puts the state of a socket back to that before its first byte. */
static void rbdma_tcp_reset(struct rbdma_tcp_queue *tq)
{
	struct bio_vec *tx_bvecs = tq->tx.pages.bvecs;
	struct bio_vec *rx_bvecs = tq->rx.pages.bvecs;

	memset(&tq->tx, 0, sizeof(tq->tx));
	memset(&tq->rx, 0, sizeof(tq->rx));
	tq->tx.pages.bvecs = tx_bvecs;
	tq->rx.pages.bvecs = rx_bvecs;
	tq->rx.stream.from_server = rbdma_tcp_is_host(tq);

	tq->offered = false;
	tq->greeted = false;
	tq->started = false;
	tq->open = false;
	tq->nr_staged = 0;
	tq->nr_committed = 0;
	tq->nr_posted = 0;
	INIT_LIST_HEAD(&tq->outgoing);
	INIT_LIST_HEAD(&tq->unasked);
	INIT_LIST_HEAD(&tq->asked);
	INIT_LIST_HEAD(&tq->lingering);
}

/* Makes a zeroed @tq the priv of @queue. */
void rbdma_tcp_init_queue(struct rbdma_tcp_queue *tq, struct rbdma_queue *queue,
			  enum rbdma_side side)
{
	tq->queue = queue;
	tq->side = side;
	rbdma_tcp_init_work(tq);
	rbdma_tcp_reset(tq);

	queue->priv = tq;
	queue->node = NUMA_NO_NODE;
	queue->max_pieces = RBDMA_MAX_PIECES;
	/* Only a host holds capsules back until the peer has answered. */
	queue->needs_probes = side == RBDMA_SIDE_HOST;
	/* A socket takes pieces of any size, so it has no page size. */
	queue->limits = (struct rbdma_region_limits){
		.segments = RBDMA_MAX_PAGES,
		.bytes = RBDMA_MAX_TRANSFER,
	};
}

static int rbdma_tcp_prepare(struct rbdma_tcp_queue *tq)
{
	const int unsent = RBDMA_TCP_MAX_UNSENT;
	int err = rbdma_queue_alloc_greetings(tq->queue);

	/* Writeback may be waiting for this socket. */
	tq->sock->sk->sk_allocation = GFP_NOIO;
	tcp_sock_set_nodelay(tq->sock->sk);
	return err   ?:
		       rbdma_tcp_check(tq, "setsockopt",
				       rbdma_tcp_set_option(tq->sock, SOL_TCP,
							    TCP_NOTSENT_LOWAT,
							    &unsent,
							    sizeof(unsent)));
}

/*
 * The type of service is left alone. It is there to put RoCE in a lossless class,
 * where TCP does not belong. And a polled queue is served like any other.
 */
int rbdma_tcp_open(struct rbdma_queue *queue,
		   const struct rbdma_connect_params *params)
{
	struct rbdma_tcp_queue *tq = queue->priv;
	int err;

	if (!tq) {
		tq = kzalloc(sizeof(*tq), GFP_KERNEL);
		if (!tq)
			return -ENOMEM;
		rbdma_tcp_init_queue(tq, queue, RBDMA_SIDE_HOST);
	}

	err = rbdma_tcp_check(tq, "socket",
			      rbdma_tcp_create(params->dst, &tq->sock));
	if (!err)
		err = rbdma_tcp_prepare(tq);
	/*
	 * Writeback may be waiting for this path with all memory gone. The NIC then
	 * receives into the reserves, and only a socket that may draw on those gets
	 * such a packet.
	 */
	if (!err)
		sk_set_memalloc(tq->sock->sk);
	if (!err && params->src->ss_family)
		err = rbdma_tcp_check(tq, "bind",
				      rbdma_tcp_bind(tq->sock, params->src));
	if (err)
		return err;
	return rbdma_tcp_check(tq, "connect",
			       rbdma_tcp_dial(tq->sock, params->dst));
}

static int rbdma_tcp_send_offer(struct rbdma_tcp_queue *tq)
{
	struct rbdma_wire_offer *offer = &tq->queue->auth.offers[tq->side];

	return rbdma_tcp_check(tq, "send",
			       rbdma_tcp_send_whole(tq->sock, RBDMA_MSG_OFFER,
						    offer, sizeof(*offer)));
}

static bool rbdma_tcp_offered(const void *arg)
{
	const struct rbdma_tcp_queue *tq = arg;

	/* This pairs with the release in rbdma_tcp_take_offer(). */
	return smp_load_acquire(&tq->offered);
}

int rbdma_tcp_connect(struct rbdma_queue *queue)
{
	struct rbdma_tcp_queue *tq = queue->priv;
	int err;

	rbdma_tcp_watch(tq);
	err = queue->ops->wait(queue, "the connect", rbdma_tcp_offered, tq);
	if (!err)
		err = rbdma_tcp_tls_attach(tq);
	return err ?: rbdma_tcp_send_offer(tq);
}

int rbdma_tcp_accept(struct rbdma_queue *queue)
{
	struct rbdma_tcp_queue *tq = queue->priv;
	char text[RBDMA_FAULT_TEXT_SIZE];
	int err = rbdma_tcp_prepare(tq) ?: rbdma_tcp_tls_attach(tq);

	if (err) {
		rbdma_tcp_reject(tq->sock, rbdma_queue_describe_failure(
						   queue, err, text));
		return err;
	}
	rbdma_tcp_watch(tq);
	return rbdma_tcp_send_offer(tq);
}

/*
 * Ends the handshake, once our greeting is in the socket and the queue is started.
 * A host does those two in that order, and a server in the other.
 */
static int rbdma_tcp_let_frames_flow(struct rbdma_tcp_queue *tq)
{
	int err;

	if (!tq->greeted || !tq->started)
		return 0;
	err = rbdma_tcp_tls_set_key(tq, tq->side);
	if (err)
		return err;
	/* The work item must see the keys, and the lists of pages. */
	smp_store_release(&tq->open, true);
	rbdma_tcp_look(tq);
	return 0;
}

int rbdma_tcp_greet(struct rbdma_queue *queue, u32 length)
{
	struct rbdma_tcp_queue *tq = queue->priv;
	int err = rbdma_tcp_send_whole(tq->sock, RBDMA_MSG_GREETING,
				       queue->greeting_out, length);

	tq->greeted = true;
	return rbdma_tcp_check(tq, "send", err) ?:
						  rbdma_tcp_let_frames_flow(tq);
}

int rbdma_tcp_start(struct rbdma_queue *queue)
{
	struct rbdma_tcp_queue *tq = queue->priv;

	/* A server gives none of its reserves to a peer that has not proved its key. */
	if (!rbdma_tcp_is_host(tq))
		sk_set_memalloc(tq->sock->sk);
	tq->started = true;

	if (rbdma_tcp_pages_alloc(&tq->tx.pages, queue->node) ||
	    rbdma_tcp_pages_alloc(&tq->rx.pages, queue->node))
		return -ENOMEM;
	return rbdma_tcp_tls_set_key(tq, !tq->side) ?:
		       rbdma_tcp_let_frames_flow(tq);
}

void rbdma_tcp_stop(struct rbdma_queue *queue)
{
	struct rbdma_tcp_queue *tq = queue->priv;
	struct rbdma_tcp_sender *tx = &tq->tx;

	if (!tq->sock)
		return;
	rbdma_tcp_unwatch(tq);
	rbdma_tcp_abort(tq->sock);
	tq->sock = NULL;
	tq->stopped_at = jiffies;

	if (!rbdma_tcp_is_host(tq)) {
		rbdma_tcp_transfer_abort_all(tq);
		if (tx->pin)
			rbdma_tcp_pin_put(tx->pin);
	} else if (tx->pages.send) {
		/* The owner will discard this region, along with the others. */
		rbdma_tcp_region_done(tx->pages.send, tx->pin);
	}
}

void rbdma_tcp_close(struct rbdma_queue *queue)
{
	struct rbdma_tcp_queue *tq = queue->priv;

	/* The timer or a pin may have scheduled the work item since the stop. */
	cancel_work_sync(&tq->work);
	rbdma_tcp_reset(tq);
}

void rbdma_tcp_destroy(struct rbdma_queue *queue)
{
	struct rbdma_tcp_queue *tq = queue->priv;

	kfree(tq->tx.pages.bvecs);
	kfree(tq->rx.pages.bvecs);
	kfree(tq);
}
