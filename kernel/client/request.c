// SPDX-License-Identifier: GPL-2.0
/*
 * A disk's requests, from their submission to their completion.
 *
 * A request takes one of two ways. If it can neither change the replay log nor
 * depend on it, it is unordered: it goes straight into the tag table of its
 * hardware queue, and takes no lock that other hardware queues share. Every
 * other request is ordered. It joins the disk's waiting list under the disk's
 * lock, and leaves from there by the ordered tag table. So does an unordered
 * request that finds no room, or has to be sent again.
 *
 * In the ordered tag table, writes that overlap are never in flight together.
 * The server may run requests in any order, and their replies may come by
 * different queues. If two such writes raced, the log could end with the data
 * of one and the export with that of the other, and a replay would then change
 * data that had already been read.
 */
#include <linux/interval_tree_generic.h>

#include "connection.h"
#include "disk.h"
#include "proto/status.h"
#include "trace.h"

static u64 rbdma_request_first(const struct rbdma_client_request *req)
{
	return req->offset;
}

static u64 rbdma_request_last(const struct rbdma_client_request *req)
{
	return req->offset + req->length - 1;
}

INTERVAL_TREE_DEFINE(struct rbdma_client_request, rb, u64, rb_last,
		     rbdma_request_first, rbdma_request_last,
		     static __maybe_unused, rbdma_writes)

/*
 * Returns a background flush, if one is waiting. It may pass a write that has
 * no memory for the log, because that write can go on only once the flush has
 * emptied the log.
 */
static struct rbdma_client_request *
rbdma_request_flusher(struct rbdma_disk *disk)
{
	struct rbdma_client_request *req;

	list_for_each_entry(req, &disk->ordered.waiting, node)
		if (req->origin == RBDMA_FROM_FLUSHER)
			return req;
	return NULL;
}

/*
 * Returns the next request that may be sent, or NULL. While the disk replays,
 * those are only the replay's own.
 */
static struct rbdma_client_request *rbdma_request_next(struct rbdma_disk *disk)
{
	struct rbdma_client_request *req, *earlier;

	if (disk->io.state == RBDMA_DISK_REPLAYING)
		return list_first_entry_or_null(&disk->replay.ready,
						typeof(*req), node);
	while (disk->io.state == RBDMA_DISK_LIVE &&
	       !list_empty(&disk->ordered.waiting)) {
		req = list_first_entry(&disk->ordered.waiting, typeof(*req),
				       node);
		if (!rbdma_request_writes(req))
			return req;
		/* A successor has to become the holder before it writes. */
		if (disk->io.attach_rsp.role == RBDMA_ROLE_SUCCESSOR) {
			disk->io.wants_takeover = true;
			rbdma_state_reattach(disk);
			break;
		}
		/* A write waits for any overlapping write that is in flight. */
		earlier = rbdma_writes_iter_first(&disk->ordered.writes,
						  rbdma_request_first(req),
						  rbdma_request_last(req));
		if (!earlier && !rbdma_replay_reserve(req))
			return rbdma_request_flusher(disk);
		if (!earlier)
			return req;
		list_move_tail(&req->node, &earlier->blocked);
	}
	return NULL;
}

/*
 * Moves the requests that may be sent into the ordered tag table, for as long
 * as that has room, and onto @picked. The caller sends them after it has
 * dropped the disk's lock, but within the same RCU section.
 */
static void rbdma_request_pick(struct rbdma_disk *disk,
			       struct list_head *picked)
{
	struct rbdma_tag_table *table = rbdma_disk_ordered_table(disk);
	struct rbdma_client_request *req;
	bool entered;

	lockdep_assert_held(&disk->lock);
	while ((req = rbdma_request_next(disk))) {
		spin_lock(&table->lock);
		entered = rbdma_tag_table_enter(table, req);
		spin_unlock(&table->lock);
		if (!entered)
			break;
		list_move_tail(&req->node, picked);
		req->send.cap.flags |= rbdma_replay_flags(req);
		req->sequence = disk->replay.sequence;
		INIT_LIST_HEAD(&req->blocked);
		if (rbdma_request_writes(req))
			rbdma_writes_insert(req, &disk->ordered.writes);
	}
}

