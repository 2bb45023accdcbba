/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A count of bytes in use, which all CPUs change and compare with a limit.
 *
 * Each CPU keeps its latest changes to itself, so the shared count is wrong by
 * up to a batch for each CPU, and stays wrong while the machine is idle. The
 * batch therefore shrinks as the CPUs grow in number, and a comparison that the
 * error could decide adds up all CPUs.
 */
#ifndef RBDMA_USAGE_H
#define RBDMA_USAGE_H

#include <linux/cpumask.h>
#include <linux/percpu_counter.h>

struct rbdma_usage {
	struct percpu_counter bytes;
	s32 batch;
};

/* Comparisons are cheap while the count is further than @slack from a limit. */
static inline int rbdma_usage_init(struct rbdma_usage *usage, u32 slack)
{
	usage->batch = DIV_ROUND_UP(slack, num_possible_cpus());
	return percpu_counter_init(&usage->bytes, 0, GFP_KERNEL);
}

static inline void rbdma_usage_destroy(struct rbdma_usage *usage)
{
	WARN_ON(percpu_counter_sum(&usage->bytes));
	percpu_counter_destroy(&usage->bytes);
}

static inline void rbdma_usage_add(struct rbdma_usage *usage, s64 bytes)
{
	percpu_counter_add_batch(&usage->bytes, bytes, usage->batch);
}

static inline bool rbdma_usage_exceeds(struct rbdma_usage *usage, s64 limit)
{
	return __percpu_counter_compare(&usage->bytes, limit, usage->batch) > 0;
}

/* This errs towards true by up to twice the slack, and never takes a lock. */
static inline bool rbdma_usage_may_exceed(struct rbdma_usage *usage, s64 limit)
{
	s64 slack = (s64)usage->batch * num_online_cpus();

	return percpu_counter_read(&usage->bytes) + slack > limit;
}

#endif
