// SPDX-License-Identifier: GPL-2.0
/*
 * The life of an export. Commands set its goal and attaches wait in its seats;
 * its one work item acts on both, when poked and once a second.
 */
#include <linux/bitfield.h>
#include <linux/random.h>

#include "export.h"
#include "main.h"
#include "nexus.h"
#include "sysfs.h"

/*
 * A cache id is a contents tag and a random number. Each attach names the cache
 * id of that disk's last one, and so tells which contents the disk has seen.
 */
#define RBDMA_CACHE_ID_CONTENTS GENMASK_ULL(63, 40)

DEFINE_XARRAY_ALLOC(rbdma_exports);

struct rbdma_export *rbdma_export_find(const char *name)
{
	struct rbdma_export *export;
	unsigned long i;

	lockdep_assert_held(&rbdma_server_lock);
	xa_for_each(&rbdma_exports, i, export)
		if (!strcmp(export->name, name))
			return export;
	return NULL;
}

static void rbdma_export_free(struct work_struct *work)
{
	struct rbdma_export *export =
		container_of(to_rcu_work(work), typeof(*export), free_work);
	int cpu;

	for_each_possible_cpu(cpu)
		cancel_work_sync(&per_cpu_ptr(export->workers, cpu)->work);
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

	/* I/O queues the export's work items under RCU alone. */
	INIT_RCU_WORK(&export->free_work, rbdma_export_free);
	queue_rcu_work(rbdma_server_wq, &export->free_work);
}

void rbdma_export_put(struct rbdma_export *export)
{
	percpu_ref_put(&export->ref);
}

/* Any context. */
void rbdma_export_schedule(struct rbdma_export *export)
{
	mod_delayed_work(rbdma_server_wq, &export->work, 0);
}

/* Any context. */
void rbdma_export_count(struct rbdma_export *export, enum rbdma_type type,
			u32 bytes, enum rbdma_status status)
{
	static const u8 counters[] = {
		[RBDMA_READ] = RBDMA_EXPORT_READS,
		[RBDMA_WRITE] = RBDMA_EXPORT_WRITES,
		[RBDMA_FLUSH] = RBDMA_EXPORT_FLUSHES,
		[RBDMA_DISCARD] = RBDMA_EXPORT_DISCARDS,
		[RBDMA_WRITE_ZEROES] = RBDMA_EXPORT_WRITE_ZEROES,
	};
	struct rbdma_worker __percpu *workers = export->workers;

	if (status != RBDMA_OK) {
		if (status < RBDMA_WAIT_FIRST)
			this_cpu_inc(workers->counters[RBDMA_EXPORT_ERRORS]);
		return;
	}
	this_cpu_inc(workers->counters[counters[type]]);
	if (type == RBDMA_READ)
		this_cpu_add(workers->counters[RBDMA_EXPORT_READ_BYTES], bytes);
	else if (type == RBDMA_WRITE)
		this_cpu_add(workers->counters[RBDMA_EXPORT_WRITE_BYTES],
			     bytes);
}

/*
 * Declares that unflushed writes may be lost. Requests that began under the old
 * id end as stale, and hosts replay their logs. Any context.
 */
void rbdma_export_new_cache_id(struct rbdma_export *export)
{
	u64 id = get_random_u64();

	u64p_replace_bits(&id, export->contents, RBDMA_CACHE_ID_CONTENTS);
	atomic64_set(&export->cache_id, id);
	rbdma_export_schedule(export);
}

/*
 * Whether a disk that last attached under @cache_id has seen other contents. A
 * new disk names the id 0, and the tag 0 means that none were ever replaced.
 */
bool rbdma_export_replaced(const struct rbdma_export *export, u64 cache_id)
{
	return cache_id && export->contents &&
	       u64_get_bits(cache_id, RBDMA_CACHE_ID_CONTENTS) !=
		       export->contents;
}

/*
 * Takes over @backing. If the export flushed these same contents when it closed
 * them, nothing is lost, so the cache id stays and no host replays.
 */
void rbdma_export_serve(struct rbdma_export *export,
			struct rbdma_backing *backing, u32 contents)
{
	lockdep_assert_held(&rbdma_server_lock);
	if (export->closed != RBDMA_CLOSED_FLUSHED ||
	    contents != export->contents) {
		export->contents = contents;
		rbdma_export_new_cache_id(export);
	}
	export->closed = RBDMA_CLOSED_NEVER;
	export->backing = backing;
	export->state = RBDMA_EXPORT_READY;
	rbdma_event(RBDMA_NEWS("export-ready", .export = export->name),
		    "%s: serving %pg", export->name, backing->handle.bdev);
}

/* The export's work closes the device once every seat has drained. */
void rbdma_export_begin_close(struct rbdma_export *export)
{
	struct rbdma_nexus *nexus;

	lockdep_assert_held(&rbdma_server_lock);
	export->state = RBDMA_EXPORT_CLOSING;
	list_for_each_entry(nexus, &export->nexuses, node)
		rbdma_nexus_stop(nexus);
	rbdma_export_schedule(export);
}

