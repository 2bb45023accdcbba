// SPDX-License-Identifier: GPL-2.0
/*
 * An export's state machine, from its creation to its removal.
 *
 *	create --> WAITING <----------------> STOPPED --> REMOVED
 *	            |   ^                        ^
 *	            |   +-----------+            |
 *	            v               |            |
 *	           READY ------> CLOSING --------+
 *
 * Only this file changes the state, always under rbdma_server_lock. A move that
 * needs no waiting is made within the command that asks for it, so the command
 * returns with the move in effect. Whatever waits for the device is left to the
 * export's work item, which alone ends CLOSING and removes an export.
 *
 * That work item also changes the writer record and answers attaches. It runs
 * whenever something has changed, and once a second while the export is in use.
 * One work item for the whole server polls the idle exports.
 */
#include "attach.h"
#include "export_state.h"
#include "fence.h"
#include "flush.h"
#include "host.h"
#include "nexus.h"
#include "notice.h"
#include "record.h"
#include "server.h"
#include "trace.h"
#include "worker.h"

/* For each state, the states that may follow it. */
static const u8 rbdma_export_moves[] = {
	[RBDMA_SERVER_EXPORT_WAITING] = BIT(RBDMA_SERVER_EXPORT_READY) |
					BIT(RBDMA_SERVER_EXPORT_STOPPED),
	[RBDMA_SERVER_EXPORT_READY] = BIT(RBDMA_SERVER_EXPORT_CLOSING),
	[RBDMA_SERVER_EXPORT_CLOSING] = BIT(RBDMA_SERVER_EXPORT_WAITING) |
					BIT(RBDMA_SERVER_EXPORT_STOPPED),
	[RBDMA_SERVER_EXPORT_STOPPED] = BIT(RBDMA_SERVER_EXPORT_WAITING) |
					BIT(RBDMA_SERVER_EXPORT_REMOVED),
	[RBDMA_SERVER_EXPORT_REMOVED] = 0,
};

static void rbdma_export_move(struct rbdma_export *export,
			      enum rbdma_server_export_state state)
{
	lockdep_assert_held(&rbdma_server_lock);
	if (export->state == state)
		return;
	WARN_ONCE(!(rbdma_export_moves[export->state] & BIT(state)),
		  "export %s moves from state %d to %d\n", export->name,
		  export->state, state);
	export->state = state;
	trace_rbdma_server_export_state(export);
}

/* Moves an export that has no device to the state that the operator wants. */
static void rbdma_export_move_without_device(struct rbdma_export *export)
{
	rbdma_export_move(export, export->desired == RBDMA_DESIRED_SERVING ?
					  RBDMA_SERVER_EXPORT_WAITING :
					  RBDMA_SERVER_EXPORT_STOPPED);
}

/*
 * Gives a waiting export its device, which the export closes in the end.
 *
 * Nothing is known about the cache of a device that has just been opened, so as
 * a rule the export draws a new cache id. But if it flushed these same contents
 * when it closed them, no write is lost. Then the id stays, and no host
 * replays.
 */
void rbdma_export_serve(struct rbdma_export *export,
			struct rbdma_backing *backing, u32 contents)
{
	lockdep_assert_held(&rbdma_server_lock);
	if (export->last_close != RBDMA_CLOSE_FLUSHED ||
	    contents != export->contents) {
		export->contents = contents;
		rbdma_export_new_cache_id(export);
	}
	export->last_close = RBDMA_CLOSE_NONE;
	export->backing = backing;
	WRITE_ONCE(export->zvol.active,
		   rbdma_zvol_detect(backing->handle.bdev));
	rbdma_export_move(export, RBDMA_SERVER_EXPORT_READY);
	rbdma_event(RBDMA_NEWS("export-ready", .export = export->name),
		    "%s: serving %pg", export->name, backing->handle.bdev);
}

/*
 * Stops all I/O. The work item closes the device once every nexus has drained.
 */
void rbdma_export_begin_close(struct rbdma_export *export)
{
	struct rbdma_nexus *nexus;

	lockdep_assert_held(&rbdma_server_lock);
	rbdma_export_move(export, RBDMA_SERVER_EXPORT_CLOSING);
	list_for_each_entry(nexus, &export->nexuses, node)
		rbdma_nexus_stop(nexus);
	rbdma_export_schedule(export);
}

void rbdma_export_set_desired(struct rbdma_export *export,
			      enum rbdma_desired_state desired)
{
	lockdep_assert_held(&rbdma_server_lock);
	export->desired = desired;
	if (export->state == RBDMA_SERVER_EXPORT_WAITING ||
	    export->state == RBDMA_SERVER_EXPORT_STOPPED)
		rbdma_export_move_without_device(export);
	else if (desired != RBDMA_DESIRED_SERVING)
		rbdma_export_begin_close(export);
	rbdma_export_schedule(export);
}

static bool rbdma_export_drained(struct rbdma_export *export)
{
	struct rbdma_nexus *nexus;

	list_for_each_entry(nexus, &export->nexuses, node)
		if (!rbdma_nexus_drained(nexus))
			return false;
	return true;
}

