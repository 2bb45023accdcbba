// SPDX-License-Identifier: GPL-2.0
/*
 * The sending half of a queue. Batching is self-clocked: on an idle queue a
 * record leaves at once, and behind an unacknowledged frame records gather
 * until that frame completes or they would fill one. Completions come in order,
 * so much RDMA slows that clock; then nothing is held back for it.
 *
 * Work requests point only at the queue's own ib_cqes, and completions of one
 * kind come in order. So a completion that is lost or late, as they are on a
 * dying queue pair, cannot reach memory that its owner has taken back.
 */
#include "transport/queue.h"

/* RDMA that takes so long that another frame costs little beside it. */
#define RBDMA_BULK SZ_256K

/* Work requests for one doorbell. */
struct rbdma_batch {
	struct ib_send_wr *first, **tail;
	unsigned int nr_wrs;
};

static void rbdma_batch_append(struct rbdma_batch *batch, struct ib_send_wr *wr)
{
	*batch->tail = wr;
	batch->tail = &wr->next;
	batch->nr_wrs++;
}

/* Returns the chain's last work request, if it has any. */
static struct ib_send_wr *rbdma_batch_add_chain(struct rbdma_queue *queue,
						struct rbdma_batch *batch,
						struct rbdma_send *send)
{
	struct ib_send_wr *wr = NULL;
	unsigned int i;

	queue->bulk += send->bulk;
	for (i = 0; i < send->nr_wrs; i++) {
		wr = wr ? wr->next : send->wr;
		wr->wr_cqe = &queue->step_cqe;
		/* siw goes on reading an unsignalled request's pages. */
		if (queue->iwarp && wr->opcode == IB_WR_RDMA_WRITE)
			wr->send_flags |= IB_SEND_SIGNALED;
		rbdma_batch_append(batch, wr);
	}
	return wr;
}

/* Data that moves by RDMA counts too: holding that back gains nothing. */
static u32 rbdma_batch_weight(const struct rbdma_capsule *cap)
{
	return sizeof(struct rbdma_wire_capsule) + cap->payload_length +
	       (cap->flags & RBDMA_F_REMOTE ? cap->length : 0);
}

static bool rbdma_batch_frame_due(struct rbdma_queue *queue)
{
	struct rbdma_send *next = rbdma_send_next(&queue->records);
	bool ready = next && next->nr_wrs <= queue->slots;

	/* The last credit is kept for a frame that returns some. */
	if (queue->credits < (queue->owed ? 1 : 2) ||
	    list_empty(&queue->tx_free))
		return false;
	if (queue->tx_busy)
		return queue->keepalive ||
		       (ready && (queue->weight >= RBDMA_FRAME_SIZE ||
				  queue->bulk >= RBDMA_BULK));
	return ready || queue->keepalive || queue->owed > queue->nr_rx / 2;
}

static void rbdma_batch_plan(struct rbdma_queue *queue,
			     struct rbdma_tx_frame *tx,
			     struct rbdma_frame_plan *plan,
			     struct list_head *planned)
{
	struct rbdma_send *send;
	u32 weight, bulk = 0;

	tx->slots = 0;
	while ((send = rbdma_send_next(&queue->records))) {
		/* Each record in a frame waits for the data of all the others. */
		bulk += send->bulk;
		if (plan->nr_capsules && bulk > RBDMA_BULK)
			break;
		if (tx->slots + send->nr_wrs > queue->slots ||
		    !rbdma_frame_plan_add(plan, send->cap.payload_length))
			break;
		tx->slots += send->nr_wrs;
		weight = rbdma_batch_weight(&send->cap);
		queue->weight -= weight;
		rbdma_rr_take(&queue->records, weight);
		list_add_tail(&send->link, planned);
	}
	queue->slots -= tx->slots;
}

/* Sends with no ->done go on @packed, to be marked once they are posted. */
static void rbdma_batch_add_frame(struct rbdma_queue *queue,
				  struct rbdma_batch *batch,
				  struct list_head *packed)
{
	struct rbdma_tx_frame *tx =
		list_first_entry(&queue->tx_free, typeof(*tx), node);
	struct rbdma_frame_plan plan = {};
	struct rbdma_frame_writer writer;
	struct rbdma_send *send, *next;
	LIST_HEAD(planned);