void rbdma_export_set_goal(struct rbdma_export *export,
			   enum rbdma_export_goal goal)
{
	lockdep_assert_held(&rbdma_server_lock);
	export->goal = goal;
	if (!export->backing && export->state != RBDMA_EXPORT_CLOSING)
		export->state = goal == RBDMA_GOAL_SERVE ?
					RBDMA_EXPORT_WAITING :
					RBDMA_EXPORT_STOPPED;
	else if (goal != RBDMA_GOAL_SERVE)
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

/* Drops the lock for a while. Nothing attaches to a closing export. */
static void rbdma_export_close(struct rbdma_export *export)
	__must_hold(&rbdma_server_lock)
{
	struct rbdma_backing *backing = export->backing;
	u64 cache_id = atomic64_read(&export->cache_id);
	bool flushed;

	mutex_unlock(&rbdma_server_lock);
	rbdma_backing_flush_wait(export);
	mutex_lock(&rbdma_server_lock);
	flushed = cache_id == atomic64_read(&export->cache_id) &&
		  !rbdma_backing_gone(backing);
	export->backing = NULL;
	mutex_unlock(&rbdma_server_lock);
	rbdma_backing_close(backing);
	mutex_lock(&rbdma_server_lock);

	if (flushed) {
		export->closed = RBDMA_CLOSED_FLUSHED;
		rbdma_event(RBDMA_NEWS("export-closed", .export = export->name),
			    "%s: flushed and closed its device", export->name);
	} else {
		export->closed = RBDMA_CLOSED_FLUSH_FAILED;
		rbdma_event(RBDMA_TROUBLE("export-closed",
					  .export = export->name),
			    "%s: closed its device, which could not be flushed",
			    export->name);
	}
	export->state = RBDMA_EXPORT_STOPPED;
	rbdma_export_set_goal(export, export->goal);
}

static void rbdma_export_unlist(struct rbdma_export *export)
{
	struct rbdma_nexus *nexus, *next;

	list_for_each_entry_safe(nexus, next, &export->nexuses, node)
		rbdma_nexus_destroy(nexus);
	xa_erase(&rbdma_exports, export->handle);
	rbdma_server_sysfs_del(export);
	export->gone = true;
	percpu_ref_kill(&export->ref);
}

static void rbdma_export_work(struct work_struct *work)
{
	struct rbdma_export *export =
		container_of(work, typeof(*export), work.work);
	struct rbdma_nexus *nexus, *next;

	mutex_lock(&rbdma_server_lock);
	if (export->gone)
		goto out;
	if (export->state == RBDMA_EXPORT_READY &&
	    rbdma_backing_gone(export->backing)) {
		rbdma_event(
			RBDMA_TROUBLE("device-gone", .export = export->name),
			"%s: its device is gone, offline or empty; I/O waits",
			export->name);
		rbdma_export_begin_close(export);
	}
	if (export->state == RBDMA_EXPORT_CLOSING &&
	    rbdma_export_drained(export))
		rbdma_export_close(export);
	if (export->goal != RBDMA_GOAL_REMOVE)
		rbdma_change_advance(export);
	list_for_each_entry_safe(nexus, next, &export->nexuses, node)
		rbdma_nexus_process(nexus);

	if (export->goal == RBDMA_GOAL_REMOVE &&
	    export->state == RBDMA_EXPORT_STOPPED)
		rbdma_export_unlist(export);
	else /* A zvol that grows sends no event. */
		queue_delayed_work(rbdma_server_wq, &export->work,
				   round_jiffies_relative(HZ));
out:
	mutex_unlock(&rbdma_server_lock);
	wake_up_all(&rbdma_server_wait);
}

struct rbdma_export *rbdma_export_create(const char *name, const u8 *id)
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

		INIT_WORK(&worker->work, rbdma_request_worker_fn);
		rbdma_memory_init_share(&worker->share);
	}
	err = percpu_ref_init(&export->ref, rbdma_export_release, 0,
			      GFP_KERNEL);
	if (err)
		goto err_workers;
	strscpy(export->name, name, sizeof(export->name));
	memcpy(export->id, id, sizeof(export->id));
	INIT_DELAYED_WORK(&export->work, rbdma_export_work);
	INIT_WORK(&export->flush_work, rbdma_backing_flush_work);
	ratelimit_default_init(&export->flush_events);
	INIT_LIST_HEAD(&export->nexuses);
	rbdma_throttle_init(&export->throttle);
	export->state = RBDMA_EXPORT_WAITING;

	/* A handle may be used again: no old generation runs in a new seat. */
	err = xa_alloc(&rbdma_exports, &export->handle, export,
		       XA_LIMIT(0, RBDMA_MAX_EXPORTS - 1), GFP_KERNEL);
	if (err)
		goto err_ref;
	err = rbdma_server_sysfs_add(export);
	if (!err)
		return export;

	xa_erase(&rbdma_exports, export->handle);
err_ref:
	percpu_ref_exit(&export->ref);
err_workers:
	free_percpu(export->workers);
err_free:
	kfree(export);
	return ERR_PTR(err == -EBUSY ? -ERANGE : err);
}

void rbdma_export_del_all(void)
{
	struct rbdma_export *export;
	unsigned long i;

	mutex_lock(&rbdma_server_lock);
	xa_for_each(&rbdma_exports, i, export)
		rbdma_export_set_goal(export, RBDMA_GOAL_REMOVE);
	mutex_unlock(&rbdma_server_lock);
	wait_event_idle(rbdma_server_wait, xa_empty(&rbdma_exports));
}
