// SPDX-License-Identifier: GPL-2.0
/* Checks and admits requests, and runs them in their export's own work. */
#include <linux/blkdev.h>
#include <linux/sched/mm.h>

#include "export.h"
#include "host.h"
#include "main.h"
#include "memory.h"
#include "request.h"
#include "nexus.h"

/* What each CPU may add to a host's weight before the others see it. */
#define RBDMA_HELD_BATCH SZ_4M

static void rbdma_request_weigh(struct rbdma_server_queue *queue, s64 bytes)
{
	percpu_counter_add_batch(&queue->host->held, bytes, RBDMA_HELD_BATCH);
}

struct rbdma_server_request *
rbdma_request_alloc(struct rbdma_server_queue *queue, u32 payload)
{
	struct rbdma_server_request *req = rbdma_memory_get_request();

	if (!req)
		return NULL;
	memset(req, 0, sizeof(*req));
	kref_get(&queue->ref);
	req->weight = sizeof(*req) + payload;
	rbdma_request_weigh(queue, req->weight);
	req->queue = queue;
	return req;
}

void rbdma_request_free(struct rbdma_server_request *req)
{
	struct rbdma_server_queue *queue = req->queue;

	rbdma_memory_put_pages(req);
	kfree(req->attach);
	kfree(req->answer);
	rbdma_request_weigh(queue, -(s64)req->weight);
	rbdma_memory_put_request(req);
	rbdma_server_queue_put(queue);
}

static void rbdma_request_count(struct rbdma_server_request *req,
				enum rbdma_status status)
{
	struct rbdma_io_stats __percpu *io_stats = req->nexus->io_stats;
	u64 ns;

	rbdma_export_count(req->nexus->export, req->type, req->length, status);
	rbdma_io_stats_leave(io_stats);
	rbdma_watch_leave(io_stats, req->watch_group);
	rbdma_watch_result(&req->nexus->watch, req->type, status);
	if (status == RBDMA_OK) {
		ns = ktime_get_ns() - req->began;
		rbdma_io_stats_count(io_stats, req->type, req->length, ns, ns);
		req->send.cap.addr = ns;
	} else if (status < RBDMA_WAIT_FIRST) {
		rbdma_io_stats_count_error(io_stats, req->type);
	}
}

/* The request has left the backing device, or will never enter it. Any context. */
void rbdma_request_finish(struct rbdma_server_request *req,
			  enum rbdma_status status)
{
	rbdma_request_count(req, status);
	/* Module exit waits for this section once the seat is drained. */
	rcu_read_lock();
	rbdma_nexus_leave(req);
	rbdma_reply_send(req, status);
	rcu_read_unlock();
}

static bool rbdma_request_outdated(const struct rbdma_server_request *req)
{
	return req->flush.cache_id !=
	       atomic64_read(&req->nexus->export->cache_id);
}

static void rbdma_request_flushed(struct rbdma_flush *flush,
				  enum rbdma_status status)
{
	rbdma_request_finish(container_of(flush, struct rbdma_server_request,
					  flush),
			     status);
}

/* The backing device has completed it, perhaps into its cache. Any context. */
void rbdma_request_landed(struct rbdma_server_request *req,
			  enum rbdma_status status)
{
	struct rbdma_export *export = req->nexus->export;
	bool flush;

	/* The flush work may sleep, and so can see if the device is going. */
	if (status == RBDMA_ERR_IO) {
		req->flush.watch = true;
		req->flush.status = status;
		req->flush.done = rbdma_request_flushed;
		rbdma_backing_flush(export, &req->flush);
		return;
	}

	/*
	 * A flush that is about to fail may have dropped what this has read.
	 * The acquire pairs with the end of that flush, after its new id.
	 */
	req->flush.watch = req->type == RBDMA_READ;
	if (req->flush.watch)
		flush = (req->flags & RBDMA_F_UNFLUSHED) &&
			smp_load_acquire(&export->flushing); /* see above */
	else
		flush = (req->flags & RBDMA_F_FUA) &&
			bdev_write_cache(export->backing->handle.bdev);