	list_move_tail(&tx->node, &queue->tx_posted);
	queue->tx_busy++;
	queue->bulk = 0;
	tx->wr = (struct ib_send_wr){
		.wr_cqe = &queue->frame_cqe,
		.sg_list = tx->buf.sges,
		.opcode = IB_WR_SEND,
		.send_flags = IB_SEND_SIGNALED,
	};
	rbdma_batch_plan(queue, tx, &plan, &planned);
	rbdma_frame_begin(&writer, tx->buf.data, &plan);
	list_for_each_entry_safe(send, next, &planned, link) {
		void *payload = rbdma_frame_add(&writer, &send->cap);

		send->frame = queue->tx_done + queue->tx_busy;
		if (send->cap.payload_length)
			send->fill(send, payload);
		if (send->has_key) {
			tx->wr.opcode = IB_WR_SEND_WITH_INV;
			tx->wr.ex.invalidate_rkey = send->invalidate;
		}
		rbdma_batch_add_chain(queue, batch, send);
		list_move_tail(&send->link, send->done ? &tx->sends : packed);
	}
	tx->length = rbdma_frame_finish(&writer, queue->owed);
	tx->wr.num_sge =
		rbdma_buffer_for_device(&tx->buf, queue->dev, tx->length);
	rbdma_batch_append(batch, &tx->wr);

	queue->credits--;
	queue->owed = 0;
	queue->keepalive = false;
	queue->stats.frames_sent++;
	queue->stats.records_sent += plan.nr_capsules;
	queue->stats.bytes_sent += tx->length;
}

static void rbdma_batch_add_chains(struct rbdma_queue *queue,
				   struct rbdma_batch *batch)
{
	struct rbdma_send *send, *next;
	struct ib_send_wr *last;

	list_for_each_entry_safe(send, next, &queue->chains, link) {
		if (send->nr_wrs > queue->slots)
			break;
		queue->slots -= send->nr_wrs;
		last = rbdma_batch_add_chain(queue, batch, send);
		last->wr_cqe = &queue->chain_cqe;
		last->send_flags |= IB_SEND_SIGNALED;
		list_move_tail(&send->link, &queue->posted_chains);
	}
}

/* Posts all that may leave now, with one doorbell. */
void rbdma_batch_pump(struct rbdma_queue *queue) __must_hold(&queue->lock)
{
	struct rbdma_batch batch = { .tail = &batch.first };
	struct rbdma_send *send, *next;
	LIST_HEAD(packed);
	int err;

	lockdep_assert_held(&queue->lock);
	if (!queue->running || READ_ONCE(queue->error))
		return;
	while (rbdma_batch_frame_due(queue))
		rbdma_batch_add_frame(queue, &batch, &packed);
	rbdma_batch_add_chains(queue, &batch);
	if (!batch.first)
		return;

	*batch.tail = NULL;
	queue->stats.work_requests += batch.nr_wrs;
	queue->stats.doorbells++;
	err = ib_post_send(queue->qp, batch.first, NULL);
	rbdma_queue_check_verb(queue, "ib_post_send", err);

	list_for_each_entry_safe(send, next, &packed, link)
		/* Our last touch. Pairs with rbdma_queue_posted(). */
		smp_store_release(&send->posted, true);
}

static void rbdma_batch_complete(struct list_head *sends, int err)
{
	struct rbdma_send *send, *next;

	list_for_each_entry_safe(send, next, sends, link)
		if (send->done)
			send->done(send, err);
}

static void rbdma_batch_frame_sent(struct rbdma_queue *queue,
				   struct list_head *done)
{
	struct rbdma_tx_frame *tx =
		list_first_entry(&queue->tx_posted, typeof(*tx), node);

	rbdma_buffer_for_cpu(&tx->buf, queue->dev, tx->length);
	list_splice_init(&tx->sends, done);
	queue->slots += tx->slots;
	tx->length = 0;
	/* To the front, since its memory is in the cache. */
	list_move(&tx->node, &queue->tx_free);
	queue->tx_busy--;
	queue->tx_done++;
}

static void rbdma_batch_chain_sent(struct rbdma_queue *queue,
				   struct list_head *done)
{
	struct rbdma_send *send =
		list_first_entry(&queue->posted_chains, typeof(*send), link);

	/* Frames can be stuck behind READs on a slow link; these prove life. */
	if (send->bulk)
		WRITE_ONCE(queue->heard, true);
	queue->slots += send->nr_wrs;
	list_move(&send->link, done);
}

static const char *rbdma_batch_work_name(const struct rbdma_queue *queue,
					 const struct ib_cqe *cqe)
{
	if (cqe == &queue->frame_cqe)
		return "SEND";
	/* The server ends a chain with the one, and the host with the other. */
	if (cqe == &queue->chain_cqe)
		return "RDMA READ or LOCAL_INV";
	return "RDMA transfer or registration";
}

static void rbdma_batch_sent(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rbdma_queue *queue = cq->cq_context;
	LIST_HEAD(done);

	if (wc->status != IB_WC_SUCCESS)
		rbdma_queue_check_wc(
			queue, rbdma_batch_work_name(queue, wc->wr_cqe), wc);
	if (wc->wr_cqe == &queue->step_cqe || READ_ONCE(queue->error))
		return;

	spin_lock_bh(&queue->lock);
	queue->progressed = true;
	if (wc->wr_cqe == &queue->frame_cqe)
		rbdma_batch_frame_sent(queue, &done);
	else
		rbdma_batch_chain_sent(queue, &done);
	rbdma_batch_pump(queue);
	spin_unlock_bh(&queue->lock);
	rbdma_batch_complete(&done, 0);
}

