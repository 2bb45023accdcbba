// SPDX-License-Identifier: GPL-2.0
/*
 * The queues of a path past its eighth, which exist only while they are busy.
 *
 * A queue takes over half a MiB on each side, so a path keeps only its first
 * group of RBDMA_GROUP_QUEUES. Those also carry the requests that are meant for
 * any other group. When there are many for one group, the path starts an
 * extension, which connects that group's queues. When they have been idle for a
 * while, the extension lets their requests finish, and closes them.
 *
 * An extension is a struct rbdma_path of its own, with its own work item and
 * its own fault. So however long it takes to connect, and however that ends,
 * the path's keepalives and I/O go on. A path comes up without its extensions,
 * and they go down side by side, so they slow neither a reconnect nor a
 * failover. If one fails, its requests are taken back as those of any path are.
 *
 * An extension connects once, and knows nothing of the path that it extends.
 * That path alone points to it, and ends it.
 */
#include <linux/slab.h>

#include "connection.h"
#include "extension.h"
#include "globals.h"

#define RBDMA_EXTENSION_IDLE_TICKS 10
/* The path works without the extension, so there is no hurry to try again. */
#define RBDMA_EXTENSION_BACKOFF_TICKS 30

/* Returns how many requests for @group the queues took since the last call. */
static unsigned int rbdma_extension_take_requests(struct rbdma_path *path,
						  unsigned int group)
{
	unsigned int i, sum = 0;

	for (i = 0; i < path->nr_unpolled; i++)
		sum += atomic_xchg(&path->queues[i].requests[group], 0);
	return sum;
}

static struct rbdma_path *rbdma_extension_of(struct rbdma_path *path,
					     unsigned int group)
{
	/* The caller holds the lock, or is the work item, which alone writes. */
	return rcu_dereference_protected(path->extensions[group],
					 lockdep_is_held(&path->lock) ||
						 current_work() ==
							 &path->work.work);
}

static void rbdma_extension_start(struct rbdma_path *path, unsigned int group)
{
	struct rbdma_path *ext;

	if (path->hold_ticks || !rbdma_path_memory_is_ample())
		return;
	/* This work item sends keepalives, so it must not wait for memory. */
	ext = kzalloc(sizeof(*ext), GFP_NOWAIT | __GFP_NOWARN);
	if (!ext)
		return;
	/*
	 * Extensions use only the room that is left by paths which the
	 * connection does not have. So a host stays within what a server of any
	 * release admits, and a path that reconnects finds room there.
	 */
	if (atomic_inc_return(&path->conn->nr_paths) > RBDMA_MAX_PATHS) {
		atomic_dec(&path->conn->nr_paths);
		kfree(ext);
		return;
	}
	rbdma_path_init(ext, path->conn, &path->src, &path->dst);
	ext->id = path->id;
	ext->io_stats = path->io_stats;
	ext->group = group;
	ext->nr_indexes = path->nr_indexes;

	spin_lock(&path->lock);
	rcu_assign_pointer(path->extensions[group], ext);
	spin_unlock(&path->lock);
	rbdma_path_start(ext);
}

static void rbdma_extension_end(struct rbdma_path *path, struct rbdma_path *ext)
{
	struct rbdma_fault last_local;

	spin_lock(&ext->lock);
	last_local = ext->last_local;
	spin_unlock(&ext->lock);

	/* What the extension has counted and met stays in the path's reports. */
	spin_lock(&path->lock);
	RCU_INIT_POINTER(path->extensions[ext->group], NULL);
	rbdma_path_add_stats(ext, &path->ended_stats);
	if (last_local.err && last_local.at >= path->last_local.at)
		path->last_local = last_local;
	spin_unlock(&path->lock);
	rbdma_path_end(ext);
}

static void rbdma_extension_failed(struct rbdma_path *path,
				   struct rbdma_path *ext)
{
	char text[RBDMA_FAULT_TEXT_SIZE];

	path->hold_ticks = RBDMA_EXTENSION_BACKOFF_TICKS;
	rbdma_event_ratelimited(
		RBDMA_TROUBLE("queue-failed", .server = path->conn->name),
		"%s: extra queues to %s%pISpc failed: %s", path->conn->name,
		path->dst.transport->scheme, &path->dst.addr,
		rbdma_path_describe(ext, text));
}

