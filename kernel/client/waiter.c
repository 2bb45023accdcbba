// SPDX-License-Identifier: GPL-2.0
/*
 * How a netlink command waits for a path, an attach or an admin command, and
 * how it tells the user why the wait has failed.
 */
#include "common/netlink.h"
#include "admin.h"
#include "connection.h"
#include "disk.h"
#include "globals.h"
#include "waiter.h"

/* The server's default lease, and some time for it to act on the lease's end. */
#define RBDMA_LEASE_WAIT (45 * HZ)

struct rbdma_waiter rbdma_waiter_from_info(struct genl_info *info)
{
	return (struct rbdma_waiter){
		.info = info,
		.deadline = jiffies + rbdma_nl_timeout(info),
		.may_extend = !info->attrs[RBDMA_A_TIMEOUT_MS],
		.force = info->attrs[RBDMA_A_FORCE],
	};
}

/* Returns the jiffies until the deadline, or 0 if it has passed. */
long rbdma_waiter_time_left(const struct rbdma_waiter *waiter)
{
	return max_t(long, waiter->deadline - jiffies, 0);
}

/* Keeps the text of @reason for the reply, and returns its errno. */
int rbdma_waiter_fail(struct rbdma_waiter *waiter, enum rbdma_reason reason)
{
	waiter->message = rbdma_reason_text(reason);
	return rbdma_reason_errno(reason);
}

/*
 * Returns the errno of @diagnosis in place of @err, the result of a wait, and
 * keeps its text for the reply. A command that was cancelled keeps its -EINTR.
 */
int rbdma_waiter_explain(struct rbdma_waiter *waiter, int err,
			 struct rbdma_diagnosis diagnosis)
{
	if (err == -EINTR)
		return err;
	waiter->message = rbdma_diagnosis_text(diagnosis);
	return rbdma_reason_errno(diagnosis.reason);
}

/* Returns @err. If that is a failure, the message goes into the netlink ack. */
int rbdma_waiter_result(const struct rbdma_waiter *waiter, int err)
{
	if (err && waiter->message)
		return rbdma_nl_error(waiter->info, err, waiter->message);
	return err;
}

/*
 * Waits until @done returns true. Whoever makes it true must wake rbdma_wait.
 * Returns 0, -ETIMEDOUT, or -EINTR if the command was cancelled.
 */
int rbdma_waiter_wait(struct rbdma_waiter *waiter, bool (*done)(void *arg),
		      void *arg)
{
	long left = wait_event_idle_timeout(
		rbdma_wait, done(arg) || rbdma_job_cancelled(waiter->info),
		rbdma_waiter_time_left(waiter));

	if (rbdma_job_cancelled(waiter->info))
		return -EINTR;
	return left ? 0 : -ETIMEDOUT;
}

/*
 * A lease runs out by itself, but takes longer than the default timeout. So if
 * a wait has timed out for that reason, this moves the deadline and returns true.
 */
static bool rbdma_waiter_extend(struct rbdma_waiter *waiter, int err,
				enum rbdma_reason reason)
{
	if (err != -ETIMEDOUT || !waiter->may_extend ||
	    (reason != RBDMA_REASON_WAIT_LEASE &&
	     reason != RBDMA_REASON_WAIT_INSTANCE))
		return false;
	waiter->may_extend = false;
	waiter->deadline = jiffies + RBDMA_LEASE_WAIT;
	return true;
}

static bool rbdma_waiter_path_decided(void *conn)
{
	return rbdma_connection_up(conn) || rbdma_connection_refused(conn);
}

/* Waits until any path of @conn is up. */
int rbdma_waiter_await_path(struct rbdma_waiter *waiter,
			    struct rbdma_connection *conn)
{
	struct rbdma_diagnosis diagnosis;
	int err;

	rbdma_connection_retry(conn);
	do {
		err = rbdma_waiter_wait(waiter, rbdma_waiter_path_decided,
					conn);
		if (rbdma_connection_up(conn))
			return 0;
		diagnosis = rbdma_connection_diagnose(conn);
	} while (rbdma_waiter_extend(waiter, err, diagnosis.reason));
	return rbdma_waiter_explain(waiter, err, diagnosis);
}

static bool rbdma_waiter_attach_decided(void *arg)
{
	struct rbdma_disk *disk = arg;
	enum rbdma_disk_state state = READ_ONCE(disk->io.state);

	if (state != RBDMA_DISK_LIVE)
		return rbdma_state_is_final(state);
	return !READ_ONCE(disk->block.gendisk) ||
	       rbdma_state_shrunk(&disk->io) ||
	       READ_ONCE(disk->block.size) ==
		       READ_ONCE(disk->io.attach_rsp.size);
}

/* Waits until @disk is live, and its block device has taken any new size. */
int rbdma_waiter_await_attach(struct rbdma_waiter *waiter,
			      struct rbdma_disk *disk)
{
	struct rbdma_diagnosis diagnosis;
	bool fails_io;
	int err;

	do {
		err = rbdma_waiter_wait(waiter, rbdma_waiter_attach_decided,
					disk);
		spin_lock_bh(&disk->lock);
		fails_io = rbdma_state_fails_io(&disk->io);
		spin_unlock_bh(&disk->lock);
		if (!err && !fails_io)
			return 0;
		diagnosis = rbdma_state_diagnose(disk);
	} while (rbdma_waiter_extend(waiter, err, diagnosis.reason));
	return rbdma_waiter_explain(waiter, err, diagnosis);
}

/*
 * Connects once from @src to @dst, apart from the connection's own paths, and
 * returns the result. If @key is not NULL, it is tried in place of the
 * connection's.
 */
int rbdma_waiter_run_trial(struct rbdma_waiter *waiter,
			   struct rbdma_connection *conn,
			   const struct sockaddr_storage *src,
			   const struct rbdma_endpoint *dst, const u8 *key)
{
	struct rbdma_path *path = rbdma_path_try(conn, src, dst, key);
	int err;

	if (!path)
		return -ENOMEM;
	err = rbdma_waiter_wait(waiter, rbdma_path_over, path);
	err = rbdma_waiter_explain(waiter, err, rbdma_path_diagnose(path));
	if (err && err != -EINTR)
		waiter->message =
			rbdma_path_describe(path, rbdma_job_text(waiter->info));
	rbdma_path_end(path);
	return err;
}

static bool rbdma_waiter_admin_done(void *admin)
{
	return rbdma_admin_done(admin);
}

/* Sends @admin as soon as a path is up, and waits until it is answered or lost. */
int rbdma_waiter_run_admin(struct rbdma_waiter *waiter,
			   struct rbdma_admin_cmd *admin)
{
	struct rbdma_connection *conn = admin->conn;
	int err = rbdma_waiter_await_path(waiter, conn);

	if (err)
		return err;
	err = rbdma_connection_send_admin(conn, admin, NULL);
	if (!err)
		err = rbdma_waiter_wait(waiter, rbdma_waiter_admin_done, admin);
	if (err)
		return rbdma_waiter_explain(waiter, err,
					    rbdma_connection_diagnose(conn));
	return 0;
}
