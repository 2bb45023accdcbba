/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_BUFFER_H
#define RBDMA_BUFFER_H

#include <linux/sizes.h>
#include <rdma/ib_verbs.h>

#include "proto/wire.h"

/*
 * 32 KiB is the largest size for which the page allocator tries hard, and a
 * ZFS server's memory is fragmented. Every card has two SGEs to spare.
 */
#define RBDMA_CHUNK_SIZE (PAGE_SHIFT > 15 ? RBDMA_FRAME_SIZE : SZ_32K)
#define RBDMA_CHUNKS (RBDMA_FRAME_SIZE / RBDMA_CHUNK_SIZE)

/* Room for one frame: in chunks for the card, and contiguous for the CPU. */
struct rbdma_buffer {
	void *data;
	struct page *chunks[RBDMA_CHUNKS];
	struct ib_sge sges[RBDMA_CHUNKS];
	unsigned int nr_mapped;
	enum dma_data_direction dir;
};

int rbdma_buffer_alloc(struct rbdma_buffer *buf, int node, gfp_t gfp);
void rbdma_buffer_free(struct rbdma_buffer *buf);
int rbdma_buffer_map(struct rbdma_buffer *buf, struct ib_pd *pd,
		     enum dma_data_direction dir);
void rbdma_buffer_unmap(struct rbdma_buffer *buf, struct ib_device *dev);
void rbdma_buffer_for_cpu(struct rbdma_buffer *buf, struct ib_device *dev,
			  u32 length);
int rbdma_buffer_for_device(struct rbdma_buffer *buf, struct ib_device *dev,
			    u32 length);

#endif
