/* SPDX-License-Identifier: GPL-2.0 */
/* How large a request fits in one registration; also for userspace. */
#ifndef RBDMA_CLIENT_MR_LIMITS_H
#define RBDMA_CLIENT_MR_LIMITS_H

#include <linux/types.h>

/* The most that one request registers: siw's limit, and within mlx4's. */
#define RBDMA_MAX_PAGES 256
/* Guests align their buffers to this, whatever the size of the host's pages. */
#define RBDMA_GUEST_PAGE_SIZE 4096
#define RBDMA_MAX_REGISTERED (RBDMA_MAX_PAGES * RBDMA_GUEST_PAGE_SIZE)

/**
 * struct rbdma_mr_limits - what one card can register for one request
 * @page_size: of a registration. A request has gaps only at multiples of this.
 * @pages: how many of those a registration has room for
 * @segments: the most pieces in a request, each within one of the kernel's pages
 * @bytes: the largest request
 */
struct rbdma_mr_limits {
	u32 page_size;
	u32 pages;
	u32 segments;
	u32 bytes;
};

/*
 * Prefers a guest's page size, since the block layer splits a request at every
 * gap that is not on a page boundary. Returns false if the card cannot be used.
 */
static inline bool rbdma_mr_limits_init(struct rbdma_mr_limits *limits,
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
	if (limits->bytes > RBDMA_MAX_REGISTERED)
		limits->bytes = RBDMA_MAX_REGISTERED;
	return true;
}

#endif
