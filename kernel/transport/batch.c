// SPDX-License-Identifier: GPL-2.0
/*
 * The sending half of a queue: which capsules go in which frame, and when.
 *
 * No capsule waits for a timer. While few requests are outstanding, a capsule leaves
 * at once, since a wait would add much to their latency and save little. With
 * more, capsules gather while a signalled frame is in flight, until that has been
 * sent or until there are enough of them. A frame is sent only after the
 * transfers that were posted before it, so behind much large data that wait would
 * be long. Then nothing is held back. Where the CPU does a card's work, capsules
 * also gather behind a few requests, once sending takes much of its time.
 *
 * The completion of a frame costs an interrupt, and on a server a task switch.
 * So a frame that nothing waits for is not signalled, and ends with a later one.
 *
 * A transport reports only that the oldest signalled frame or the oldest work
 * without a capsule has ended, and never names a send. So a completion that
 * comes late, as they do on a dying queue, cannot reach a send that its owner
 * has taken back.
 */
#include "transport/batch.h"

/*
 * Transfers of this many bytes take so long that one more frame adds little to
 * their cost. Behind them, capsules are not held back to fill a frame.
 */
#define RBDMA_BULK SZ_256K
/* Up to this depth, no capsule is held back. */
#define RBDMA_SHALLOW 8
/* The least depth that is assumed while frames cost much CPU time. */
#define RBDMA_DEEP 64
/* This is far above a fabric's round trip, and far below its ACK timeout. */
#define RBDMA_PROBE_MS 4

/*
 * Notes how many requests are outstanding. Under a deep load that number swings
 * widely, as each batch of replies ends many at once. So the depth is the highest
 * that was seen lately, and falls only by one with each frame.
 */
static void rbdma_batch_note_depth(struct rbdma_queue *queue)
{
	/* Each of the two counts wraps around, and only their sum has a meaning. */
	s32 outstanding = queue->tx_balance + READ_ONCE(queue->rx_balance);

	/*
	 * If the host is the slower end, even a deep load has few requests
	 * outstanding, as most of them have yet to be submitted. A frame for each
	 * one would keep it that way.
	 */
	if (READ_ONCE(queue->frames_costly) && outstanding > 1)
		outstanding = max(outstanding, RBDMA_DEEP);
	queue->depth = max3(queue->depth - 1, outstanding, 0);
}

/*
 * Whether the waiting capsules should wait for more. Once they are half of the
 * depth they should not: the peer would run out of work, and if the frame
 * in flight has lost its last packet, it takes another one to show that.
 */
static bool rbdma_batch_gathers(const struct rbdma_queue *queue)
{
	return queue->depth > RBDMA_SHALLOW &&
	       queue->nr_capsules < queue->depth / 2 &&
	       queue->weight < RBDMA_FRAME_SIZE && queue->bulk < RBDMA_BULK;
}

static void rbdma_batch_stage_work(struct rbdma_queue *queue,
				   struct rbdma_send *send)
{
	queue->bulk += send->bulk;
	queue->transport->stage_work(queue, send);
}

/*
 * Returns the bytes that a capsule stands for, in batching and in the round
 * robin. Data that moves by a transfer counts too: such a request gains little
 * from sharing a frame, so it should not wait for one to fill.
 */
static u32 rbdma_batch_weight(const struct rbdma_capsule *cap)
{
	return sizeof(struct rbdma_wire_capsule) + cap->payload_length +
	       (cap->flags & RBDMA_F_REMOTE ? cap->length : 0);
}

static bool rbdma_batch_frame_due(struct rbdma_queue *queue)
{
	struct rbdma_send *next = rbdma_send_next(&queue->capsules);
	bool ready = next && next->slots <= queue->slots;

	/*
	 * The last credit is kept for a frame that returns credits. Otherwise
	 * both ends could run out, each waiting for the other to return some.
	 */
	if (queue->credits < (queue->owed ? 1 : 2) ||
	    list_empty(&queue->tx_free))
		return false;
	if (queue->tx_signalled)
		return queue->keepalive ||
		       (ready && !rbdma_batch_gathers(queue));
	return ready || queue->keepalive || queue->owed > queue->nr_rx / 2;
}