/*
 * Flushes and closes the device of an export that has drained. The flush comes
 * after the drain, because it covers only writes that have completed.
 *
 * Both steps may wait for a hung device, so the lock is dropped for them. No
 * I/O can start meanwhile, as a closing export accepts no attach. Commands and
 * dumps use export->backing under the lock, so it is cleared before it is
 * freed. The export stays CLOSING until the close has returned: the operator
 * may destroy the device as soon as the export is reported as stopped.
 */
static void rbdma_export_close(struct rbdma_export *export)
	__must_hold(&rbdma_server_lock)
{
	struct rbdma_backing *backing = export->backing;
	u64 cache_id = atomic64_read(&export->cache_id);
	bool flushed;

	mutex_unlock(&rbdma_server_lock);
	if (!rbdma_commit_sync(export))
		rbdma_export_new_cache_id(export);
	mutex_lock(&rbdma_server_lock);
	flushed = cache_id == atomic64_read(&export->cache_id) &&
		  !rbdma_backing_gone(backing);
	export->backing = NULL;
	mutex_unlock(&rbdma_server_lock);
	rbdma_backing_close(backing);
	mutex_lock(&rbdma_server_lock);

	if (flushed) {
		export->last_close = RBDMA_CLOSE_FLUSHED;
		rbdma_event(RBDMA_NEWS("export-closed", .export = export->name),
			    "%s: flushed and closed its device", export->name);
	} else {
		export->last_close = RBDMA_CLOSE_FLUSH_FAILED;
		rbdma_event(RBDMA_TROUBLE("export-closed",
					  .export = export->name),
			    "%s: closed its device, which could not be flushed",
			    export->name);
	}
	rbdma_export_move_without_device(export);
	rbdma_export_schedule(export);
}

static void rbdma_export_drop_nexus(struct rbdma_nexus *nexus)
{
	rbdma_attach_cancel(nexus);
	rbdma_fence_clear(nexus);
	rbdma_nexus_destroy(nexus);
}

/*
 * The nexus of a removed host stays until its requests have left the device,
 * and until its fence is in the stored record.
 */
static void rbdma_export_update_nexuses(struct rbdma_export *export)
{
	struct rbdma_nexus *nexus, *next;

	list_for_each_entry_safe(nexus, next, &export->nexuses, node) {
		/* A drain must not wait for ZFS to commit at its leisure. */
		if (!atomic64_read(&nexus->running) &&
		    !rbdma_nexus_drained(nexus))
			rbdma_commit_hurry(export);
		rbdma_attach_try_answer(nexus);
		rbdma_notice_send_if_outdated(nexus);
		if (nexus->host->removed && !nexus->fence_pending &&
		    rbdma_nexus_drained(nexus))
			rbdma_export_drop_nexus(nexus);
	}
}

static void rbdma_export_remove(struct rbdma_export *export)
{
	struct rbdma_nexus *nexus, *next;

	list_for_each_entry_safe(nexus, next, &export->nexuses, node)
		rbdma_export_drop_nexus(nexus);
	rbdma_export_unregister(export);
	rbdma_export_move(export, RBDMA_SERVER_EXPORT_REMOVED);
	percpu_ref_kill(&export->ref);
}

static bool rbdma_export_device_gone(const struct rbdma_export *export)
{
	return export->state == RBDMA_SERVER_EXPORT_READY &&
	       rbdma_backing_gone(export->backing);
}

/*
 * Returns whether the work item has to run again in a second. It polls for what
 * sends no event: a zvol that has grown, rbdmad coming or going, and the time
 * to repeat a notice or a request to store the record. None of that matters to
 * an export that nobody maps or writes, and whatever makes an export used again
 * also schedules its work item.
 */
static bool rbdma_export_in_use(const struct rbdma_export *export)
{
	const struct rbdma_nexus *nexus;

	if (export->record.count || export->change.step != RBDMA_CHANGE_NONE ||
	    export->state == RBDMA_SERVER_EXPORT_CLOSING)
		return true;
	list_for_each_entry(nexus, &export->nexuses, node)
		if (nexus->map_state != RBDMA_MAP_NONE || nexus->admin_req ||
		    nexus->fence_pending || nexus->host->removed)
			return true;
	return false;
}

static void rbdma_export_work(struct work_struct *work)
{
	struct rbdma_export *export =
		container_of(work, typeof(*export), work.work);

	mutex_lock(&rbdma_server_lock);
	if (export->state == RBDMA_SERVER_EXPORT_REMOVED)
		goto out;
	if (rbdma_export_device_gone(export)) {
		rbdma_event(
			RBDMA_TROUBLE("device-gone", .export = export->name),
			"%s: its device is gone, offline or empty; I/O waits",
			export->name);
		rbdma_export_begin_close(export);
	}
	if (export->state == RBDMA_SERVER_EXPORT_CLOSING &&
	    rbdma_export_drained(export))
		rbdma_export_close(export);
	if (export->desired != RBDMA_DESIRED_REMOVED)
		rbdma_record_advance(export);
	rbdma_export_update_nexuses(export);

	if (export->desired == RBDMA_DESIRED_REMOVED &&
	    export->state == RBDMA_SERVER_EXPORT_STOPPED)
		rbdma_export_remove(export);
	else if (rbdma_export_in_use(export))
		queue_delayed_work(rbdma_server_wq, &export->work,
				   round_jiffies_relative(HZ));
out:
	mutex_unlock(&rbdma_server_lock);
	wake_up_all(&rbdma_server_wait);
}

