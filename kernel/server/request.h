/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The way of an I/O request through the server:
 *
 *	receive.c	checks it, and has its nexus admit it
 *	worker.c	takes it through the throttle, and gets its pages
 *	reply.c		for a large write, fetches the data from the host
 *	bio.c		submits it to the backing device
 *	flush.c		for a flush or FUA, makes it durable
 *	commit.c	or waits for ZFS to do so
 *	request.c	takes it out of its nexus
 *	reply.c		sends the data of a large read, and the reply
 *
 * A request has no lock. It is in one of these places at a time, and the code
 * there owns all its fields.
 */
#ifndef RBDMA_SERVER_REQUEST_H
#define RBDMA_SERVER_REQUEST_H

#include <linux/bio.h>
#include <linux/scatterlist.h>
#include <linux/sizes.h>

#include "proto/message.h"
#include "export.h"
#include "flush.h"
#include "nexus.h"
#include "queue.h"

/*
 * The window: what one disk may have in the server. Exceeding it closes the
 * queue.
 */
#define RBDMA_WINDOW_REQUESTS 1024
#define RBDMA_WINDOW_INLINE SZ_4M

#define RBDMA_SMALL_SGS 4

/* How a write-zeroes was last submitted. See rbdma_bio_zero_zvol(). */
enum rbdma_zeroing {
	RBDMA_ZEROING_COMMAND, /* As the device's own command, or not yet. */
	RBDMA_ZEROING_FREE, /* As the first discard of a zvol's blocks. */
	RBDMA_ZEROING_FREE_AGAIN, /* As the second, with the partial blocks. */
	RBDMA_ZEROING_DATA, /* As a write of pages of zeroes. */
};

struct rbdma_server_request {
	struct rbdma_send send; /* The reply. */
	struct rbdma_server_queue *queue;
	/*
	 * Links the request while it waits for a worker, for pages, for
	 * reply_work, or for the work item of the admin commands.
	 */
	struct llist_node node;
	/*
	 * Links it while it waits for the throttle, for a worker's budget, or
	 * for a place in a zvol.
	 */
	struct list_head wait_node;
	u32 pinned; /* The bytes that it may pin until its reply has left. */

	u8 type;
	u8 flags;
	/* reply.c is to fetch the write's data, and not yet to answer it. */
	bool fetching;
	/* The throttle has seen it, and must not count it again. */
	bool throttle_passed;
	bool watch_group; /* See rbdma_watch_enter(). */
	bool in_zvol; /* It has a place there. See rbdma_zvol_enter(). */
	bool borrowed; /* Its pages are on loan from its queue. */
	u8 zeroing; /* An enum rbdma_zeroing. */
	bool probing; /* The write has failed, and quota.c is to say why. */
	int zvol_cpu; /* Where it began to wait for that place. */
	u64 offset;
	u32 length;
	u32 rkey;
	u64 addr;
	/*
	 * The time of its admission, moved forward by the time that its data
	 * took to fetch. So the statistics leave the fetch out.
	 */
	u64 began;
	/*
	 * How long the throttle has held it. The clock is subtracted when the wait
	 * begins and added when it ends, so this is valid only after a release.
	 * An evicted request never succeeds, and its time is not counted.
	 */
	u64 throttled_ns;

	/* While this is set, the nexus, its export and the device stay. */
	struct rbdma_nexus *nexus;
	struct rbdma_nexus_cpu *nexus_cpu;
	struct rbdma_flush flush;
	/*
	 * The pages of large I/O count in @budget until they are freed, which
	 * is after the request has left its nexus. So it holds a reference to
	 * @charged, the export that @budget is part of.
	 */
	struct rbdma_export *charged;
	struct rbdma_budget *budget;
	struct scatterlist *sgl;
	unsigned int nr_sgs;
	struct scatterlist small_sgl[RBDMA_SMALL_SGS];
	/*
	 * A fetch can take several transfers. These are the bytes and the
	 * entries of @sgl that have arrived, and the entries in the present
	 * transfer.
	 */
	u32 moved;
	u16 moved_sgs, moving_sgs;

	/* The payloads of an admin command and of its reply, from kmalloc(). */
	struct rbdma_attach *attach;
	void *answer;

	/*
	 * A request whose data has this few pieces needs no other bio. From here
	 * on, a new request is not zeroed.
	 */
	struct bio bio;
	struct bio_vec bvecs[RBDMA_SMALL_SGS];
};

static inline bool rbdma_request_remote(const struct rbdma_server_request *req)
{
	return req->flags & RBDMA_F_REMOTE;
}

static inline u32
rbdma_request_inline_bytes(const struct rbdma_server_request *req)
{
	return rbdma_opcode_has_data(req->type) && !rbdma_request_remote(req) ?
		       req->length :
		       0;
}

/*
 * Returns whether the request goes to the device as a flush or a FUA write, and
 * so needs nothing more to be durable. flush.c says why only a zvol's may.
 */
static inline bool
rbdma_request_durable_by_bio(const struct rbdma_server_request *req)
{
	const struct rbdma_export *export = req->nexus->export;

	return (req->flags & (RBDMA_F_FUA | RBDMA_F_COMMIT)) == RBDMA_F_FUA &&
	       export->zvol.active && !export->backing->ignores_flushes &&
	       (req->type == RBDMA_WRITE || req->type == RBDMA_FLUSH);
}

/*
 * A flush that may wait for a commit is meant to be slow, and no guest waits for
 * it. So it counts in no latency, and never as stalled.
 */
static inline bool rbdma_request_watched(const struct rbdma_server_request *req)
{
	return req->type != RBDMA_FLUSH || !(req->flags & RBDMA_F_COMMIT);
}

/* Returns whether the cache may have lost writes since the request's attach. */
static inline bool
rbdma_request_outdated(const struct rbdma_server_request *req)
{
	return req->flush.cache_id !=
	       atomic64_read(&req->nexus->export->cache_id);
}

/*
 * Hands an admitted request to a worker. This may be called from any context.
 */
static inline void rbdma_request_queue(struct rbdma_server_request *req)
{
	rbdma_export_queue_request(req->nexus->export, raw_smp_processor_id(),
				   &req->node);
}

/* request.c */
struct rbdma_server_request *
rbdma_request_alloc(struct rbdma_server_queue *queue, u32 payload);
struct rbdma_server_request *
rbdma_request_reuse(struct rbdma_server_queue *queue, u32 payload);
void rbdma_request_drop_data(struct rbdma_server_request *req);
void rbdma_request_free(struct rbdma_server_request *req);
void rbdma_request_keep(struct rbdma_server_request *req);
void rbdma_request_free_kept(struct rbdma_server_queue *queue);
void rbdma_request_end_io(struct rbdma_server_request *req,
			  enum rbdma_status status);
void rbdma_request_finish(struct rbdma_server_request *req,
			  enum rbdma_status status);

/* reply.c */
void rbdma_reply_init(struct rbdma_server_queue *queue);
void rbdma_reply_close(struct rbdma_server_queue *queue);
void rbdma_reply_pages(struct rbdma_send *send, rbdma_page_fn_t *fn, void *arg);
void rbdma_reply_fetch(struct rbdma_server_request *req);
void rbdma_reply_send(struct rbdma_server_request *req,
		      enum rbdma_status status);

#endif
