// SPDX-License-Identifier: GPL-2.0
/* The memory that frames are built and received in. */
#include <linux/highmem.h>
#include <linux/vmalloc.h>

#include "transport/buffer.h"

#define RBDMA_CHUNK_PAGES DIV_ROUND_UP(RBDMA_CHUNK_SIZE, PAGE_SIZE)

/* Safe to repeat after a failure, and a no-op after a success. */
int rbdma_buffer_alloc(struct rbdma_buffer *buf, int node, gfp_t gfp)
{
	const unsigned int order = get_order(RBDMA_CHUNK_SIZE);
	struct page *pages[RBDMA_CHUNKS * RBDMA_CHUNK_PAGES];
	unsigned int i, j;

	if (buf->data)
		return 0;
	/* Zeroed, because the padding between payloads goes on the wire. */
	gfp |= __GFP_COMP | __GFP_ZERO | __GFP_NOWARN;
	for (i = 0; i < RBDMA_CHUNKS; i++) {
		if (!buf->chunks[i])
			buf->chunks[i] = alloc_pages_node(node, gfp, order);
		if (!buf->chunks[i])
			return -ENOMEM;
		for (j = 0; j < RBDMA_CHUNK_PAGES; j++)
			pages[i * RBDMA_CHUNK_PAGES + j] = buf->chunks[i] + j;
	}
	buf->data = vmap(pages, ARRAY_SIZE(pages), VM_MAP, PAGE_KERNEL);
	return buf->data ? 0 : -ENOMEM;
}

void rbdma_buffer_free(struct rbdma_buffer *buf)
{
	unsigned int i;

	vunmap(buf->data);
	for (i = 0; i < RBDMA_CHUNKS; i++)
		if (buf->chunks[i])
			put_page(buf->chunks[i]);
	memset(buf, 0, sizeof(*buf));
}

/* rbdma_buffer_unmap() is needed after a failure too. */
int rbdma_buffer_map(struct rbdma_buffer *buf, struct ib_pd *pd,
		     enum dma_data_direction dir)
{
	buf->dir = dir;
	for (; buf->nr_mapped < RBDMA_CHUNKS; buf->nr_mapped++) {
		struct ib_sge *sge = &buf->sges[buf->nr_mapped];

		sge->addr = ib_dma_map_page(pd->device,
					    buf->chunks[buf->nr_mapped], 0,
					    RBDMA_CHUNK_SIZE, dir);
		if (ib_dma_mapping_error(pd->device, sge->addr))
			return -ENOMEM;
		sge->length = RBDMA_CHUNK_SIZE;
		sge->lkey = pd->local_dma_lkey;
	}
	return 0;
}

void rbdma_buffer_unmap(struct rbdma_buffer *buf, struct ib_device *dev)
{
	while (buf->nr_mapped)
		ib_dma_unmap_page(dev, buf->sges[--buf->nr_mapped].addr,
				  RBDMA_CHUNK_SIZE, buf->dir);
}

void rbdma_buffer_for_cpu(struct rbdma_buffer *buf, struct ib_device *dev,
			  u32 length)
{
	struct ib_sge *sge = buf->sges;
	u32 left, part;

	for (left = length; left; left -= part, sge++) {
		part = min_t(u32, left, RBDMA_CHUNK_SIZE);
		ib_dma_sync_single_for_cpu(dev, sge->addr, part, buf->dir);
	}
	invalidate_kernel_vmap_range(buf->data, length);
}

/* Returns how many SGEs @length takes. A send buffer's are cut to it. */
int rbdma_buffer_for_device(struct rbdma_buffer *buf, struct ib_device *dev,
			    u32 length)
{
	struct ib_sge *sge = buf->sges;
	u32 left, part;

	flush_kernel_vmap_range(buf->data, length);
	for (left = length; left; left -= part, sge++) {
		part = min_t(u32, left, RBDMA_CHUNK_SIZE);
		ib_dma_sync_single_for_device(dev, sge->addr, part, buf->dir);
		if (buf->dir == DMA_TO_DEVICE)
			sge->length = part;
	}
	return sge - buf->sges;
}
