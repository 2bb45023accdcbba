/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_BUFFER_H
#define RBDMA_BUFFER_H

#include <linux/mm.h>
#include <linux/sizes.h>

#include "proto/wire.h"

/*
 * A frame is allocated in chunks, because a ZFS server's memory is fragmented,
 * and 32 KiB is the largest size for which the page allocator tries hard. Every
 * card can gather a frame from two pieces.
 */
#define RBDMA_CHUNK_SIZE (PAGE_SHIFT > 15 ? RBDMA_FRAME_SIZE : SZ_32K)
#define RBDMA_CHUNKS (RBDMA_FRAME_SIZE / RBDMA_CHUNK_SIZE)

/**
 * struct rbdma_buffer - the memory of one frame
 * @data: all of it, contiguous for the CPU
 * @chunks: the same memory, in the pieces that a device sees
 * @priv: the transport's mapping of it
 *
 * Two buffers that are for receiving may swap all three, while neither is posted.
 */
struct rbdma_buffer {
	void *data;
	struct page *chunks[RBDMA_CHUNKS];
	void *priv;
};

int rbdma_buffer_alloc(struct rbdma_buffer *buf, int node, gfp_t gfp);
void rbdma_buffer_free(struct rbdma_buffer *buf);

#endif
