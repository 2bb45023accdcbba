// SPDX-License-Identifier: GPL-2.0
/*
 * A path: it connects, keeps its queues alive, and reconnects until it is
 * removed.
 */
#include <linux/mm.h>
#include <linux/sched/mm.h>

#include "admin.h"
#include "connection.h"
#include "common/netlink.h"
#include "extension.h"
#include "globals.h"
#include "sysfs.h"
#include "trace.h"

#define RBDMA_MIN_BACKOFF (HZ / 10)
#define RBDMA_MAX_BACKOFF (2 * HZ)
/* Memory counts as ample above this, which is many times what a queue takes. */
#define RBDMA_AMPLE_PAGES (SZ_32M >> PAGE_SHIFT)

/* The other paths are trials and extensions, which connect only once. */
static bool rbdma_path_listed(const struct rbdma_path *path)
{
	return !path->trial && !path->group;
}

/* Whether the path's queues may have I/O in flight. */
static bool rbdma_path_carries_io(const struct rbdma_path *path)
{
	return path->state == RBDMA_PATH_UP ||
	       path->state == RBDMA_PATH_DRAINING;
}

static void rbdma_path_move(struct rbdma_path *path, enum rbdma_path_state to)
{
	static const u8 allowed[] = {
		[RBDMA_PATH_DOWN] = BIT(RBDMA_PATH_CONNECTING),
		[RBDMA_PATH_CONNECTING] = BIT(RBDMA_PATH_UP) |
					  BIT(RBDMA_PATH_DOWN),
		[RBDMA_PATH_UP] = BIT(RBDMA_PATH_DRAINING) |
				  BIT(RBDMA_PATH_DOWN),
		[RBDMA_PATH_DRAINING] = BIT(RBDMA_PATH_DOWN),
	};

	WARN_ON_ONCE(!(allowed[path->state] & BIT(to)));
	if (rbdma_path_listed(path))
		trace_rbdma_path_state(path, to);
	/* Whoever sees UP in rbdma_path_queue() must also see the queues. */
	smp_store_release(&path->state, to);
}

struct rbdma_diagnosis rbdma_path_diagnose(struct rbdma_path *path)
{
	struct rbdma_diagnosis diagnosis;

	spin_lock(&path->lock);
	diagnosis.reason = path->reason;
	diagnosis.fault = path->cause.err;
	spin_unlock(&path->lock);
	return diagnosis;
}

/* Tells why the path is down, with all that the card has said about it. */
const char *rbdma_path_describe(struct rbdma_path *path, char *text)
{
	spin_lock(&path->lock);
	if (path->cause.err)
		rbdma_fault_describe(&path->cause, "", text);
	else
		strscpy(text, rbdma_reason_text(path->reason),
			RBDMA_FAULT_TEXT_SIZE);
	spin_unlock(&path->lock);
	return text;
}

const char *rbdma_path_describe_recent(struct rbdma_path *path, char *text)
{
	spin_lock(&path->lock);
	rbdma_fault_describe_recent(&path->last_local, text);
	spin_unlock(&path->lock);
	return text;
}

/* Adds the counters of the path's own queues to @sum. */
void rbdma_path_add_stats(const struct rbdma_path *path,
			  struct rbdma_queue_stats *sum)
{
	const struct rbdma_queue_stats *stats;
	int i;

	/* A new counter has to be added below. */
	BUILD_BUG_ON(sizeof(*sum) != 8 * sizeof(u64));
	for (i = 0; i < RBDMA_MAX_PATH_QUEUES; i++) {
		stats = &path->queues[i].base.stats;
		sum->frames_sent += stats->frames_sent;
		sum->records_sent += stats->records_sent;
		sum->bytes_sent += stats->bytes_sent;
		sum->frames_received += stats->frames_received;
		sum->records_received += stats->records_received;
		sum->bytes_received += stats->bytes_received;
		sum->work_requests += stats->work_requests;
		sum->doorbells += stats->doorbells;
	}
}

