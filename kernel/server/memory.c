// SPDX-License-Identifier: GPL-2.0
/*
 * Memory for requests: allocated on demand, with a small reserve behind it.
 * Inline data is bounded by each disk's window. Large I/O is bounded here, in
 * a way that lets every lane have one request, whatever the others hold.
 */
#include <linux/mempool.h>
#include <linux/module.h>

#include "common/usage.h"
#include "export.h"
#include "main.h"
#include "memory.h"
#include "request.h"
#include "nexus.h"

#define RBDMA_SHARE_BYTES SZ_8M
/* What all CPUs together may take or return before the others see it. */
#define RBDMA_MEMORY_SLACK SZ_32M
#define RBDMA_RESERVE_REQUESTS 64
#define RBDMA_PAGES_RETRY (HZ / 50)

static unsigned int rbdma_data_mib = 256;
module_param_named(data_mib, rbdma_data_mib, uint, 0644);
MODULE_PARM_DESC(data_mib, "MiB for large I/O, past which lanes get one each");

static struct rbdma_usage rbdma_memory_usage;
static struct kmem_cache *rbdma_request_cache;
static mempool_t rbdma_request_pool, rbdma_page_pool;

/* Requests that found no pages. A lane must not sleep for what it frees. */
static LLIST_HEAD(rbdma_starved);

static void rbdma_memory_retry(struct work_struct *work)
{
	struct llist_node *batch = llist_del_all(&rbdma_starved);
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
	rbdma_usage_destroy(&rbdma_memory_usage);
	mempool_exit(&rbdma_page_pool);
	mempool_exit(&rbdma_request_pool);
	kmem_cache_destroy(rbdma_request_cache);
}

void rbdma_memory_init_share(struct rbdma_share *share)
{
	spin_lock_init(&share->lock);
	INIT_LIST_HEAD(&share->waiting);
}

/* Never waits for the reserve: the caller's own completions refill it. */
struct rbdma_server_request *rbdma_memory_get_request(void)
{
	return mempool_alloc(&rbdma_request_pool, GFP_NOWAIT | __GFP_NOWARN) ?:
		       kmem_cache_alloc(rbdma_request_cache, GFP_NOIO);
}

void rbdma_memory_put_request(struct rbdma_server_request *req)
{
	mempool_free(req, &rbdma_request_pool);
}

static bool rbdma_memory_try_charge(struct rbdma_share *share,
				    struct rbdma_server_request *req)
{
	s64 limit = (s64)READ_ONCE(rbdma_data_mib) * SZ_1M;

	lockdep_assert_held(&share->lock);
	if (share->bytes &&
	    (share->bytes + req->length > RBDMA_SHARE_BYTES ||
	     rbdma_usage_exceeds(&rbdma_memory_usage, limit - req->length)))
		return false;
	share->bytes += req->length;
	rbdma_usage_add(&rbdma_memory_usage, req->length);
	req->share = share;
	req->charged = req->nexus->export;
	percpu_ref_get(&req->charged->ref);
	return true;
}

/*
 * If this returns false, the request waits for another of the same lane to
 * end, and is then queued again.
 */
bool rbdma_memory_charge(struct rbdma_server_request *req)
{
	struct rbdma_share *share =
		&raw_cpu_ptr(req->nexus->export->workers)->share;
	bool charged;

	if (req->charged)
		return true;
	spin_lock(&share->lock);
	charged = list_empty(&share->waiting) &&
		  rbdma_memory_try_charge(share, req);
	if (!charged)
		list_add_tail(&req->wait_node, &share->waiting);
	spin_unlock(&share->lock);
	return charged;
}

static void rbdma_memory_uncharge(struct rbdma_share *share, s64 bytes)
{
	struct rbdma_server_request *req, *next;

	spin_lock(&share->lock);
	share->bytes -= bytes;
	rbdma_usage_add(&rbdma_memory_usage, -bytes);
	list_for_each_entry_safe(req, next, &share->waiting, wait_node) {
		if (!rbdma_memory_try_charge(share, req))
			break;
		list_del(&req->wait_node);
		rbdma_request_queue(req);
	}
	spin_unlock(&share->lock);
}

static void rbdma_memory_drop_pages(struct rbdma_server_request *req)
{
	while (req->nr_sgs) {
		struct page *page = sg_page(&req->sgl[--req->nr_sgs]);

		if (PageHead(page))
			put_page(page);
		else
			mempool_free(page, &rbdma_page_pool);
	}
}

/* Chunks spare SGEs, and so work requests, but are worth no reclaim. */
static struct page *rbdma_memory_get_chunk(struct rbdma_server_queue *queue,
					   u32 left)
{
	if (left < RBDMA_CHUNK_SIZE)
		return NULL;
	return alloc_pages_node(queue->base.node,
				__GFP_COMP | __GFP_NOMEMALLOC | __GFP_NOWARN,
				get_order(RBDMA_CHUNK_SIZE));
}

static int rbdma_memory_fill(struct rbdma_server_request *req, gfp_t gfp,
			     bool reserve)
{
	struct page *page;
	u32 left, part;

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

/* For the completion handler: no reclaim, and none of the reserve. */
bool rbdma_memory_try_pages(struct rbdma_server_request *req)
{
	return !rbdma_memory_get_sgl(req, GFP_NOWAIT) &&
	       !rbdma_memory_fill(req, GFP_NOWAIT, false);
}

/* If this returns false, the request is queued again in a moment. */
bool rbdma_memory_get_pages(struct rbdma_server_request *req)
{
	if (!rbdma_memory_get_sgl(req, GFP_NOIO) &&
	    (!rbdma_memory_fill(req, GFP_NOIO | __GFP_NORETRY, false) ||
	     !rbdma_memory_fill(req, GFP_NOWAIT, true)))
		return true;
	llist_add(&req->node, &rbdma_starved);
	queue_delayed_work(rbdma_server_io_wq, &rbdma_memory_retry_work,
			   RBDMA_PAGES_RETRY);
	return false;
}

void rbdma_memory_put_pages(struct rbdma_server_request *req)
{
	rbdma_memory_drop_pages(req);
	if (req->sgl != req->small_sgl)
		kfree(req->sgl);
	if (req->charged) {
		rbdma_memory_uncharge(req->share, req->length);
		rbdma_export_put(req->charged);
	}
}
