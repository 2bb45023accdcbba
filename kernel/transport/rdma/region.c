// SPDX-License-Identifier: GPL-2.0
/*
 * A host's regions, which are fast registrations. Each gives the server the pages
 * of one request, in one direction, on one queue.
 *
 * They end in a fixed order. First the rkey is invalidated, so that the server
 * can no longer reach the pages. Then the pages are unmapped, which for a bounce
 * buffer also copies what was read. Only then may the request complete, since
 * its caller is free to reuse the pages at once.
 */
#include <linux/highmem.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "transport/rdma/mr_limits.h"
#include "transport/rdma/rdma.h"

/* An idle pool keeps this many, so that writeback needs no free memory. */
#define RBDMA_MR_RESERVE 4
#define RBDMA_MR_IDLE (10 * HZ)
#define RBDMA_MR_RETRY (HZ / 20)

struct rbdma_mr {
	struct rbdma_rdma_chain chain;
	struct rbdma_rdma_queue *rq;
	struct list_head node;
	struct ib_mr *ib;
	union {
		struct ib_reg_wr reg;
		struct ib_send_wr inv;
	};
	enum dma_data_direction dir;
	unsigned int nents, max_nents;
	unsigned int page_size;
	u32 max_run; /* the most bytes in one entry of sgl */
	struct bio_vec head, tail; /* what rbdma_mr_pad() took out of sgl */
	struct scatterlist sgl[];
};

static struct rbdma_rdma_queue *rbdma_mr_queue(struct rbdma_mr_pool *pool)
{
	return container_of(pool, struct rbdma_rdma_queue, mrs);
}

static struct rbdma_mr *rbdma_mr_of(const struct rbdma_send *send)
{
	return container_of(send->priv, struct rbdma_mr, chain);
}

static void rbdma_mr_give(struct rbdma_mr_pool *pool, struct rbdma_mr *mr)
{
	spin_lock_bh(&pool->lock);
	list_add(&mr->node, &pool->free);
	pool->nr_free++;
	spin_unlock_bh(&pool->lock);
}

static struct rbdma_mr *rbdma_mr_take(struct rbdma_mr_pool *pool)
{
	struct rbdma_mr *mr = list_first_entry(&pool->free, typeof(*mr), node);

	lockdep_assert_held(&pool->lock);
	list_del(&mr->node);
	pool->nr_unused = min(pool->nr_unused, --pool->nr_free);
	return mr;
}

bool rbdma_rdma_may_bounce(struct ib_device *dev)
{
	return !ib_uses_virt_dma(dev) &&
	       dma_max_mapping_size(dev->dma_device) != SIZE_MAX;
}

/* Bounce buffers are scarce, and a single page is the easiest to find there. */
static u32 rbdma_mr_max_run(struct ib_device *dev)
{
	if (rbdma_rdma_may_bounce(dev))
		return PAGE_SIZE;
	return max_t(u32, ib_dma_max_seg_size(dev) & PAGE_MASK, PAGE_SIZE);
}

static int rbdma_mr_grow(struct rbdma_mr_pool *pool)
{
	struct rbdma_rdma_queue *rq = rbdma_mr_queue(pool);
	const struct rbdma_region_limits *limits = &rq->queue->limits;
	struct rbdma_mr *mr;
	int err;

	mr = kzalloc(struct_size(mr, sgl, limits->segments),
		     GFP_KERNEL | __GFP_NOWARN);
	if (!mr)
		return -ENOMEM;
	mr->rq = rq;
	mr->max_nents = limits->segments;
	mr->page_size = limits->page_size;
	mr->max_run = rbdma_mr_max_run(rq->dev);
	sg_init_table(mr->sgl, mr->max_nents);
	mr->ib = ib_alloc_mr(rq->pd, IB_MR_TYPE_MEM_REG, limits->pages);
	err = PTR_ERR_OR_ZERO(mr->ib);
	if (err)
		kfree(mr);
	else
		rbdma_mr_give(pool, mr);
	return err;
}

static void rbdma_mr_shrink(struct rbdma_mr_pool *pool, unsigned int count)
{
	struct rbdma_mr *mr, *next;
	LIST_HEAD(spare);

	spin_lock_bh(&pool->lock);
	for (; count && pool->nr_free; count--)
		list_add(&rbdma_mr_take(pool)->node, &spare);
	pool->nr_unused = pool->nr_free;
	spin_unlock_bh(&pool->lock);
	list_for_each_entry_safe(mr, next, &spare, node) {
		ib_dereg_mr(mr->ib);
		kfree(mr);
	}
}

