// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "compat.h"
#include "export.h"
#include "host.h"
#include "queue.h"
#include "listener.h"
#include "main.h"
#include "netlink.h"
#include "memory.h"
#include "sysfs.h"

DEFINE_MUTEX(rbdma_server_lock); /* see main.h */
DECLARE_WAIT_QUEUE_HEAD(rbdma_server_wait);
u8 rbdma_server_id[RBDMA_ID_SIZE];
struct workqueue_struct *rbdma_server_wq;
struct workqueue_struct *rbdma_server_io_wq;

static int __init rbdma_server_init(void)
{
	int err = -ENOMEM;

	/* Each hung backing device keeps a worker of both asleep. */
	rbdma_server_wq =
		alloc_workqueue("rbdma_server", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!rbdma_server_wq)
		return err;
	rbdma_server_io_wq = alloc_workqueue(
		"rbdma_server_io", WQ_PERCPU | WQ_HIGHPRI | WQ_MEM_RECLAIM,
		WQ_MAX_ACTIVE);
	if (!rbdma_server_io_wq)
		goto err_wq;
	err = rbdma_memory_init();
	if (err)
		goto err_io_wq;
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
err_io_wq:
	destroy_workqueue(rbdma_server_io_wq);
err_wq:
	destroy_workqueue(rbdma_server_wq);
	return err;
}

static void __exit rbdma_server_exit(void)
{
	rbdma_server_netlink_exit();
	/* Links go before exports, or hosts would hear that those are gone. */
	rbdma_listener_del(NULL);
	rbdma_server_queue_close_all();
	rbdma_export_del_all();
	rbdma_host_del_all();

	/* The last requests hold links and exports, which RCU work frees. */
	synchronize_rcu();
	flush_workqueue(rbdma_server_wq);
	flush_workqueue(rbdma_server_io_wq);
	rbdma_memory_exit();
	/* One for each export's last reference, and one for what that frees. */
	rcu_barrier();
	rcu_barrier();
	destroy_workqueue(rbdma_server_wq);
	destroy_workqueue(rbdma_server_io_wq);
	rbdma_server_sysfs_exit();
}

module_init(rbdma_server_init);
module_exit(rbdma_server_exit);

MODULE_DESCRIPTION("Block devices over RDMA: the server");
MODULE_LICENSE("GPL");
MODULE_VERSION(RBDMA_VERSION);
