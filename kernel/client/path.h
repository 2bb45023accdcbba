/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_PATH_H
#define RBDMA_CLIENT_PATH_H

#include <linux/ratelimit.h>

#include "common/io_stats.h"
#include "proto/message.h"
#include "transport/endpoint.h"
#include "transport/queue.h"
#include "reason.h"
#include "status.h"

#define RBDMA_MAX_PATH_QUEUES (RBDMA_GROUP_QUEUES + RBDMA_MAX_POLL_QUEUES)
#define RBDMA_MAX_GROUPS (RBDMA_MAX_QUEUES / RBDMA_GROUP_QUEUES)
/* This bit of a queue's index says that the queue is a polled one. */
#define RBDMA_POLLED BIT(8)

/* The host's end of one queue. */
struct rbdma_client_queue {
	struct rbdma_queue base;
	struct rbdma_path *path;
	unsigned int index;
	atomic_long_t load; /* bytes in flight */
	/* The requests of this tick, by the group that they were meant for. */
	atomic_t requests[RBDMA_MAX_GROUPS];
} ____cacheline_aligned_in_smp;

enum rbdma_path_state {
	RBDMA_PATH_DOWN,
	RBDMA_PATH_CONNECTING,
	RBDMA_PATH_UP,
	RBDMA_PATH_DRAINING, /* an idle extension waits for its last replies */
};

/*
 * One route to the server, with up to one group of queues, and the polled ones.
 * Its queues connect together, and if one fails, all go down. Only the path's
 * work item changes its state.
 *
 * A trial is a path that tests an address or a key for a netlink command. It
 * has one queue, connects once, carries no I/O, and is not in the connection's
 * list.
 *
 * An extension is a path that has a further group of queues for a busy one; see
 * extension.c. It too connects once, and is not in the list.
 */
struct rbdma_path {
	struct rbdma_connection *conn;
	/* An extension shares its path's statistics, and a trial has none. */
	struct rbdma_io_stats __percpu *io_stats;
	struct list_head node;
	struct sockaddr_storage src; /* AF_UNSPEC leaves it to the routes */
	struct rbdma_endpoint dst;
	u32 id;
	u32 priority;
	unsigned int group; /* of its queues; not 0 only for an extension */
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
	bool over; /* it connects only once, and the reason is its result */
	u8 tos;
	unsigned int nr_queues;
	unsigned int nr_unpolled; /* these come first in queues[] */
	unsigned int nr_indexes; /* its unpolled queues, with all extensions */
	unsigned int idle_ticks; /* of an extension */
	unsigned int hold_ticks; /* until it may start an extension again */
	unsigned long next_tick;
	unsigned long retry_at;
	unsigned long backoff;
	u64 connects;
	u64 term; /* of the machine that it is connected to, or 0 */
	struct ratelimit_state events;

	struct rbdma_fault fault; /* what its queues report; cleared when down */
	/*
	 * The page size of its card's regions. The connection's lock guards it.
	 */
	u32 mr_page_size;

	/* Guards the next six, for those who report on the path. */
	spinlock_t lock;
	enum rbdma_reason reason;
	struct rbdma_fault cause; /* if a queue's fault is the reason */
	struct rbdma_fault last_local; /* the last fault of this host's card */
	char device[RBDMA_DEVICE_NAME_SIZE];
	struct rbdma_queue_stats ended_stats; /* of its past extensions */
	/* By group. Only the work item writes these, and I/O reads under RCU. */
	struct rbdma_path __rcu *extensions[RBDMA_MAX_GROUPS];

	struct rbdma_client_queue queues[RBDMA_MAX_PATH_QUEUES];
};

static inline bool rbdma_path_up(const struct rbdma_path *path)
{
	/* Pairs with the release in rbdma_path_move(). */
	return smp_load_acquire(&path->state) == RBDMA_PATH_UP;
}

/* The paths that are up and have the lowest rank carry the I/O. */
static inline u64 rbdma_path_rank(const struct rbdma_path *path)
{
	return 2ULL * READ_ONCE(path->priority) + path->dst.transport->standby;
}

/*
 * Returns the path's queue for @index, or NULL unless the path is up. The
 * caller holds rcu_read_lock() for as long as it uses the queue.
 */
static inline struct rbdma_client_queue *
rbdma_path_queue(struct rbdma_path *path, unsigned int index)
{
	unsigned int number = index & ~RBDMA_POLLED, polled;
	struct rbdma_path *ext;

	if (!rbdma_path_up(path))
		return NULL;
	polled = path->nr_queues - path->nr_unpolled;
	if ((index & RBDMA_POLLED) && polled)
		return &path->queues[path->nr_unpolled + number % polled];
	number %= path->nr_indexes;
	if (number < RBDMA_GROUP_QUEUES)
		return &path->queues[number];

	/* The path's own queues stand in for a group that is not connected. */
	ext = rcu_dereference(path->extensions[number / RBDMA_GROUP_QUEUES]);
	if (ext && rbdma_path_up(ext))
		path = ext;
	return &path->queues[number % RBDMA_GROUP_QUEUES];
}

/* Counts a request that has got @queue from rbdma_path_queue() for @index. */
static inline void rbdma_client_queue_count(struct rbdma_client_queue *queue,
					    unsigned int index)
{
	unsigned int nr_indexes = queue->path->nr_indexes;

	if (nr_indexes > RBDMA_GROUP_QUEUES && !(index & RBDMA_POLLED))
		atomic_inc(&queue->requests[index % nr_indexes /
					    RBDMA_GROUP_QUEUES]);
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
 * rbdma_path_try() starts a trial, and rbdma_path_over() tells whether it is
 * over. The caller must end it with rbdma_path_end(), over or not.
 */
struct rbdma_path *rbdma_path_try(struct rbdma_connection *conn,
				  const struct sockaddr_storage *src,
				  const struct rbdma_endpoint *dst,
				  const u8 *candidate);
bool rbdma_path_over(void *path);
void rbdma_path_end(struct rbdma_path *path);

void rbdma_path_retry(struct rbdma_path *path);
struct rbdma_diagnosis rbdma_path_diagnose(struct rbdma_path *path);
/* These fill @text, which has RBDMA_FAULT_TEXT_SIZE bytes, and return it. */
const char *rbdma_path_describe(struct rbdma_path *path, char *text);
const char *rbdma_path_describe_recent(struct rbdma_path *path, char *text);
void rbdma_path_add_stats(const struct rbdma_path *path,
			  struct rbdma_queue_stats *sum);

/* extension.c makes its paths with these. */
bool rbdma_path_memory_is_ample(void);
void rbdma_path_init(struct rbdma_path *path, struct rbdma_connection *conn,
		     const struct sockaddr_storage *src,
		     const struct rbdma_endpoint *dst);
void rbdma_path_start(struct rbdma_path *path);

/* path.c and queue.c call these in each other, within the path's work item. */
int rbdma_path_tick(struct rbdma_path *path);
void rbdma_client_queue_init(struct rbdma_client_queue *queue,
			     struct rbdma_path *path);
int rbdma_client_queue_connect(struct rbdma_client_queue *queue,
			       struct rbdma_welcome *welcome);

#endif
