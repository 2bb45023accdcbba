/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_POOL_H
#define RBDMA_SERVER_POOL_H

#include <linux/spinlock.h>

struct rbdma_request;

/* One lane's part of the memory for large I/O. */
struct rbdma_share {
	spinlock_t lock; /* guards the rest */
	unsigned long bytes;
	struct list_head waiting;
};

int rbdma_pool_init(void);
void rbdma_pool_exit(void);
void rbdma_pool_init_share(struct rbdma_share *share);

struct rbdma_request *rbdma_pool_get_request(void);
void rbdma_pool_put_request(struct rbdma_request *req);
bool rbdma_pool_charge(struct rbdma_request *req);
bool rbdma_pool_try_pages(struct rbdma_request *req);
bool rbdma_pool_get_pages(struct rbdma_request *req);
void rbdma_pool_put_pages(struct rbdma_request *req);

#endif
