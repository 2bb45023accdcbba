// SPDX-License-Identifier: GPL-2.0
#include "common/io_stats.h"
#include "common/netlink.h"

/* The parts of @times may come from a peer, so none counts beyond its whole. */
void rbdma_io_stats_count(struct rbdma_io_stats __percpu *io_stats,
			  enum rbdma_op op, u32 bytes,
			  const struct rbdma_io_times *times)
{
	struct rbdma_tally __percpu *tally = &io_stats->tallies[op];
	int bucket = fls64(div_u64(times->ns, RBDMA_FIRST_BUCKET_NS));
	u64 backing_ns = min(times->backing_ns, times->ns);
	u64 throttled_ns = min(times->throttled_ns, backing_ns);

	this_cpu_inc(tally->buckets[min(bucket, RBDMA_BUCKETS - 1)]);
	this_cpu_add(tally->bytes, bytes);
	this_cpu_add(tally->ns, times->ns);
	this_cpu_add(tally->device_ns, backing_ns - throttled_ns);
	this_cpu_add(tally->throttled_ns, throttled_ns);
}
EXPORT_SYMBOL_GPL(rbdma_io_stats_count);

void rbdma_io_stats_count_error(struct rbdma_io_stats __percpu *io_stats,
				enum rbdma_op op)
{
	this_cpu_inc(io_stats->tallies[op].errors);
}
EXPORT_SYMBOL_GPL(rbdma_io_stats_count_error);

void rbdma_io_stats_reset(struct rbdma_io_stats __percpu *io_stats)
{
	int cpu;

	for_each_possible_cpu(cpu)
		memset(per_cpu_ptr(io_stats, cpu), 0, sizeof(*io_stats));
}
EXPORT_SYMBOL_GPL(rbdma_io_stats_reset);

static int rbdma_io_stats_put_tally(struct sk_buff *skb,
				    struct rbdma_io_stats __percpu *io_stats,
				    enum rbdma_op op)
{
	struct nlattr *nest = nla_nest_start(skb, RBDMA_A_TALLY);
	struct rbdma_tally sum = {};
	int cpu, i;

	for_each_possible_cpu(cpu) {
		const struct rbdma_tally *tally =
			&per_cpu_ptr(io_stats, cpu)->tallies[op];

		sum.bytes += READ_ONCE(tally->bytes);
		sum.errors += READ_ONCE(tally->errors);
		sum.ns += READ_ONCE(tally->ns);
		sum.device_ns += READ_ONCE(tally->device_ns);
		sum.throttled_ns += READ_ONCE(tally->throttled_ns);
		for (i = 0; i < RBDMA_BUCKETS; i++)
			sum.buckets[i] += READ_ONCE(tally->buckets[i]);
	}
	if (!nest || nla_put_u32(skb, RBDMA_A_OP, op) ||
	    rbdma_nl_put_u64(skb, RBDMA_A_SIZE, sum.bytes) ||
	    rbdma_nl_put_u64(skb, RBDMA_A_ERRORS, sum.errors) ||
	    rbdma_nl_put_u64(skb, RBDMA_A_TOTAL_NS, sum.ns) ||
	    rbdma_nl_put_u64(skb, RBDMA_A_BACKING_NS,
			     sum.device_ns + sum.throttled_ns) ||
	    rbdma_nl_put_u64(skb, RBDMA_A_THROTTLED_NS, sum.throttled_ns) ||
	    nla_put_64bit(skb, RBDMA_A_BUCKETS, sizeof(sum.buckets),
			  sum.buckets, RBDMA_A_PAD))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

int rbdma_io_stats_put_tallies(struct sk_buff *skb,
			       struct rbdma_io_stats __percpu *io_stats)
{
	int op;

	for (op = 0; op <= RBDMA_OP_OTHER; op++)
		if (rbdma_io_stats_put_tally(skb, io_stats, op))
			return -EMSGSIZE;
	return 0;
}
EXPORT_SYMBOL_GPL(rbdma_io_stats_put_tallies);

int rbdma_io_stats_put(struct sk_buff *skb,
		       struct rbdma_io_stats __percpu *io_stats)
{
	long in_flight = 0;
	int cpu;

	if (rbdma_io_stats_put_tallies(skb, io_stats))
		return -EMSGSIZE;
	for_each_possible_cpu(cpu)
		in_flight += READ_ONCE(per_cpu_ptr(io_stats, cpu)->in_flight);
	/*
	 * The CPUs are read one after another. So the sum may include a
	 * request's end and miss its start, and be negative.
	 */
	return nla_put_u32(skb, RBDMA_A_IN_FLIGHT, max(in_flight, 0L));
}
EXPORT_SYMBOL_GPL(rbdma_io_stats_put);
