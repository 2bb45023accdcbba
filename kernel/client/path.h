/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_PATH_H
#define RBDMA_CLIENT_PATH_H

#include <linux/ratelimit.h>

#include "proto/message.h"
#include "transport/endpoint.h"
#include "transport/queue.h"
#include "reason.h"
#include "status.h"

#define RBDMA_MAX_PATH_QUEUES (RBDMA_MAX_QUEUES + RBDMA_MAX_POLL_QUEUES)
/* This bit of a queue's index says that the queue is a polled one. */
#define RBDMA_POLLED BIT(8)

/* The host's end of one queue. */
struct rbdma_client_queue {
	struct rbdma_queue base;
	struct rbdma_path *path;
	unsigned int index;
	atomic_long_t load; /* bytes in flight */
} ____cacheline_aligned_in_smp;

enum rbdma_path_state {
	RBDMA_PATH_DOWN,
	RBDMA_PATH_CONNECTING,
	RBDMA_PATH_UP,
};

/*
 * One route to the server, with a queue for each index. Its queues connect
 * together, and if one fails, all go down. Only the path's work item changes
 * its state.
 *
 * A trial is a path that tests an address or a key for a netlink command. It
 * has one queue, connects once, carries no I/O, and is not in the connection's
 * list.
 */
struct rbdma_path {
	struct rbdma_connection *conn;
	struct list_head node;
	struct sockaddr_storage src; /* AF_UNSPEC leaves it to the routes */
	struct rbdma_endpoint dst;
	u32 id;
	u32 priority;
	bool trial;
	bool has_candidate; /* a key to try, in place of the connection's */
	u8 candidate[RBDMA_KEY_SIZE];
	struct device *sysfs;
	struct delayed_work work;
	struct rcu_work free_work;
	wait_queue_head_t wait;

	/*
	 * Others set these, to ask the work item to end the path or to connect.
	 */
	bool deleted;
	bool retry;

	/*
	 * The work item writes these. While the state is UP, others may use the
	 * queues under rcu_read_lock().
	 */
	enum rbdma_path_state state;
	bool free_queued; /* free_work has been queued */
	bool tried; /* a trial is over, and the reason is its result */
	u8 tos;
	unsigned int nr_queues;
	unsigned int nr_unpolled; /* these come first in queues[] */
	unsigned long next_tick;
	unsigned long retry_at;
	unsigned long backoff;
	u64 connects;
	struct ratelimit_state events;

	struct rbdma_fault fault; /* what its queues report; cleared when down */
	/*
	 * The page size of its card's regions. The connection's lock guards it.
	 */
	u32 mr_page_size;

	/* Guards the next four, for those who report on the path. */
	spinlock_t lock;
	enum rbdma_reason reason;
	struct rbdma_fault cause; /* if a queue's fault is the reason */
	struct rbdma_fault last_local; /* the last fault of this host's card */
	char device[RBDMA_DEVICE_NAME_SIZE];

	struct rbdma_client_queue queues[RBDMA_MAX_PATH_QUEUES];
};

/*
 * Returns the path's queue for @index, or NULL unless the path is up. The
 * caller holds rcu_read_lock() for as long as it uses the queue.
 */
static inline struct rbdma_client_queue *
rbdma_path_queue(struct rbdma_path *path, unsigned int index)
{
	unsigned int number = index & ~RBDMA_POLLED, polled;

	/* Pairs with the release in rbdma_path_move(). */
	if (smp_load_acquire(&path->state) != RBDMA_PATH_UP)
		return NULL;
	polled = path->nr_queues - path->nr_unpolled;
	if ((index & RBDMA_POLLED) && polled)
		return &path->queues[path->nr_unpolled + number % polled];
	return &path->queues[number % path->nr_unpolled];
}

/* The caller of these holds rbdma_lock. */
struct rbdma_path *rbdma_path_find(struct rbdma_connection *conn,
				   const struct sockaddr_storage *src,
				   const struct rbdma_endpoint *dst);
int rbdma_path_add(struct rbdma_connection *conn,
		   const struct sockaddr_storage *src,
		   const struct rbdma_endpoint *dst, u32 priority);
void rbdma_path_del(struct rbdma_path *path);

/*
 * rbdma_path_try() starts a trial, and rbdma_path_tried() tells whether it is
 * over. The caller must end it with rbdma_path_end(), over or not.
 */
struct rbdma_path *rbdma_path_try(struct rbdma_connection *conn,
				  const struct sockaddr_storage *src,
				  const struct rbdma_endpoint *dst,
				  const u8 *candidate);
bool rbdma_path_tried(void *path);
void rbdma_path_end(struct rbdma_path *path);

void rbdma_path_retry(struct rbdma_path *path);
struct rbdma_diagnosis rbdma_path_diagnose(struct rbdma_path *path);
/* These fill @text, which has RBDMA_FAULT_TEXT_SIZE bytes, and return it. */
const char *rbdma_path_describe(struct rbdma_path *path, char *text);
const char *rbdma_path_describe_recent(struct rbdma_path *path, char *text);

/* path.c and queue.c call these in each other, within the path's work item. */
int rbdma_path_tick(struct rbdma_path *path);
void rbdma_client_queue_init(struct rbdma_client_queue *queue,
			     struct rbdma_path *path);
int rbdma_client_queue_connect(struct rbdma_client_queue *queue,
			       struct rbdma_welcome *welcome);

#endif
