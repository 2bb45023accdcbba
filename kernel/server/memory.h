/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_MEMORY_H
#define RBDMA_SERVER_MEMORY_H

#include <linux/spinlock.h>

struct rbdma_capsule;
struct rbdma_server_request;

/* The memory that one worker has taken for large I/O. */
struct rbdma_budget {
	spinlock_t lock; /* It guards the rest. */
	unsigned long bytes;
	struct list_head waiting; /* The requests that did not fit. */
};

/*
 * Chunks that a queue's requests have freed, and that its next ones take. That
 * spares the page allocator's work, and the zeroing of init_on_alloc. Each queue
 * has its own, so what is left in a chunk is only ever one host's data.
 */
struct rbdma_chunk_cache {
	spinlock_t lock; /* It guards the rest. */
	struct list_head chunks;
	unsigned int count;
	bool closed;
};

int rbdma_memory_init(void);
void rbdma_memory_exit(void);
void rbdma_memory_init_budget(struct rbdma_budget *budget);
void rbdma_memory_init_cache(struct rbdma_chunk_cache *cache);
void rbdma_memory_empty_cache(struct rbdma_chunk_cache *cache, bool close);
bool rbdma_memory_reserve_full(void);

struct rbdma_server_request *rbdma_memory_get_request(void);
void rbdma_memory_put_request(struct rbdma_server_request *req);
bool rbdma_memory_charge(struct rbdma_server_request *req);
bool rbdma_memory_take_inline(struct rbdma_server_request *req,
			      const struct rbdma_capsule *cap);
bool rbdma_memory_get_pages(struct rbdma_server_request *req);
void rbdma_memory_put_pages(struct rbdma_server_request *req);

#endif
