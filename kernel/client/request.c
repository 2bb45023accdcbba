// SPDX-License-Identifier: GPL-2.0
/* A disk's requests, from waiting to their end. See request.h. */
#include <linux/interval_tree_generic.h>

#include "call.h"
#include "connection.h"
#include "disk.h"

/* Lets paths share requests that carry no data, too. */
#define RBDMA_REQUEST_LOAD 512

static u64 rbdma_request_first(const struct rbdma_request *req)
{
	return req->offset;
}

static u64 rbdma_request_last(const struct rbdma_request *req)
{
	return req->offset + req->length - 1;
}

INTERVAL_TREE_DEFINE(struct rbdma_request, rb, u64, rb_last,
		     rbdma_request_first, rbdma_request_last,
		     static __maybe_unused, rbdma_writes)

static bool rbdma_request_has_data(const struct rbdma_request *req)
{
	return req->type == RBDMA_READ || req->type == RBDMA_WRITE;
}

static bool rbdma_request_remote(const struct rbdma_request *req)
{
	return req->send.rec.flags & RBDMA_F_REMOTE;
}

static u32 rbdma_request_bytes(const struct rbdma_request *req)
{
	return rbdma_request_has_data(req) ? req->length : 0;
}

static void rbdma_request_fill(struct rbdma_send *send, void *payload)
{
	rbdma_data_gather(container_of(send, struct rbdma_request, send),
			  payload);
}

static bool rbdma_request_needs_rdma(const struct rbdma_request *req)
{
	const struct rbdma_disk *disk = req->disk;

	return rbdma_request_has_data(req) &&
	       (req->by_rdma || req->length > READ_ONCE(disk->inline_size) ||
		disk->inline_bytes + req->length > disk->terms.window_inline);
}

static void rbdma_request_occupy(struct rbdma_request *req,
				 struct rbdma_channel *channel, bool remote)
{
	struct rbdma_disk *disk = req->disk;
	u32 slot = find_first_zero_bit(disk->busy_slots, RBDMA_DISK_SLOTS);

	/* The rest of the tag keeps a repeated reply from the slot's next user. */
	disk->next_tag += RBDMA_DISK_SLOTS;
	req->send = (struct rbdma_send){
		.rec.type = req->type,
		.rec.flags = req->flags | rbdma_replay_flags(req),
		.rec.disk = disk->number,
		.rec.tag = (disk->next_tag | slot) & ~RBDMA_CALL_TAG,
		.rec.handle = disk->terms.handle,
		.rec.generation = disk->generation,
		.rec.offset = req->offset,
		.rec.length = req->length,
		.fill = rbdma_request_fill,
	};
	if (remote) {
		req->send.rec.flags |= RBDMA_F_REMOTE;
		disk->nr_registered++;
		disk->stats.rdma_requests++;
	} else if (rbdma_request_has_data(req)) {
		if (req->type == RBDMA_WRITE)
			req->send.rec.payload_length = req->length;
		disk->inline_bytes += req->length;
		disk->stats.inline_requests++;
	}

	req->channel = channel;
	req->answered = false;
	req->sequence = disk->replay.sequence;
	INIT_LIST_HEAD(&req->blocked);
	if (rbdma_request_writes(req))
		rbdma_writes_insert(req, &disk->writes);
	__set_bit(slot, disk->busy_slots);
	disk->slots[slot] = req;
	disk->nr_out++;
	atomic_long_add(rbdma_request_bytes(req) + RBDMA_REQUEST_LOAD,
			&channel->load);
}

static void rbdma_request_vacate(struct rbdma_request *req)
{
	u32 slot = req->send.rec.tag % RBDMA_DISK_SLOTS;
	struct rbdma_disk *disk = req->disk;

	if (rbdma_request_remote(req))
		disk->nr_registered--;
	else
		disk->inline_bytes -= rbdma_request_bytes(req);
	if (rbdma_request_writes(req))
		rbdma_writes_remove(req, &disk->writes);
	list_splice(&req->blocked, &disk->waiting);
	__clear_bit(slot, disk->busy_slots);
	disk->slots[slot] = NULL;
	disk->nr_out--;
	atomic_long_sub(rbdma_request_bytes(req) + RBDMA_REQUEST_LOAD,
			&req->channel->load);
}

/* Returns the next request that may go out, if there is room. */
static struct rbdma_request *rbdma_request_next(struct rbdma_disk *disk)
{
	struct rbdma_request *req, *earlier;

