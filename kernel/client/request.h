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
	RBDMA_FROM_REPLAY,
	RBDMA_FROM_FLUSHER,
};

/*
 * A request waits in its disk, is out on a channel, and is then settled: it
 * either ends or waits again. While out, it has a slot in a window, and only
 * its channel's completions, or that path's teardown, may settle it.
 */
struct rbdma_client_request {
	struct rbdma_disk *disk;
	enum rbdma_origin origin;
	u8 type;
	u8 flags;
	bool by_rdma; /* the server had no room for it inline */
	unsigned int index; /* picks one of a path's queues */
	u64 offset;
	u32 length;
	/* Its own until acknowledged; a replay borrows it from the log. */
	struct rbdma_extent *extent;
	struct rbdma_extent *spare;
	blk_status_t result;
	u64 began;
	u64 backing_ns; /* as the last reply has it */

	/* In the disk's waiting list, or a list on the way to the channel. */
	struct list_head node;

	/* While it is out, under its window's lock. */
	struct rbdma_tag_table *table;
	struct rbdma_client_queue *queue;
	bool answered;
	bool watch_group;

	/* While it is in the common window, under the disk's lock. */
	u64 sequence; /* a flush covers the acknowledgments up to this */
	struct rb_node rb; /* a write is in the disk's tree of them */
	u64 rb_last;
	struct list_head blocked; /* writes that overlap this one */

	/* Its channel's. */
	u16 status;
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
void rbdma_data_for_each(struct rbdma_client_request *req,
			 void (*fn)(const struct bio_vec *bvec, void *arg),
			 void *arg);
void rbdma_data_gather(struct rbdma_client_request *req, void *to);
void rbdma_data_scatter(struct rbdma_client_request *req, const void *from);
void rbdma_data_copy(struct rbdma_client_request *req, struct rbdma_copy *copy);

#endif
