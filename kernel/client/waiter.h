/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_WAITER_H
#define RBDMA_CLIENT_WAITER_H

#include "common/job.h"
#include "reason.h"

struct rbdma_admin_cmd;
struct rbdma_connection;
struct rbdma_disk;

/**
 * struct rbdma_waiter - a netlink command that waits for a path or a disk
 * @info: the command, whose sender may cancel it
 * @deadline: when it gives up, in jiffies
 * @may_extend: the user gave no timeout, so @deadline may be moved, once, to
 *	wait for a lease to run out
 * @force: the command has the force flag
 * @message: the text that the command's reply will carry, or NULL
 *
 * It lives on the stack of the task that runs the command.
 */
struct rbdma_waiter {
	struct genl_info *info;
	unsigned long deadline;
	bool may_extend;
	bool force;
	const char *message;
};

struct rbdma_waiter rbdma_waiter_from_info(struct genl_info *info);
long rbdma_waiter_time_left(const struct rbdma_waiter *waiter);
int rbdma_waiter_fail(struct rbdma_waiter *waiter, enum rbdma_reason reason);
int rbdma_waiter_explain(struct rbdma_waiter *waiter, int err,
			 struct rbdma_diagnosis diagnosis);
int rbdma_waiter_result(const struct rbdma_waiter *waiter, int err);

/* These sleep, so the caller must not hold rbdma_lock. */
int rbdma_waiter_wait(struct rbdma_waiter *waiter, bool (*done)(void *arg),
		      void *arg);
int rbdma_waiter_await_path(struct rbdma_waiter *waiter,
			    struct rbdma_connection *conn);
int rbdma_waiter_await_attach(struct rbdma_waiter *waiter,
			      struct rbdma_disk *disk);
int rbdma_waiter_run_trial(struct rbdma_waiter *waiter,
			   struct rbdma_connection *conn,
			   const struct sockaddr_storage *src,
			   const struct rbdma_endpoint *dst, const u8 *key);
int rbdma_waiter_run_admin(struct rbdma_waiter *waiter,
			   struct rbdma_admin_cmd *admin);

#endif
