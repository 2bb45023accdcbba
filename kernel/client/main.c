// SPDX-License-Identifier: GPL-2.0
#include <linux/blkdev.h>
#include <linux/module.h>
#include <linux/sizes.h>

#include "connection.h"
#include "common/param.h"
#include "main.h"
#include "netlink.h"
#include "replay.h"
#include "sysfs.h"

/*
 * LVM scans a disk only if its major's name in /proc/devices begins with one
 * that LVM knows. It knows "blkext", which disks for the host's own use have,
 * and "rbd", so this name must not begin with "rbdma".
 */
#define RBDMA_GUEST_MAJOR_NAME "guest-rbdma"

int rbdma_guest_major;
DEFINE_MUTEX(rbdma_lock); /* see main.h */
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

module_param_cb(queue_depth, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_tunables.queue_depth, 4, 1024), 0644);
MODULE_PARM_DESC(queue_depth, "Requests for each disk mapped from now on");
module_param_cb(queues, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_tunables.queues, 0, RBDMA_MAX_QUEUES), 0644);
MODULE_PARM_DESC(queues, "Queues for each path; 0 goes by the CPUs");
module_param_cb(poll_queues, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_tunables.poll_queues, 0,
			    RBDMA_MAX_POLL_QUEUES),
		0644);
MODULE_PARM_DESC(poll_queues,
		 "More queues for each path, for io_uring's IOPOLL");
module_param_cb(inline_size, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_tunables.inline_size, 0, RBDMA_MAX_INLINE),
		0644);
MODULE_PARM_DESC(inline_size, "Largest I/O that travels in a frame");
module_param_cb(log_disk_mib, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_tunables.log_disk_mib, 0, 1024), 0644);
MODULE_PARM_DESC(log_disk_mib, "Bound of each disk's replay log");
module_param_cb(log_host_mib, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_tunables.log_host_mib, 0, 65536), 0644);
MODULE_PARM_DESC(log_host_mib, "Bound of all replay logs together");
module_param_cb(log_seconds, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_tunables.log_seconds, 1, 3600), 0644);
MODULE_PARM_DESC(log_seconds, "Age at which unflushed writes are flushed");
module_param_cb(max_fail_after, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_tunables.max_fail_after, 0, 86400), 0644);
MODULE_PARM_DESC(max_fail_after, "Caps every disk's fail-after; 0 does not");

unsigned int rbdma_wanted_queues(void)
{
	return rbdma_tunable(queues) ?:
		       min_t(unsigned int, num_online_cpus(), RBDMA_MAX_QUEUES);
}

static int __init rbdma_init(void)
{
	int err = -ENOMEM;

	rbdma_guest_major = register_blkdev(0, RBDMA_GUEST_MAJOR_NAME);
	if (rbdma_guest_major < 0)
		return rbdma_guest_major;
	rbdma_wq = alloc_workqueue("rbdma", WQ_UNBOUND, 0);
	if (!rbdma_wq)
		goto err_major;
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
err_major:
	unregister_blkdev(rbdma_guest_major, RBDMA_GUEST_MAJOR_NAME);
	return err;
}

/* A disk holds the module while it is mapped or open, so none is. */
static void __exit rbdma_exit(void)
{
	rbdma_netlink_exit();
	rbdma_connection_del_all();
	destroy_workqueue(rbdma_wq);
	destroy_workqueue(rbdma_io_wq);
	rbdma_sysfs_exit();
	rbdma_replay_exit();
	unregister_blkdev(rbdma_guest_major, RBDMA_GUEST_MAJOR_NAME);
}

module_init(rbdma_init);
module_exit(rbdma_exit);

MODULE_DESCRIPTION("Block devices over RDMA: the host");
MODULE_LICENSE("GPL");
MODULE_VERSION(RBDMA_VERSION);
