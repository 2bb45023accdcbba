// SPDX-License-Identifier: GPL-2.0
/*
 * The table of exports, and what the layers above need of each: its cache id,
 * its workers, its counters and its limits. export_state.c creates and removes
 * exports.
 */
#include <linux/bitfield.h>
#include <linux/hashtable.h>
#include <linux/random.h>

#include "export.h"
#include "server.h"
#include "trace.h"

/*
 * A cache id is a contents tag and a random number. Each attach names the cache
 * id of that disk's last one, and so tells which contents the disk has seen.
 */
#define RBDMA_CACHE_ID_CONTENTS GENMASK_ULL(63, 40)

DEFINE_XARRAY_ALLOC(rbdma_exports);
/* The same exports by name, about four in a bucket when the table is full. */
static DEFINE_HASHTABLE(rbdma_export_names, ilog2(RBDMA_MAX_EXPORTS / 4));

struct rbdma_export *rbdma_export_find(const char *name)
{
	struct rbdma_export *export;

	lockdep_assert_held(&rbdma_server_lock);
	hash_for_each_possible(rbdma_export_names, export, name_node,
			       rbdma_name_hash(name))
		if (!strcmp(export->name, name))
			return export;
	return NULL;
}

/*
 * Gives @export a handle and publishes it. Returns -ERANGE if the table is
 * full.
 *
 * The handle may be that of a removed export, with I/O for it still on the
 * wire. Such I/O cannot reach this export: a host takes all its generations
 * from one counter, so an old one is never admitted by a new nexus.
 */
int rbdma_export_register(struct rbdma_export *export)
{
	int err;

	lockdep_assert_held(&rbdma_server_lock);
	err = xa_alloc(&rbdma_exports, &export->handle, export,
		       XA_LIMIT(0, RBDMA_MAX_EXPORTS - 1), GFP_KERNEL);
	if (err)
		return err == -EBUSY ? -ERANGE : err;
	err = export->ops->publish(export);
	if (err) {
		xa_erase(&rbdma_exports, export->handle);
		return err;
	}
	hash_add(rbdma_export_names, &export->name_node,
		 rbdma_name_hash(export->name));
	return 0;
}

void rbdma_export_unregister(struct rbdma_export *export)
{
	lockdep_assert_held(&rbdma_server_lock);
	hash_del(&export->name_node);
	xa_erase(&rbdma_exports, export->handle);
	export->ops->unpublish(export);
}

void rbdma_export_put(struct rbdma_export *export)
{
	percpu_ref_put(&export->ref);
}

/* Has the export's work item run at once, to act on whatever has changed. */
void rbdma_export_schedule(struct rbdma_export *export)
{
	mod_delayed_work(rbdma_server_wq, &export->work, 0);
}

/* Adds a request to the list of @cpu's worker, and wakes the worker. */
void rbdma_export_queue_request(struct rbdma_export *export, int cpu,
				struct llist_node *request)
{
	struct rbdma_worker *worker = per_cpu_ptr(export->workers, cpu);

	/*
	 * A worker that is already pending may finish the request as soon as it
	 * is on the list, and the export may then be removed. RCU keeps the
	 * export's memory until queue_work() has returned.
	 */
	rcu_read_lock();
	if (llist_add(request, &worker->requests))
		queue_work_on(cpu, rbdma_server_io_wq, &worker->work);
	/* The full barrier in llist_add() pairs with rbdma_worker_fn(). */
	if (READ_ONCE(export->zvol.active) && READ_ONCE(worker->running))
		rbdma_zvol_call_spare(worker, cpu);
	rcu_read_unlock();
}

/*
 * Counts a finished request for sysfs. One that the host will send again is no
 * error. The table of counters must have no gap, since an opcode in a gap would
 * be counted as a read.
 */
void rbdma_export_count(struct rbdma_export *export, enum rbdma_opcode type,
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
	if (type < ARRAY_SIZE(counters))
		this_cpu_inc(workers->counters[counters[type]]);
	if (type == RBDMA_READ)
		this_cpu_add(workers->counters[RBDMA_EXPORT_READ_BYTES], bytes);
	else if (type == RBDMA_WRITE)
		this_cpu_add(workers->counters[RBDMA_EXPORT_WRITE_BYTES],
			     bytes);
}

/*
 * Declares that the device's cache may have lost unflushed writes.
 *
 * Each request carries the cache id of its attach, and is answered as stale if
 * the export has another when the request starts or ends. So from here on, no
 * read can return the old data from beneath a lost write, and no flush can
 * vouch for one. The host attaches again, learns the new id, and replays its
 * log. The export's work item sends a notice to hosts that have no request in
 * flight.
 */
void rbdma_export_new_cache_id(struct rbdma_export *export)
{
	u64 id = get_random_u64();

	u64p_replace_bits(&id, export->contents, RBDMA_CACHE_ID_CONTENTS);
	atomic64_set(&export->cache_id, id);
	trace_rbdma_server_new_cache_id(export, id);
	rbdma_export_schedule(export);
}

/*
 * Returns whether a disk that last attached under @cache_id has seen other
 * contents than the export has now. A new disk names the id 0, and the tag 0
 * means that the contents have never been replaced.
 */
bool rbdma_export_replaced(const struct rbdma_export *export, u64 cache_id)
{
	return cache_id && export->contents &&
	       u64_get_bits(cache_id, RBDMA_CACHE_ID_CONTENTS) !=
		       export->contents;
}

/* Fills in the size, limits and cache mode of an export that has a device. */
void rbdma_export_describe(const struct rbdma_export *export,
			   struct rbdma_attach_rsp *attach_rsp)
{
	rbdma_backing_describe(export->backing, export->block_size,
			       export->exact_size, attach_rsp);
	if (!rbdma_backing_volatile(export->backing))
		attach_rsp->cache = RBDMA_CACHE_NONE;
	else if (export->shared)
		attach_rsp->cache = RBDMA_CACHE_WRITE_THROUGH;
	else
		attach_rsp->cache = export->cache;
}