/* Moves the sends that go in @tx to @planned, as the disks take turns. */
static void rbdma_batch_plan(struct rbdma_queue *queue,
			     struct rbdma_tx_frame *tx,
			     struct rbdma_frame_plan *plan,
			     struct list_head *planned)
{
	struct rbdma_send *send;
	u32 weight, bulk = 0;

	tx->slots = 0;
	while ((send = rbdma_send_next(&queue->capsules))) {
		/*
		 * The frame leaves after the data of all its capsules, so a
		 * small reply must not share one with too much of that.
		 */
		bulk += send->bulk;
		if (plan->nr_capsules && bulk > RBDMA_BULK)
			break;
		if (tx->slots + send->slots > queue->slots ||
		    !rbdma_frame_plan_add(plan, send->cap.payload_length))
			break;
		tx->slots += send->slots;
		weight = rbdma_batch_weight(&send->cap);
		queue->weight -= weight;
		queue->nr_capsules--;
		rbdma_rr_take(&queue->capsules, weight);
		list_add_tail(&send->link, planned);
	}
	queue->slots -= tx->slots;
}

/*
 * Whether we have to learn when @tx has been sent. It has @count capsules, of
 * which @replies are replies.
 */
static bool rbdma_batch_needs_signal(const struct rbdma_queue *queue,
				     const struct rbdma_tx_frame *tx, u32 count,
				     u32 replies)
{
	/* Work holds pages or slots, and an empty frame may be a probe. */
	if (!queue->may_skip_signals || tx->slots || queue->keepalive || !count)
		return true;
	/* One frame must be left to signal, and one to send in the meantime. */
	if (list_empty(&queue->tx_free) || list_is_singular(&queue->tx_free))
		return true;
	/* If no frame follows soon, a probe would cost more than we save. */
	if (time_after(jiffies, queue->last_frame + 1))
		return true;
	/*
	 * On a deep queue, this completion is what the next capsules gather
	 * behind. That is needless if replies come in batches by themselves.
	 */
	return queue->depth > RBDMA_SHALLOW && replies < RBDMA_SHALLOW / 2;
}

/* Adds the frame's own bytes, from the end of its pieces so far up to @end. */
static void rbdma_batch_add_own(struct rbdma_tx_frame *tx, u32 end)
{
	if (tx->length < end)
		tx->pieces[tx->nr_pieces++] = (struct rbdma_piece){
			.buf = &tx->buf,
			.offset = tx->length,
			.length = end - tx->length,
		};
	tx->length = end;
}

/*
 * Has the frame take the payload that belongs at @at from where it lies. Returns
 * false if it has to be copied instead.
 */
static bool rbdma_batch_add_source(struct rbdma_queue *queue,
				   struct rbdma_tx_frame *tx,
				   const struct rbdma_send *send, u32 at)
{
	u32 length = send->cap.payload_length;
	bool gap = tx->length < at;
	struct rbdma_piece *last;

	if (!send->source)
		return false;
	last = !gap && tx->nr_pieces ? &tx->pieces[tx->nr_pieces - 1] : NULL;
	if (last && last->buf == send->source &&
	    last->offset + last->length == send->source_offset &&
	    send->source_offset % RBDMA_CHUNK_SIZE) {
		last->length += length;
	} else {
		/* One more piece has to be left, for the rest of the frame. */
		if (tx->nr_pieces + gap + 2 > queue->max_pieces)
			return false;
		rbdma_batch_add_own(tx, at);
		tx->pieces[tx->nr_pieces++] = (struct rbdma_piece){
			.buf = send->source,
			.offset = send->source_offset,
			.length = length,
		};
	}
	tx->length += length;
	return true;
}

/*
 * Builds one frame from the waiting capsules, and stages it. Its sends that
 * have no ->done go on @packed, so that the caller can mark them as posted
 * after the commit.
 */