void rbdma_batch_init(struct rbdma_queue *queue)
{
	int i;

	rbdma_rr_init(&queue->records);
	INIT_LIST_HEAD(&queue->chains);
	INIT_LIST_HEAD(&queue->posted_chains);
	INIT_LIST_HEAD(&queue->tx_free);
	INIT_LIST_HEAD(&queue->tx_posted);
	for (i = 0; i < RBDMA_SEND_FRAMES; i++) {
		INIT_LIST_HEAD(&queue->tx[i].sends);
		queue->tx[i].length = 0;
	}
	queue->weight = 0;
	queue->tx_busy = 0;
	queue->slots = RBDMA_SEND_SLOTS;
	queue->frame_cqe.done = rbdma_batch_sent;
	queue->chain_cqe.done = rbdma_batch_sent;
	queue->step_cqe.done = rbdma_batch_sent;
}

/* The queue pair is drained: gives back all that has not completed. */
void rbdma_batch_abort(struct rbdma_queue *queue)
{
	struct rbdma_send *send;
	LIST_HEAD(sends);
	int i;

	spin_lock_bh(&queue->lock);
	while ((send = rbdma_send_next(&queue->records))) {
		rbdma_rr_take(&queue->records, 0);
		list_add_tail(&send->link, &sends);
	}
	list_splice(&queue->chains, &sends);
	list_splice(&queue->posted_chains, &sends);
	for (i = 0; i < RBDMA_SEND_FRAMES; i++)
		list_splice(&queue->tx[i].sends, &sends);
	rbdma_batch_init(queue);
	spin_unlock_bh(&queue->lock);
	rbdma_batch_complete(&sends, -ECONNRESET);
}

/* Nothing leaves until the next kick or completion. Not from a hard IRQ. */
void rbdma_queue_push(struct rbdma_queue *queue, struct rbdma_send *send)
{
	spin_lock_bh(&queue->lock);
	if (send->cap.type) {
		rbdma_rr_add(&queue->records, &send->link, send->cap.disk);
		queue->weight += rbdma_batch_weight(&send->cap);
	} else {
		list_add_tail(&send->link, &queue->chains);
	}
	spin_unlock_bh(&queue->lock);
}
EXPORT_SYMBOL_GPL(rbdma_queue_push);

/* Sends what the caller has pushed, if the batching lets it leave now. */
void rbdma_queue_kick(struct rbdma_queue *queue)
{
	if (rbdma_rr_empty(&queue->records) && list_empty(&queue->chains))
		return;
	spin_lock_bh(&queue->lock);
	rbdma_batch_pump(queue);
	spin_unlock_bh(&queue->lock);
}
EXPORT_SYMBOL_GPL(rbdma_queue_kick);

/*
 * Whether the queue is done with a record that has no ->done. A reply to one
 * for which this is false is a forgery. The owner clears ->posted.
 */
bool rbdma_queue_posted(struct rbdma_queue *queue, struct rbdma_send *send)
{
	bool posted;

	/* Pairs with the end of rbdma_batch_pump(). */
	if (smp_load_acquire(&send->posted))
		return true;
	/* A true reply can overtake the pump that sent its request. */
	spin_lock_bh(&queue->lock);
	posted = send->posted;
	spin_unlock_bh(&queue->lock);
	return posted;
}
EXPORT_SYMBOL_GPL(rbdma_queue_posted);

/*
 * From ->record: whether the frame at hand has killed the key that @send gave
 * out. If it has not, the caller posts a LOCAL_INV.
 *
 * A peer can guess a key, and try to kill it before the card has registered it.
 * InfiniBand and RoCE fail that, since the registration still has its last key.
 * So there the peer's invalidation always counts, even if it overtakes the
 * completion of our SEND, and no LOCAL_INV ever meets a dead key, for which a
 * card may fail the queue. iWARP lets both sides invalidate a key that is not
 * valid. There it counts only once the frame behind the registration has
 * completed, and a second invalidation does no harm.
 */
bool rbdma_queue_take_invalidation(struct rbdma_queue *queue,
				   const struct rbdma_send *send)
{
	if (!queue->invalidated || queue->invalidated_key != send->cap.rkey)
		return false;
	queue->invalidated = false;
	return !queue->iwarp || (s32)(queue->tx_done - send->frame) >= 0;
}
EXPORT_SYMBOL_GPL(rbdma_queue_take_invalidation);
