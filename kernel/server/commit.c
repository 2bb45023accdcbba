// SPDX-License-Identifier: GPL-2.0
/*
 * Makes a zvol's writes durable by waiting for ZFS to commit them.
 *
 * A flush makes ZFS copy every pending write into its intent log, and the next
 * transaction group writes the same data again. A host that only wants to empty
 * its replay log has no need of the first copy: it can wait for that
 * transaction group. We cannot see one from here, so rbdmad is asked to tell.
 *
 * A caller gets a ticket after its writes have completed, and only then is that
 * ticket sent to rbdmad. Its answer means that all that the zvol had completed
 * when the ticket arrived is durable. So it releases the callers up to that
 * ticket, and none that came later.
 *
 * If rbdmad is absent or late, the caller gets a flush after all. That is not
 * possible on a zvol that ignores flushes, where every flush and FUA write
 * comes here. Those wait for as long as rbdmad is there, and otherwise their
 * host is told to wait for it.
 */
#include <linux/random.h>

#include "export.h"
#include "server.h"

/*
 * How long a caller waits before it falls back to a flush. A commit takes seconds
 * on a pool that is busy, and that is where a second copy hurts most. A background
 * flush holds up no guest, so it can wait much longer than a write.
 */
#define RBDMA_WRITE_WAIT (5 * HZ)
#define RBDMA_FLUSH_WAIT (20 * HZ)
/* On a pool whose commits are slow, this bounds the share of time lost on them. */
#define RBDMA_COMMIT_PAUSE (6 * RBDMA_WRITE_WAIT)
#define RBDMA_COMMIT_TICK (HZ / 4)

/* Gives the new callers one ticket. Returns whether there were any. */
static bool rbdma_commit_take_arrivals(struct rbdma_commits *commits,
				       struct llist_head *callers)
{
	struct llist_node *batch = llist_del_all(&commits->arriving);
	struct rbdma_flush *flush, *next;
	u64 ticket;

	if (!batch)
		return false;
	ticket = atomic64_inc_return(&commits->asked);
	llist_for_each_entry_safe(flush, next, batch, node) {
		if (flush->waits)
			flush->waits(flush);
		flush->ticket = ticket;
		flush->deadline = jiffies + (flush->write ? RBDMA_WRITE_WAIT :
							    RBDMA_FLUSH_WAIT);
		__llist_add(&flush->node, callers);
	}
	return true;
}

/* Returns whether @flush goes on waiting. Otherwise it has been passed on. */
static bool rbdma_commit_keep(struct rbdma_export *export,
			      struct rbdma_flush *flush, bool hurry)
{
	struct rbdma_commits *commits = &export->commits;
	u64 cache_id = atomic64_read(&export->cache_id);
	bool late = time_after(jiffies, flush->deadline);
	bool possible = export->ops->can_commit();

	if (flush->ticket <= atomic64_read(&commits->answered)) {
		rbdma_flush_complete(flush, cache_id, RBDMA_OK);
		return false;
	}
	if (export->backing->ignores_flushes) {
		flush->patient = flush->patient && !hurry && !late;
		if (!possible)
			flush->done(flush, RBDMA_WAIT_DAEMON);
		return possible;
	}
	if (!flush->patient) {
		if (late)
			commits->paused_until =
				get_jiffies_64() + RBDMA_COMMIT_PAUSE;
		late = time_before64(get_jiffies_64(), commits->paused_until);
	}
	if (possible && !hurry && !late)
		return true;
	rbdma_flush_queue(export, flush);
	return false;
}

/*
 * The device stays open for as long as a caller waits, and only this work item
 * lets one go. So it may use the device while it has a caller in hand.
 */
