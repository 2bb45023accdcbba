// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading the host's module. */
#include <linux/blkdev.h>
#include <linux/module.h>

#include "connection.h"
#include "globals.h"
#include "netlink.h"
#include "replay.h"
#include "sysfs.h"

/*
 * LVM scans a disk only if its major's name in /proc/devices begins with one
 * that LVM knows. It knows "blkext", which disks for the host's own use have,
 * and "rbd", so this name must not begin with "rbdma".
 */
#define RBDMA_GUEST_MAJOR_NAME "guest-rbdma"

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

/*
 * A disk holds the module while it is mapped or open, so no such disk is left.
 * The commands end first, so that none can add a connection. The workqueues
 * outlive the connections, whose paths and disks are freed on them.
 */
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
