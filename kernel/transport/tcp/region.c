// SPDX-License-Identifier: GPL-2.0
/*
 * A host's regions. The server can reach a request's pages only through the work
 * item, which also handles the reply. So there is nothing to register, and the
 * send's priv says all that there is to know:
 *
 *	the queue		the server has yet to begin the transfer
 *	the queue's priv	the transfer is under way
 *	a pin			it is over, and the data was sent without a copy
 *	NULL			it is over, and the transport does not use the pages
 *
 * The request must not complete while a packet still points to its pages. Its
 * caller may reuse them at once, and a retransmission would then put somebody
 * else's data on the wire.
 */
#include "transport/tcp/tcp.h"

/*
 * How long after the close of its socket a request still waits for a NIC that
 * holds on to a packet. Such a NIC hangs, and the request has to go by another
 * path. The server has closed its end of a queue that was silent for this long, so
 * it will not take the packet, should that ever leave.
 */
#define RBDMA_TCP_NIC_WAIT (6 * HZ)

void rbdma_tcp_expose(struct rbdma_queue *queue, struct rbdma_send *send)
{
	send->priv = queue;
	rbdma_queue_push(queue, send);
}

/*
 * Returns the send that a FETCH, or the first DATA of a transfer, is for. Returns
 * NULL if the server has no right to that request's pages, in that direction.
 */
struct rbdma_send *rbdma_tcp_region_claim(struct rbdma_tcp_queue *tq,
					  const struct rbdma_header *header)
{
	struct rbdma_queue *queue = tq->queue;
	struct rbdma_send *send =
		queue->ops->find_region(queue, header->disk, header->tag);
	bool data_in = header->type == RBDMA_MSG_DATA;

	if (!send || send->priv != queue ||
	    send->cap.length != header->length ||
	    rbdma_opcode(send->cap.type)->data_in != data_in)
		return NULL;
	send->priv = tq;
	return send;
}

/* The last byte has been sent or received. @pin may be NULL. */
void rbdma_tcp_region_done(struct rbdma_send *send, struct rbdma_tcp_pin *pin)
{
	send->priv = pin;
}

bool rbdma_tcp_revoke(struct rbdma_queue *queue, struct rbdma_send *send,
		      bool succeeded)
{
	struct rbdma_tcp_queue *tq = queue->priv;

	if (send->priv == tq || (send->priv == queue && succeeded)) {
		rbdma_queue_fail_with(queue, -EPROTO,
				      "a reply came ahead of its data");
		return false;
	}
	if (send->priv != queue && !rbdma_tcp_pin_end(send->priv, tq)) {
		list_add_tail(&send->link, &tq->lingering);
		return false;
	}
	send->priv = NULL;
	return true;
}

/* Completes the requests whose reply came before the NIC had freed their packets. */
void rbdma_tcp_region_reap(struct rbdma_tcp_queue *tq)
{
	struct rbdma_send *send, *next;

	list_for_each_entry_safe(send, next, &tq->lingering, link) {
		if (!rbdma_tcp_pin_end(send->priv, tq))
			continue;
		list_del(&send->link);
		send->priv = NULL;
		/* A completion may raise a softirq, which the enable then runs. */
		local_bh_disable();
		tq->queue->ops->revoked(send, 0);
		local_bh_enable();
	}
}

/* The socket is closed and has dropped its packets, but a NIC may have some. */
void rbdma_tcp_discard(struct rbdma_queue *queue, struct rbdma_send *send)
{
	struct rbdma_tcp_queue *tq = queue->priv;

	if (send->priv != queue && send->priv != tq &&
	    !rbdma_tcp_pin_end(send->priv, tq))
		rbdma_tcp_pin_abandon(send->priv,
				      tq->stopped_at + RBDMA_TCP_NIC_WAIT);
	send->priv = NULL;
}
