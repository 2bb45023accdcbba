/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_GLOBALS_H
#define RBDMA_CLIENT_GLOBALS_H

#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "common/event.h"

/*
 * The lock of the netlink commands. It guards the set of connections, their
 * lists of paths, and each disk's phase. Neither I/O nor recovery takes it, and
 * nobody holds it while waiting for a server.
 */
extern struct mutex rbdma_lock;
/* Netlink commands wait here. Whoever changes what they wait for wakes it. */
extern wait_queue_head_t rbdma_wait;

/*
 * Runs paths, handovers and deferred deletions. It cannot have WQ_MEM_RECLAIM,
 * because the connection manager may wait for memory.
 */
extern struct workqueue_struct *rbdma_wq;
/* Runs the work that writeback depends on: that of disks and regions. */
extern struct workqueue_struct *rbdma_io_wq;

/* The block major of disks that are mapped without host_use. */
extern int rbdma_guest_major;

/* Module parameters, which may change at any time. */
struct rbdma_tunables {
	unsigned int queue_depth;
	unsigned int queues;
	unsigned int poll_queues;
	unsigned int extension_iops;
	unsigned int inline_size;
	unsigned int log_disk_mib;
	unsigned int log_host_mib;
	unsigned int log_seconds;
	unsigned int max_fail_after;
};

extern struct rbdma_tunables rbdma_tunables;

#define rbdma_tunable(name) READ_ONCE(rbdma_tunables.name)

unsigned int rbdma_wanted_queues(void);

#endif