/* @refusal is the status of the server's welcome, or 0. */
static enum rbdma_reason rbdma_path_classify(int err, u16 refusal)
{
	if (refusal)
		return rbdma_reason_from_status(refusal);
	switch (err) {
	case 0:
		return RBDMA_REASON_NONE;
	case -EKEYREJECTED:
		return RBDMA_REASON_WRONG_SERVER;
	case -EMSGSIZE:
		return RBDMA_REASON_CARD_TOO_SMALL;
	case -ESTALE:
		return RBDMA_REASON_OLD_TERM;
	case -EALREADY:
		return RBDMA_REASON_CONNECTING;
	case -ERESTART:
		return RBDMA_REASON_TOS_CHANGED;
	default:
		return RBDMA_REASON_TRANSPORT_FAULT;
	}
}

/* Records why the path is down. Returns whether that differs from last time. */
static bool rbdma_path_set_reason(struct rbdma_path *path, int err, u16 refusal)
{
	enum rbdma_reason reason = rbdma_path_classify(err, refusal);
	struct rbdma_fault cause = {};
	bool changed;

	if (reason == RBDMA_REASON_TRANSPORT_FAULT)
		rbdma_fault_read(&cause, &path->fault);
	spin_lock(&path->lock);
	changed = reason != path->reason || cause.err != path->cause.err ||
		  strcmp(cause.detail, path->cause.detail);
	path->reason = reason;
	path->cause = cause;
	if (rbdma_fault_is_local(&cause))
		path->last_local = cause;
	path->device[0] = '\0';
	spin_unlock(&path->lock);
	return changed;
}

static void rbdma_path_forget_reason(struct rbdma_path *path)
{
	lockdep_assert_held(&path->lock);
	path->reason = RBDMA_REASON_CONNECTING;
	path->cause = (struct rbdma_fault){};
}

/* An extension's failure is reported by its path, if that has outlived it. */
static void rbdma_path_report_down(struct rbdma_path *path)
{
	char text[RBDMA_FAULT_TEXT_SIZE];

	if (path->trial || path->group || READ_ONCE(path->deleted) ||
	    !__ratelimit(&path->events))
		return;
	rbdma_event(RBDMA_TROUBLE("path-down", .server = path->conn->name),
		    "%s: path to %s%pISpc is down: %s", path->conn->name,
		    path->dst.transport->scheme, &path->dst.addr,
		    rbdma_path_describe(path, text));
}

/*
 * Sends the keepalives that are due. Returns the first error that any queue has
 * met, -ECONNRESET if the path is removed, or -ESTALE if another path has found
 * the server on a later machine.
 */
int rbdma_path_tick(struct rbdma_path *path)
{
	bool due = time_after_eq(jiffies, path->next_tick);
	int err = READ_ONCE(path->deleted) ? -ECONNRESET : 0;
	unsigned int i;

	if (path->term && path->term < READ_ONCE(path->conn->term))
		err = -ESTALE;
	if (due)
		path->next_tick = jiffies + RBDMA_TICK;
	for (i = 0; i < path->nr_queues; i++) {
		struct rbdma_queue *base = &path->queues[i].base;

		if (due && base->running)
			rbdma_queue_tick(base);
		err = err ?: READ_ONCE(base->error);
	}
	return err;
}

/*
 * Takes a path down after @err, which is 0 only for a trial that has passed and
 * for an extension that has drained. @refusal is the status of the server's
 * welcome, or 0. The order matters:
 *
 * 1. The state changes, so that no new request picks one of the path's queues.
 * 2. A grace period passes. Whoever saw the path up did so under RCU, and has
 *    by then pushed its request to the queue.
 * 3. The queues are stopped. After that no completion runs, and the server can
 *    no longer reach the pages of any request. A dead card cannot be drained,
 *    so another grace period waits for a handler that had already begun.
 * 4. The admin commands and requests that were in flight are taken back. Any
 *    earlier, that would race with their replies, and a request could complete
 *    while the card still writes to its pages.
 * 5. The queues are closed. This comes last, since the requests' regions belong
 *    to the queues' device.
 */