	if (disk->state == RBDMA_DISK_REPLAYING)
		return list_first_entry_or_null(&disk->replay.ready,
						typeof(*req), node);
	while (disk->state == RBDMA_DISK_LIVE && !list_empty(&disk->waiting)) {
		req = list_first_entry(&disk->waiting, typeof(*req), node);
		if (!rbdma_request_writes(req))
			return req;
		if (disk->terms.role == RBDMA_ROLE_SUCCESSOR) {
			disk->takeover = true;
			rbdma_attach_again(disk);
			break;
		}
		/* One after another, so the log and the export agree on order. */
		earlier = rbdma_writes_iter_first(&disk->writes,
						  rbdma_request_first(req),
						  rbdma_request_last(req));
		if (!earlier)
			return rbdma_replay_reserve(req) ? req : NULL;
		list_move_tail(&req->node, &earlier->blocked);
	}
	return NULL;
}

static void rbdma_request_pick(struct rbdma_disk *disk, unsigned int index,
			       struct list_head *picked)
{
	u32 window = min_t(u32, disk->terms.window_requests, RBDMA_DISK_SLOTS);
	struct rbdma_channel *channel;
	struct rbdma_request *req;
	bool remote;

	lockdep_assert_held(&disk->lock);
	while (disk->nr_out < window && (req = rbdma_request_next(disk))) {
		remote = rbdma_request_needs_rdma(req);
		if (remote && disk->nr_registered == RBDMA_DISK_REGISTRATIONS)
			break;
		channel = rbdma_connection_pick(disk->conn, index);
		if (!channel)
			break;
		list_move_tail(&req->node, picked);
		rbdma_request_occupy(req, channel, remote);
	}
}

/* In the RCU section that picked them, which their paths' teardown waits for. */
static void rbdma_request_send(struct list_head *picked)
{
	struct rbdma_request *req, *next;

	list_for_each_entry_safe(req, next, picked, node) {
		if (rbdma_request_remote(req))
			rbdma_mr_send(req);
		else
			rbdma_queue_push(&req->channel->queue, &req->send);
	}
}

/* Under rcu_read_lock(). */
void rbdma_request_dispatch(struct rbdma_disk *disk, unsigned int index)
{
	LIST_HEAD(picked);

	spin_lock_bh(&disk->lock);
	rbdma_request_pick(disk, index, &picked);
	spin_unlock_bh(&disk->lock);
	rbdma_request_send(&picked);
}

static void rbdma_request_complete(struct rbdma_request *req,
				   blk_status_t result)
{
	rbdma_replay_release(req);
	req->result = result;
	blk_mq_complete_request(blk_mq_rq_from_pdu(req));
}

/* Under rcu_read_lock(). */
void rbdma_request_submit(struct rbdma_request *req, unsigned int index)
{
	struct rbdma_disk *disk = req->disk;
	blk_status_t result = BLK_STS_OK;
	bool queued = false;
	LIST_HEAD(picked);

	spin_lock_bh(&disk->lock);
	if (disk->failing || (disk->read_only && rbdma_request_writes(req)))
		result = BLK_STS_IOERR;
	else /* A disk that has yet to be the holder has nothing to flush. */
		queued = req->type != RBDMA_FLUSH ||
			 disk->terms.role == RBDMA_ROLE_HOLDER;
	if (queued) {
		list_add_tail(&req->node, &disk->waiting);
		rbdma_request_pick(disk, index, &picked);
	}
	spin_unlock_bh(&disk->lock);

	rbdma_request_send(&picked);
	if (!queued)
		rbdma_request_complete(req, result);
}

static void rbdma_request_requeue(struct rbdma_request *req, u16 status)
{
	struct rbdma_disk *disk = req->disk;

	disk->stats.retries++;
	if (status == RBDMA_WAIT_USE_RDMA && !req->by_rdma)
		req->by_rdma = true;
	else
		rbdma_attach_again(disk);
	list_add(&req->node, req->origin == RBDMA_FROM_REPLAY ?
				     &disk->replay.ready :
				     &disk->waiting);
}

