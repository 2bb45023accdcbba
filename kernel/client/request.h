/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_REQUEST_H
#define RBDMA_CLIENT_REQUEST_H

#include <linux/blk-mq.h>

#include "log.h"
#include "path.h"

struct rbdma_disk;
struct rbdma_tag_table;

enum rbdma_origin {
	RBDMA_FROM_BLOCK, /* the pdu of a struct request */
	RBDMA_FROM_REPLAY, /* writes an extent of the replay log again */
	RBDMA_FROM_FLUSHER, /* a background flush that empties that log */
};

/*
 * One I/O request on the host. It waits in its disk until it may be sent, is
 * then in flight on one queue, and is finally settled. To settle a request is
 * to take it out of flight: it either completes, or goes back to wait for
 * another try.
 *
 * A request is in flight for as long as it has a slot in a tag table. During
 * that time only a completion on its queue, or the teardown of that queue's
 * path, may settle it. There is no timeout, because the server can reach the
 * request's pages until one of those two has happened.
 */
struct rbdma_client_request {
	struct rbdma_disk *disk;
	enum rbdma_origin origin;
	u8 type;
	u8 flags;
	bool by_rdma; /* the server had no room for it inline */
	bool unwatched; /* it is meant to be slow, so it never counts as stalled */
	unsigned int index; /* picks its queue, within whichever path it takes */
	u64 offset;
	u32 length;
	/*
	 * The entry that a write will have in the replay log, with a copy of
	 * its data, or NULL. The request owns it until the server acknowledges
	 * the write. A replay request only borrows it from the log.
	 */
	struct rbdma_extent *extent;
	struct rbdma_extent *spare; /* see rbdma_replay_reserve() */
	blk_status_t result;
	u64 began; /* when blk-mq handed it over, in nanoseconds */
	u64 backing_ns; /* its time in the server, from the last reply */
	u64 throttled_ns; /* the part of that for which it was throttled */
	/* See rbdma_request_note_path(). This is NULL if no path has answered it. */
	struct rbdma_io_stats __percpu *path_stats;
	u64 path_began;

	/*
	 * Links it into the one list that it waits in, or is being sent from.
	 */
	struct list_head node;

	/* Valid while it is in flight, and guarded by its tag table's lock. */
	struct rbdma_tag_table *table;
	struct rbdma_client_queue *queue;
	bool answered; /* a reply has matched it, so no other may */
	bool watch_group;

	/*
	 * Valid while it is in the ordered tag table, under the disk's lock.
	 * @sequence is that of the last write that was acknowledged before this
	 * request was sent. A flush covers the writes up to that one.
	 */
	u64 sequence;
	struct rb_node rb; /* for a write, in the disk's ordered.writes */
	u64 rb_last;
	struct list_head blocked; /* overlapping writes that wait for this one */

	/* These belong to its queue while it is in flight. */
	u16 status; /* the reply's, kept until the region is revoked */
	struct rbdma_send send;
};

/*
 * A disk's requests that need an order among themselves, or that cannot be sent
 * yet. Only request.c and replay.c touch this, under the disk's lock.
 */
struct rbdma_ordered_requests {
	struct list_head waiting; /* not yet sent, or to be sent again */
	struct rb_root_cached writes; /* in flight, as an interval tree */
};

static inline bool rbdma_request_writes(const struct rbdma_client_request *req)
{
	return rbdma_opcode(req->type)->writes;
}

/* Whether the request's data moves by RDMA, and not in a frame. */
static inline bool rbdma_request_remote(const struct rbdma_client_request *req)
{
	return req->send.cap.flags & RBDMA_F_REMOTE;
}

/* request.c */
void rbdma_request_submit(struct rbdma_client_request *req,
			  struct rbdma_tag_table *table, unsigned int index);
void rbdma_request_dispatch(struct rbdma_disk *disk);
int rbdma_request_reply(struct rbdma_disk *disk,
			struct rbdma_client_queue *queue,
			const struct rbdma_capsule *cap);
void rbdma_request_settle(struct rbdma_client_request *req, u16 status);
void rbdma_request_reclaim(struct rbdma_disk *disk, struct rbdma_path *path);
void rbdma_request_fail_waiting(struct rbdma_disk *disk, blk_status_t result);

/* data.c */
void rbdma_data_walk_ranges(struct rbdma_client_request *req,
			    rbdma_page_fn_t *fn, void *arg);
void rbdma_data_gather(struct rbdma_client_request *req, void *to);
void rbdma_data_scatter(struct rbdma_client_request *req, const void *from);
void rbdma_data_copy(struct rbdma_client_request *req, struct rbdma_copy *copy);

#endif
