// SPDX-License-Identifier: GPL-2.0
/*
 * Turns each capsule from a host into a request, checks it and admits it. This
 * runs in the queue's completion handler. All the disks of a host share its
 * queues, so nothing here may wait for a backing device.
 */
#include "admin.h"
#include "host.h"
#include "receive.h"
#include "request.h"
#include "trace.h"

/* Returns whether a host that keeps to the protocol could have sent this. */
static bool rbdma_receive_well_formed(const struct rbdma_capsule *cap)
{
	const struct rbdma_opcode_info *info = rbdma_opcode(cap->type);
	bool remote = cap->flags & RBDMA_F_REMOTE;
	bool carries = info->data_out && !remote;

	if (!cap->generation ||
	    cap->payload_length != (carries ? cap->length : 0))
		return false;
	if ((cap->flags & RBDMA_F_PATIENT) && cap->type != RBDMA_FLUSH)
		return false;
	if (info->has_range ? !cap->length : cap->length || cap->offset)
		return false;
	if (!rbdma_opcode_has_data(cap->type))
		return !remote;
	return cap->length <= (remote ? RBDMA_MAX_TRANSFER : RBDMA_MAX_INLINE);
}

/* Checks the request against the rights of its attach and the device's size. */
static enum rbdma_status rbdma_receive_check(struct rbdma_server_request *req)
{
	const struct rbdma_nexus *nexus = req->nexus;
	u64 size = bdev_nr_bytes(nexus->export->backing->handle.bdev);

	if ((rbdma_opcode(req->type)->writes && !nexus->may_write) ||
	    (req->type == RBDMA_FLUSH && !nexus->may_flush))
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

static void rbdma_receive_flush(struct rbdma_server_request *req)
{
	if (!rbdma_request_durable_by_bio(req)) {
		rbdma_request_end_io(req, RBDMA_OK);
		return;
	}
	rbdma_commit_hurry(req->nexus->export);
	/* The limits of an export never hold a flush back. */
	req->throttle_passed = true;
	rbdma_request_queue(req);
}

/* Starts a request that its nexus has admitted. */
static void rbdma_receive_start(struct rbdma_server_request *req,
				const struct rbdma_capsule *cap)
{
	enum rbdma_status status = rbdma_receive_check(req);

	req->flush.patient = req->flags & RBDMA_F_PATIENT;
	if (rbdma_request_watched(req)) {
		req->began = ktime_get_ns();
		rbdma_io_stats_enter(req->nexus->io_stats);
		req->watch_group = rbdma_watch_enter(&req->nexus->watch,
						     req->nexus->io_stats);
	}
	req->flush.cache_id = req->nexus->cache_id;
	/* A flush is handled as a FUA request with nothing to write. */
	if (req->type == RBDMA_FLUSH || req->nexus->write_through)
		req->flags |= RBDMA_F_FUA;
	/*
	 * Only the holder knows which data is unflushed, so every read of
	 * another host is taken to be of such data.
	 */
	if (!req->nexus->may_write)
		req->flags |= RBDMA_F_UNFLUSHED;

	if (status == RBDMA_OK && rbdma_request_inline_bytes(req) &&
	    !rbdma_memory_take_inline(req, cap))
		status = RBDMA_WAIT_USE_RDMA;
	if (status != RBDMA_OK)
		rbdma_request_finish(req, status);
	else if (req->type == RBDMA_FLUSH)
		rbdma_receive_flush(req);
	else
		rbdma_request_queue(req);
}

static int rbdma_receive_io(struct rbdma_server_request *req,
			    const struct rbdma_capsule *cap)
{
	int err;

	if (!rbdma_receive_well_formed(cap))
		return -EPROTO;
	req->send.ends_region = rbdma_request_remote(req);
	req->send.peer_rkey = cap->rkey;

	err = rbdma_nexus_enter(req, cap->handle);
	if (err)
		return err;
	if (req->nexus)
		rbdma_receive_start(req, cap);
	else
		rbdma_reply_send(req, RBDMA_WAIT_STALE);
	return 0;
}

/*
 * Returns whether the host's requests pin more memory than its windows allow.
 * A window counts a request only until it leaves the device, so without this a
 * host that takes no replies could pile them up without bound.
 */
static bool rbdma_receive_flooded(struct rbdma_host *host)
{
	const s64 window =
		RBDMA_WINDOW_INLINE +
		RBDMA_WINDOW_REQUESTS * sizeof(struct rbdma_server_request);
	/*
	 * Each window counts twice, since the host may fill it again while the
	 * last replies still wait to be freed.
	 */
	s64 limit = 2 * window * (READ_ONCE(host->nr_nexuses) + 9);

	return percpu_counter_read(&host->pinned) > limit &&
	       percpu_counter_sum(&host->pinned) > limit;
}

/* Returns the most bytes that the request or its reply can carry in a frame. */
static u32 rbdma_receive_max_payload(const struct rbdma_capsule *cap)
{
	if (!rbdma_opcode(cap->type)->io)
		return RBDMA_FRAME_SIZE;
	if (!rbdma_opcode_has_data(cap->type) || (cap->flags & RBDMA_F_REMOTE))
		return 0;
	return min_t(u32, cap->length, RBDMA_MAX_INLINE);
}

/* This is the ->capsule of every queue. An error closes the queue. */
int rbdma_receive_capsule(struct rbdma_queue *base,
			  const struct rbdma_capsule *cap)
{
	struct rbdma_server_queue *queue =
		container_of(base, typeof(*queue), base);
	struct rbdma_server_request *req;
	int err = 0;

	if (rbdma_receive_flooded(queue->host))
		return -EPROTO;
	req = rbdma_request_reuse(queue, rbdma_receive_max_payload(cap));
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
	trace_rbdma_server_request_receive(req);

	if (cap->flags & ~RBDMA_F_KNOWN)
		rbdma_reply_send(req, RBDMA_ERR_UNSUPPORTED);
	else if (rbdma_opcode(cap->type)->io)
		err = rbdma_receive_io(req, cap);
	else
		err = rbdma_admin_receive(req, cap);
	if (err)
		rbdma_request_free(req);
	return err;
}

/*
 * This is the ->frame_end of every queue. The host's keepalives bring an idle
 * queue here, to give back the memory that it has kept for reuse.
 */
void rbdma_receive_frame_end(struct rbdma_queue *base)
{
	struct rbdma_server_queue *queue =
		container_of(base, typeof(*queue), base);

	if (rbdma_queue_idle(base)) {
		rbdma_request_free_kept(queue);
		rbdma_memory_empty_cache(&queue->chunk_cache, false);
	}
}