static void rbdma_batch_add_frame(struct rbdma_queue *queue,
				  struct list_head *packed)
{
	struct rbdma_tx_frame *tx =
		list_first_entry(&queue->tx_free, typeof(*tx), node);
	struct rbdma_frame_plan plan = {};
	struct rbdma_frame_writer writer;
	struct rbdma_send *send, *next;
	LIST_HEAD(planned);
	u32 replies = 0;

	list_move_tail(&tx->node, &queue->tx_posted);
	queue->tx_busy++;
	queue->bulk = 0;
	tx->ends_region = false;
	tx->nr_pieces = 0;
	rbdma_batch_note_depth(queue);
	rbdma_batch_plan(queue, tx, &plan, &planned);
	rbdma_frame_begin(&writer, tx->buf.data, &plan);
	list_for_each_entry_safe(send, next, &planned, link) {
		void *payload = rbdma_frame_add(&writer, &send->cap);

		replies += send->cap.type == RBDMA_REPLY;
		send->frame = queue->tx_done + queue->tx_busy;
		if (send->cap.payload_length &&
		    !rbdma_batch_add_source(queue, tx, send,
					    payload - tx->buf.data))
			send->fill(send, payload);
		if (send->ends_region) {
			tx->ends_region = true;
			tx->peer_rkey = send->peer_rkey;
		}
		if (send->slots)
			rbdma_batch_stage_work(queue, send);
		list_move_tail(&send->link, send->done ? &tx->sends : packed);
	}
	rbdma_batch_add_own(tx, rbdma_frame_finish(&writer, queue->owed));
	tx->signalled =
		rbdma_batch_needs_signal(queue, tx, plan.nr_capsules, replies);
	tx->paces = plan.nr_capsules && queue->depth > RBDMA_SHALLOW;
	queue->transport->stage_frame(queue, tx);

	queue->tx_signalled += tx->signalled;
	queue->tx_balance -= replies;
	queue->last_frame = jiffies;
	queue->credits--;
	queue->owed = 0;
	queue->keepalive = false;
	queue->stats.frames_sent++;
	queue->stats.records_sent += plan.nr_capsules;
	queue->stats.bytes_sent += tx->length;
}

/*
 * Stages the sends that have no capsule, in order, for as long as there are
 * free slots. Returns whether it staged any.
 */
static bool rbdma_batch_add_work(struct rbdma_queue *queue)
{
	struct rbdma_send *send, *next;
	bool staged = false;

	list_for_each_entry_safe(send, next, &queue->work, link) {
		if (send->slots > queue->slots)
			break;
		queue->slots -= send->slots;
		rbdma_batch_stage_work(queue, send);
		list_move_tail(&send->link, &queue->posted_work);
		staged = true;
	}
	return staged;
}

/* Whether something is in flight, and there is a frame to probe it with. */
static bool rbdma_batch_may_probe(const struct rbdma_queue *queue)
{
	return queue->needs_probes &&
	       (queue->tx_busy || !list_empty(&queue->posted_work)) &&
	       !list_empty(&queue->tx_free);
}

static void rbdma_batch_arm_probe(struct rbdma_queue *queue,
				  enum rbdma_probe_state state)
{
	queue->probe = state;
	mod_timer(&queue->probe_timer,
		  jiffies + msecs_to_jiffies(RBDMA_PROBE_MS));
}

/* Posts all that may leave now, with one doorbell. */
void rbdma_batch_pump(struct rbdma_queue *queue) __must_hold(&queue->lock)
{
	struct rbdma_send *send, *next;
	bool staged = false;
	LIST_HEAD(packed);

	lockdep_assert_held(&queue->lock);
	if (!queue->running || READ_ONCE(queue->error))
		return;
	while (rbdma_batch_frame_due(queue)) {
		rbdma_batch_add_frame(queue, &packed);
		staged = true;
	}
	staged |= rbdma_batch_add_work(queue);
	if (queue->probe == RBDMA_PROBE_OFF && rbdma_batch_may_probe(queue))
		rbdma_batch_arm_probe(queue, RBDMA_PROBE_MOVING);
	if (!staged)
		return;
	if (queue->probe == RBDMA_PROBE_STILL)
		queue->probe = RBDMA_PROBE_MOVING;

	queue->stats.work_requests += queue->transport->commit(queue);
	queue->stats.doorbells++;

	/* From here on, a reply may end the request and free the send. */
	list_for_each_entry_safe(send, next, &packed, link)
		/* This pairs with the acquire in rbdma_queue_posted(). */
		smp_store_release(&send->posted, true);
}