/*
 * Hands a request to its queue. The caller kicks the queues of @index later, so
 * that several requests can share a frame. Any other queue is kicked here,
 * since nobody else would.
 */
static void rbdma_request_send(struct rbdma_client_request *req,
			       unsigned int index)
{
	struct rbdma_queue *base = &req->queue->base;
	bool kick = req->index != index && req->queue->index != index;

	trace_rbdma_request_issue(req);
	if (rbdma_request_remote(req))
		rbdma_queue_expose(base, &req->send);
	else
		rbdma_queue_push(base, &req->send);
	if (kick)
		rbdma_queue_kick(base);
}

static void rbdma_request_send_all(struct list_head *picked, unsigned int index)
{
	struct rbdma_client_request *req, *next;

	list_for_each_entry_safe(req, next, picked, node)
		rbdma_request_send(req, index);
}

/* Sends those of the waiting requests that may go now. */
void rbdma_request_dispatch(struct rbdma_disk *disk)
{
	LIST_HEAD(picked);

	rcu_read_lock();
	spin_lock_bh(&disk->lock);
	rbdma_request_pick(disk, &picked);
	spin_unlock_bh(&disk->lock);
	rbdma_request_send_all(&picked, 0);
	rbdma_connection_kick(disk->conn, 0);
	rcu_read_unlock();
}

static void rbdma_request_complete(struct rbdma_client_request *req,
				   blk_status_t result)
{
	rbdma_replay_release(req);
	req->result = result;
	blk_mq_complete_request(blk_mq_rq_from_pdu(req));
}

/*
 * Whether @req can neither change the replay log nor depend on it. The caller
 * holds the lock of the tag table that @req would enter. So a disk that is seen
 * to be live here cannot attach again before @req is settled, and the attach
 * response stays as it is.
 *
 * A read qualifies while nothing is unflushed. A write may enter the log while
 * that read is in flight, but it was not acknowledged before the read began, so
 * the read owes it nothing. A successor's reads are ordered, because each must
 * be followed by dropping the page cache.
 *
 * Any other request qualifies if the server writes through, as the log then
 * stays empty. A write that was copied under an earlier attach is the
 * exception.
 */
static bool rbdma_request_unordered(const struct rbdma_client_request *req)
{
	const struct rbdma_disk *disk = req->disk;

	/* Pairs with the release in rbdma_state_move(). */
	if (smp_load_acquire(&disk->io.state) != RBDMA_DISK_LIVE ||
	    READ_ONCE(disk->io.has_unflushed))
		return false;
	if (rbdma_opcode(req->type)->data_in)
		return disk->io.attach_rsp.role != RBDMA_ROLE_SUCCESSOR;
	return disk->io.attach_rsp.role == RBDMA_ROLE_HOLDER && !req->extent &&
	       rbdma_attach_rsp_write_through(&disk->io.attach_rsp);
}

/*
 * Whether a flush has to go to the server. A guest that has migrated to a
 * successor expects its flush to cover what it wrote through the holder, so a
 * successor sends it if the server allows that. A reader has nothing to flush.
 */
static bool rbdma_request_may_flush(const struct rbdma_disk *disk)
{
	return disk->io.attach_rsp.role == RBDMA_ROLE_HOLDER ||
	       (disk->io.attach_rsp.flags & RBDMA_EXPORT_F_SUCCESSOR_FLUSH);
}

