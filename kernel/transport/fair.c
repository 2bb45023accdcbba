// SPDX-License-Identifier: GPL-2.0
/*
 * Round robin by bytes. A flow that overdraws its turn sits out later ones.
 * This also compiles in userspace.
 */
#include <linux/export.h>

#include "transport/fair.h"

#define RBDMA_FAIR_TURN 16384

void rbdma_fair_init(struct rbdma_fair *fair)
{
	int i;

	INIT_LIST_HEAD(&fair->round);
	for (i = 0; i < RBDMA_FLOWS; i++)
		INIT_LIST_HEAD(&fair->flows[i].entries);
}
EXPORT_SYMBOL_GPL(rbdma_fair_init);

void rbdma_fair_add(struct rbdma_fair *fair, struct list_head *entry, u32 disk)
{
	struct rbdma_flow *flow = &fair->flows[disk % RBDMA_FLOWS];

	if (list_empty(&flow->entries)) {
		flow->allowance = RBDMA_FAIR_TURN;
		list_add_tail(&flow->turn, &fair->round);
	}
	list_add_tail(entry, &flow->entries);
}
EXPORT_SYMBOL_GPL(rbdma_fair_add);

static struct rbdma_flow *rbdma_fair_flow(struct rbdma_fair *fair)
{
	return list_first_entry(&fair->round, struct rbdma_flow, turn);
}

/* The entry whose turn it is, or NULL. It stays in the line. */
struct list_head *rbdma_fair_next(struct rbdma_fair *fair)
{
	return rbdma_fair_empty(fair) ? NULL :
					rbdma_fair_flow(fair)->entries.next;
}
EXPORT_SYMBOL_GPL(rbdma_fair_next);

/* Removes the entry that rbdma_fair_next() gives, and charges its disk. */
void rbdma_fair_take(struct rbdma_fair *fair, u32 bytes)
{
	struct rbdma_flow *flow = rbdma_fair_flow(fair);

	list_del(flow->entries.next);
	flow->allowance -= bytes;
	if (list_empty(&flow->entries))
		list_del(&flow->turn);
	while (!rbdma_fair_empty(fair) &&
	       (flow = rbdma_fair_flow(fair))->allowance <= 0) {
		flow->allowance += RBDMA_FAIR_TURN;
		list_move_tail(&flow->turn, &fair->round);
	}
}
EXPORT_SYMBOL_GPL(rbdma_fair_take);
