/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_CONNECTION_H
#define RBDMA_CLIENT_CONNECTION_H

#include <linux/blkdev.h>
#include <linux/kref.h>
#include <linux/xarray.h>

#include "path.h"

struct rbdma_admin_cmd;

/**
 * struct rbdma_connection_ops - how a connection reports to its disks
 * @path_up: the path can now carry I/O. This is called by the path's work item.
 * @path_down: the path was up, and its queues are now stopped. This is called by
 *	the path's work item, and must take back all requests that were in flight
 *	on those queues, which are freed when it returns.
 * @deleted: the connection is removed, and will never have a path again. This is
 *	called under rbdma_lock.
 */
struct rbdma_connection_ops {
	void (*path_up)(struct rbdma_path *path,
			const struct rbdma_welcome *welcome);
	void (*path_down)(struct rbdma_path *path);
	void (*deleted)(struct rbdma_connection *conn);
};

/*
 * This host's connection to one server: its identity there, its paths and its
 * disks. The table rbdma_connections holds a reference, and so does each path,
 * disk and running command. The fields up to @instance never change.
 */
struct rbdma_connection {
	struct kref ref;
	const struct rbdma_connection_ops *ops;
	u32 index;
	char name[RBDMA_NAME_SIZE];
	char host[RBDMA_NAME_SIZE];
	u8 server_id[RBDMA_ID_SIZE];
	u64 instance;
	/* The last generation that any of its disks has used. */
	atomic64_t generation;
	/* Its paths and their extensions, each until it is freed. */
	atomic_t nr_paths;

	/* These change under rbdma_lock, and are read under that or RCU. */
	struct list_head paths;
	struct ida path_ids;
	bool deleted;
	u8 tos;

	/*
	 * The I/O statistics of the paths, by their ids. A request is counted when
	 * blk-mq completes it, and by then its path may have been freed. So they
	 * last as long as the connection. rbdma_lock guards the array.
	 */
	struct rbdma_io_stats __percpu *path_stats[RBDMA_MAX_PATHS];

	struct xarray disks; /* by their config.number; read under RCU */
	u32 next_disk;

	/* Guards the rest. It is taken with bottom halves off. */
	spinlock_t lock;
	u8 key[RBDMA_KEY_SIZE];
	u64 session;
	/* The highest term that the server has had. Paths read it with no lock. */
	u64 term;
	/* The paths that have a term all have this one. */
	u64 term_in_use;
	unsigned int nr_term_paths;
	char release[RBDMA_RELEASE_SIZE]; /* the server's version */
	/* What fits in one registration, on every path. */
	unsigned int max_pages;
	unsigned int max_bytes;
	unsigned int mr_page_size;
	bool sized; /* a disk relies on those three, so they are now fixed */
	struct list_head admin_cmds; /* those in flight */
	u32 next_admin_tag;
};

extern struct xarray rbdma_connections;

/* The caller of these holds rbdma_lock. */
struct rbdma_connection *rbdma_connection_find(const char *name);
struct rbdma_connection *
rbdma_connection_add(const char *name, const char *host, const u8 *server_id,
		     const struct rbdma_connection_ops *ops);
void rbdma_connection_set_key(struct rbdma_connection *conn, const u8 *key);
void rbdma_connection_del(struct rbdma_connection *conn);

void rbdma_connection_del_all(void);
void rbdma_connection_put(struct rbdma_connection *conn);
bool rbdma_connection_up(struct rbdma_connection *conn);
void rbdma_connection_retry(struct rbdma_connection *conn);
bool rbdma_connection_refused(struct rbdma_connection *conn);
struct rbdma_diagnosis rbdma_connection_diagnose(struct rbdma_connection *conn);
int rbdma_connection_admit_card(struct rbdma_path *path,
				const struct rbdma_region_limits *limits);
void rbdma_connection_set_limits(struct rbdma_connection *conn,
				 u32 max_transfer, struct queue_limits *lim);
int rbdma_connection_enter_term(struct rbdma_path *path, u64 term);
void rbdma_connection_leave_term(struct rbdma_path *path);
bool rbdma_connection_set_session(struct rbdma_connection *conn,
				  const struct rbdma_welcome *welcome);
int rbdma_connection_send_admin(struct rbdma_connection *conn,
				struct rbdma_admin_cmd *admin,
				struct delayed_work *work);

/*
 * The caller of these holds rcu_read_lock(). @index picks one queue of each
 * path.
 */
struct rbdma_client_queue *rbdma_connection_pick(struct rbdma_connection *conn,
						 unsigned int index);
void rbdma_connection_kick(struct rbdma_connection *conn, unsigned int index);
int rbdma_connection_poll(struct rbdma_connection *conn, unsigned int index);
int rbdma_connection_node(struct rbdma_connection *conn, unsigned int index);

#endif