static void rbdma_path_take_down(struct rbdma_path *path, int err, u16 refusal)
{
	/* Writeback may be waiting for this very path. */
	unsigned int noio = memalloc_noio_save();
	bool was_up = rbdma_path_carries_io(path);
	unsigned int i;

	/* An error that no queue has reported has to be recorded too. */
	if (err)
		rbdma_fault_merge(&path->fault,
				  &(struct rbdma_fault){
					  .err = err,
					  .at = ktime_get_seconds(),
				  });
	if (was_up)
		rbdma_path_set_reason(path, err, refusal);
	rbdma_path_move(path, RBDMA_PATH_DOWN);
	rbdma_extension_end_all(path);

	if (was_up)
		synchronize_rcu();
	for (i = 0; i < path->nr_queues; i++)
		rbdma_queue_stop(&path->queues[i].base);
	if (was_up)
		synchronize_rcu();
	/*
	 * The completion that names the real cause may have come only while the
	 * queues were stopped, so the reason is set again.
	 */
	if (rbdma_path_set_reason(path, err, refusal) || was_up)
		rbdma_path_report_down(path);
	rbdma_admin_abort(path);
	if (was_up)
		path->conn->ops->path_down(path);
	for (i = 0; i < path->nr_queues; i++)
		rbdma_queue_close(&path->queues[i].base);
	rbdma_connection_leave_term(path);
	path->nr_queues = 0;
	path->fault = (struct rbdma_fault){};

	path->backoff = clamp_t(unsigned long, was_up ? 0 : 2 * path->backoff,
				RBDMA_MIN_BACKOFF, RBDMA_MAX_BACKOFF);
	path->retry_at = jiffies + path->backoff;
	/* This publishes the reason to rbdma_path_over(). */
	smp_store_release(&path->over, !rbdma_path_listed(path));
	wake_up_all(&rbdma_wait);
	memalloc_noio_restore(noio);
}

/* Whether reclaim can find plenty of memory without waiting for any disk. */
bool rbdma_path_memory_is_ample(void)
{
	long unwritten = global_node_page_state(NR_FILE_DIRTY) +
			 global_node_page_state(NR_WRITEBACK);

	return si_mem_available() - unwritten > RBDMA_AMPLE_PAGES;
}

/*
 * Writeback may be waiting for this very path, so reclaim must not enter a file
 * system. But a card's queue takes up to 256 KiB of contiguous memory, and the
 * kernel compacts memory neither under NOIO nor for a task that may use the
 * reserves. So while there is ample memory, NOFS is the only restriction.
 *
 * Otherwise, by the time of a reconnect, all that reclaim could free may be
 * waiting for this path. So it draws on the reserves, for no more than the path
 * has just freed.
 */
static int rbdma_path_add_queue(struct rbdma_path *path, unsigned int index,
				struct rbdma_welcome *welcome)
{
	struct rbdma_client_queue *queue = &path->queues[path->nr_queues++];
	unsigned int flags;
	int err;

	queue->index = index;
	if (rbdma_path_memory_is_ample()) {
		flags = memalloc_nofs_save();
		err = rbdma_client_queue_connect(queue, welcome);
		memalloc_nofs_restore(flags);
	} else if (!path->connects) {
		flags = memalloc_noio_save();
		err = rbdma_client_queue_connect(queue, welcome);
		memalloc_noio_restore(flags);
	} else {
		flags = memalloc_noreclaim_save();
		err = rbdma_client_queue_connect(queue, welcome);
		memalloc_noreclaim_restore(flags);
	}
	return err;
}

static int rbdma_path_add_queues(struct rbdma_path *path,
				 struct rbdma_welcome *welcome)
{
	unsigned int i, most, wanted = rbdma_wanted_queues();
	int err = 0;

