// SPDX-License-Identifier: GPL-2.0
/*
 * Memory for requests is allocated on demand, with a small reserve behind it.
 *
 * Each disk's window bounds its inline data. Large I/O is bounded here, by a
 * budget for each worker and a total for the server. A worker that holds
 * nothing may always take one request, even past the total. Otherwise exports
 * with hung devices could use up the total, and stall all the others.
 */
#include <linux/mempool.h>
#include <linux/module.h>

#include "common/usage.h"
#include "host.h"
#include "memory.h"
#include "request.h"
#include "server.h"

#define RBDMA_BUDGET_BYTES SZ_8M
/*
 * Each CPU counts the memory of large I/O by itself. This is how far the shared
 * total may lag behind.
 */
#define RBDMA_MEMORY_SLACK SZ_32M
#define RBDMA_RESERVE_REQUESTS 64
#define RBDMA_CACHED_CHUNKS (RBDMA_MAX_TRANSFER_BYTES / RBDMA_CHUNK_SIZE)
/* The most that all queues together keep for reuse. */
#define RBDMA_CACHED_BYTES SZ_64M
#define RBDMA_PAGES_RETRY (HZ / 50)

static unsigned int rbdma_data_mib = 256;
module_param_named(data_mib, rbdma_data_mib, uint, 0644);
MODULE_PARM_DESC(data_mib,
		 "MiB for large I/O, past which each worker gets one request");

static struct rbdma_usage rbdma_memory_usage, rbdma_memory_cached;
static struct kmem_cache *rbdma_request_cache;
static mempool_t rbdma_request_pool, rbdma_page_pool;

/*
 * These requests found no pages, and are tried again after a moment. A worker
 * must not sleep until pages are free, because the requests that hold them may
 * be waiting behind it.
 */
static LLIST_HEAD(rbdma_memory_waiting);

static void rbdma_memory_retry(struct work_struct *work)
{
	struct llist_node *batch = llist_del_all(&rbdma_memory_waiting);
	struct rbdma_server_request *req, *next;

	llist_for_each_entry_safe(req, next, llist_reverse_order(batch), node)
		rbdma_request_queue(req);
}

static DECLARE_DELAYED_WORK(rbdma_memory_retry_work, rbdma_memory_retry);

int rbdma_memory_init(void)
{
	int err;

	rbdma_request_cache = kmem_cache_create(
		"rbdma_server_request", sizeof(struct rbdma_server_request), 0,
		SLAB_HWCACHE_ALIGN, NULL);
	if (!rbdma_request_cache)
		return -ENOMEM;
	err = rbdma_usage_init(&rbdma_memory_usage, RBDMA_MEMORY_SLACK);
	if (err) {
		kmem_cache_destroy(rbdma_request_cache);
		return err;
	}
	err = rbdma_usage_init(&rbdma_memory_cached, RBDMA_CACHED_BYTES / 4);
	if (err) {
		rbdma_usage_destroy(&rbdma_memory_usage);
		kmem_cache_destroy(rbdma_request_cache);
		return err;
	}
	err = mempool_init_slab_pool(&rbdma_request_pool,
				     RBDMA_RESERVE_REQUESTS,
				     rbdma_request_cache);
	if (!err)
		err = mempool_init_page_pool(&rbdma_page_pool,
					     RBDMA_MAX_TRANSFER / PAGE_SIZE, 0);
	if (err)
		rbdma_memory_exit();
	return err;
}

void rbdma_memory_exit(void)
{
	cancel_delayed_work_sync(&rbdma_memory_retry_work);
	rbdma_usage_destroy(&rbdma_memory_cached);
	rbdma_usage_destroy(&rbdma_memory_usage);
	mempool_exit(&rbdma_page_pool);
	mempool_exit(&rbdma_request_pool);
	kmem_cache_destroy(rbdma_request_cache);
}

void rbdma_memory_init_budget(struct rbdma_budget *budget)
{
	spin_lock_init(&budget->lock);
	INIT_LIST_HEAD(&budget->waiting);
}

void rbdma_memory_init_cache(struct rbdma_chunk_cache *cache)
{
	spin_lock_init(&cache->lock);
	INIT_LIST_HEAD(&cache->chunks);
}

/* With @close, the cache takes no more chunks either. */
void rbdma_memory_empty_cache(struct rbdma_chunk_cache *cache, bool close)
{
	struct page *chunk, *next;
	LIST_HEAD(chunks);

	spin_lock(&cache->lock);
	list_splice_init(&cache->chunks, &chunks);
	rbdma_usage_add(&rbdma_memory_cached,
			-(s64)cache->count * RBDMA_CHUNK_SIZE);
	cache->count = 0;
	cache->closed |= close;
	spin_unlock(&cache->lock);
	list_for_each_entry_safe(chunk, next, &chunks, lru)
		put_page(chunk);
}

/* While this is false, a request that has ended should not be kept for reuse. */
bool rbdma_memory_reserve_full(void)
{
	return READ_ONCE(rbdma_request_pool.curr_nr) >= RBDMA_RESERVE_REQUESTS;
}

