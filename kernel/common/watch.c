// SPDX-License-Identifier: GPL-2.0
#include <linux/jiffies.h>

#include "common/netlink.h"
#include "common/watch.h"

/*
 * How long a failure is reported although later requests succeed. Without it, a
 * device that fails only some requests would look well most of the time.
 */
#define RBDMA_FAILURE_HOLD (10 * HZ)

static bool rbdma_watch_busy(struct rbdma_io_stats __percpu *io_stats,
			     bool group)
{
	long count = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		count += READ_ONCE(per_cpu_ptr(io_stats, cpu)->watched[group]);
	return count > 0;
}

/*
 * Swaps the two groups, if the closed one has emptied. Several requests may
 * find that this is due, and the cmpxchg lets only one of them do it.
 */
static void rbdma_watch_turn(struct rbdma_watch *watch,
			     struct rbdma_io_stats __percpu *io_stats, s64 due)
{
	bool open;

	if (!atomic64_try_cmpxchg(&watch->open_before, &due,
				  get_jiffies_64() + HZ))
		return;
	open = READ_ONCE(watch->open);
	if (rbdma_watch_busy(io_stats, !open))
		return;
	atomic64_set(&watch->closed_before, due);
	/* Pairs with the barriers in rbdma_watch_stalled_ms(). */
	smp_store_release(&watch->open, !open);
}

/* Returns the request's group, for rbdma_watch_leave(). */
bool rbdma_watch_enter(struct rbdma_watch *watch,
		       struct rbdma_io_stats __percpu *io_stats)
{
	u64 due = atomic64_read(&watch->open_before);
	bool group;

	if (unlikely(time_after_eq64(get_jiffies_64(), due)))
		rbdma_watch_turn(watch, io_stats, due);
	group = READ_ONCE(watch->open);
	this_cpu_inc(io_stats->watched[group]);
	return group;
}
EXPORT_SYMBOL_GPL(rbdma_watch_enter);

/*
 * A failure stands until a request of the same op succeeds, because QEMU pauses
 * a VM whose pool is full and then sends nothing more. That does not hold for
 * RBDMA_OP_OTHER: the next discard or write-zeroes may be long in coming.
 */
void rbdma_watch_failure(struct rbdma_watch *watch, enum rbdma_op op, int error)
{
	struct rbdma_failure *failure = &watch->failures[op];

	atomic64_set(&failure->when, get_jiffies_64());
	WRITE_ONCE(failure->error, error);
	WRITE_ONCE(failure->standing, op != RBDMA_OP_OTHER);
}
EXPORT_SYMBOL_GPL(rbdma_watch_failure);

/* The disk is unmapped, so no success will come to end its failures. */
void rbdma_watch_retire(struct rbdma_watch *watch)
{
	int op;

	for (op = 0; op <= RBDMA_OP_OTHER; op++)
		WRITE_ONCE(watch->failures[op].standing, false);
}
EXPORT_SYMBOL_GPL(rbdma_watch_retire);

/* The oldest request has waited for at least this long. */
static u32 rbdma_watch_stalled_ms(struct rbdma_watch *watch,
				  struct rbdma_io_stats __percpu *io_stats)
{
	/* Pairs with the release in rbdma_watch_turn(). */
	bool open = smp_load_acquire(&watch->open);
	atomic64_t *before;
	s64 age;

	if (rbdma_watch_busy(io_stats, !open))
		before = &watch->closed_before;
	else if (rbdma_watch_busy(io_stats, open))
		before = &watch->open_before;
	else
		return 0;
	/*
	 * The time is read after the counts. Otherwise a request that has just
	 * begun could be counted with the time of an earlier group, and seem to
	 * be stalled.
	 */
	smp_rmb();
	age = get_jiffies_64() - atomic64_read(before);
	return age > 0 ? min_t(u64, jiffies64_to_msecs(age), U32_MAX) : 0;
}

static bool rbdma_watch_failing(struct rbdma_failure *failure)
{
	u64 end = atomic64_read(&failure->when) + RBDMA_FAILURE_HOLD;

	return READ_ONCE(failure->error) &&
	       (READ_ONCE(failure->standing) ||
		time_before64(get_jiffies_64(), end));
}

int rbdma_watch_put(struct sk_buff *skb, struct rbdma_watch *watch,
		    struct rbdma_io_stats __percpu *io_stats)
{
	struct rbdma_failure *failure, *last = NULL;
	int op;

	for (op = 0; op <= RBDMA_OP_OTHER; op++) {
		failure = &watch->failures[op];
		if (rbdma_watch_failing(failure) &&
		    (!last || atomic64_read(&failure->when) >
				      atomic64_read(&last->when)))
			last = failure;
	}
	if (last &&
	    (nla_put_u32(skb, RBDMA_A_LAST_ERROR, -READ_ONCE(last->error)) ||
	     nla_put_u32(skb, RBDMA_A_OP, last - watch->failures)))
		return -EMSGSIZE;
	return nla_put_u32(skb, RBDMA_A_STALLED_MS,
			   rbdma_watch_stalled_ms(watch, io_stats));
}
EXPORT_SYMBOL_GPL(rbdma_watch_put);
