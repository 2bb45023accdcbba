/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_MAIN_H
#define RBDMA_SERVER_MAIN_H

#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <uapi/rbdma.h>

#include "common/event.h"

/*
 * Guards the server's configuration and control state: listeners, hosts, the
 * lists of links, exports, seats and writer records. I/O never takes it, and
 * it is never held while waiting for a backing device or a peer.
 */
extern struct mutex rbdma_server_lock;
/* Woken when an export's work has run, or a link has closed. */
extern wait_queue_head_t rbdma_server_wait;
extern u8 rbdma_server_id[RBDMA_ID_SIZE];

/* For control work, which calls into rdma_cm and so may need memory. */
extern struct workqueue_struct *rbdma_server_wq;
/* For I/O. It shares workers with completions, so a hop is no task switch. */
extern struct workqueue_struct *rbdma_server_io_wq;

#endif