	for (i = 0; !err && i < wanted && i < RBDMA_GROUP_QUEUES; i++) {
		err = rbdma_path_add_queue(path, i, welcome);
		/*
		 * Within the first group, the server's suggestion caps only a
		 * number that the administrator has not chosen.
		 */
		most = welcome->max_queues;
		if (rbdma_tunable(queues))
			most = max_t(unsigned int, most, RBDMA_GROUP_QUEUES);
		wanted = min(wanted, most);
	}
	path->nr_unpolled = path->nr_queues;
	/* A later welcome may have suggested fewer than the path has by then. */
	path->nr_indexes = max(wanted, path->nr_unpolled);
	wanted = rbdma_tunable(poll_queues);
	for (i = 0; !err && i < wanted; i++)
		err = rbdma_path_add_queue(path, RBDMA_POLLED | i, welcome);
	return err;
}

static void rbdma_path_run_trial(struct rbdma_path *path)
{
	struct rbdma_welcome welcome = {};
	int err = rbdma_path_add_queue(path, 0, &welcome);

	rbdma_path_take_down(path, err, welcome.status);
}

/*
 * The session in the welcome is of no concern here. If it is new, the server
 * calls every request stale, and the path that is being extended soon fails.
 */
static void rbdma_path_connect_extension(struct rbdma_path *path)
{
	unsigned int i, first = path->group * RBDMA_GROUP_QUEUES;
	unsigned int end = min(first + RBDMA_GROUP_QUEUES, path->nr_indexes);
	struct rbdma_welcome welcome = {};
	int err = 0;

	for (i = first; !err && i < end; i++)
		err = rbdma_path_add_queue(path, i, &welcome);
	if (err) {
		rbdma_path_take_down(path, err, welcome.status);
		return;
	}
	path->nr_unpolled = path->nr_queues;
	rbdma_path_move(path, RBDMA_PATH_UP);
	rbdma_extension_switched(path);
}

static void rbdma_path_connect(struct rbdma_path *path)
{
	struct rbdma_welcome welcome = {};
	int err;

	rbdma_path_move(path, RBDMA_PATH_CONNECTING);
	path->tos = READ_ONCE(path->conn->tos);
	if (path->trial) {
		rbdma_path_run_trial(path);
		return;
	}
	if (path->group) {
		rbdma_path_connect_extension(path);
		return;
	}
	err = rbdma_path_add_queues(path, &welcome);
	if (err) {
		rbdma_path_take_down(path, err, welcome.status);
		return;
	}

	spin_lock(&path->lock);
	rbdma_path_forget_reason(path);
	strscpy(path->device, path->queues[0].base.device,
		sizeof(path->device));
	spin_unlock(&path->lock);
	path->connects++;
	path->hold_ticks = 0;
	rbdma_path_move(path, RBDMA_PATH_UP);
	if (__ratelimit(&path->events))
		rbdma_event(RBDMA_NEWS("path-up", .server = path->conn->name),
			    "%s: path to %s%pISpc is up%s%s", path->conn->name,
			    path->dst.transport->scheme, &path->dst.addr,
			    path->device[0] ? ", on " : "", path->device);
	path->conn->ops->path_up(path, &welcome);
}

static void rbdma_path_free(struct work_struct *work)
{
	struct rbdma_path *path =
		container_of(to_rcu_work(work), typeof(*path), free_work);
	int i;

	cancel_delayed_work_sync(&path->work);
	for (i = 0; i < RBDMA_MAX_PATH_QUEUES; i++)
		rbdma_queue_destroy(&path->queues[i].base);
	if (!path->trial)
		atomic_dec(&path->conn->nr_paths);
	rbdma_connection_put(path->conn);
	kvfree_sensitive(path, sizeof(*path));
}

