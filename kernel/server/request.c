// SPDX-License-Identifier: GPL-2.0
/* Allocates requests, and completes them once they have left the device. */
#include "host.h"
#include "proto/status.h"
#include "request.h"

/* What each CPU may add to a host's pinned bytes before the others see it. */
#define RBDMA_PINNED_BATCH SZ_4M
/* The most requests that a busy queue keeps for reuse. */
#define RBDMA_KEPT_REQUESTS 128

static void rbdma_request_add_pinned(struct rbdma_server_queue *queue,
				     s64 bytes)
{
	percpu_counter_add_batch(&queue->host->pinned, bytes,
				 RBDMA_PINNED_BATCH);
}

static struct rbdma_server_request *
rbdma_request_init(struct rbdma_server_request *req,
		   struct rbdma_server_queue *queue, u32 payload)
{
	memset(req, 0, offsetof(struct rbdma_server_request, bio));
	req->pinned = sizeof(*req) + payload;
	rbdma_request_add_pinned(queue, req->pinned);
	req->queue = queue;
	return req;
}

/* @payload is the most bytes that the request or its reply can carry inline. */
struct rbdma_server_request *
rbdma_request_alloc(struct rbdma_server_queue *queue, u32 payload)
{
	struct rbdma_server_request *req = rbdma_memory_get_request();

	if (!req)
		return NULL;
	kref_get(&queue->ref);
	return rbdma_request_init(req, queue, payload);
}

static struct rbdma_server_request *
rbdma_request_take_kept(struct rbdma_server_queue *queue)
{
	struct llist_node *node = queue->kept_requests;

	queue->kept_requests = node->next;
	queue->nr_kept_requests--;
	return llist_entry(node, struct rbdma_server_request, node);
}

/* This is rbdma_request_alloc() for the queue's completion handler. */
struct rbdma_server_request *
rbdma_request_reuse(struct rbdma_server_queue *queue, u32 payload)
{
	if (!queue->kept_requests)
		return rbdma_request_alloc(queue, payload);
	return rbdma_request_init(rbdma_request_take_kept(queue), queue,
				  payload);
}

/* Frees the memory of a request whose reply will carry none of its data. */
void rbdma_request_drop_data(struct rbdma_server_request *req)
{
	s64 payload = req->pinned - sizeof(*req);

	rbdma_memory_put_pages(req);
	if (payload && rbdma_opcode(req->type)->io) {
		rbdma_request_add_pinned(req->queue, -payload);
		req->pinned -= payload;
	}
}

static void rbdma_request_empty(struct rbdma_server_request *req)
{
	rbdma_memory_put_pages(req);
	if (unlikely(req->attach || req->answer)) {
		kfree(req->attach);
		kfree(req->answer);
	}
	rbdma_request_add_pinned(req->queue, -(s64)req->pinned);
}

void rbdma_request_free(struct rbdma_server_request *req)
{
	struct rbdma_server_queue *queue = req->queue;

	rbdma_request_empty(req);
	rbdma_memory_put_request(req);
	rbdma_server_queue_put(queue);
}

/* This is rbdma_request_free() for the queue's completion handler. */
void rbdma_request_keep(struct rbdma_server_request *req)
{
	struct rbdma_server_queue *queue = req->queue;

	if (queue->nr_kept_requests >= RBDMA_KEPT_REQUESTS ||
	    !rbdma_memory_reserve_full()) {
		rbdma_request_free(req);
		return;
	}
	rbdma_request_empty(req);
	req->node.next = queue->kept_requests;
	queue->kept_requests = &req->node;
	queue->nr_kept_requests++;
}

/* The caller is the queue's completion handler, or has closed the queue. */
void rbdma_request_free_kept(struct rbdma_server_queue *queue)
{
	while (queue->kept_requests) {
		rbdma_memory_put_request(rbdma_request_take_kept(queue));
		rbdma_server_queue_put(queue);
	}
}

/* Updates the statistics, and puts the request's times into its reply. */
static void rbdma_request_count(struct rbdma_server_request *req,
				enum rbdma_status status)
{
	struct rbdma_io_stats __percpu *io_stats = req->nexus->io_stats;
	enum rbdma_op op = rbdma_opcode(req->type)->stats;
	struct rbdma_io_times times;

