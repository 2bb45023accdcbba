/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_REPLAY_H
#define RBDMA_CLIENT_REPLAY_H

#include "request.h"

#define RBDMA_REPLAY_DEPTH 8

/*
 * What a disk knows of its unflushed writes; under its lock. Its requests
 * bypass blk-mq, whose tags may all be waiting for them.
 */
struct rbdma_replay {
	atomic_long_t memory; /* also of copies not yet acknowledged; no lock */
	struct rbdma_log log;
	u64 cache_id; /* under which the export has all of the log */
	u64 sequence; /* counts acknowledgments */

	/* A reply ends only a batch of extents, and the work ends the rest. */
	u64 expired; /* extents up to this sequence have to leave the log */
	struct list_head dead; /* extents that have left it, to be freed */
	struct work_struct reap_work;

	/* With cache=detect: bytes of which there is no copy. */
	u64 uncopied_bytes;
	u64 uncopied_sequence;
	unsigned long uncopied_since;

	struct rbdma_client_request flusher;
	bool flushing;
	unsigned long next_flush;

	/* A replay under way. */
	struct rbdma_client_request requests[RBDMA_REPLAY_DEPTH];
	struct list_head ready;
	u64 cursor;
	u16 status;
	u64 writes, bytes;
};

int rbdma_replay_init(void);
void rbdma_replay_exit(void);

void rbdma_replay_setup(struct rbdma_disk *disk);
void rbdma_replay_prepare(struct rbdma_client_request *req);
void rbdma_replay_release(struct rbdma_client_request *req);
void rbdma_replay_free(struct rbdma_disk *disk, struct list_head *dead);
void rbdma_replay_drop(struct rbdma_disk *disk);

/* These need the disk's lock. */
u64 rbdma_replay_unflushed(const struct rbdma_disk *disk);
bool rbdma_replay_reserve(struct rbdma_client_request *req);
u8 rbdma_replay_flags(struct rbdma_client_request *req);
void rbdma_replay_account(struct rbdma_client_request *req, u16 status,
			  struct list_head *dead);
void rbdma_replay_consider_flush(struct rbdma_disk *disk);
void rbdma_replay_begin(struct rbdma_disk *disk);

#endif