/*
 * This never waits for the reserve. The caller may be the completion handler
 * whose later completions would refill it.
 */
struct rbdma_server_request *rbdma_memory_get_request(void)
{
	return mempool_alloc(&rbdma_request_pool, GFP_NOWAIT | __GFP_NOWARN) ?:
		       kmem_cache_alloc(rbdma_request_cache, GFP_NOIO);
}

void rbdma_memory_put_request(struct rbdma_server_request *req)
{
	mempool_free(req, &rbdma_request_pool);
}

static bool rbdma_memory_try_charge(struct rbdma_budget *budget,
				    struct rbdma_server_request *req)
{
	s64 limit = (s64)READ_ONCE(rbdma_data_mib) * SZ_1M;

	lockdep_assert_held(&budget->lock);
	if (budget->bytes &&
	    (budget->bytes + req->length > RBDMA_BUDGET_BYTES ||
	     rbdma_usage_exceeds(&rbdma_memory_usage, limit - req->length)))
		return false;
	budget->bytes += req->length;
	rbdma_usage_add(&rbdma_memory_usage, req->length);
	req->budget = budget;
	req->charged = req->nexus->export;
	percpu_ref_get(&req->charged->ref);
	return true;
}

/*
 * Counts a large request in its worker's budget. If this returns false, the
 * request waits until others of that worker have ended, and is queued again.
 */
bool rbdma_memory_charge(struct rbdma_server_request *req)
{
	struct rbdma_budget *budget =
		&raw_cpu_ptr(req->nexus->export->workers)->budget;
	bool charged;

	if (req->charged)
		return true;
	spin_lock(&budget->lock);
	charged = list_empty(&budget->waiting) &&
		  rbdma_memory_try_charge(budget, req);
	if (!charged)
		list_add_tail(&req->wait_node, &budget->waiting);
	spin_unlock(&budget->lock);
	return charged;
}

static void rbdma_memory_uncharge(struct rbdma_budget *budget, s64 bytes)
{
	struct rbdma_server_request *req, *next;

	spin_lock(&budget->lock);
	budget->bytes -= bytes;
	rbdma_usage_add(&rbdma_memory_usage, -bytes);
	list_for_each_entry_safe(req, next, &budget->waiting, wait_node) {
		if (!rbdma_memory_try_charge(budget, req))
			break;
		list_del(&req->wait_node);
		rbdma_request_queue(req);
	}
	spin_unlock(&budget->lock);
}

/*
 * A socket may hold on to a page after the request has ended, whether it is a
 * queue's or that of a backing device. Until it lets go, the page must not be used
 * again, or a retransmission would carry the data of another request.
 */
static bool rbdma_memory_held(struct page *page)
{
	if (page_ref_count(page) > 1)
		return true;
	/* This pairs with the barrier in the holder's put_page(). */
	smp_acquire__after_ctrl_dep();
	return false;
}

/* A chunk that is still held goes last, and as a rule is free by its turn. */
static void rbdma_memory_put_chunk(struct rbdma_chunk_cache *cache,
				   struct page *chunk)
{
	bool keep;

	spin_lock(&cache->lock);
	keep = !cache->closed && cache->count < RBDMA_CACHED_CHUNKS &&
	       !rbdma_usage_may_exceed(&rbdma_memory_cached,
				       RBDMA_CACHED_BYTES - RBDMA_CHUNK_SIZE);
	if (keep) {
		if (rbdma_memory_held(chunk))
			list_add_tail(&chunk->lru, &cache->chunks);
		else
			list_add(&chunk->lru, &cache->chunks);
		cache->count++;
		rbdma_usage_add(&rbdma_memory_cached, RBDMA_CHUNK_SIZE);
	}
	spin_unlock(&cache->lock);
	if (!keep)
		put_page(chunk);
}

static void rbdma_memory_drop_pages(struct rbdma_server_request *req)
{
	while (req->nr_sgs) {
		struct page *page = sg_page(&req->sgl[--req->nr_sgs]);

		if (req->borrowed)
			put_page(page);
		else if (PageHead(page))
			rbdma_memory_put_chunk(&req->queue->chunk_cache, page);
		else if (rbdma_memory_held(page))
			put_page(page);
		else
			mempool_free(page, &rbdma_page_pool);
	}
}

/*
 * A chunk of several pages makes a transfer cheaper, as it has fewer pieces.
 * That is not worth any reclaim, so this takes only a chunk that is free.
 */
static struct page *rbdma_memory_get_chunk(struct rbdma_server_queue *queue,
					   u32 left)
{
	struct rbdma_chunk_cache *cache = &queue->chunk_cache;
	struct page *chunk;

	if (left < RBDMA_CHUNK_SIZE)
		return NULL;
	spin_lock(&cache->lock);
	chunk = list_first_entry_or_null(&cache->chunks, struct page, lru);
	if (chunk && rbdma_memory_held(chunk))
		chunk = NULL;
	if (chunk) {
		list_del(&chunk->lru);
		cache->count--;
		rbdma_usage_add(&rbdma_memory_cached, -RBDMA_CHUNK_SIZE);
	}
	spin_unlock(&cache->lock);
	if (chunk)
		return chunk;
	return alloc_pages_node(queue->base.node,
				__GFP_COMP | __GFP_NOMEMALLOC | __GFP_NOWARN,
				get_order(RBDMA_CHUNK_SIZE));
}

