/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Notices requests that are stuck or that fail, so that "rbdma status" can
 * report them. Every call is safe in any context.
 *
 * Requests are counted in two groups, on each CPU apart. New ones join the open
 * group. About once a second, if the closed group has emptied, the two change
 * places. So a closed group that is not empty holds a request from before it
 * was closed, however many later requests have ended since. This needs no timer
 * and no list, and an idle watch costs nothing.
 */
#ifndef RBDMA_WATCH_H
#define RBDMA_WATCH_H

#include <linux/atomic.h>

#include "common/io_stats.h"

struct rbdma_failure {
	atomic64_t when;
	int error; /* a negative errno, or 0 if no request has failed */
	bool standing; /* no request of this op has succeeded since */
};

/* It starts as all zeroes. The times are in 64-bit jiffies. */
struct rbdma_watch {
	atomic64_t open_before; /* the open group's requests began before this */
	atomic64_t closed_before; /* likewise for the closed group */
	bool open; /* the index of the open group */
	struct rbdma_failure failures[RBDMA_OP_OTHER + 1];
};

bool rbdma_watch_enter(struct rbdma_watch *watch,
		       struct rbdma_io_stats __percpu *io_stats);

/* @group is what rbdma_watch_enter() returned for the request. */
static inline void rbdma_watch_leave(struct rbdma_io_stats __percpu *io_stats,
				     bool group)
{
	this_cpu_dec(io_stats->watched[group]);
}

static inline void rbdma_watch_success(struct rbdma_watch *watch,
				       enum rbdma_op op)
{
	if (unlikely(READ_ONCE(watch->failures[op].standing)))
		WRITE_ONCE(watch->failures[op].standing, false);
}

void rbdma_watch_failure(struct rbdma_watch *watch, enum rbdma_op op,
			 int error);
void rbdma_watch_retire(struct rbdma_watch *watch);
int rbdma_watch_put(struct sk_buff *skb, struct rbdma_watch *watch,
		    struct rbdma_io_stats __percpu *io_stats);

#endif
