/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_REPLAY_H
#define RBDMA_CLIENT_REPLAY_H

#include "request.h"

/* How many writes a replay has in flight. */
#define RBDMA_REPLAY_DEPTH 8

/* A background flush. */
struct rbdma_flusher {
	struct rbdma_client_request req;
	u8 flags; /* those that it has if the device commits */
	bool busy; /* it is waiting or in flight */
};

/*
 * A disk's unflushed writes, and the requests that flush and replay them. The
 * disk's lock guards all of it but @memory. replay.c changes it, except that
 * the attach protocol sets @cache_id, and request.c takes requests from @ready
 * and puts them back.
 *
 * The requests are embedded here, and do not come from blk-mq. All of blk-mq's
 * tags may be held by I/O that is waiting for this very flush or replay.
 */
struct rbdma_replay {
	/* The bytes that extents and copies take, also before they are logged. */
	atomic_long_t memory;
	struct rbdma_log log;
	/*
	 * The last cache id under which the export had every logged write. If
	 * an attach response has another, the log has to be replayed.
	 */
	u64 cache_id;
	u64 sequence; /* the number of the last acknowledged write */

	/*
	 * A flush may cover more extents than a softirq should free. Its reply
	 * frees one batch, and @reap_work frees the rest.
	 */
	u64 expired; /* extents up to this sequence have to leave the log */
	struct list_head dead; /* extents that have left it, to be freed */
	struct work_struct reap_work;

	/*
	 * With cache=detect, unflushed writes are only counted, and not copied.
	 * These are their bytes, the sequence of the newest, and the time from
	 * which their age is reckoned.
	 */
	u64 uncopied_bytes;
	u64 uncopied_sequence;
	unsigned long uncopied_since;

	/*
	 * The patient flush waits for the commit that a zvol makes by itself, the
	 * urgent one asks for a commit now, and the plain one for a real flush.
	 * Each may be needed while a slower one is in flight.
	 */
	struct rbdma_flusher patient, urgent, plain;
	unsigned long next_flush; /* the earliest time for the next of any */
	unsigned int flush_index; /* they take the queue of the last write */

	/* The replay that is under way, or the last one. */
	struct rbdma_client_request requests[RBDMA_REPLAY_DEPTH];
	struct list_head ready; /* those requests that are ready to be sent */
	u64 cursor; /* the offset at which to look for the next extent */
	u16 status; /* RBDMA_OK, unless one of its writes has failed */
	u64 writes, bytes;
};

int rbdma_replay_init(void);
void rbdma_replay_exit(void);

void rbdma_replay_setup(struct rbdma_disk *disk);
void rbdma_replay_prepare(struct rbdma_client_request *req);
void rbdma_replay_release(struct rbdma_client_request *req);
void rbdma_replay_free(struct rbdma_disk *disk, struct list_head *dead);
void rbdma_replay_drop(struct rbdma_disk *disk);

/* The caller of these holds the disk's lock. */
u64 rbdma_replay_unflushed(const struct rbdma_disk *disk);
bool rbdma_replay_reserve(struct rbdma_client_request *req);
u8 rbdma_replay_flags(struct rbdma_client_request *req);
void rbdma_replay_account(struct rbdma_client_request *req, u16 status,
			  struct list_head *dead);
void rbdma_replay_consider_flush(struct rbdma_disk *disk);
void rbdma_replay_begin(struct rbdma_disk *disk);

#endif
