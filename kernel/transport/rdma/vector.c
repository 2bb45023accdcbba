// SPDX-License-Identifier: GPL-2.0
/*
 * Spreads queues over their card's completion vectors. Each vector has an
 * interrupt of its own, so it decides which CPU runs a queue's completions.
 */
#include <linux/slab.h>

#include "common/netlink.h"
#include "transport/rdma/rdma.h"

/* The queues that have a vector, on all cards. The mutex guards the list. */
static LIST_HEAD(rbdma_vector_users);
static DEFINE_MUTEX(rbdma_vector_mutex);

struct rbdma_vector_load {
	unsigned int siblings; /* queues between the same two addresses */
	unsigned int queues;
};

static bool rbdma_vector_siblings(const struct rbdma_rdma_queue *a,
				  const struct rbdma_rdma_queue *b)
{
	const struct rdma_addr *x = &a->cm_id->route.addr;
	const struct rdma_addr *y = &b->cm_id->route.addr;

	return rbdma_addr_same_ip(&x->dst_addr, &y->dst_addr) &&
	       rbdma_addr_same_ip(&x->src_addr, &y->src_addr);
}

/*
 * The queues of one path are busy at the same time, so it matters most that
 * they stay apart. By the totals alone, two paths that connect in step would
 * each get every other vector, and one of them may be only a standby.
 */
static bool rbdma_vector_less_used(const struct rbdma_vector_load *a,
				   const struct rbdma_vector_load *b)
{
	if (a->siblings != b->siblings)
		return a->siblings < b->siblings;
	return a->queues < b->queues;
}

/*
 * Returns the least used vector of the queue's card, or -ENOMEM. Among equals
 * that is the lowest, since drivers tend to give their first vectors to the
 * CPUs of the card's own NUMA node.
 */
int rbdma_vector_get(struct rbdma_rdma_queue *rq)
{
	int i, best = 0, count = rq->dev->num_comp_vectors;
	struct rbdma_rdma_queue *other;
	struct rbdma_vector_load *loads;

	loads = kcalloc(count, sizeof(*loads), GFP_KERNEL);
	if (!loads)
		return -ENOMEM;

	mutex_lock(&rbdma_vector_mutex);
	list_for_each_entry(other, &rbdma_vector_users, vector_node) {
		if (other->dev != rq->dev)
			continue;
		loads[other->vector].queues++;
		if (rbdma_vector_siblings(rq, other))
			loads[other->vector].siblings++;
	}
	for (i = 1; i < count; i++)
		if (rbdma_vector_less_used(&loads[i], &loads[best]))
			best = i;
	rq->vector = best;
	list_add(&rq->vector_node, &rbdma_vector_users);
	mutex_unlock(&rbdma_vector_mutex);

	kfree(loads);
	return best;
}

/*
 * Gives up the queue's vector, if it has one. Until then other queues read its
 * cm_id and its card, so this must come before either is let go.
 */
void rbdma_vector_put(struct rbdma_rdma_queue *rq)
{
	mutex_lock(&rbdma_vector_mutex);
	list_del_init(&rq->vector_node);
	mutex_unlock(&rbdma_vector_mutex);
}
