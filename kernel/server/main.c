// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading the server's module. */
#include <linux/module.h>

#include "export_state.h"
#include "host.h"
#include "listener.h"
#include "memory.h"
#include "netlink.h"
#include "queue.h"
#include "server.h"
#include "sysfs.h"

static int __init rbdma_server_init(void)
{
	int err = rbdma_server_workqueues_init();

	if (err)
		return err;
	err = rbdma_memory_init();
	if (err)
		goto err_workqueues;
	err = rbdma_server_sysfs_init();
	if (err)
		goto err_memory;
	err = rbdma_server_netlink_init();
	if (err)
		goto err_sysfs;
	return 0;

err_sysfs:
	rbdma_server_sysfs_exit();
err_memory:
	rbdma_memory_exit();
err_workqueues:
	rbdma_server_workqueues_exit();
	return err;
}

static void __exit rbdma_server_exit(void)
{
	rbdma_server_netlink_exit();
	/*
	 * The queues close before the exports are removed. A host that heard
	 * that its export is gone would fail the disk for good, whereas one
	 * that only loses its queues waits for the server to come back.
	 */
	rbdma_listener_del(NULL);
	rbdma_server_queue_close_all();
	rbdma_export_del_all();
	rbdma_host_del_all();

	/*
	 * Every nexus has drained, but its last requests may still be inside
	 * the RCU section of rbdma_request_finish(), or wait for the work item
	 * that frees them. Their memory has to outlast both.
	 */
	synchronize_rcu();
	flush_workqueue(rbdma_server_wq);
	flush_workqueue(rbdma_server_spare_wq);
	flush_workqueue(rbdma_server_io_wq);
	rbdma_memory_exit();
	/*
	 * Freeing an export takes two RCU callbacks in a row. The first drops
	 * the last reference of its percpu_ref. That starts the second, which
	 * queues the work item that frees the export.
	 */
	rcu_barrier();
	rcu_barrier();
	rbdma_server_workqueues_exit();
	rbdma_server_sysfs_exit();
}

module_init(rbdma_server_init);
module_exit(rbdma_server_exit);

MODULE_DESCRIPTION("Block devices over RDMA: the server");
MODULE_LICENSE("GPL");
MODULE_VERSION(RBDMA_VERSION);
