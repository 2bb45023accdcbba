/* SPDX-License-Identifier: GPL-2.0 */
/* How much data a transport takes in one request. Also for userspace tests. */
#ifndef RBDMA_TRANSPORT_LIMITS_H
#define RBDMA_TRANSPORT_LIMITS_H

#include <linux/types.h>

/* The most pages in one region. It is siw's limit, and is within mlx4's. */
#define RBDMA_MAX_PAGES 256
/* Guests align their buffers to this, whatever the size of the host's pages. */
#define RBDMA_GUEST_PAGE_SIZE 4096
/* The most bytes that one request reads or writes. */
#define RBDMA_MAX_TRANSFER (RBDMA_MAX_PAGES * RBDMA_GUEST_PAGE_SIZE)

/**
 * struct rbdma_region_limits - the largest request that fits in one region
 * @page_size: a request's memory may have gaps only at multiples of this. It is 0
 *	if gaps may be anywhere.
 * @pages: how many pages of that size a region has room for
 * @segments: the most pieces in a request, each within one kernel page
 * @bytes: the most bytes in a request
 */
struct rbdma_region_limits {
	u32 page_size;
	u32 pages;
	u32 segments;
	u32 bytes;
};

#endif
