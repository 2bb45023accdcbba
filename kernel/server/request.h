/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A request goes from its link's completion handler to its export's work
 * (request.c), for a large write to the link and back to fetch the data
 * (reply.c), into the backing device (backing.c), and to the link to be
 * answered. Whoever has it owns all its fields.
 */
#ifndef RBDMA_SERVER_REQUEST_H
#define RBDMA_SERVER_REQUEST_H

#include <linux/scatterlist.h>
#include <linux/sizes.h>

#include "proto/message.h"
#include "queue.h"

/* What one disk may have in the server. Going past it is a bad frame. */
#define RBDMA_WINDOW_REQUESTS 1024
#define RBDMA_WINDOW_INLINE SZ_4M

#define RBDMA_SMALL_SGS 4

/* One caller's wish for a flush that starts after now. */
struct rbdma_flush {
	struct llist_node node;
	u64 cache_id;
	bool watch; /* only wants to know how the running one ends */
	enum rbdma_status status; /* a watcher's, unless its cache id is over */
	void (*done)(struct rbdma_flush *flush, enum rbdma_status status);
};

struct rbdma_server_request {
	struct rbdma_send send; /* the reply */
	struct rbdma_server_queue *queue;
	struct llist_node node; /* in a lane, an outbox or the control inbox */
	struct list_head wait_node; /* for a limit, or for memory */
	u32 weight; /* the memory that it may pin until its reply has left */

	u8 type;
	u8 flags;
	bool fetching; /* in the outbox for its data, not for its reply */
	bool throttle_passed; /* it has been to its export's limit */
	bool watch_group;
	bool zero_pages; /* write-zeroes has fallen back to writing them */
	bool probing; /* the write has failed, perhaps at a quota */
	u64 offset;
	u32 length;
	u32 rkey;
	u64 addr;
	u64 began; /* moves on by the time that its data takes to fetch */

	/* While set, the seat and its export's device stay. */
	struct rbdma_nexus *nexus;
	struct rbdma_nexus_cpu *nexus_cpu;
	struct rbdma_flush flush;
	/* Holds a reference on the export whose share the pages count in. */
	struct rbdma_export *charged;
	struct rbdma_share *share;
	struct scatterlist *sgl;
	unsigned int nr_sgs;
	struct scatterlist small_sgl[RBDMA_SMALL_SGS];
	/* A fetch can take several transfers. */
	u32 moved;
	u16 moved_sgs, moving_sgs;

	/* Of a control request: from kmalloc(), and the reply's payload. */
	struct rbdma_attach *attach;
	void *answer;
};

static inline bool rbdma_request_remote(const struct rbdma_server_request *req)
{
	return req->flags & RBDMA_F_REMOTE;
}

static inline u32
rbdma_request_inline_bytes(const struct rbdma_server_request *req)
{
	return rbdma_type_has_data(req->type) && !rbdma_request_remote(req) ?
		       req->length :
		       0;
}

/* request.c */
struct rbdma_server_request *
rbdma_request_alloc(struct rbdma_server_queue *queue, u32 payload);
void rbdma_request_free(struct rbdma_server_request *req);
int rbdma_request_receive(struct rbdma_queue *base,
			  const struct rbdma_capsule *cap);
void rbdma_request_queue(struct rbdma_server_request *req);
void rbdma_request_worker_fn(struct work_struct *work);
void rbdma_request_landed(struct rbdma_server_request *req,
			  enum rbdma_status status);
void rbdma_request_finish(struct rbdma_server_request *req,
			  enum rbdma_status status);

/* reply.c */
void rbdma_reply_init(struct rbdma_server_queue *queue);
void rbdma_reply_close(struct rbdma_server_queue *queue);
void rbdma_reply_fetch(struct rbdma_server_request *req);
void rbdma_reply_send(struct rbdma_server_request *req,
		      enum rbdma_status status);

/* quota.c */
bool rbdma_quota_suspected(const struct rbdma_server_request *req, int err);
void rbdma_quota_probe(struct rbdma_server_request *req);

/* admin.c */
int rbdma_admin_receive(struct rbdma_server_request *req,
			const struct rbdma_capsule *cap);

#endif
