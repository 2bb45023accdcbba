// SPDX-License-Identifier: GPL-2.0
/* The memory that frames are built and received in. */
#include <linux/vmalloc.h>

#include "transport/buffer.h"

#define RBDMA_CHUNK_PAGES DIV_ROUND_UP(RBDMA_CHUNK_SIZE, PAGE_SIZE)

/*
 * Allocates a frame's memory. After a failure @buf keeps the chunks that it
 * got, and a second call adds the rest.
 */
int rbdma_buffer_alloc(struct rbdma_buffer *buf, int node, gfp_t gfp)
{
	const unsigned int order = get_order(RBDMA_CHUNK_SIZE);
	struct page *pages[RBDMA_CHUNKS * RBDMA_CHUNK_PAGES];
	unsigned int i, j;

	if (buf->data)
		return 0;
	/* The memory is zeroed, since the padding between payloads is sent too. */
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
	buf->data = NULL;
	memset(buf->chunks, 0, sizeof(buf->chunks));
}
