/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_ROUND_ROBIN_H
#define RBDMA_ROUND_ROBIN_H

#include <linux/list.h>
#include <linux/types.h>

/*
 * A disk's number picks its flow. A host numbers its disks one after another, so
 * up to this many rarely share a flow.
 */
#define RBDMA_FLOWS 64

struct rbdma_flow {
	struct list_head entries;
	struct list_head turn; /* in the round, while it has entries */
	long allowance; /* bytes that are left of its turn; may be negative */
};

/*
 * A list of waiting entries in which disks take turns, and get the same number
 * of bytes in each round. One disk's entries keep their order. The caller does
 * the locking.
 */
struct rbdma_rr {
	struct list_head round;
	struct rbdma_flow flows[RBDMA_FLOWS];
};

/* It may be called with no lock, but then the answer is only a hint. */
static inline bool rbdma_rr_empty(const struct rbdma_rr *rr)
{
	return list_empty(&rr->round);
}

void rbdma_rr_init(struct rbdma_rr *rr);
void rbdma_rr_add(struct rbdma_rr *rr, struct list_head *entry, u32 disk);
struct list_head *rbdma_rr_next(struct rbdma_rr *rr);
void rbdma_rr_take(struct rbdma_rr *rr, u32 bytes);

#endif
