/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_PATH_H
#define RBDMA_CLIENT_PATH_H

#include <linux/ratelimit.h>

#include "proto/message.h"
#include "transport/queue.h"
#include "reason.h"
#include "status.h"

#define RBDMA_MAX_PATH_QUEUES (RBDMA_MAX_QUEUES + RBDMA_MAX_POLL_QUEUES)
/* In the index of a queue: it is among the polled ones. */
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

/* A path lives and dies with all its queues. Only its work changes it. */
struct rbdma_path {
	struct rbdma_connection *conn;
	struct list_head node;
	const struct rbdma_transport *transport;
	struct sockaddr_storage src; /* AF_UNSPEC leaves it to the routes */
	struct sockaddr_storage dst;
	u32 id;
	u32 priority;
	bool trial; /* it connects once, and is in no list */
	bool has_candidate; /* a key to try, in place of the connection's */
	u8 candidate[RBDMA_KEY_SIZE];
	struct device *sysfs;
	struct delayed_work work;
	struct rcu_work free_work;
	wait_queue_head_t wait;

	/* Asked of the work. */
	bool deleted;
	bool retry;

	/* While it is UP, an RCU reader may use the channels. */
	enum rbdma_path_state state;
	bool ended;
	bool tried; /* a trial is over, and the reason is its result */
	u8 tos;
	unsigned int nr_queues;
	unsigned int nr_unpolled; /* the first ones */
	unsigned long next_tick;
	unsigned long retry_at;
	unsigned long backoff;
	u64 connects;
	struct ratelimit_state events;

	struct rbdma_fault fault; /* what its queues report, since it connected */
	u32 mr_page_size; /* of its card; under the connection's lock */

	/* Guards the next four, for those who report on the path. */
	spinlock_t lock;
	enum rbdma_reason reason;
	struct rbdma_fault cause; /* if a queue's fault is the reason */
	struct rbdma_fault last_local; /* the last from this host's own card */
	char device[RBDMA_DEVICE_NAME_SIZE];

	struct rbdma_client_queue queues[RBDMA_MAX_PATH_QUEUES];
};

/* Under rcu_read_lock(). NULL unless the path is up. */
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

/* These need rbdma_lock. */
struct rbdma_path *rbdma_path_find(struct rbdma_connection *conn,
				   const struct sockaddr_storage *src,
				   const struct sockaddr_storage *dst);
int rbdma_path_add(struct rbdma_connection *conn,
		   const struct sockaddr_storage *src,
		   const struct sockaddr_storage *dst, u32 priority);
void rbdma_path_del(struct rbdma_path *path);

/* A trial is over when rbdma_path_tried() says so, and then needs _end(). */
struct rbdma_path *rbdma_path_try(struct rbdma_connection *conn,
				  const struct sockaddr_storage *src,
				  const struct sockaddr_storage *dst,
				  const u8 *candidate);
bool rbdma_path_tried(void *path);
void rbdma_path_end(struct rbdma_path *path);

void rbdma_path_retry(struct rbdma_path *path);
struct rbdma_diagnosis rbdma_path_diagnose(struct rbdma_path *path);
/* These fill @text, which has RBDMA_FAULT_TEXT_SIZE bytes, and return it. */
const char *rbdma_path_describe(struct rbdma_path *path, char *text);
const char *rbdma_path_describe_recent(struct rbdma_path *path, char *text);

/* Between path.c and queue.c, in the path's work. */
int rbdma_path_tick(struct rbdma_path *path);
void rbdma_client_queue_init(struct rbdma_client_queue *queue,
			     struct rbdma_path *path);
int rbdma_client_queue_connect(struct rbdma_client_queue *queue,
			       struct rbdma_welcome *welcome);

#endif
