/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Counts and times requests. Each CPU has its own counters, so a request may be
 * counted from any context, with no lock.
 */
#ifndef RBDMA_IO_STATS_H
#define RBDMA_IO_STATS_H

#include <linux/percpu.h>
#include <uapi/rbdma.h>

struct sk_buff;

/* How long one request took. Each time is a part of the one before it. */
struct rbdma_io_times {
	u64 ns;
	u64 backing_ns;
	u64 throttled_ns;
};

/*
 * The time in the server is kept as its two parts, and a dump adds them up. If
 * the whole were kept, a reader that subtracted one part could see the other go
 * backwards, since the counters are not read at one instant.
 */
struct rbdma_tally {
	u64 bytes;
	u64 errors;
	u64 ns;
	u64 device_ns;
	u64 throttled_ns;
	u64 buckets[RBDMA_BUCKETS];
};

struct rbdma_io_stats {
	long in_flight; /* means something only as a sum over the CPUs */
	/* The requests in each group of watch.h, also only as a sum. */
	long watched[2];
	struct rbdma_tally tallies[RBDMA_OP_OTHER + 1];
};

static inline void rbdma_io_stats_enter(struct rbdma_io_stats __percpu *stats)
{
	this_cpu_inc(stats->in_flight);
}

static inline void rbdma_io_stats_leave(struct rbdma_io_stats __percpu *stats)
{
	this_cpu_dec(stats->in_flight);
}

void rbdma_io_stats_count(struct rbdma_io_stats __percpu *io_stats,
			  enum rbdma_op op, u32 bytes,
			  const struct rbdma_io_times *times);
void rbdma_io_stats_count_error(struct rbdma_io_stats __percpu *io_stats,
				enum rbdma_op op);
void rbdma_io_stats_reset(struct rbdma_io_stats __percpu *io_stats);
int rbdma_io_stats_put_tallies(struct sk_buff *skb,
			       struct rbdma_io_stats __percpu *io_stats);
int rbdma_io_stats_put(struct sk_buff *skb,
		       struct rbdma_io_stats __percpu *io_stats);

#endif