static void rbdma_mr_add_entry(struct rbdma_mr *mr, const struct bio_vec *bvec)
{
	struct scatterlist *last;

	/*
	 * Two bios of a request may meet inside a page. They must become one
	 * entry, or an IOMMU would map them apart and so leave a gap.
	 */
	if (mr->nents && mr->nents <= mr->max_nents) {
		last = &mr->sgl[mr->nents - 1];
		if (sg_page(last) == bvec->bv_page &&
		    last->offset + last->length == bvec->bv_offset) {
			last->length += bvec->bv_len;
			return;
		}
	}
	if (mr->nents < mr->max_nents) {
		sg_unmark_end(&mr->sgl[mr->nents]);
		sg_set_page(&mr->sgl[mr->nents], bvec->bv_page, bvec->bv_len,
			    bvec->bv_offset);
	}
	mr->nents++;
}

/*
 * Whole pages in a row become one entry, which is much cheaper to map than one
 * for each. Part of a page stays an entry of its own, for rbdma_mr_pad().
 */
static void rbdma_mr_add_range(const struct bio_vec *range, void *arg)
{
	u32 at = range->bv_offset, end = at + range->bv_len;
	unsigned long pfn = page_to_pfn(range->bv_page);
	struct rbdma_mr *mr = arg;
	struct bio_vec entry;

	for (; at < end; at += entry.bv_len) {
		u32 left = end - at;

		entry.bv_page = pfn_to_page(pfn + at / PAGE_SIZE);
		entry.bv_offset = offset_in_page(at);
		if (entry.bv_offset || left < PAGE_SIZE)
			entry.bv_len =
				min_t(u32, left, PAGE_SIZE - entry.bv_offset);
		else
			entry.bv_len =
				min_t(u32, left & PAGE_MASK, mr->max_run);
		rbdma_mr_add_entry(mr, &entry);
	}
}

/* Replaces an entry that is part of a page by a whole page with a copy of it. */
static int rbdma_mr_pad(struct scatterlist *sg, struct bio_vec *part)
{
	struct page *page;

	if (sg->length >= PAGE_SIZE)
		return 0;
	page = alloc_page(GFP_ATOMIC | __GFP_ZERO | __GFP_NOWARN);
	if (!page)
		return -ENOMEM;
	part->bv_page = sg_page(sg);
	part->bv_offset = sg->offset;
	part->bv_len = sg->length;
	memcpy_page(page, sg->offset, sg_page(sg), sg->offset, sg->length);
	sg_set_page(sg, page, PAGE_SIZE, 0);
	return 0;
}

static void rbdma_mr_unpad(struct scatterlist *sg, struct bio_vec *part,
			   enum dma_data_direction dir)
{
	if (!part->bv_page)
		return;
	if (dir == DMA_FROM_DEVICE)
		memcpy_page(part->bv_page, part->bv_offset, sg_page(sg),
			    part->bv_offset, part->bv_len);
	__free_page(sg_page(sg));
	*part = (struct bio_vec){};
}

static void rbdma_mr_unpad_ends(struct rbdma_mr *mr)
{
	rbdma_mr_unpad(&mr->sgl[0], &mr->head, mr->dir);
	rbdma_mr_unpad(&mr->sgl[mr->nents - 1], &mr->tail, mr->dir);
}

static void rbdma_mr_unmap(struct rbdma_mr *mr, struct ib_device *dev)
{
	ib_dma_unmap_sg(dev, mr->sgl, mr->nents, mr->dir);
	rbdma_mr_unpad_ends(mr);
}

static int rbdma_mr_map_pages(struct rbdma_mr *mr, struct ib_device *dev)
{
	int mapped = ib_dma_map_sg(dev, mr->sgl, mr->nents, mr->dir);

	if (!mapped)
		return -ENOMEM;
	if (ib_map_mr_sg(mr->ib, mr->sgl, mapped, NULL, mr->page_size) ==
	    mapped)
		return 0;
	ib_dma_unmap_sg(dev, mr->sgl, mr->nents, mr->dir);
	return -EINVAL;
}

/*
 * A bounce buffer for part of a page has an offset of its own, which leaves a gap
 * that cannot be registered. Mapping all of the caller's page is no cure, since
 * the unmap would overwrite what others have written to the rest of it. So the
 * first and the last entry go through whole pages of our own.
 */
static int rbdma_mr_map_padded(struct rbdma_mr *mr, struct ib_device *dev)
{
	int err = rbdma_mr_pad(&mr->sgl[0], &mr->head);

	if (!err)
		err = rbdma_mr_pad(&mr->sgl[mr->nents - 1], &mr->tail);
	if (!err)
		err = rbdma_mr_map_pages(mr, dev);
	if (err)
		rbdma_mr_unpad_ends(mr);
	return err;
}

