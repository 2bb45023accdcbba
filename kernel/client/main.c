// SPDX-License-Identifier: GPL-2.0
#include <linux/mm.h>
#include <linux/module.h>

#include "connection.h"
#include "main.h"
#include "netlink.h"
#include "replay.h"
#include "sysfs.h"

DEFINE_MUTEX(rbdma_lock);
DECLARE_WAIT_QUEUE_HEAD(rbdma_wait);
struct workqueue_struct *rbdma_wq;
struct workqueue_struct *rbdma_io_wq;

struct rbdma_tunables rbdma_tunables = {
	.queue_depth = 128,
	.inline_size = SZ_16K,
	.log_disk_mib = 64,
	.log_host_mib = 512,
	.log_seconds = 5,
};

#define RBDMA_TUNABLE(name, low, high, text)                        \
	static int rbdma_set_##name(const char *value,              \
				    const struct kernel_param *kp)  \
	{                                                           \
		return param_set_uint_minmax(value, kp, low, high); \
	}                                                           \
	module_param_call(name, rbdma_set_##name, param_get_uint,   \
			  &rbdma_tunables.name, 0644);              \
	MODULE_PARM_DESC(name, text)

RBDMA_TUNABLE(queue_depth, 4, 1024,
	      "Requests for each disk mapped from now on");
RBDMA_TUNABLE(queues, 0, RBDMA_MAX_QUEUES, "Queues for each path; 0: by CPUs");
RBDMA_TUNABLE(inline_size, 0, RBDMA_MAX_INLINE, "Largest I/O sent in a frame");
RBDMA_TUNABLE(log_disk_mib, 0, 1024, "Replay log bound for each disk");
RBDMA_TUNABLE(log_host_mib, 0, 65536, "Replay log bound for all disks");
RBDMA_TUNABLE(log_seconds, 1, 3600,
	      "Age at which unflushed writes are flushed");

unsigned int rbdma_wanted_queues(void)
{
	return rbdma_tunable(queues) ?:
		       min_t(unsigned int, num_online_cpus(), RBDMA_MAX_QUEUES);
}

static int __init rbdma_init(void)
{
	int err = -ENOMEM;

	rbdma_wq = alloc_workqueue("rbdma", WQ_UNBOUND, 0);
	if (!rbdma_wq)
		return err;
	rbdma_io_wq =
		alloc_workqueue("rbdma_io", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!rbdma_io_wq)
		goto err_wq;
	err = rbdma_replay_init();
	if (err)
		goto err_io_wq;
	err = rbdma_sysfs_init();
	if (err)
		goto err_replay;
	err = rbdma_netlink_init();
	if (err)
		goto err_sysfs;
	return 0;

err_sysfs:
	rbdma_sysfs_exit();
err_replay:
	rbdma_replay_exit();
err_io_wq:
	destroy_workqueue(rbdma_io_wq);
err_wq:
	destroy_workqueue(rbdma_wq);
	return err;
}

/* Each mapped disk holds the module, so there is none. */
static void __exit rbdma_exit(void)
{
	rbdma_netlink_exit();
	rbdma_connection_del_all();
	/* Unmapped disks end in their work, and RCU work frees them. */
	flush_workqueue(rbdma_io_wq);
	rcu_barrier();
	destroy_workqueue(rbdma_wq);
	destroy_workqueue(rbdma_io_wq);
	rbdma_sysfs_exit();
	rbdma_replay_exit();
}

module_init(rbdma_init);
module_exit(rbdma_exit);

MODULE_DESCRIPTION("Block devices over RDMA: the host");
MODULE_LICENSE("GPL");
MODULE_VERSION(RBDMA_VERSION);
