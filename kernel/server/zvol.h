/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_ZVOL_H
#define RBDMA_SERVER_ZVOL_H

#include <linux/spinlock.h>
#include <linux/workqueue.h>

struct block_device;
struct rbdma_server_request;
struct rbdma_worker;

#define RBDMA_ZVOL_SPARES 32

/* A work item that runs a worker's requests while that worker sleeps. */
struct rbdma_spare {
	struct work_struct work;
	struct rbdma_worker *worker;
};

/* What an export needs if its device is a zvol. See zvol.c. */
struct rbdma_zvol {
	/* The device is a zvol. This changes only while the export is drained. */
	bool active;

	/* This guards the next two fields, and is taken with interrupts off. */
	spinlock_t lock;
	unsigned int depth; /* The requests that have a place in the zvol. */
	struct list_head waiting; /* Those that wait for one, oldest first. */

	unsigned long busy_spares; /* A bit for each that is queued or runs. */
	struct rbdma_spare spares[RBDMA_ZVOL_SPARES];
};

bool rbdma_zvol_detect(const struct block_device *bdev);
void rbdma_zvol_init(struct rbdma_zvol *zvol, work_func_t spare_fn);
void rbdma_zvol_destroy(struct rbdma_zvol *zvol);

/* These may be called from any context. */
bool rbdma_zvol_enter(struct rbdma_server_request *req);
void rbdma_zvol_leave(struct rbdma_server_request *req);
void rbdma_zvol_call_spare(struct rbdma_worker *worker, int cpu);
void rbdma_zvol_put_spare(struct rbdma_spare *spare);

#endif