/* -ENOMEM is worth another try. The queue's limits rule out other errors. */
static int rbdma_mr_map(struct rbdma_mr *mr, struct rbdma_send *send)
{
	bool read = rbdma_opcode(send->cap.type)->data_in;
	struct ib_device *dev = mr->rq->dev;
	int err;

	mr->nents = 0;
	mr->dir = read ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
	mr->rq->queue->ops->for_each_page(send, rbdma_mr_add_range, mr);
	if (WARN_ON_ONCE(mr->nents > mr->max_nents))
		return -EINVAL;
	sg_mark_end(&mr->sgl[mr->nents - 1]);

	err = rbdma_mr_map_pages(mr, dev);
	if (err == -EINVAL && mr->page_size == PAGE_SIZE)
		err = rbdma_mr_map_padded(mr, dev);
	WARN_ON_ONCE(err == -EINVAL);
	if (err)
		return err;

	ib_update_fast_reg_key(mr->ib, ib_inc_rkey(mr->ib->rkey));
	mr->reg = (struct ib_reg_wr){
		.wr.opcode = IB_WR_REG_MR,
		.mr = mr->ib,
		.key = mr->ib->rkey,
		.access = read ? IB_ACCESS_LOCAL_WRITE |
					  IB_ACCESS_REMOTE_WRITE :
				 IB_ACCESS_REMOTE_READ,
	};
	mr->chain.first = &mr->reg.wr;
	send->priv = &mr->chain;
	send->slots = 1;
	send->cap.rkey = mr->ib->rkey;
	send->cap.addr = mr->ib->iova + mr->head.bv_offset;
	return 0;
}

/* Pushes waiting sends for as long as there are registrations for them. */
static void rbdma_mr_serve(struct rbdma_mr_pool *pool)
{
	struct rbdma_queue *queue = rbdma_mr_queue(pool)->queue;
	unsigned long delay = 0;
	struct rbdma_send *send;
	struct rbdma_mr *mr;
	int err = 0;

	spin_lock_bh(&pool->lock);
	while (!err && pool->running && pool->nr_free &&
	       !list_empty(&pool->waiting)) {
		send = list_first_entry(&pool->waiting, typeof(*send), link);
		list_del(&send->link);
		mr = rbdma_mr_take(pool);
		spin_unlock_bh(&pool->lock);

		err = rbdma_mr_map(mr, send);
		if (err)
			rbdma_mr_give(pool, mr);
		else
			rbdma_queue_push(queue, send);
		if (err == -EINVAL)
			queue->ops->revoked(send, err);

		spin_lock_bh(&pool->lock);
		if (err == -ENOMEM) {
			list_add(&send->link, &pool->waiting);
			delay = RBDMA_MR_RETRY;
		}
	}
	if (pool->running && !list_empty(&pool->waiting))
		mod_delayed_work(pool->wq, &pool->work, delay);
	spin_unlock_bh(&pool->lock);
}

/* Grows the pool while sends wait, and frees what has long been unused. */
static void rbdma_mr_work(struct work_struct *work)
{
	struct rbdma_mr_pool *pool =
		container_of(work, typeof(*pool), work.work);
	unsigned int noio = memalloc_noio_save();
	unsigned long delay = RBDMA_MR_IDLE;

	if (list_empty(&pool->waiting)) {
		if (time_after_eq(jiffies, pool->next_shrink)) {
			pool->next_shrink = jiffies + RBDMA_MR_IDLE;
			rbdma_mr_shrink(pool, max_t(int,
						    READ_ONCE(pool->nr_unused) -
							    RBDMA_MR_RESERVE,
						    0));
		}
	} else if (!READ_ONCE(pool->nr_free) && rbdma_mr_grow(pool)) {
		delay = RBDMA_MR_RETRY;
	} else {
		rbdma_mr_serve(pool);
		rbdma_queue_kick(rbdma_mr_queue(pool)->queue);
	}
	queue_delayed_work(pool->wq, &pool->work, delay);
	memalloc_noio_restore(noio);
}

void rbdma_rdma_expose(struct rbdma_queue *queue, struct rbdma_send *send)
{
	struct rbdma_rdma_queue *rq = queue->priv;

	spin_lock_bh(&rq->mrs.lock);
	list_add_tail(&send->link, &rq->mrs.waiting);
	spin_unlock_bh(&rq->mrs.lock);
	rbdma_mr_serve(&rq->mrs);
}

/* The rkey must be invalid. This may push another send, for the owner to kick. */
static void rbdma_mr_put(struct rbdma_send *send)
{
	struct rbdma_mr *mr = rbdma_mr_of(send);
	struct rbdma_mr_pool *pool = &mr->rq->mrs;

	send->priv = NULL;
	rbdma_mr_unmap(mr, mr->rq->dev);
	rbdma_mr_give(pool, mr);
	if (!list_empty(&pool->waiting))
		rbdma_mr_serve(pool);
}

