// SPDX-License-Identifier: GPL-2.0
/* A request's data, which is in the caller's pages or in the log's copy. */
#include <linux/highmem.h>

#include "request.h"

/* Calls @fn for each piece, none of which crosses a page. */
static void rbdma_data_for_each(struct rbdma_client_request *req,
				rbdma_page_fn_t *fn, void *arg)
{
	const struct rbdma_extent *extent = req->extent;
	struct req_iterator iter;
	struct bio_vec bvec;
	u32 at, end;

	if (!extent) {
		rq_for_each_segment(bvec, blk_mq_rq_from_pdu(req), iter)
			fn(&bvec, arg);
		return;
	}
	end = extent->skip + extent->length;
	for (at = extent->skip; at < end; at += bvec.bv_len) {
		bvec.bv_page = extent->copy->pages[at / PAGE_SIZE];
		bvec.bv_offset = offset_in_page(at);
		bvec.bv_len = min_t(u32, end - at, PAGE_SIZE - bvec.bv_offset);
		fn(&bvec, arg);
	}
}

/* Likewise, but a piece may span several pages that are contiguous. */
void rbdma_data_walk_ranges(struct rbdma_client_request *req,
			    rbdma_page_fn_t *fn, void *arg)
{
	struct req_iterator iter;
	struct bio_vec bvec;

	if (req->extent) {
		rbdma_data_for_each(req, fn, arg);
		return;
	}
	rq_for_each_bvec(bvec, blk_mq_rq_from_pdu(req), iter)
		fn(&bvec, arg);
}

/*
 * Most pieces are whole pages. Every architecture has tuned copy_page() for
 * those, whereas x86's memcpy() is a plain loop on many CPUs.
 */
static void rbdma_data_move(void *to, const void *from, u32 length)
{
	if (length == PAGE_SIZE && PAGE_ALIGNED(to) && PAGE_ALIGNED(from))
		copy_page(to, (void *)from);
	else
		memcpy(to, from, length);
}

static void rbdma_data_read(void *to, const struct bio_vec *bvec, u32 skip,
			    u32 length)
{
	void *from = kmap_local_page(bvec->bv_page);

	rbdma_data_move(to, from + bvec->bv_offset + skip, length);
	kunmap_local(from);
}

static void rbdma_data_from_page(const struct bio_vec *bvec, void *arg)
{
	char **to = arg;

	rbdma_data_read(*to, bvec, 0, bvec->bv_len);
	*to += bvec->bv_len;
}

void rbdma_data_gather(struct rbdma_client_request *req, void *to)
{
	rbdma_data_for_each(req, rbdma_data_from_page, &to);
}

static void rbdma_data_to_page(const struct bio_vec *bvec, void *arg)
{
	void *to = kmap_local_page(bvec->bv_page);
	const char **from = arg;

	rbdma_data_move(to + bvec->bv_offset, *from, bvec->bv_len);
	flush_dcache_page(bvec->bv_page);
	kunmap_local(to);
	*from += bvec->bv_len;
}

void rbdma_data_scatter(struct rbdma_client_request *req, const void *from)
{
	rbdma_data_for_each(req, rbdma_data_to_page, &from);
}

struct rbdma_data_cursor {
	struct rbdma_copy *copy;
	u32 at;
};

static void rbdma_data_to_copy(const struct bio_vec *bvec, void *arg)
{
	struct rbdma_data_cursor *cursor = arg;
	u32 done, part, offset;
	void *to;

	for (done = 0; done < bvec->bv_len; done += part) {
		offset = offset_in_page(cursor->at);
		part = min_t(u32, bvec->bv_len - done, PAGE_SIZE - offset);
		to = kmap_local_page(
			cursor->copy->pages[cursor->at / PAGE_SIZE]);
		rbdma_data_read(to + offset, bvec, done, part);
		kunmap_local(to);
		cursor->at += part;
	}
}

/*
 * Fills @copy from the pages of the block request. Call it before req->extent
 * is set, because from then on the request's data is read from that extent.
 */
void rbdma_data_copy(struct rbdma_client_request *req, struct rbdma_copy *copy)
{
	struct rbdma_data_cursor cursor = { .copy = copy };

	rbdma_data_for_each(req, rbdma_data_to_copy, &cursor);
}
