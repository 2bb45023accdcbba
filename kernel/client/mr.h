/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_MR_H
#define RBDMA_CLIENT_MR_H

#include <rdma/ib_verbs.h>

#include "mr_limits.h"

struct rbdma_client_request;

/* One channel's registrations. It grows on demand, and shrinks when idle. */
struct rbdma_mr_pool {
	struct delayed_work work;
	struct rbdma_mr_limits limits;

	/* Guards the rest. Taken with bottom halves off. */
	spinlock_t lock;
	bool running;
	struct list_head free;
	unsigned int nr_free;
	unsigned int nr_unused; /* the least of that since the last look */
	unsigned long next_look;
	struct list_head waiting; /* requests */
};

void rbdma_mr_pool_init(struct rbdma_mr_pool *mrs);
int rbdma_mr_pool_measure(struct rbdma_mr_pool *pool);
int rbdma_mr_pool_start(struct rbdma_mr_pool *pool);
void rbdma_mr_pool_stop(struct rbdma_mr_pool *pool);
void rbdma_mr_pool_empty(struct rbdma_mr_pool *pool);

void rbdma_mr_send(struct rbdma_client_request *req);
void rbdma_mr_invalidate(struct rbdma_client_request *req);
void rbdma_mr_put(struct rbdma_client_request *req);
void rbdma_mr_destroy(struct rbdma_client_request *req);

#endif