/*
 * Ends the extensions that are over, and starts one that is needed. Only one
 * connects at a time: a server holds few queues that have yet to prove their key,
 * and after its restart the paths of other hosts need that room.
 */
void rbdma_extension_tick_all(struct rbdma_path *path)
{
	unsigned int group, requests, needed = 0;
	bool connecting = false;
	struct rbdma_path *ext;

	if (path->hold_ticks)
		path->hold_ticks--;
	for (group = 1; group * RBDMA_GROUP_QUEUES < path->nr_indexes;
	     group++) {
		requests = rbdma_extension_take_requests(path, group);
		ext = rbdma_extension_of(path, group);
		if (!ext) {
			if (requests >= rbdma_tunable(extension_iops))
				needed = group;
		} else if (rbdma_path_over(ext)) {
			if (rbdma_path_diagnose(ext).reason !=
			    RBDMA_REASON_NONE)
				rbdma_extension_failed(path, ext);
			rbdma_extension_end(path, ext);
		} else if (READ_ONCE(ext->state) < RBDMA_PATH_UP) {
			connecting = true;
		}
	}
	if (needed && !connecting)
		rbdma_extension_start(path, needed);
}

/* The path is going down, and its extensions take the same route. */
void rbdma_extension_end_all(struct rbdma_path *path)
{
	struct rbdma_path *ext;
	unsigned int group;

	for (group = 1; group < RBDMA_MAX_GROUPS; group++) {
		ext = rbdma_extension_of(path, group);
		if (ext)
			rbdma_extension_end(path, ext);
	}
}

/*
 * Called in each tick. It takes only half of the load that starts an extension
 * to keep it, so that a load near that limit does not make it come and go.
 */
bool rbdma_extension_idle(struct rbdma_path *ext)
{
	if (2 * rbdma_extension_take_requests(ext, ext->group) >=
	    rbdma_tunable(extension_iops))
		ext->idle_ticks = 0;
	else
		ext->idle_ticks++;
	return ext->idle_ticks >= RBDMA_EXTENSION_IDLE_TICKS;
}

/*
 * Follows a move to or from the state UP, which makes the group's indexes lead
 * to other queues. A submitter that has pushed a request before the move, and
 * kicks its index afterwards, kicks the wrong queue. So once all such pushes
 * are done, this kicks both the extension's queues and the path's. The grace
 * period is expedited because those requests wait for it.
 */
void rbdma_extension_switched(struct rbdma_path *ext)
{
	unsigned int i;

	synchronize_rcu_expedited();
	rcu_read_lock();
	for (i = 0; i < ext->nr_queues; i++) {
		rbdma_queue_kick(&ext->queues[i].base);
		rbdma_connection_kick(ext->conn, i);
	}
	rcu_read_unlock();
}

/*
 * Whether an extension has nothing in flight. If it is draining that stays true:
 * no request can pick it after rbdma_extension_switched(), and admin commands
 * never do.
 */
bool rbdma_extension_drained(struct rbdma_path *ext)
{
	unsigned int i;

	for (i = 0; i < ext->nr_queues; i++)
		if (atomic_long_read(&ext->queues[i].load))
			return false;
	return true;
}

/* Returns how many queues of the path's extensions take requests. */
unsigned int rbdma_extension_count_queues(struct rbdma_path *path)
{
	unsigned int group, count = 0;
	struct rbdma_path *ext;

	for (group = 1; group < RBDMA_MAX_GROUPS; group++) {
		ext = rbdma_extension_of(path, group);
		if (ext && rbdma_path_up(ext))
			count += READ_ONCE(ext->nr_queues);
	}
	return count;
}

/* Sets @sum to what all the extensions that the path ever had have counted. */
void rbdma_extension_sum_stats(struct rbdma_path *path,
			       struct rbdma_queue_stats *sum)
{
	struct rbdma_path *ext;
	unsigned int group;

	*sum = path->ended_stats;
	for (group = 1; group < RBDMA_MAX_GROUPS; group++) {
		ext = rbdma_extension_of(path, group);
		if (ext)
			rbdma_path_add_stats(ext, sum);
	}
}