static void rbdma_commit_work(struct work_struct *work)
{
	struct rbdma_export *export =
		container_of(work, typeof(*export), commits.work.work);
	struct rbdma_commits *commits = &export->commits;
	struct llist_head callers = { llist_del_all(&commits->waiting) };
	bool news = rbdma_commit_take_arrivals(commits, &callers);
	bool hurry = atomic_xchg(&commits->hurry, false);
	struct rbdma_flush *flush, *next;
	bool urgent = false;

	llist_for_each_entry_safe(flush, next, callers.first, node) {
		if (!rbdma_commit_keep(export, flush, hurry))
			continue;
		urgent |= !flush->patient;
		llist_add(&flush->node, &commits->waiting);
	}
	if (llist_empty(&commits->waiting))
		return;

	/* A request can get lost, so an urgent one is repeated. */
	if (news || hurry ||
	    (urgent && time_after(jiffies, commits->asked_at + HZ))) {
		export->ops->commit(export, urgent);
		commits->asked_at = jiffies;
	}
	queue_delayed_work(rbdma_server_io_wq, &commits->work,
			   RBDMA_COMMIT_TICK);
}

static void rbdma_commit_schedule(struct rbdma_export *export)
{
	mod_delayed_work(rbdma_server_io_wq, &export->commits.work, 0);
}

/*
 * The tickets start at a random number, so that an answer for an earlier export
 * of the same name matches none.
 */
void rbdma_commit_init(struct rbdma_commits *commits)
{
	u64 first = get_random_u64() >> 2;

	INIT_DELAYED_WORK(&commits->work, rbdma_commit_work);
	atomic64_set(&commits->asked, first);
	atomic64_set(&commits->answered, first);
	commits->paused_until = get_jiffies_64();
}

/* Stands in for rbdma_flush_queue() on a zvol, and has the same rules. */
void rbdma_commit_queue(struct rbdma_export *export, struct rbdma_flush *flush)
{
	rcu_read_lock();
	if (llist_add(&flush->node, &export->commits.arriving))
		rbdma_commit_schedule(export);
	rcu_read_unlock();
}

/*
 * Has those that wait for a commit take the quickest way instead. That is for
 * when something waits for them, or when a flush is about to fill the intent
 * log anyway. It may miss a caller that is just arriving, so whoever waits has
 * to call it again now and then.
 */
void rbdma_commit_hurry(struct rbdma_export *export)
{
	if (llist_empty(&export->commits.waiting))
		return;
	atomic_set(&export->commits.hurry, true);
	rbdma_commit_schedule(export);
}

/* rbdmad reports the commit that @ticket has asked for. */
void rbdma_commit_answer(struct rbdma_export *export, u64 ticket)
{
	struct rbdma_commits *commits = &export->commits;

	lockdep_assert_held(&rbdma_server_lock);
	if (ticket <= atomic64_read(&commits->answered) ||
	    ticket > atomic64_read(&commits->asked))
		return;
	atomic64_set(&commits->answered, ticket);
	rbdma_commit_schedule(export);
}

struct rbdma_sync_flush {
	struct rbdma_flush flush;
	struct completion done;
};

static void rbdma_commit_sync_done(struct rbdma_flush *flush,
				   enum rbdma_status status)
{
	flush->status = status;
	complete(&container_of(flush, struct rbdma_sync_flush, flush)->done);
}

/*
 * Makes the writes that have completed on any kind of device durable, and waits
 * for that. Only the export's work item calls this, without rbdma_server_lock.
 * A flush that fails shows as a new cache id. Returns false if a commit was
 * needed, and rbdmad was not there to report it.
 */
bool rbdma_commit_sync(struct rbdma_export *export)
{
	struct rbdma_sync_flush wait = { .flush.done = rbdma_commit_sync_done };

	if (!export->backing->writable)
		return true;
	init_completion(&wait.done);
	if (export->backing->ignores_flushes)
		rbdma_commit_queue(export, &wait.flush);
	else
		rbdma_flush_queue(export, &wait.flush);
	/* A slow device should count neither as a hung task nor as load. */
	wait_for_completion_state(&wait.done, TASK_IDLE);
	return wait.flush.status != RBDMA_WAIT_DAEMON;
}
