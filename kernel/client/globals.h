/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_GLOBALS_H
#define RBDMA_CLIENT_GLOBALS_H

#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "common/event.h"

/*
 * For commands: guards the sets of connections and paths, and each disk's
 * phase. Neither I/O nor recovery takes it, and no wait holds it.
 */
extern struct mutex rbdma_lock;
/* Woken by whatever a command may be waiting for. */
extern wait_queue_head_t rbdma_wait;

/* For paths, which call into rdma_cm and so may need memory. */
extern struct workqueue_struct *rbdma_wq;
/* For disks and registrations, on which writeback depends. */
extern struct workqueue_struct *rbdma_io_wq;

/* The block major of disks that are mapped without host_use. */
extern int rbdma_guest_major;

/* Module parameters, which may change at any time. */
struct rbdma_tunables {
	unsigned int queue_depth;
	unsigned int queues;
	unsigned int poll_queues;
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