static void rbdma_mr_invalidated(struct rbdma_send *send, int err)
{
	struct rbdma_queue *queue = rbdma_mr_of(send)->rq->queue;

	/* The queue is being stopped, and its owner will discard the region. */
	if (err)
		return;
	rbdma_mr_put(send);
	queue->ops->revoked(send, 0);
}

/*
 * Whether the frame that is being read has invalidated the rkey of @send.
 *
 * A peer can guess an rkey, and try to invalidate it before the card has
 * registered it. InfiniBand and RoCE fail that, since the registration still has
 * its last rkey. So there the peer's invalidation always counts, even if it
 * overtakes the completion of our SEND, and no LOCAL_INV ever meets an invalid
 * rkey, for which a card may fail the queue. iWARP lets both sides invalidate an
 * rkey that is not valid. There it counts only once the frame behind the
 * registration has completed, and a second invalidation does no harm.
 */
static bool rbdma_mr_take_invalidation(struct rbdma_rdma_queue *rq,
				       const struct rbdma_send *send)
{
	if (!rq->invalidated || rq->invalidated_rkey != send->cap.rkey)
		return false;
	rq->invalidated = false;
	return !rq->iwarp || (s32)(rq->queue->tx_done - send->frame) >= 0;
}

bool rbdma_rdma_revoke(struct rbdma_queue *queue, struct rbdma_send *send,
		       bool succeeded)
{
	struct rbdma_mr *mr = rbdma_mr_of(send);

	if (rbdma_mr_take_invalidation(mr->rq, send)) {
		rbdma_mr_put(send);
		return true;
	}
	/* The send is pushed once more, as a LOCAL_INV with no capsule. */
	mr->inv = (struct ib_send_wr){
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = mr->ib->rkey,
	};
	mr->chain.first = &mr->inv;
	send->cap.type = 0;
	send->done = rbdma_mr_invalidated;
	rbdma_queue_push(queue, send);
	return false;
}

/* On a stopped queue the rkey may or may not be valid, so it is not reused. */
void rbdma_rdma_discard(struct rbdma_queue *queue, struct rbdma_send *send)
{
	struct rbdma_mr *mr = rbdma_mr_of(send);

	ib_dereg_mr(mr->ib);
	rbdma_mr_unmap(mr, mr->rq->dev);
	kfree(mr);
	send->priv = NULL;
}

void rbdma_mr_pool_init(struct rbdma_mr_pool *mrs)
{
	INIT_DELAYED_WORK(&mrs->work, rbdma_mr_work);
	/* lockdep names a lock by this text, and "&pool->lock" is a workqueue's. */
	spin_lock_init(&mrs->lock);
	INIT_LIST_HEAD(&mrs->free);
	INIT_LIST_HEAD(&mrs->waiting);
}

/* Sets the queue's limits to what its card can register. */
int rbdma_mr_pool_measure(struct rbdma_rdma_queue *rq)
{
	struct ib_device *dev = rq->dev;
	u64 page_sizes = dev->attrs.page_size_cap;

	/*
	 * Soft devices, whatever they report, may take each page of a region for
	 * one of the kernel's. And bounce buffers keep only the kernel's pages
	 * aligned, so smaller ones would leave gaps.
	 */
	if (ib_uses_virt_dma(dev) || rbdma_rdma_may_bounce(dev))
		page_sizes &= PAGE_SIZE;
	if (!rbdma_mr_limits_init(&rq->queue->limits, page_sizes,
				  dev->attrs.max_fast_reg_page_list_len))
		return rbdma_queue_fail_with(
			rq->queue, -EMEDIUMTYPE,
			"page_size_cap %#llx, %u pages in a key",
			dev->attrs.page_size_cap,
			dev->attrs.max_fast_reg_page_list_len);
	return 0;
}

int rbdma_mr_pool_start(struct rbdma_mr_pool *pool)
{
	int err = 0;

	pool->next_shrink = jiffies;
	pool->running = true;
	while (!err && pool->nr_free < RBDMA_MR_RESERVE)
		err = rbdma_mr_grow(pool);
	return rbdma_rdma_check_verb(rbdma_mr_queue(pool), "ib_alloc_mr", err);
}

/*
 * Stops handing out registrations. The sends that still wait for one get no
 * callback, because their owner takes them back when the queue has stopped.
 */
void rbdma_mr_pool_stop(struct rbdma_mr_pool *pool)
{
	spin_lock_bh(&pool->lock);
	pool->running = false;
	spin_unlock_bh(&pool->lock);
	cancel_delayed_work_sync(&pool->work);
}

void rbdma_mr_pool_empty(struct rbdma_mr_pool *pool)
{
	INIT_LIST_HEAD(&pool->waiting);
	rbdma_mr_shrink(pool, UINT_MAX);
}
