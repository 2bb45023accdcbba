/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_QUEUE_H
#define RBDMA_SERVER_QUEUE_H

#include <linux/kref.h>
#include <linux/llist.h>

#include "transport/queue.h"

/*
 * RDMA READs and WRITEs that one link has under way. Frames queue behind their
 * bytes, and on a slow path more would keep the keepalives back for too long.
 */
#define RBDMA_SERVER_QUEUE_TRANSFERS 16
#define RBDMA_SERVER_QUEUE_TRANSFER_BYTES SZ_2M

enum rbdma_server_queue_state {
	RBDMA_SERVER_QUEUE_REQUESTED,
	RBDMA_SERVER_QUEUE_GREETING,
	RBDMA_SERVER_QUEUE_REFUSED,
	RBDMA_SERVER_QUEUE_OPEN,
	RBDMA_SERVER_QUEUE_CLOSED,
};

/*
 * The server's end of one queue. Requests hold references, which keep only the
 * memory: the card is let go without waiting for any backing device.
 */
struct rbdma_server_queue {
	struct rbdma_queue base;
	struct rbdma_fault fault;
	struct kref ref;
	int node; /* its card's */

	/* The work's. It sets the host before the first record can come. */
	struct delayed_work work;
	enum rbdma_server_queue_state state;
	struct rbdma_host *host;
	u64 instance;
	struct sockaddr_storage peer;
	struct sockaddr_storage listener; /* the address that accepted it */
	u8 peer_reads;
	bool setup_failed; /* it could not be accepted, or given its buffers */
	unsigned long next_tick;
	unsigned int last_ticks;

	struct list_head all_node,
		unauthenticated_node; /* under rbdma_queues_lock */
	struct list_head host_node; /* under rbdma_server_lock */

	/* Requests that have something to transfer or to answer: reply.c. */
	struct llist_head outbox;
	struct work_struct outbox_work;
	atomic_t nr_transfers, transfer_bytes;
	u64 canary; /* see rbdma_reply_canary() */
	/* Held while the outbox uses the queue pair. Guards the next two. */
	struct mutex outbox_lock;
	bool closing;
	struct rbdma_rr transfers; /* waiting for their turn */

	struct rcu_work free_work;
};

int rbdma_server_queue_request(struct rdma_cm_id *id,
			       struct rdma_cm_event *event,
			       const struct sockaddr_storage *listener);
void rbdma_server_queue_put(struct rbdma_server_queue *queue);
void rbdma_server_queue_close_all(void);

#endif
