/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_COMMIT_H
#define RBDMA_SERVER_COMMIT_H

#include "flush.h"

/* The callers that wait for ZFS to commit an export's writes. */
struct rbdma_commits {
	struct llist_head arriving;
	struct delayed_work work;
	/* The last ticket that was given out, and the highest that is answered. */
	atomic64_t asked, answered;
	atomic_t hurry; /* See rbdma_commit_hurry(). */

	/* Only the work item changes these. */
	struct llist_head waiting;
	unsigned long asked_at;
	/* An urgent commit was too slow, so until this time none is tried. */
	u64 paused_until;
};

void rbdma_commit_init(struct rbdma_commits *commits);
void rbdma_commit_queue(struct rbdma_export *export, struct rbdma_flush *flush);
void rbdma_commit_hurry(struct rbdma_export *export);
void rbdma_commit_answer(struct rbdma_export *export, u64 ticket);
bool rbdma_commit_sync(struct rbdma_export *export);

#endif