/* Lets the number of queues follow the load. Called once in each tick. */
static void rbdma_path_adapt(struct rbdma_path *path)
{
	if (!path->group) {
		rbdma_extension_tick_all(path);
		return;
	}
	/*
	 * A drain cannot be called off, so it does not begin behind a request that
	 * may take long. Load that returned meanwhile would find no extension.
	 */
	if (path->state == RBDMA_PATH_UP && rbdma_extension_idle(path) &&
	    rbdma_extension_drained(path)) {
		rbdma_path_move(path, RBDMA_PATH_DRAINING);
		rbdma_extension_switched(path);
	}
	if (path->state == RBDMA_PATH_DRAINING && rbdma_extension_drained(path))
		rbdma_path_take_down(path, 0, 0);
}

static void rbdma_path_work(struct work_struct *work)
{
	struct rbdma_path *path = container_of(work, typeof(*path), work.work);
	unsigned long next;
	int err;

	if (path->state == RBDMA_PATH_DOWN && !READ_ONCE(path->deleted) &&
	    !path->over &&
	    (READ_ONCE(path->retry) ||
	     time_after_eq(jiffies, path->retry_at))) {
		WRITE_ONCE(path->retry, false);
		rbdma_path_connect(path);
	}
	if (rbdma_path_carries_io(path)) {
		unsigned long tick = path->next_tick;

		err = rbdma_path_tick(path);
		if (path->tos != READ_ONCE(path->conn->tos))
			err = -ERESTART;
		if (err)
			rbdma_path_take_down(path, err, 0);
		else if (path->next_tick != tick)
			rbdma_path_adapt(path);
	}
	next = rbdma_path_carries_io(path) ? path->next_tick : path->retry_at;
	if (path->state == RBDMA_PATH_DOWN && READ_ONCE(path->deleted)) {
		if (!path->free_queued)
			queue_rcu_work(rbdma_wq, &path->free_work);
		path->free_queued = true;
	} else if (!path->over) {
		queue_delayed_work(rbdma_wq, &path->work,
				   max_t(long, next - jiffies, 1));
	}
}

/* Forgets the last refusal, and connects now if the path is down. */
void rbdma_path_retry(struct rbdma_path *path)
{
	int err;

	if (READ_ONCE(path->state) == RBDMA_PATH_UP)
		return;
	spin_lock(&path->lock);
	err = rbdma_reason_errno(path->reason);
	if (err != -EHOSTUNREACH && err != -EAGAIN)
		rbdma_path_forget_reason(path);
	spin_unlock(&path->lock);
	WRITE_ONCE(path->retry, true);
	mod_delayed_work(rbdma_wq, &path->work, 0);
}

struct rbdma_path *rbdma_path_find(struct rbdma_connection *conn,
				   const struct sockaddr_storage *src,
				   const struct rbdma_endpoint *dst)
{
	struct rbdma_path *path;

	lockdep_assert_held(&rbdma_lock);
	list_for_each_entry(path, &conn->paths, node)
		if (rbdma_addr_equal(&path->src, src) &&
		    rbdma_endpoint_equal(&path->dst, dst))
			return path;
	return NULL;
}

/* @path must be zeroed. */
void rbdma_path_init(struct rbdma_path *path, struct rbdma_connection *conn,
		     const struct sockaddr_storage *src,
		     const struct rbdma_endpoint *dst)
{
	int i;

	path->conn = conn;
	path->src = *src;
	path->dst = *dst;
	path->reason = RBDMA_REASON_CONNECTING;
	path->mr_page_size = PAGE_SIZE;
	path->retry_at = jiffies;
	path->next_tick = jiffies;
	INIT_DELAYED_WORK(&path->work, rbdma_path_work);
	INIT_RCU_WORK(&path->free_work, rbdma_path_free);
	init_waitqueue_head(&path->wait);
	spin_lock_init(&path->lock);
	ratelimit_default_init(&path->events);
	for (i = 0; i < RBDMA_MAX_PATH_QUEUES; i++)
		rbdma_client_queue_init(&path->queues[i], path);
}

