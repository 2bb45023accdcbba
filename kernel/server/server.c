// SPDX-License-Identifier: GPL-2.0
/* The lock and the workqueues that every layer of the server uses. */
#include "compat.h"
#include "server.h"

DEFINE_MUTEX(rbdma_server_lock); /* see server.h */
DECLARE_WAIT_QUEUE_HEAD(rbdma_server_wait);
u8 rbdma_server_id[RBDMA_ID_SIZE];
u64 rbdma_server_term;
struct workqueue_struct *rbdma_server_wq;
struct workqueue_struct *rbdma_server_io_wq;
struct workqueue_struct *rbdma_server_spare_wq;

/*
 * Each hung backing device keeps work items asleep on the workqueues. They get
 * the highest limit on active items, so that the other exports still run.
 */
int rbdma_server_workqueues_init(void)
{
	rbdma_server_wq =
		alloc_workqueue("rbdma_server", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!rbdma_server_wq)
		return -ENOMEM;
	rbdma_server_io_wq = alloc_workqueue(
		"rbdma_server_io", WQ_PERCPU | WQ_HIGHPRI | WQ_MEM_RECLAIM,
		WQ_MAX_ACTIVE);
	if (!rbdma_server_io_wq)
		goto err_control;
	rbdma_server_spare_wq = alloc_workqueue(
		"rbdma_server_spare", WQ_PERCPU | WQ_HIGHPRI, WQ_MAX_ACTIVE);
	if (!rbdma_server_spare_wq)
		goto err_io;
	return 0;

err_io:
	destroy_workqueue(rbdma_server_io_wq);
err_control:
	destroy_workqueue(rbdma_server_wq);
	return -ENOMEM;
}

void rbdma_server_workqueues_exit(void)
{
	destroy_workqueue(rbdma_server_wq);
	destroy_workqueue(rbdma_server_spare_wq);
	destroy_workqueue(rbdma_server_io_wq);
}