	rbdma_export_count(req->nexus->export, req->type, req->length, status);
	if (!rbdma_request_watched(req))
		return;
	rbdma_io_stats_leave(io_stats);
	rbdma_watch_leave(io_stats, req->watch_group);
	rbdma_watch_result(&req->nexus->watch, req->type, status);
	if (status == RBDMA_OK) {
		times.ns = ktime_get_ns() - req->began;
		times.backing_ns = times.ns;
		times.throttled_ns = req->throttled_ns;
		rbdma_io_stats_count(io_stats, op, req->length, &times);
		req->send.cap.addr = times.backing_ns;
		req->send.cap.offset = times.throttled_ns;
	} else if (status < RBDMA_WAIT_FIRST) {
		rbdma_io_stats_count_error(io_stats, op);
	}
}

/*
 * Answers a request that has left the backing device, or will never enter it.
 * It leaves its nexus before the reply is sent, so that a drain never waits for
 * the network. This may be called from any context.
 */
void rbdma_request_finish(struct rbdma_server_request *req,
			  enum rbdma_status status)
{
	if (unlikely(req->in_zvol))
		rbdma_zvol_leave(req);
	rbdma_request_count(req, status);
	/*
	 * Once the request has left its nexus, the export can be removed and
	 * the module can begin to exit. The exit waits for this RCU section.
	 */
	rcu_read_lock();
	rbdma_nexus_leave(req);
	rbdma_reply_send(req, status);
	rcu_read_unlock();
}

static void rbdma_request_flushed(struct rbdma_flush *flush,
				  enum rbdma_status status)
{
	rbdma_request_finish(container_of(flush, struct rbdma_server_request,
					  flush),
			     status);
}

/*
 * A commit can take seconds. A large write that kept its place in the worker's
 * budget for so long would hold up the reads and writes behind it.
 */
static void rbdma_request_waits_for_commit(struct rbdma_flush *flush)
{
	rbdma_request_drop_data(
		container_of(flush, struct rbdma_server_request, flush));
}

/*
 * The backing device has completed the request, perhaps only into its cache.
 * This answers it, or has it wait for a flush or a commit first. It may
 * be called from any context.
 */
void rbdma_request_end_io(struct rbdma_server_request *req,
			  enum rbdma_status status)
{
	struct rbdma_export *export = req->nexus->export;
	struct rbdma_backing *backing = export->backing;
	bool flush;

	if (req->in_zvol)
		rbdma_zvol_leave(req);
	/*
	 * An I/O error may be the first sign that the device is being removed.
	 * Finding that out means sleeping, which the flush work item can do.
	 */
	if (status == RBDMA_ERR_IO) {
		req->flush.wait_only = true;
		req->flush.status = status;
		req->flush.done = rbdma_request_flushed;
		rbdma_flush_queue(export, &req->flush);
		return;
	}

	/*
	 * A flush that is about to fail may already have dropped unflushed
	 * writes, and a read of them would have returned the old data. So such
	 * a read waits for the end of a flush that is running. The flag is read
	 * before the cache id, and pairs with the release in
	 * rbdma_flush_work(): if a failed flush has just ended, its new cache
	 * id is seen below.
	 */
	req->flush.wait_only = rbdma_opcode(req->type)->data_in;
	if (req->flush.wait_only)
		flush = (req->flags & RBDMA_F_UNFLUSHED) &&
			!export->zvol.active &&
			smp_load_acquire(&export->flushing); /* see above */
	else
		flush = (req->flags & RBDMA_F_FUA) &&
			rbdma_backing_volatile(backing) &&
			!rbdma_request_durable_by_bio(req);

	if (status == RBDMA_OK && rbdma_request_outdated(req))
		status = RBDMA_WAIT_STALE;
	if (status != RBDMA_OK || !flush) {
		rbdma_request_finish(req, status);
		return;
	}
	/*
	 * Other disks need the queue's buffers, so those are returned now. Other
	 * memory cannot be freed in every context.
	 */
	if (rbdma_opcode(req->type)->data_out) {
		if (req->borrowed)
			rbdma_request_drop_data(req);
		else
			req->flush.waits = rbdma_request_waits_for_commit;
	}
	req->flush.write = rbdma_opcode(req->type)->writes;
	req->flush.done = rbdma_request_flushed;
	if (backing->ignores_flushes ||
	    (backing->pool[0] && (req->flags & RBDMA_F_COMMIT)))
		rbdma_commit_queue(export, &req->flush);
	else
		rbdma_flush_queue(export, &req->flush);
}