static void rbdma_request_submit_ordered(struct rbdma_client_request *req,
					 unsigned int index)
{
	struct rbdma_disk *disk = req->disk;
	blk_status_t result = BLK_STS_OK;
	bool queued = false;
	LIST_HEAD(picked);

	spin_lock_bh(&disk->lock);
	if (rbdma_state_fails_io(&disk->io) ||
	    (rbdma_disk_read_only(disk) && rbdma_request_writes(req)))
		result = BLK_STS_IOERR;
	else
		queued = req->type != RBDMA_FLUSH ||
			 rbdma_request_may_flush(disk);
	if (queued) {
		list_add_tail(&req->node, &disk->ordered.waiting);
		rbdma_request_pick(disk, &picked);
	}
	spin_unlock_bh(&disk->lock);

	rbdma_request_send_all(&picked, index);
	if (!queued)
		rbdma_request_complete(req, result);
}

/*
 * Takes a new request from blk-mq, under rcu_read_lock(). @table and @index are
 * those of its hardware queue.
 */
void rbdma_request_submit(struct rbdma_client_request *req,
			  struct rbdma_tag_table *table, unsigned int index)
{
	bool entered;

	spin_lock_bh(&table->lock);
	entered = rbdma_request_unordered(req) &&
		  rbdma_tag_table_enter(table, req);
	spin_unlock_bh(&table->lock);
	if (entered)
		rbdma_request_send(req, index);
	else
		rbdma_request_submit_ordered(req, index);
}

/*
 * Puts a request that got "not yet", or was lost with its path, back at the
 * head of its list. It goes again only after a new attach, which rules out that
 * the first try lands later. The exception is an inline write for which the
 * server had no memory. The server has not started that, so it goes again at
 * once, by RDMA.
 */
static void rbdma_request_requeue(struct rbdma_client_request *req, u16 status)
{
	struct rbdma_disk *disk = req->disk;

	disk->stats.retries++;
	if (status == RBDMA_WAIT_USE_RDMA && !req->by_rdma)
		req->by_rdma = true;
	else
		rbdma_state_reattach(disk);
	list_add(&req->node, req->origin == RBDMA_FROM_REPLAY ?
				     &disk->replay.ready :
				     &disk->ordered.waiting);
}

/*
 * Frees the request's slot. The disk's work item, or an unmap, may be waiting
 * for the tag tables to empty.
 */
static void rbdma_request_leave(struct rbdma_client_request *req)
{
	struct rbdma_disk *disk = req->disk;

	if (rbdma_tag_table_leave(req) &&
	    (READ_ONCE(disk->io.state) != RBDMA_DISK_LIVE ||
	     READ_ONCE(disk->io.nr_unmaps)))
		rbdma_disk_schedule(disk);
}

static void rbdma_request_settle_ordered(struct rbdma_client_request *req,
					 u16 status)
{
	unsigned int index = req->queue->index;
	struct rbdma_disk *disk = req->disk;
	LIST_HEAD(picked);
	LIST_HEAD(dead);

	spin_lock_bh(&disk->lock);
	if (req->table == rbdma_disk_ordered_table(disk)) {
		if (rbdma_request_writes(req))
			rbdma_writes_remove(req, &disk->ordered.writes);
		list_splice(&req->blocked, &disk->ordered.waiting);
	}
	rbdma_request_leave(req);
	if (rbdma_status_waits(status))
		rbdma_request_requeue(req, status);
	else
		rbdma_replay_account(req, status, &dead);
	if (rbdma_opcode(req->type)->data_in &&
	    disk->io.attach_rsp.role == RBDMA_ROLE_SUCCESSOR)
		rbdma_handover_read_done(disk);
	rbdma_request_pick(disk, &picked);
	spin_unlock_bh(&disk->lock);

	rbdma_request_send_all(&picked, index);
	rbdma_replay_free(disk, &dead);
}

/*
 * Notes the path that has given a request its final answer, for the statistics.
 * The wait for an outage to end is not that path's doing, and would make the
 * survivor of a failover look slow. An outage nearly always ends in an attach, so
 * the path is charged only with the time since the disk became live. The counters
 * of a deleted path may be those of a new one by now.
 */
static void rbdma_request_note_path(struct rbdma_client_request *req)
{
	if (READ_ONCE(req->queue->path->deleted))
		return;
	req->path_stats = req->queue->path->io_stats;
	req->path_began = max(req->began, req->disk->io.live_since);
}

