// SPDX-License-Identifier: GPL-2.0
/*
 * ZFS has no asynchronous I/O: each request occupies a thread until it is done.
 * The zvol's volthreading property says whose thread that is, and either choice
 * needs something from us.
 *
 * With volthreading=on it is one of 32 or so that all zvols share, and requests
 * wait for those in order of arrival. A zvol that is given a deep queue takes
 * them all, and every other zvol then waits behind that queue. So an export has
 * only zvol_depth requests in its zvol, and the rest wait here.
 *
 * With volthreading=off it is the thread that submits the bio. One worker would
 * then run its cache misses and flushes one after another. So a worker that has
 * more requests waiting queues a spare work item to take those. A per-CPU
 * workqueue starts the spare only when the worker sleeps or ends. If no request
 * sleeps, the spare finds nothing left to do, and has cost no task switch.
 *
 * No request depends on a spare, since its worker gets to it in the end. So it
 * does no harm if hung pools use up all that the spares' workqueue may run.
 */
#include <linux/ctype.h>
#include <linux/module.h>

#include "common/param.h"
#include "request.h"
#include "server.h"
#include "zvol.h"

static_assert(RBDMA_ZVOL_SPARES <= BITS_PER_LONG);

/* This leaves a quarter of the threads that ZFS has by default. */
static unsigned int rbdma_zvol_depth = 24;
module_param_cb(zvol_depth, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_zvol_depth, 1, RBDMA_WINDOW_REQUESTS), 0644);
MODULE_PARM_DESC(zvol_depth, "Requests that one export may have in its zvol");

/* Returns whether @bdev is a zvol, or a partition of one. */
bool rbdma_zvol_detect(const struct block_device *bdev)
{
	const char *name = bdev->bd_disk->disk_name;

	return str_has_prefix(name, "zd") && isdigit(name[2]);
}

void rbdma_zvol_init(struct rbdma_zvol *zvol, work_func_t spare_fn)
{
	int i;

	spin_lock_init(&zvol->lock);
	INIT_LIST_HEAD(&zvol->waiting);
	for (i = 0; i < RBDMA_ZVOL_SPARES; i++)
		INIT_WORK(&zvol->spares[i].work, spare_fn);
}

/* No request is left, but a spare may not have found that out yet. */
void rbdma_zvol_destroy(struct rbdma_zvol *zvol)
{
	int i;

	for (i = 0; i < RBDMA_ZVOL_SPARES; i++)
		cancel_work_sync(&zvol->spares[i].work);
}

static bool rbdma_zvol_take_place(struct rbdma_zvol *zvol,
				  struct rbdma_server_request *req)
{
	lockdep_assert_held(&zvol->lock);
	if (zvol->depth >= READ_ONCE(rbdma_zvol_depth))
		return false;
	zvol->depth++;
	req->in_zvol = true;
	return true;
}

/*
 * Gives the request a place in the zvol. If this returns false, the request
 * waits until another has left, and is then queued again with that place.
 */
bool rbdma_zvol_enter(struct rbdma_server_request *req)
{
	struct rbdma_zvol *zvol = &req->nexus->export->zvol;
	unsigned long flags;
	bool entered;

	if (req->in_zvol)
		return true;
	spin_lock_irqsave(&zvol->lock, flags);
	entered = list_empty(&zvol->waiting) &&
		  rbdma_zvol_take_place(zvol, req);
	if (!entered) {
		req->zvol_cpu = smp_processor_id();
		list_add_tail(&req->wait_node, &zvol->waiting);
	}
	spin_unlock_irqrestore(&zvol->lock, flags);
	return entered;
}

/* Passes on the place of a request that has one, and is still in its nexus. */
void rbdma_zvol_leave(struct rbdma_server_request *req)
{
	struct rbdma_zvol *zvol = &req->nexus->export->zvol;
	struct rbdma_server_request *waiter, *next;
	unsigned long flags;

	req->in_zvol = false;
	spin_lock_irqsave(&zvol->lock, flags);
	zvol->depth--;
	list_for_each_entry_safe(waiter, next, &zvol->waiting, wait_node) {
		if (!rbdma_zvol_take_place(zvol, waiter))
			break;
		list_del(&waiter->wait_node);
		/* On this CPU, all places would end up there and stay. */
		rbdma_export_queue_request(req->nexus->export, waiter->zvol_cpu,
					   &waiter->node);
	}
	spin_unlock_irqrestore(&zvol->lock, flags);
}

/*
 * Queues a spare for @worker, which runs on @cpu, unless one is about to start or
 * none is free. The caller keeps the export, by a request that is in a nexus or
 * by RCU.
 */
void rbdma_zvol_call_spare(struct rbdma_worker *worker, int cpu)
{
	struct rbdma_zvol *zvol = &worker->export->zvol;
	unsigned int i;

	if (atomic_read(&worker->spare_called) ||
	    atomic_xchg(&worker->spare_called, 1))
		return;
	for_each_clear_bit(i, &zvol->busy_spares, RBDMA_ZVOL_SPARES) {
		if (test_and_set_bit_lock(i, &zvol->busy_spares))
			continue;
		zvol->spares[i].worker = worker;
		queue_work_on(cpu, rbdma_server_spare_wq,
			      &zvol->spares[i].work);
		return;
	}
	atomic_set(&worker->spare_called, 0);
}

void rbdma_zvol_put_spare(struct rbdma_spare *spare)
{
	struct rbdma_zvol *zvol = &spare->worker->export->zvol;

	clear_bit_unlock(spare - zvol->spares, &zvol->busy_spares);
}