/*
 * Does the little that an idle export needs each second. With thousands of
 * exports, running all their work items for it would keep the lock busy.
 */
static void rbdma_export_poll_all(struct work_struct *work)
{
	struct rbdma_export *export;
	unsigned long i;

	mutex_lock(&rbdma_server_lock);
	xa_for_each(&rbdma_exports, i, export) {
		rbdma_record_note_availability(export);
		if (rbdma_export_device_gone(export))
			rbdma_export_schedule(export);
	}
	if (!xa_empty(&rbdma_exports))
		queue_delayed_work(rbdma_server_wq, to_delayed_work(work),
				   round_jiffies_relative(HZ));
	mutex_unlock(&rbdma_server_lock);
}

static DECLARE_DELAYED_WORK(rbdma_export_poll_work, rbdma_export_poll_all);

static void rbdma_export_free(struct work_struct *work)
{
	struct rbdma_export *export =
		container_of(to_rcu_work(work), typeof(*export), free_work);
	int cpu;

	for_each_possible_cpu(cpu)
		cancel_work_sync(&per_cpu_ptr(export->workers, cpu)->work);
	rbdma_zvol_destroy(&export->zvol);
	cancel_delayed_work_sync(&export->commits.work);
	cancel_work_sync(&export->flush_work);
	rbdma_throttle_destroy(&export->throttle);
	cancel_delayed_work_sync(&export->work);
	percpu_ref_exit(&export->ref);
	free_percpu(export->workers);
	kfree(export);
}

static void rbdma_export_release(struct percpu_ref *ref)
{
	struct rbdma_export *export = container_of(ref, typeof(*export), ref);

	/*
	 * I/O that holds no reference may still be queueing one of the export's
	 * work items, inside an RCU section. So the work items are cancelled
	 * only after a grace period.
	 */
	INIT_RCU_WORK(&export->free_work, rbdma_export_free);
	queue_rcu_work(rbdma_server_wq, &export->free_work);
}

/* Creates an export that waits for its device, and has no hosts yet. */
struct rbdma_export *rbdma_export_create(const char *name, const u8 *id,
					 const struct rbdma_export_ops *ops)
{
	struct rbdma_export *export = kzalloc(sizeof(*export), GFP_KERNEL);
	int cpu, err = -ENOMEM;

	lockdep_assert_held(&rbdma_server_lock);
	if (!export)
		return ERR_PTR(err);
	export->workers = alloc_percpu(struct rbdma_worker);
	if (!export->workers)
		goto err_free;
	for_each_possible_cpu(cpu) {
		struct rbdma_worker *worker = per_cpu_ptr(export->workers, cpu);

		worker->export = export;
		spin_lock_init(&worker->lock);
		INIT_WORK(&worker->work, rbdma_worker_fn);
		rbdma_memory_init_budget(&worker->budget);
	}
	err = percpu_ref_init(&export->ref, rbdma_export_release, 0,
			      GFP_KERNEL);
	if (err)
		goto err_workers;
	export->created = jiffies;
	strscpy(export->name, name, sizeof(export->name));
	memcpy(export->id, id, sizeof(export->id));
	export->ops = ops;
	INIT_DELAYED_WORK(&export->work, rbdma_export_work);
	INIT_WORK(&export->flush_work, rbdma_flush_work);
	ratelimit_default_init(&export->flush_events);
	rbdma_commit_init(&export->commits);
	INIT_LIST_HEAD(&export->nexuses);
	rbdma_throttle_init(&export->throttle);
	rbdma_zvol_init(&export->zvol, rbdma_worker_spare_fn);
	export->state = RBDMA_SERVER_EXPORT_WAITING;

	err = rbdma_export_register(export);
	if (err)
		goto err_ref;
	queue_delayed_work(rbdma_server_wq, &rbdma_export_poll_work,
			   round_jiffies_relative(HZ));
	return export;

err_ref:
	percpu_ref_exit(&export->ref);
err_workers:
	free_percpu(export->workers);
err_free:
	kfree(export);
	return ERR_PTR(err);
}

/* Removes every export, and waits for as long as their devices take. */
void rbdma_export_del_all(void)
{
	struct rbdma_export *export;
	unsigned long i;

	mutex_lock(&rbdma_server_lock);
	xa_for_each(&rbdma_exports, i, export)
		rbdma_export_set_desired(export, RBDMA_DESIRED_REMOVED);
	mutex_unlock(&rbdma_server_lock);
	wait_event_idle(rbdma_server_wait, xa_empty(&rbdma_exports));
	cancel_delayed_work_sync(&rbdma_export_poll_work);
}
