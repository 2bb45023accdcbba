// SPDX-License-Identifier: GPL-2.0
/*
 * A server's transfers. They wait in the transport's own lists, and not among the
 * frames, so that no reply has to wait for the data of another request.
 *
 * A transfer that sends ends before the host has acknowledged its data, or the
 * reply would cost one more round trip. That is safe because each packet holds a
 * reference to its pages, and the server reuses no page that has one.
 */
#include <linux/scatterlist.h>

#include "transport/tcp/tcp.h"

/* The ticks for which a host may withhold data that it was asked for. */
#define RBDMA_TCP_FETCH_TICKS 8

int rbdma_tcp_start_transfer(struct rbdma_queue *queue, struct rbdma_send *send,
			     const struct rbdma_transfer *transfer,
			     bool last_chance)
{
	unsigned int i;

	send->bulk = 0;
	for (i = 0; i < transfer->nr_sgs; i++)
		send->bulk += transfer->sgl[i].length;
	return transfer->nr_sgs;
}

void rbdma_tcp_post_transfer(struct rbdma_queue *queue, struct rbdma_send *send)
{
	struct rbdma_tcp_queue *tq = queue->priv;

	spin_lock_bh(&queue->lock);
	list_add_tail(&send->link,
		      send->cap.type ? &tq->outgoing : &tq->unasked);
	spin_unlock_bh(&queue->lock);
	rbdma_tcp_kick(tq);
}

int rbdma_tcp_end_transfer(struct rbdma_queue *queue, struct rbdma_send *send,
			   int err)
{
	send->bulk = 0;
	return err;
}

/*
 * Returns the send that the first DATA of a transfer is for, or NULL. A host has
 * to answer each FETCH whole, and in order. The send stays in the list until its
 * last byte has come.
 */
struct rbdma_send *rbdma_tcp_transfer_claim(struct rbdma_tcp_queue *tq,
					    const struct rbdma_header *header)
{
	struct rbdma_send *send =
		list_first_entry_or_null(&tq->asked, typeof(*send), link);

	if (!send || send->cap.disk != header->disk ||
	    send->cap.tag != header->tag || send->bulk != header->length)
		return NULL;
	return send;
}

/* Ends the transfers that the work item has left behind. */
void rbdma_tcp_transfer_abort_all(struct rbdma_tcp_queue *tq)
{
	struct rbdma_send *send, *next;
	LIST_HEAD(sends);

	spin_lock_bh(&tq->queue->lock);
	list_splice_init(&tq->outgoing, &sends);
	list_splice_init(&tq->unasked, &sends);
	list_splice_init(&tq->asked, &sends);
	spin_unlock_bh(&tq->queue->lock);

	list_for_each_entry_safe(send, next, &sends, link)
		send->done(send, -ECONNRESET);
}

/*
 * A write that waits for its data holds up every fence and takeover of its export.
 * A card would answer by itself, but over TCP a host could send keepalives for
 * ever and no data.
 */
void rbdma_tcp_tick(struct rbdma_queue *queue)
{
	struct rbdma_tcp_queue *tq = queue->priv;

	if (READ_ONCE(tq->fetched) ||
	    (list_empty(&tq->asked) && list_empty(&tq->unasked))) {
		WRITE_ONCE(tq->fetched, false);
		tq->fetch_ticks = 0;
	} else if (++tq->fetch_ticks >= RBDMA_TCP_FETCH_TICKS) {
		rbdma_queue_fail_with(queue, -ETIMEDOUT,
				      "a write's data did not come for %d s",
				      RBDMA_TCP_FETCH_TICKS);
	}
}