static struct rbdma_path *rbdma_path_alloc(struct rbdma_connection *conn,
					   const struct sockaddr_storage *src,
					   const struct rbdma_endpoint *dst)
{
	struct rbdma_path *path = kvzalloc(sizeof(*path), GFP_KERNEL);

	if (path)
		rbdma_path_init(path, conn, src, dst);
	return path;
}

void rbdma_path_start(struct rbdma_path *path)
{
	kref_get(&path->conn->ref);
	queue_delayed_work(rbdma_wq, &path->work, 0);
}

/*
 * Returns zeroed statistics for a new path, or NULL. The last requests of an
 * earlier path with this id may still be counted in them, which does no harm.
 */
static struct rbdma_io_stats __percpu *
rbdma_path_take_io_stats(struct rbdma_connection *conn, int id)
{
	if (conn->path_stats[id])
		rbdma_io_stats_reset(conn->path_stats[id]);
	else
		conn->path_stats[id] = alloc_percpu(struct rbdma_io_stats);
	return conn->path_stats[id];
}

int rbdma_path_add(struct rbdma_connection *conn,
		   const struct sockaddr_storage *src,
		   const struct rbdma_endpoint *dst, u32 priority)
{
	struct rbdma_path *path;
	int id, err;

	lockdep_assert_held(&rbdma_lock);
	id = ida_alloc_max(&conn->path_ids, RBDMA_MAX_PATHS - 1, GFP_KERNEL);
	if (id < 0)
		return id == -ENOSPC ? -ERANGE : id;
	err = -ENOMEM;
	path = rbdma_path_alloc(conn, src, dst);
	if (!path)
		goto err_id;
	path->id = id;
	path->priority = priority;
	path->io_stats = rbdma_path_take_io_stats(conn, id);
	if (!path->io_stats)
		goto err_free;
	err = rbdma_sysfs_add_path(path);
	if (err)
		goto err_free;

	atomic_inc(&conn->nr_paths);
	list_add_tail_rcu(&path->node, &conn->paths);
	rbdma_path_start(path);
	return 0;

err_free:
	kvfree(path);
err_id:
	ida_free(&conn->path_ids, id);
	return err;
}

struct rbdma_path *rbdma_path_try(struct rbdma_connection *conn,
				  const struct sockaddr_storage *src,
				  const struct rbdma_endpoint *dst,
				  const u8 *candidate)
{
	struct rbdma_path *path = rbdma_path_alloc(conn, src, dst);

	if (!path)
		return NULL;
	path->trial = true;
	path->has_candidate = candidate;
	if (candidate)
		memcpy(path->candidate, candidate, sizeof(path->candidate));
	rbdma_path_start(path);
	return path;
}

bool rbdma_path_over(void *path)
{
	/* Pairs with the release in rbdma_path_take_down(). */
	return smp_load_acquire(&((struct rbdma_path *)path)->over);
}

/*
 * Asks the path's work item to take it down and free it. The caller does not
 * wait for that, because a connect can block for minutes, as it does with siw.
 */
void rbdma_path_end(struct rbdma_path *path)
{
	/*
	 * The work item may queue the freeing as soon as it sees the flag. That
	 * waits for a grace period, so RCU keeps the path for us.
	 */
	rcu_read_lock();
	WRITE_ONCE(path->deleted, true);
	wake_up(&path->wait);
	mod_delayed_work(rbdma_wq, &path->work, 0);
	rcu_read_unlock();
}

/* Removes a path. Its requests in flight are sent again by the other paths. */
void rbdma_path_del(struct rbdma_path *path)
{
	lockdep_assert_held(&rbdma_lock);
	list_del_rcu(&path->node);
	rbdma_sysfs_del_path(path);
	ida_free(&path->conn->path_ids, path->id);
	rbdma_path_end(path);
}