/*
 * A receiver notices that a packet was lost when the next one comes, and then has
 * it sent again at once. If none comes, the sender finds out only by its ACK
 * timeout, which is half a second, or a fifth over TCP. With batching that would be
 * common, as one frame may hold all the requests that there are. So if something is
 * in flight and nothing has followed it for a while, this sends a frame, even an
 * empty one.
 *
 * The timer is not moved for each frame. It only looks whether anything has
 * happened since it last fired.
 */
void rbdma_batch_probe(struct timer_list *timer)
{
	struct rbdma_queue *queue =
		container_of(timer, typeof(*queue), probe_timer);

	spin_lock_bh(&queue->lock);
	if (!queue->running || !rbdma_batch_may_probe(queue)) {
		queue->probe = RBDMA_PROBE_OFF;
	} else if (queue->probe == RBDMA_PROBE_MOVING) {
		rbdma_batch_arm_probe(queue, RBDMA_PROBE_STILL);
	} else {
		queue->probe = RBDMA_PROBE_SENT;
		queue->keepalive = true;
		rbdma_batch_pump(queue);
	}
	spin_unlock_bh(&queue->lock);
}

/* Something has completed, which may let more leave. */
static void rbdma_batch_progress(struct rbdma_queue *queue)
{
	queue->progressed = true;
	if (queue->probe == RBDMA_PROBE_SENT)
		queue->probe = RBDMA_PROBE_OFF;
	else if (queue->probe == RBDMA_PROBE_STILL)
		queue->probe = RBDMA_PROBE_MOVING;
	rbdma_batch_pump(queue);
}

static void rbdma_batch_complete(struct list_head *sends, int err)
{
	struct rbdma_send *send, *next;

	list_for_each_entry_safe(send, next, sends, link)
		if (send->done)
			send->done(send, err);
}

/*
 * The oldest signalled frame in flight has been sent, and so have the frames and
 * the work ahead of it.
 *
 * A dead card cannot be drained, so a completion may still run after the stop.
 * The sends of a stopped queue are left to rbdma_batch_abort(), here and below.
 */
void rbdma_queue_frame_sent(struct rbdma_queue *queue)
{
	struct rbdma_tx_frame *tx;
	LIST_HEAD(done);

	spin_lock_bh(&queue->lock);
	if (!queue->running) {
		spin_unlock_bh(&queue->lock);
		return;
	}
	do {
		tx = list_first_entry(&queue->tx_posted, typeof(*tx), node);
		list_splice_tail_init(&tx->sends, &done);
		queue->slots += tx->slots;
		tx->length = 0;
		/* It is reused first, since its memory is still in the cache. */
		list_move(&tx->node, &queue->tx_free);
		queue->tx_busy--;
		queue->tx_done++;
	} while (!tx->signalled);
	queue->tx_signalled--;
	rbdma_batch_progress(queue);
	spin_unlock_bh(&queue->lock);
	rbdma_batch_complete(&done, 0);
}

/* The oldest work in flight that has no capsule has succeeded. */
void rbdma_queue_work_done(struct rbdma_queue *queue)
{
	struct rbdma_send *send;

	spin_lock_bh(&queue->lock);
	if (!queue->running) {
		spin_unlock_bh(&queue->lock);
		return;
	}
	send = list_first_entry(&queue->posted_work, typeof(*send), link);
	list_del(&send->link);
	/*
	 * On a slow link the peer's keepalives can be stuck behind the data that
	 * we fetch from it. That data shows just as well that it is alive.
	 */
	if (send->bulk)
		WRITE_ONCE(queue->heard, true);
	queue->slots += send->slots;
	rbdma_batch_progress(queue);
	spin_unlock_bh(&queue->lock);
	send->done(send, 0);
}

