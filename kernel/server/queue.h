/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_QUEUE_H
#define RBDMA_SERVER_QUEUE_H

#include <linux/kref.h>
#include <linux/llist.h>

#include "transport/acceptor.h"
#include "transport/queue.h"
#include "memory.h"

/*
 * The most bytes in the transfers that one queue has under way. Frames wait
 * behind those, and on a slow path more would delay the keepalives for too long.
 */
#define RBDMA_MAX_TRANSFER_BYTES SZ_2M

enum rbdma_server_queue_state {
	RBDMA_SERVER_QUEUE_REQUESTED, /* A host is connecting. */
	RBDMA_SERVER_QUEUE_GREETING, /* It is accepted, and its hello is due. */
	RBDMA_SERVER_QUEUE_REFUSED, /* It stays only to deliver the refusal. */
	RBDMA_SERVER_QUEUE_OPEN, /* The host has proved its key. */
	RBDMA_SERVER_QUEUE_CLOSED,
};

/*
 * The server's end of one queue. Each request holds a reference, which keeps
 * only this structure. So the queue closes, and lets go of its device, without
 * waiting for a request that is stuck in a backing device.
 */
struct rbdma_server_queue {
	struct rbdma_queue base;
	struct rbdma_fault fault;
	struct kref ref;

	/*
	 * Only the queue's work item writes these. It sets the host before any
	 * capsule can come, so the completion handler reads that with no lock.
	 */
	struct delayed_work work;
	enum rbdma_server_queue_state state;
	struct rbdma_host *host;
	u64 instance;
	struct sockaddr_storage peer;
	struct rbdma_endpoint listener; /* where it was accepted */
	bool setup_failed; /* it could not be accepted, or given its buffers */
	unsigned long next_tick;
	/* The ticks since it was refused, or its host was removed. */
	unsigned int last_ticks;

	struct list_head all_node,
		unauthenticated_node; /* under rbdma_queues_lock */
	struct list_head host_node; /* under rbdma_server_lock */

	/*
	 * Requests that have ended, and are kept for the next capsules. Each
	 * still has its reference. Only the completion handler uses these.
	 */
	struct llist_node *kept_requests;
	unsigned int nr_kept_requests;
	struct rbdma_chunk_cache chunk_cache;

	/* The requests that need a transfer or a reply. See reply.c. */
	struct llist_head reply_list;
	struct work_struct reply_work;
	atomic_t nr_transfers, transfer_bytes;
	/*
	 * reply_work holds this while it uses the transport, so that the queue
	 * cannot be stopped under it. It guards the next two fields.
	 */
	struct mutex reply_lock;
	bool closing;
	struct rbdma_rr transfers; /* waiting for their turn */

	struct rcu_work free_work;
};

struct rbdma_queue *
rbdma_server_queue_create(struct rbdma_acceptor *acceptor,
			  const struct sockaddr_storage *peer, int node,
			  const char **why);
void rbdma_server_queue_put(struct rbdma_server_queue *queue);
void rbdma_server_queue_close_all(void);

#endif
