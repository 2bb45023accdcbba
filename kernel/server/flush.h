/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_FLUSH_H
#define RBDMA_SERVER_FLUSH_H

#include <linux/llist.h>
#include <linux/workqueue.h>

#include "proto/wire.h"

struct rbdma_export;

/* One caller that waits for an export's flush work item, or for a commit. */
struct rbdma_flush {
	struct llist_node node;
	/* If the export has another cache id by then, the result is "stale". */
	u64 cache_id;
	/*
	 * The caller needs no flush of its own. It only waits for the end of
	 * the one that may be running, and then gets @status as its result.
	 */
	bool wait_only;
	bool write; /* It is a FUA write, so a guest is waiting for it. */
	bool patient; /* It can wait for a commit that ZFS makes by itself. */
	enum rbdma_status status;
	/* These two belong to commit.c, while the caller waits there. */
	u64 ticket;
	unsigned long deadline;
	/* If set, this is called in process context as a wait for a commit begins. */
	void (*waits)(struct rbdma_flush *flush);
	void (*done)(struct rbdma_flush *flush, enum rbdma_status status);
};

void rbdma_flush_work(struct work_struct *work);
void rbdma_flush_queue(struct rbdma_export *export, struct rbdma_flush *flush);
void rbdma_flush_complete(struct rbdma_flush *flush, u64 cache_id,
			  enum rbdma_status status);

#endif
