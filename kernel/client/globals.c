// SPDX-License-Identifier: GPL-2.0
/* What the whole module shares: its lock, workqueues and parameters. */
#include <linux/module.h>
#include <linux/sizes.h>

#include "common/param.h"
#include "proto/wire.h"
#include "globals.h"

int rbdma_guest_major;
DEFINE_MUTEX(rbdma_lock); /* see globals.h */
DECLARE_WAIT_QUEUE_HEAD(rbdma_wait);
struct workqueue_struct *rbdma_wq;
struct workqueue_struct *rbdma_io_wq;

struct rbdma_tunables rbdma_tunables = {
	.queue_depth = 128,
	.extension_iops = 1000,
	.inline_size = SZ_16K,
	.log_disk_mib = 256,
	.log_host_mib = 512,
	.log_seconds = 5,
};

module_param_cb(queue_depth, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_tunables.queue_depth, 4, 1024), 0644);
MODULE_PARM_DESC(queue_depth, "Requests for each disk mapped from now on");
module_param_cb(queues, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_tunables.queues, 0, RBDMA_MAX_QUEUES), 0644);
MODULE_PARM_DESC(queues, "Most queues for each path; 0 goes by the CPUs");
module_param_cb(poll_queues, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_tunables.poll_queues, 0,
			    RBDMA_MAX_POLL_QUEUES),
		0644);
MODULE_PARM_DESC(poll_queues,
		 "More queues for each path, for io_uring's IOPOLL");
module_param_cb(extension_iops, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_tunables.extension_iops, 1, 10000000), 0644);
MODULE_PARM_DESC(extension_iops, "Load at which a path adds a group of queues");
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