void rbdma_batch_init(struct rbdma_queue *queue)
{
	int i;

	rbdma_rr_init(&queue->capsules);
	INIT_LIST_HEAD(&queue->work);
	INIT_LIST_HEAD(&queue->posted_work);
	INIT_LIST_HEAD(&queue->tx_free);
	INIT_LIST_HEAD(&queue->tx_posted);
	for (i = 0; i < RBDMA_SEND_FRAMES; i++) {
		INIT_LIST_HEAD(&queue->tx[i].sends);
		queue->tx[i].length = 0;
	}
	queue->nr_capsules = 0;
	queue->weight = 0;
	queue->tx_busy = 0;
	queue->tx_signalled = 0;
	queue->tx_balance = 0;
	queue->rx_balance = 0;
	queue->depth = 0;
	queue->probe = RBDMA_PROBE_OFF;
	queue->slots = RBDMA_SEND_SLOTS;
}

/* Once the transport has stopped, this ends every send that is left. */
void rbdma_batch_abort(struct rbdma_queue *queue)
{
	struct rbdma_send *send;
	LIST_HEAD(sends);
	int i;

	spin_lock_bh(&queue->lock);
	while ((send = rbdma_send_next(&queue->capsules))) {
		rbdma_rr_take(&queue->capsules, 0);
		list_add_tail(&send->link, &sends);
	}
	list_splice(&queue->work, &sends);
	list_splice(&queue->posted_work, &sends);
	for (i = 0; i < RBDMA_SEND_FRAMES; i++)
		list_splice(&queue->tx[i].sends, &sends);
	rbdma_batch_init(queue);
	spin_unlock_bh(&queue->lock);
	rbdma_batch_complete(&sends, -ECONNRESET);
}

/*
 * Hands a send to the queue. It leaves at the next kick or completion, so that
 * a batch can gather. This must not be called from a hard interrupt.
 */
void rbdma_queue_push(struct rbdma_queue *queue, struct rbdma_send *send)
{
	spin_lock_bh(&queue->lock);
	if (send->cap.type) {
		rbdma_rr_add(&queue->capsules, &send->link, send->cap.disk);
		queue->weight += rbdma_batch_weight(&send->cap);
		queue->nr_capsules++;
		queue->tx_balance += rbdma_capsule_is_request(&send->cap);
	} else {
		list_add_tail(&send->link, &queue->work);
	}
	spin_unlock_bh(&queue->lock);
}
EXPORT_SYMBOL_GPL(rbdma_queue_push);

/* Sends what the caller has pushed, if the batching lets it leave now. */
void rbdma_queue_kick(struct rbdma_queue *queue)
{
	if (rbdma_rr_empty(&queue->capsules) && list_empty(&queue->work))
		return;
	spin_lock_bh(&queue->lock);
	rbdma_batch_pump(queue);
	spin_unlock_bh(&queue->lock);
}
EXPORT_SYMBOL_GPL(rbdma_queue_kick);

/*
 * Whether the queue has finished with a send that has no ->done, so that the
 * owner may reuse it. A reply to a capsule that is not posted yet can only be a
 * forgery. The owner clears ->posted before it pushes the send again.
 */
bool rbdma_queue_posted(struct rbdma_queue *queue, struct rbdma_send *send)
{
	bool posted;

	/* This pairs with the release in rbdma_batch_pump(). */
	if (smp_load_acquire(&send->posted))
		return true;
	/*
	 * A true reply can come before the pump that sent the request has set
	 * the flag. That pump holds the lock, so taking it waits for the flag.
	 */
	spin_lock_bh(&queue->lock);
	posted = send->posted;
	spin_unlock_bh(&queue->lock);
	return posted;
}
EXPORT_SYMBOL_GPL(rbdma_queue_posted);
