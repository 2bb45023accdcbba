/* SPDX-License-Identifier: GPL-2.0 */
/* How large a request fits in one registration; also for userspace. */
#ifndef RBDMA_RDMA_MR_LIMITS_H
#define RBDMA_RDMA_MR_LIMITS_H

#include "transport/limits.h"

/*
 * Prefers a guest's page size, since the block layer splits a request at every
 * gap that is not on a page boundary. Returns false if the card cannot be used.
 */
static inline bool rbdma_mr_limits_init(struct rbdma_region_limits *limits,
					u64 page_sizes, u32 card_pages)
{
	u32 size = page_sizes & RBDMA_GUEST_PAGE_SIZE ? RBDMA_GUEST_PAGE_SIZE :
							PAGE_SIZE;
	/*
	 * With the kernel's page size, the limit on segments bounds the pages.
	 * With a smaller one, only the limit on bytes does, and a request that
	 * begins inside a page touches one page more.
	 */
	u32 spare = size < PAGE_SIZE;
	u32 pages = RBDMA_MAX_PAGES + spare;

	if (pages > card_pages)
		pages = card_pages;
	if (!(page_sizes & size) || pages < PAGE_SIZE / size + spare)
		return false;
	limits->page_size = size;
	limits->pages = pages;
	limits->segments = pages - spare;
	limits->bytes = limits->segments * size;
	if (limits->bytes > RBDMA_MAX_TRANSFER)
		limits->bytes = RBDMA_MAX_TRANSFER;
	return true;
}

#endif
