/* SPDX-License-Identifier: GPL-2.0 */
/* The lock and the workqueues that every layer of the server uses. */
#ifndef RBDMA_SERVER_H
#define RBDMA_SERVER_H

#include <linux/mutex.h>
#include <linux/string.h>
#include <linux/stringhash.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <uapi/rbdma.h>

#include "common/event.h"

/*
 * This lock guards the server's configuration and control state: listeners,
 * hosts and their lists of queues, exports, nexuses and writer records. I/O
 * never takes it. Nobody holds it while waiting for a backing device or a peer,
 * because one hung device would then stop the attaches to every other export.
 */
extern struct mutex rbdma_server_lock;
/* This is woken when an export's work item has run, or a queue has closed. */
extern wait_queue_head_t rbdma_server_wait;
/*
 * The identity that hosts know from their tokens. It is zero until it is set.
 */
extern u8 rbdma_server_id[RBDMA_ID_SIZE];
/* Tells this machine from one that had the same identity earlier, or later. */
extern u64 rbdma_server_term;

/*
 * Control work runs here. It connects and closes queues, which may wait for
 * memory, so this workqueue cannot have WQ_MEM_RECLAIM.
 */
extern struct workqueue_struct *rbdma_server_wq;
/*
 * I/O runs here. This workqueue has the same pool of threads as the transport's
 * completions, so passing a request from one to the other is no task switch.
 */
extern struct workqueue_struct *rbdma_server_io_wq;
/*
 * The spares of zvol.c run here, in that same pool. A hung zvol keeps many of
 * them asleep, and those must not count against the limit of the one above.
 */
extern struct workqueue_struct *rbdma_server_spare_wq;

/* The key of a host's or an export's name, in the hash table of each. */
static inline u32 rbdma_name_hash(const char *name)
{
	return full_name_hash(NULL, name, strlen(name));
}

int rbdma_server_workqueues_init(void);
void rbdma_server_workqueues_exit(void);

#endif
