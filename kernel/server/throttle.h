/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_THROTTLE_H
#define RBDMA_SERVER_THROTTLE_H

#include <linux/ktime.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

struct rbdma_server_request;

/* One limit. The requests that have passed use up its rate until @due. */
struct rbdma_bucket {
	u64 rate; /* The amount for each second, or 0 for no limit. */
	ktime_t due;
};

/*
 * All I/O reads @active. The alignment keeps fields that I/O writes out of that
 * cache line, so that an export with no limit pays only for the read.
 */
struct rbdma_throttle {
	bool active; /* At least one limit is set. */
	spinlock_t lock; /* It guards the rest, and writes to @active. */
	/* A change of their rates holds rbdma_server_lock too. */
	struct rbdma_bucket requests, bytes;
	s64 late_ns; /* By how much the work item last ran late. */
	struct list_head waiting;
	struct delayed_work work;
} ____cacheline_aligned_in_smp;

void rbdma_throttle_init(struct rbdma_throttle *throttle);
void rbdma_throttle_destroy(struct rbdma_throttle *throttle);
void rbdma_throttle_set(struct rbdma_throttle *throttle, u32 iops,
			u64 bandwidth);
void rbdma_throttle_evict(struct rbdma_throttle *throttle);
bool rbdma_throttle_pass(struct rbdma_throttle *throttle,
			 struct rbdma_server_request *req);

#endif
