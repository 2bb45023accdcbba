/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_THROTTLE_H
#define RBDMA_SERVER_THROTTLE_H

#include "request.h"

/* One rate, kept as the time until which what has passed uses it up. */
struct rbdma_bucket {
	u64 rate; /* a second; 0 for no limit */
	ktime_t due;
};

/* Aligned, so that no I/O writes to the line of an export without a limit. */
struct rbdma_throttle {
	bool active;
	spinlock_t lock; /* guards the rest, and writes to @active */
	/* Their rates change under rbdma_server_lock too. */
	struct rbdma_bucket requests, bytes;
	s64 late_ns; /* by how much the work last overslept */
	struct list_head waiting;
	struct delayed_work work;
} ____cacheline_aligned_in_smp;

void rbdma_throttle_init(struct rbdma_throttle *throttle);
void rbdma_throttle_destroy(struct rbdma_throttle *throttle);
void rbdma_throttle_set(struct rbdma_throttle *throttle, u32 iops,
			u64 bandwidth);
void rbdma_throttle_evict(struct rbdma_throttle *throttle);
bool __rbdma_throttle_pass(struct rbdma_throttle *throttle,
			   struct rbdma_server_request *req);

/* From a lane. If this returns false, the request is queued again later. */
static inline bool rbdma_throttle_pass(struct rbdma_throttle *throttle,
				       struct rbdma_server_request *req)
{
	if (req->throttle_passed)
		return true;
	/* Even with no limit: one set later must not stop it with its pages. */
	req->throttle_passed = true;
	return likely(!READ_ONCE(throttle->active)) ||
	       __rbdma_throttle_pass(throttle, req);
}

#endif
