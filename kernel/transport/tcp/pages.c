// SPDX-License-Identifier: GPL-2.0
/* Lists the pages of a transfer, in the form that a socket takes. */
#include <linux/slab.h>

#include "transport/tcp/tcp.h"

/* The list is kept across a close, so that a reconnect needs no memory for it. */
int rbdma_tcp_pages_alloc(struct rbdma_tcp_pages *pages, int node)
{
	if (!pages->bvecs)
		pages->bvecs = kmalloc_array_node(RBDMA_MAX_PAGES,
						  sizeof(*pages->bvecs),
						  GFP_KERNEL, node);
	return pages->bvecs ? 0 : -ENOMEM;
}

static phys_addr_t rbdma_tcp_bvec_start(const struct bio_vec *bvec)
{
	return PFN_PHYS(page_to_pfn(bvec->bv_page)) + bvec->bv_offset;
}

/* A file system may give us memory from kmalloc(), which has no reference count. */
static bool rbdma_tcp_bvec_shareable(const struct bio_vec *bvec)
{
	unsigned long pfn = PHYS_PFN(rbdma_tcp_bvec_start(bvec));
	unsigned long end = PFN_UP(rbdma_tcp_bvec_start(bvec) + bvec->bv_len);

	for (; pfn < end; pfn++)
		if (!sendpage_ok(pfn_to_page(pfn)))
			return false;
	return true;
}

static void rbdma_tcp_pages_add(const struct bio_vec *bvec, void *arg)
{
	phys_addr_t start = rbdma_tcp_bvec_start(bvec);
	struct rbdma_tcp_pages *pages = arg;
	struct bio_vec *last;

	pages->length += bvec->bv_len;
	pages->copy = pages->copy || !rbdma_tcp_bvec_shareable(bvec);

	/* The limit on segments counts two bios that meet inside a page as one. */
	if (offset_in_page(start) && pages->nr_bvecs &&
	    pages->nr_bvecs <= RBDMA_MAX_PAGES) {
		last = &pages->bvecs[pages->nr_bvecs - 1];
		if (rbdma_tcp_bvec_start(last) + last->bv_len == start) {
			last->bv_len += bvec->bv_len;
			return;
		}
	}
	if (pages->nr_bvecs < RBDMA_MAX_PAGES)
		pages->bvecs[pages->nr_bvecs] = *bvec;
	pages->nr_bvecs++;
}

/* Begins the transfer of @send's data. @pages is the sender's or the receiver's. */
int rbdma_tcp_pages_load(struct rbdma_tcp_queue *tq,
			 struct rbdma_tcp_pages *pages, struct rbdma_send *send)
{
	bool sending = pages == &tq->tx.pages;

	pages->send = send;
	pages->nr_bvecs = 0;
	pages->length = 0;
	/* A socket always copies what it has received. */
	pages->copy = !sending || send->from_reserve;
	tq->queue->ops->for_each_page(send, rbdma_tcp_pages_add, pages);
	if (WARN_ON_ONCE(pages->nr_bvecs > RBDMA_MAX_PAGES))
		return rbdma_queue_fail_with(tq->queue, -ENOTSOCK,
					     "a request has %u pieces",
					     pages->nr_bvecs);

	iov_iter_bvec(&pages->iter, sending ? WRITE : READ, pages->bvecs,
		      pages->nr_bvecs, pages->length);
	return 0;
}