/* Its key is dead. The caller kicks the queues of its channel's index. */
void rbdma_request_settle(struct rbdma_request *req, u16 status)
{
	bool over = !rbdma_status_waits(status);
	bool complete = over && req->origin == RBDMA_FROM_BLOCK;
	unsigned int index = req->channel->index;
	struct rbdma_disk *disk = req->disk;
	LIST_HEAD(picked);
	LIST_HEAD(dead);

	/* Also keeps the disk, once the lock has let it be unmapped. */
	rcu_read_lock();
	spin_lock_bh(&disk->lock);
	rbdma_request_vacate(req);
	if (over)
		rbdma_replay_account(req, status, &dead);
	else
		rbdma_request_requeue(req, status);
	rbdma_request_pick(disk, index, &picked);
	if (!disk->nr_out && (disk->state != RBDMA_DISK_LIVE || disk->closers))
		rbdma_disk_poke(disk);
	spin_unlock_bh(&disk->lock);

	rbdma_request_send(&picked);
	rbdma_replay_free(disk, &dead);
	if (complete)
		rbdma_request_complete(req, rbdma_status_to_blk(status));
	rcu_read_unlock();
}

/* Finds the request that @rec answers, if a server could truly have sent it. */
static struct rbdma_request *rbdma_request_match(struct rbdma_disk *disk,
						 struct rbdma_channel *channel,
						 const struct rbdma_record *rec)
{
	struct rbdma_request *req = disk->slots[rec->tag % RBDMA_DISK_SLOTS];
	bool carries;

	if (!req || req->channel != channel || req->answered ||
	    !rbdma_queue_posted(&channel->queue, &req->send) ||
	    req->send.rec.tag != rec->tag ||
	    req->send.rec.generation != rec->generation)
		return NULL;
	carries = req->type == RBDMA_READ && !rbdma_request_remote(req) &&
		  rec->status == RBDMA_OK;
	if (rec->payload_length != (carries ? req->length : 0))
		return NULL;
	req->answered = true;
	return req;
}

int rbdma_request_reply(struct rbdma_disk *disk, struct rbdma_channel *channel,
			const struct rbdma_record *rec)
{
	struct rbdma_queue *queue = &channel->queue;
	struct rbdma_request *req;

	spin_lock_bh(&disk->lock);
	req = rbdma_request_match(disk, channel, rec);
	spin_unlock_bh(&disk->lock);
	if (!req)
		return -EPROTO;

	if (rec->payload_length) {
		rbdma_data_scatter(req, rec->payload);
	} else if (req->mr &&
		   rbdma_queue_take_invalidation(queue, &req->send)) {
		rbdma_mr_put(req);
	} else if (req->mr) {
		req->status = rec->status;
		rbdma_mr_invalidate(req);
		return 0;
	}
	rbdma_request_settle(req, rec->status);
	return 0;
}

/* The path's queues are stopped, so its requests are ours alone. */
void rbdma_request_reclaim(struct rbdma_disk *disk, struct rbdma_path *path)
{
	struct rbdma_request *req, *next;
	unsigned int slot;
	LIST_HEAD(lost);

	spin_lock_bh(&disk->lock);
	for_each_set_bit(slot, disk->busy_slots, RBDMA_DISK_SLOTS) {
		req = disk->slots[slot];
		if (req->channel->path == path)
			list_add_tail(&req->node, &lost);
	}
	if (!list_empty(&lost))
		rbdma_attach_again(disk);
	spin_unlock_bh(&disk->lock);

	list_for_each_entry_safe(req, next, &lost, node) {
		if (req->mr)
			rbdma_mr_destroy(req);
		rbdma_request_settle(req, RBDMA_WAIT_STALE);
	}
}

/* Ends the queues that the disk has requests on, as nothing else frees those. */
void rbdma_request_cut_off(struct rbdma_disk *disk)
{
	unsigned int slot;

	spin_lock_bh(&disk->lock);
	for_each_set_bit(slot, disk->busy_slots, RBDMA_DISK_SLOTS)
		rbdma_queue_fail(&disk->slots[slot]->channel->queue,
				 -ECONNRESET);
	spin_unlock_bh(&disk->lock);
}

/* With nothing out, lest a failed write land after a later one's success. */
void rbdma_request_fail_waiting(struct rbdma_disk *disk, blk_status_t result)
{
	struct rbdma_request *req, *next;
	LIST_HEAD(failed);

	spin_lock_bh(&disk->lock);
	list_for_each_entry_safe(req, next, &disk->waiting, node)
		if (req->origin == RBDMA_FROM_BLOCK)
			list_move_tail(&req->node, &failed);
	spin_unlock_bh(&disk->lock);

	/* Completing raises a softirq, which this lets run at once. */
	local_bh_disable();
	list_for_each_entry_safe(req, next, &failed, node)
		rbdma_request_complete(req, result);
	local_bh_enable();
}