	if (status == RBDMA_OK && rbdma_request_outdated(req))
		status = RBDMA_WAIT_STALE;
	if (status == RBDMA_OK && flush) {
		req->flush.done = rbdma_request_flushed;
		rbdma_backing_flush(export, &req->flush);
	} else {
		rbdma_request_finish(req, status);
	}
}

static void rbdma_request_run(struct rbdma_server_request *req)
{
	/* Spares the device. What keeps the order is the drain, not this. */
	if (rbdma_request_outdated(req) ||
	    atomic64_read(&req->nexus->running) != req->send.cap.generation) {
		rbdma_request_finish(req, RBDMA_WAIT_STALE);
		return;
	}
	if (!rbdma_throttle_pass(&req->nexus->export->throttle, req))
		return;
	if (rbdma_type_has_data(req->type) && !req->nr_sgs) {
		if (rbdma_request_remote(req) && !rbdma_memory_charge(req))
			return;
		if (!rbdma_memory_get_pages(req))
			return;
		if (req->type == RBDMA_WRITE) {
			rbdma_reply_fetch(req);
			return;
		}
	}
	if (req->probing)
		rbdma_quota_probe(req);
	else
		rbdma_backing_submit(req);
}

/* Submitting can sleep for minutes, which holds up this export alone. */
void rbdma_request_worker_fn(struct work_struct *work)
{
	struct rbdma_worker *worker = container_of(work, typeof(*worker), work);
	struct llist_node *batch = llist_del_all(&worker->requests);
	unsigned int noio = memalloc_noio_save();
	struct rbdma_server_request *req, *next;
	struct blk_plug plug;

	blk_start_plug(&plug);
	llist_for_each_entry_safe(req, next, llist_reverse_order(batch), node)
		rbdma_request_run(req);
	blk_finish_plug(&plug);
	memalloc_noio_restore(noio);
}

/* Hands an admitted request to its export. Any context. */
void rbdma_request_queue(struct rbdma_server_request *req)
{
	struct rbdma_worker *worker = raw_cpu_ptr(req->nexus->export->workers);

	/* The request may be over, and the export removed, before we queue. */
	rcu_read_lock();
	if (llist_add(&req->node, &worker->requests))
		queue_work(rbdma_server_io_wq, &worker->work);
	rcu_read_unlock();
}

/* Whether a host that keeps to the protocol could have sent this. */
static bool rbdma_request_well_formed(const struct rbdma_capsule *cap)
{
	bool remote = cap->flags & RBDMA_F_REMOTE;
	bool carries = cap->type == RBDMA_WRITE && !remote;

	if (!cap->generation ||
	    cap->payload_length != (carries ? cap->length : 0))
		return false;
	switch (cap->type) {
	case RBDMA_READ:
	case RBDMA_WRITE:
		return cap->length &&
		       cap->length <=
			       (remote ? RBDMA_MAX_TRANSFER : RBDMA_MAX_INLINE);
	case RBDMA_FLUSH:
		return !remote && !cap->length && !cap->offset;
	default:
		return !remote && cap->length;
	}
}

static enum rbdma_status
rbdma_request_permitted(struct rbdma_server_request *req)
{
	const struct rbdma_nexus *nexus = req->nexus;
	u64 size = bdev_nr_bytes(nexus->export->backing->handle.bdev);

	if (req->type == RBDMA_FLUSH ?
		    !nexus->may_flush :
		    req->type != RBDMA_READ && !nexus->may_write)
		return RBDMA_ERR_READ_ONLY;
	/* The device is gone, which the host learns when it attaches again. */
	if (!size)
		return RBDMA_WAIT_STALE;
	if (req->offset > size || req->length > size - req->offset ||
	    ((req->offset | req->length) & (nexus->block_size - 1)))
		return RBDMA_ERR_RANGE;
	if ((req->type == RBDMA_DISCARD && req->length > RBDMA_MAX_DISCARD) ||
	    (req->type == RBDMA_WRITE_ZEROES &&
	     req->length > RBDMA_MAX_WRITE_ZEROES))
		return RBDMA_ERR_RANGE;
	return RBDMA_OK;
}

