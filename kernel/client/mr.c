// SPDX-License-Identifier: GPL-2.0
/*
 * Registrations. Each gives the server one request's pages, in one direction,
 * on one queue. The key is dead before the pages are unmapped, and they are
 * unmapped before the request completes.
 */
#include <linux/highmem.h>
#include <linux/sched/mm.h>

#include "connection.h"
#include "main.h"
#include "request.h"

/* An idle pool keeps these, so that writeback goes on with no memory. */
#define RBDMA_MR_RESERVE 4
#define RBDMA_MR_IDLE (10 * HZ)
#define RBDMA_MR_RETRY (HZ / 20)

struct rbdma_mr {
	struct list_head node;
	struct ib_mr *ib;
	union {
		struct ib_reg_wr reg;
		struct ib_send_wr inv;
	};
	enum dma_data_direction dir;
	unsigned int nents, max_nents;
	unsigned int page_size;
	struct bio_vec head, tail; /* what rbdma_mr_pad() took out of sgl */
	struct scatterlist sgl[];
};

static struct rbdma_queue *rbdma_mr_queue(struct rbdma_mr_pool *pool)
{
	return &container_of(pool, struct rbdma_client_queue, mrs)->base;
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

static int rbdma_mr_grow(struct rbdma_mr_pool *pool)
{
	struct rbdma_mr *mr;
	int err;

	mr = kzalloc(struct_size(mr, sgl, pool->limits.segments),
		     GFP_KERNEL | __GFP_NOWARN);
	if (!mr)
		return -ENOMEM;
	mr->max_nents = pool->limits.segments;
	mr->page_size = pool->limits.page_size;
	sg_init_table(mr->sgl, mr->max_nents);
	mr->ib = ib_alloc_mr(rbdma_mr_queue(pool)->pd, IB_MR_TYPE_MEM_REG,
			     pool->limits.pages);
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

static void rbdma_mr_add_page(const struct bio_vec *bvec, void *arg)
{
	struct rbdma_mr *mr = arg;
	struct scatterlist *last;

	/* Bios merge where they meet inside a page; an IOMMU would part them. */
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

/* Puts a whole page, with a copy, in the place of a part of one. */
static int rbdma_mr_pad(struct scatterlist *sg, struct bio_vec *part)
{
	struct page *page;

	if (sg->length == PAGE_SIZE)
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
 * A bounce buffer for part of a page has an offset of its own, which leaves a
 * gap. Mapping all of that page would undo what others write to the rest of it.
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

/* -ENOMEM is worth another try. The disk's limits rule out other errors. */
static int rbdma_mr_map(struct rbdma_mr *mr, struct rbdma_client_request *req)
{
	struct ib_device *dev = req->queue->base.dev;
	int err;

	mr->nents = 0;
	mr->dir = req->type == RBDMA_READ ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
	rbdma_data_for_each(req, rbdma_mr_add_page, mr);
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
		.access = req->type == RBDMA_READ ?
				  IB_ACCESS_LOCAL_WRITE |
					  IB_ACCESS_REMOTE_WRITE :
				  IB_ACCESS_REMOTE_READ,
	};
	req->mr = mr;
	req->send.cap.rkey = mr->ib->rkey;
	req->send.cap.addr = mr->ib->iova + mr->head.bv_offset;
	req->send.wr = &mr->reg.wr;
	req->send.nr_wrs = 1;
	return 0;
}

/* Pushes waiting requests for as long as there are registrations for them. */
static void rbdma_mr_serve(struct rbdma_mr_pool *pool)
{
	struct rbdma_client_request *req;
	unsigned long delay = 0;
	struct rbdma_mr *mr;
	int err = 0;

	spin_lock_bh(&pool->lock);
	while (!err && pool->running && pool->nr_free &&
	       !list_empty(&pool->waiting)) {
		req = list_first_entry(&pool->waiting, typeof(*req), node);
		list_del(&req->node);
		mr = rbdma_mr_take(pool);
		spin_unlock_bh(&pool->lock);

		err = rbdma_mr_map(mr, req);
		if (err)
			rbdma_mr_give(pool, mr);
		else
			rbdma_queue_push(rbdma_mr_queue(pool), &req->send);
		if (err == -EINVAL)
			rbdma_request_settle(req, RBDMA_ERR_IO);

		spin_lock_bh(&pool->lock);
		if (err == -ENOMEM) {
			list_add(&req->node, &pool->waiting);
			delay = RBDMA_MR_RETRY;
		}
	}
	if (pool->running && !list_empty(&pool->waiting))
		mod_delayed_work(rbdma_io_wq, &pool->work, delay);
	spin_unlock_bh(&pool->lock);
}

static void rbdma_mr_work(struct work_struct *work)
{
	struct rbdma_mr_pool *pool =
		container_of(work, typeof(*pool), work.work);
	unsigned int noio = memalloc_noio_save();
	unsigned long delay = RBDMA_MR_IDLE;

	if (list_empty(&pool->waiting)) {
		if (time_after_eq(jiffies, pool->next_look)) {
			pool->next_look = jiffies + RBDMA_MR_IDLE;
			rbdma_mr_shrink(pool, max_t(int,
						    READ_ONCE(pool->nr_unused) -
							    RBDMA_MR_RESERVE,
						    0));
		}
	} else if (!READ_ONCE(pool->nr_free) && rbdma_mr_grow(pool)) {
		delay = RBDMA_MR_RETRY;
	} else {
		rbdma_mr_serve(pool);
		rbdma_queue_kick(rbdma_mr_queue(pool));
	}
	queue_delayed_work(rbdma_io_wq, &pool->work, delay);
	memalloc_noio_restore(noio);
}

/* Registers the request's pages and pushes it, now or when that can be done. */
void rbdma_mr_send(struct rbdma_client_request *req)
{
	struct rbdma_mr_pool *pool = &req->queue->mrs;

	spin_lock_bh(&pool->lock);
	list_add_tail(&req->node, &pool->waiting);
	spin_unlock_bh(&pool->lock);
	rbdma_mr_serve(pool);
}

/* The key is dead. The caller kicks the queue. */
void rbdma_mr_put(struct rbdma_client_request *req)
{
	struct rbdma_client_queue *queue = req->queue;

	rbdma_mr_unmap(req->mr, queue->base.dev);
	rbdma_mr_give(&queue->mrs, req->mr);
	req->mr = NULL;
	if (!list_empty(&queue->mrs.waiting))
		rbdma_mr_serve(&queue->mrs);
}

static void rbdma_mr_invalidated(struct rbdma_send *send, int err)
{
	struct rbdma_client_request *req =
		container_of(send, typeof(*req), send);
	struct rbdma_client_queue *queue = req->queue;

	/* The path is going down, and will send the request again. */
	if (err)
		return;
	rbdma_mr_put(req);
	rcu_read_lock();
	rbdma_request_settle(req, req->status);
	rbdma_connection_kick(queue->path->conn, queue->index);
	rcu_read_unlock();
}

/* Kills a key that the reply did not, and then settles the request. */
void rbdma_mr_invalidate(struct rbdma_client_request *req)
{
	struct rbdma_mr *mr = req->mr;

	mr->inv = (struct ib_send_wr){
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = mr->ib->rkey,
	};
	req->send.cap.type = 0;
	req->send.wr = &mr->inv;
	req->send.done = rbdma_mr_invalidated;
	rbdma_queue_push(&req->queue->base, &req->send);
}

/* For a stopped queue, whose keys are in no known state. It sleeps. */
void rbdma_mr_destroy(struct rbdma_client_request *req)
{
	ib_dereg_mr(req->mr->ib);
	rbdma_mr_unmap(req->mr, req->queue->base.dev);
	kfree(req->mr);
	req->mr = NULL;
}

void rbdma_mr_pool_init(struct rbdma_mr_pool *mrs)
{
	INIT_DELAYED_WORK(&mrs->work, rbdma_mr_work);
	/* lockdep names the lock after this text, and workqueues have a &pool->lock. */
	spin_lock_init(&mrs->lock);
	INIT_LIST_HEAD(&mrs->free);
	INIT_LIST_HEAD(&mrs->waiting);
}

/* Finds what the card of an open queue can register. */
int rbdma_mr_pool_measure(struct rbdma_mr_pool *pool)
{
	struct rbdma_queue *base = rbdma_mr_queue(pool);
	struct ib_device *dev = base->dev;
	u64 page_sizes = dev->attrs.page_size_cap;

	/*
	 * Soft devices, whatever they report, may take each page of a key for
	 * one of the kernel's. And bounce buffers keep only the kernel's pages
	 * aligned, so smaller ones would leave gaps.
	 */
	if (ib_uses_virt_dma(dev) ||
	    dma_max_mapping_size(dev->dma_device) != SIZE_MAX)
		page_sizes &= PAGE_SIZE;
	if (!rbdma_mr_limits_init(&pool->limits, page_sizes,
				  dev->attrs.max_fast_reg_page_list_len))
		return rbdma_queue_fail_with(
			base, -EMEDIUMTYPE,
			"page_size_cap %#llx, %u pages in a key",
			dev->attrs.page_size_cap,
			dev->attrs.max_fast_reg_page_list_len);
	return 0;
}

int rbdma_mr_pool_start(struct rbdma_mr_pool *pool)
{
	int err = 0;

	pool->next_look = jiffies;
	pool->running = true;
	while (!err && pool->nr_free < RBDMA_MR_RESERVE)
		err = rbdma_mr_grow(pool);
	return rbdma_queue_check_verb(rbdma_mr_queue(pool), "ib_alloc_mr", err);
}

/* Requests that wait here are still their disks', which take them back. */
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