static int rbdma_memory_fill(struct rbdma_server_request *req, gfp_t gfp,
			     bool reserve)
{
	struct page *page;
	u32 left, part;

	req->send.from_reserve = reserve;
	for (left = req->length; left; left -= part) {
		if (reserve)
			page = mempool_alloc(&rbdma_page_pool, gfp);
		else
			page = rbdma_memory_get_chunk(req->queue, left) ?:
				       alloc_pages_node(req->queue->base.node,
							gfp | __GFP_NOWARN, 0);
		if (!page) {
			rbdma_memory_drop_pages(req);
			return -ENOMEM;
		}
		part = min_t(u32, left, page_size(page));
		sg_set_page(&req->sgl[req->nr_sgs++], page, part, 0);
	}
	sg_mark_end(&req->sgl[req->nr_sgs - 1]);
	return 0;
}

static int rbdma_memory_get_sgl(struct rbdma_server_request *req, gfp_t gfp)
{
	unsigned int count = DIV_ROUND_UP(req->length, PAGE_SIZE);

	if (count <= RBDMA_SMALL_SGS)
		req->sgl = req->small_sgl;
	else if (!req->sgl)
		req->sgl = kmalloc_array(count, sizeof(*req->sgl),
					 gfp | __GFP_NOWARN);
	if (!req->sgl)
		return -ENOMEM;
	sg_init_table(req->sgl, count);
	return 0;
}

/* Tries to use the queue's own memory for the request's data. */
static bool rbdma_memory_borrow(struct rbdma_server_request *req,
				const struct rbdma_capsule *cap)
{
	struct block_device *bdev = req->nexus->export->backing->handle.bdev;
	/* The end of a chunk may cut the data, but only between two blocks. */
	u32 mask = (req->nexus->block_size - 1) | bdev_dma_alignment(bdev);
	struct rbdma_queue *queue = &req->queue->base;

	/*
	 * However small a loan is, it pins a whole chunk, also once its queue has
	 * closed. A host must not be able to pile those up in an export that is
	 * slow, by connecting again and again.
	 */
	if (atomic_read(&req->queue->host->nr_closed_queues))
		return false;
	static_assert(RBDMA_SMALL_SGS >= RBDMA_CHUNKS);
	req->sgl = req->small_sgl;
	if (cap->payload_length)
		req->nr_sgs =
			rbdma_queue_borrow_payload(queue, cap, mask, req->sgl);
	else
		req->nr_sgs = rbdma_queue_borrow_room(
			queue, &req->send, req->length, mask, req->sgl);
	req->borrowed = req->nr_sgs;
	if (req->borrowed)
		sg_mark_end(&req->sgl[req->nr_sgs - 1]);
	else
		req->sgl = NULL;
	return req->borrowed;
}

/*
 * Finds memory for a request whose data travels in a frame. This is for the
 * completion handler, which must not wait for reclaim. So a read that can borrow
 * none leaves the matter to its worker.
 *
 * A write that cannot stay in its frame has to be copied now, because that frame
 * is about to be used again. This returns false if there are no pages for it.
 * It leaves the reserve to the workers, since the host can send the write again
 * as a large one.
 */
bool rbdma_memory_take_inline(struct rbdma_server_request *req,
			      const struct rbdma_capsule *cap)
{
	if (rbdma_memory_borrow(req, cap) || !cap->payload_length)
		return true;
	if (rbdma_memory_get_sgl(req, GFP_NOWAIT) ||
	    rbdma_memory_fill(req, GFP_NOWAIT, false))
		return false;
	sg_copy_from_buffer(req->sgl, req->nr_sgs, cap->payload, req->length);
	return true;
}

/* If this returns false, the request is queued again in a moment. */
bool rbdma_memory_get_pages(struct rbdma_server_request *req)
{
	if (!rbdma_memory_get_sgl(req, GFP_NOIO) &&
	    (!rbdma_memory_fill(req, GFP_NOIO | __GFP_NORETRY, false) ||
	     !rbdma_memory_fill(req, GFP_NOWAIT, true)))
		return true;
	llist_add(&req->node, &rbdma_memory_waiting);
	queue_delayed_work(rbdma_server_io_wq, &rbdma_memory_retry_work,
			   RBDMA_PAGES_RETRY);
	return false;
}

void rbdma_memory_put_pages(struct rbdma_server_request *req)
{
	rbdma_memory_drop_pages(req);
	if (req->sgl && req->sgl != req->small_sgl)
		kfree(req->sgl);
	req->sgl = NULL;
	if (req->charged) {
		rbdma_memory_uncharge(req->budget, req->length);
		rbdma_export_put(req->charged);
		req->charged = NULL;
	}
}