static void rbdma_request_start(struct rbdma_server_request *req,
				const struct rbdma_capsule *cap)
{
	enum rbdma_status status = rbdma_request_permitted(req);

	req->began = ktime_get_ns();
	rbdma_io_stats_enter(req->nexus->io_stats);
	req->watch_group =
		rbdma_watch_enter(&req->nexus->watch, req->nexus->io_stats);
	req->flush.cache_id = req->nexus->cache_id;
	if (req->type == RBDMA_FLUSH || req->nexus->write_through)
		req->flags |= RBDMA_F_FUA;
	/* Only the holder knows which of its writes are unflushed. */
	if (!req->nexus->may_write)
		req->flags |= RBDMA_F_UNFLUSHED;

	/* The frame's buffer is posted again as soon as it has been parsed. */
	if (status == RBDMA_OK && cap->payload_length) {
		if (!rbdma_memory_try_pages(req))
			status = RBDMA_WAIT_USE_RDMA;
		else
			sg_copy_from_buffer(req->sgl, req->nr_sgs, cap->payload,
					    req->length);
	}
	if (status != RBDMA_OK)
		rbdma_request_finish(req, status);
	else if (req->type == RBDMA_FLUSH)
		rbdma_request_landed(req, RBDMA_OK);
	else
		rbdma_request_queue(req);
}

static int rbdma_request_receive_io(struct rbdma_server_request *req,
				    const struct rbdma_capsule *cap)
{
	int err;

	if (!rbdma_request_well_formed(cap))
		return -EPROTO;
	req->send.ends_region = rbdma_request_remote(req);
	req->send.peer_rkey = cap->rkey;

	err = rbdma_nexus_enter(req, cap->handle);
	if (err)
		return err;
	if (req->nexus)
		rbdma_request_start(req, cap);
	else
		rbdma_reply_send(req, RBDMA_WAIT_STALE);
	return 0;
}

/* Bounds what a host that takes no replies can pile up, on all its links. */
static bool rbdma_request_flooded(struct rbdma_host *host)
{
	const s64 window =
		RBDMA_WINDOW_INLINE +
		RBDMA_WINDOW_REQUESTS * sizeof(struct rbdma_server_request);
	/* A new window opens while replies from the last wait to be freed. */
	s64 limit = 2 * window * (READ_ONCE(host->nr_nexuses) + 9);

	return percpu_counter_read(&host->held) > limit &&
	       percpu_counter_sum(&host->held) > limit;
}

/* The most that the request, or its reply, can carry. */
static u32 rbdma_request_payload(const struct rbdma_capsule *cap)
{
	if (cap->type > RBDMA_WRITE_ZEROES)
		return RBDMA_FRAME_SIZE;
	if (!rbdma_type_has_data(cap->type) || (cap->flags & RBDMA_F_REMOTE))
		return 0;
	return min_t(u32, cap->length, RBDMA_MAX_INLINE);
}

int rbdma_request_receive(struct rbdma_queue *base,
			  const struct rbdma_capsule *cap)
{
	struct rbdma_server_queue *queue =
		container_of(base, typeof(*queue), base);
	struct rbdma_server_request *req;
	int err = 0;

	if (rbdma_request_flooded(queue->host))
		return -EPROTO;
	req = rbdma_request_alloc(queue, rbdma_request_payload(cap));
	if (!req)
		return -ENOMEM;
	req->type = cap->type;
	req->flags = cap->flags;
	req->offset = cap->offset;
	req->length = cap->length;
	req->rkey = cap->rkey;
	req->addr = cap->addr;
	req->send.cap.type = RBDMA_REPLY;
	req->send.cap.disk = cap->disk;
	req->send.cap.tag = cap->tag;
	req->send.cap.generation = cap->generation;

	if (cap->flags & ~RBDMA_F_KNOWN)
		rbdma_reply_send(req, RBDMA_ERR_UNSUPPORTED);
	else if (cap->type >= RBDMA_READ && cap->type <= RBDMA_WRITE_ZEROES)
		err = rbdma_request_receive_io(req, cap);
	else
		err = rbdma_admin_receive(req, cap);
	if (err)
		rbdma_request_free(req);
	return err;
}