/*
 * Takes a request out of flight, and completes it unless @status asks for
 * another try. The server must no longer be able to reach its pages. This may
 * send other requests, so the caller afterwards kicks the queues that have the
 * index of the request's queue.
 */
void rbdma_request_settle(struct rbdma_client_request *req, u16 status)
{
	bool final = !rbdma_status_waits(status);
	bool complete = final && req->origin == RBDMA_FROM_BLOCK;

	trace_rbdma_request_settle(req, status);
	rbdma_watch_result(&req->disk->watch, req->type, status);
	if (complete)
		rbdma_request_note_path(req);
	/*
	 * Once the request has left its tag table, an unmap can finish and put
	 * the disk. RCU keeps the disk's memory until we are done with it.
	 */
	rcu_read_lock();
	if (final && req->table != rbdma_disk_ordered_table(req->disk))
		rbdma_request_leave(req);
	else
		rbdma_request_settle_ordered(req, status);
	if (complete)
		rbdma_request_complete(req, rbdma_status_to_blk(status));
	rcu_read_unlock();
}

/* Handles a reply to I/O. Returns -EPROTO if it matches no request. */
int rbdma_request_reply(struct rbdma_disk *disk,
			struct rbdma_client_queue *queue,
			const struct rbdma_capsule *cap)
{
	struct rbdma_queue *base = &queue->base;
	struct rbdma_client_request *req =
		rbdma_tag_table_match(disk, queue, cap);

	if (!req)
		return -EPROTO;

	req->backing_ns = cap->addr;
	req->throttled_ns = cap->offset;
	req->status = cap->status;
	if (cap->payload_length)
		rbdma_data_scatter(req, cap->payload);
	/* If revoking its region takes longer, the queue settles it then. */
	if (rbdma_queue_revoke(base, &req->send, cap->status == RBDMA_OK))
		rbdma_request_settle(req, cap->status);
	return 0;
}

/*
 * Takes back the disk's requests that were in flight on @path. Its queues are
 * stopped, so no completion can race with this.
 *
 * The disk stops sending before any of them is settled. The server may still
 * run them, so nothing may follow them until a new attach has ruled that out.
 */
void rbdma_request_reclaim(struct rbdma_disk *disk, struct rbdma_path *path)
{
	struct rbdma_client_request *req, *next;
	LIST_HEAD(lost);

	spin_lock_bh(&disk->lock);
	rbdma_tag_table_collect(disk, path, &lost);
	if (!list_empty(&lost))
		rbdma_state_reattach(disk);
	spin_unlock_bh(&disk->lock);

	list_for_each_entry_safe(req, next, &lost, node) {
		rbdma_queue_discard(&req->queue->base, &req->send);
		rbdma_request_settle(req, RBDMA_WAIT_STALE);
	}
}

/*
 * Fails the waiting requests that came from blk-mq. The disk must not be live,
 * and must have nothing in flight. Then any later I/O follows a new attach,
 * which waits for whatever these requests have left in the server. Otherwise a
 * write that has failed could land after a later one has succeeded.
 */
void rbdma_request_fail_waiting(struct rbdma_disk *disk, blk_status_t result)
{
	struct rbdma_client_request *req, *next;
	LIST_HEAD(failed);

	spin_lock_bh(&disk->lock);
	list_for_each_entry_safe(req, next, &disk->ordered.waiting, node)
		if (req->origin == RBDMA_FROM_BLOCK)
			list_move_tail(&req->node, &failed);
	/* If a write has asked for a takeover, it is among those that fail. */
	disk->io.wants_takeover = false;
	spin_unlock_bh(&disk->lock);

	/*
	 * A completion may raise a softirq, which local_bh_enable() then runs.
	 */
	local_bh_disable();
	list_for_each_entry_safe(req, next, &failed, node)
		rbdma_request_complete(req, result);
	local_bh_enable();
}
