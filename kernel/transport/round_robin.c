// SPDX-License-Identifier: GPL-2.0
/*
 * Deficit round robin: each flow may take the same number of bytes in its turn,
 * and one that has taken more skips turns until it has made up for that. This
 * also compiles in userspace.
 */
#include <linux/export.h>

#include "transport/round_robin.h"

#define RBDMA_RR_TURN 16384

void rbdma_rr_init(struct rbdma_rr *rr)
{
	int i;

	INIT_LIST_HEAD(&rr->round);
	for (i = 0; i < RBDMA_FLOWS; i++)
		INIT_LIST_HEAD(&rr->flows[i].entries);
}
EXPORT_SYMBOL_GPL(rbdma_rr_init);

void rbdma_rr_add(struct rbdma_rr *rr, struct list_head *entry, u32 disk)
{
	struct rbdma_flow *flow = &rr->flows[disk % RBDMA_FLOWS];

	if (list_empty(&flow->entries)) {
		flow->allowance = RBDMA_RR_TURN;
		list_add_tail(&flow->turn, &rr->round);
	}
	list_add_tail(entry, &flow->entries);
}
EXPORT_SYMBOL_GPL(rbdma_rr_add);

static struct rbdma_flow *rbdma_rr_flow(struct rbdma_rr *rr)
{
	return list_first_entry(&rr->round, struct rbdma_flow, turn);
}

/* Returns the entry whose turn it is, or NULL. It does not remove the entry. */
struct list_head *rbdma_rr_next(struct rbdma_rr *rr)
{
	return rbdma_rr_empty(rr) ? NULL : rbdma_rr_flow(rr)->entries.next;
}
EXPORT_SYMBOL_GPL(rbdma_rr_next);

/* Removes the entry that rbdma_rr_next() gives, and charges its disk. */
void rbdma_rr_take(struct rbdma_rr *rr, u32 bytes)
{
	struct rbdma_flow *flow = rbdma_rr_flow(rr);

	list_del(flow->entries.next);
	flow->allowance -= bytes;
	if (list_empty(&flow->entries))
		list_del(&flow->turn);
	while (!rbdma_rr_empty(rr) &&
	       (flow = rbdma_rr_flow(rr))->allowance <= 0) {
		flow->allowance += RBDMA_RR_TURN;
		list_move_tail(&flow->turn, &rr->round);
	}
}
EXPORT_SYMBOL_GPL(rbdma_rr_take);
