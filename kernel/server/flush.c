// SPDX-License-Identifier: GPL-2.0
/*
 * Flushes an export's backing device, one flush at a time.
 *
 * A flush that fails may have dropped any write that was in the device's cache,
 * and the device reports that only once. The next flush then succeeds, although
 * the data is gone. So a failure gives the export a new cache id, which makes
 * hosts replay their unflushed writes, and no later flush may report success to
 * a caller from before that. If two flushes could run side by side, the one
 * that succeeds could be answered before the failure of the other is seen.
 * Therefore each export has a single work item that issues all its flushes.
 *
 * A flush covers only the writes that had completed when it started. So a
 * caller never joins a flush that is running. It waits for the next, which
 * serves all the callers that have gathered by then.
 *
 * A FUA write is a plain write followed by such a flush. The device's own FUA
 * is not used: a lower layer may emulate it with a flush of its own, and a
 * failure of that flush would bypass the rule above.
 *
 * A zvol needs none of this. ZFS keeps every write in memory until it has
 * committed it, so a flush that fails drops nothing. Most of a zvol's flushes
 * and FUA writes therefore go straight to it, side by side. See
 * rbdma_request_durable_by_bio().
 */
#include "export.h"
#include "flush.h"
#include "server.h"
#include "trace.h"

/* @cache_id is the one under which @status was found. */
void rbdma_flush_complete(struct rbdma_flush *flush, u64 cache_id,
			  enum rbdma_status status)
{
	flush->done(flush,
		    flush->cache_id == cache_id ? status : RBDMA_WAIT_STALE);
}

/* Declares the cache lost, and returns the result for the flush's callers. */
static enum rbdma_status rbdma_flush_failed(struct rbdma_export *export,
					    int err)
{
	enum rbdma_status status = rbdma_backing_status(err);

	rbdma_backing_note_error(export->backing, err);
	rbdma_export_new_cache_id(export);
	if (status == RBDMA_ERR_IO &&
	    rbdma_backing_await_removal(export->backing))
		return RBDMA_WAIT_STALE;
	if (__ratelimit(&export->flush_events))
		rbdma_event(
			RBDMA_TROUBLE("flush-failed", .export = export->name),
			"%s: a flush failed with error %d", export->name, err);
	return status;
}

void rbdma_flush_work(struct work_struct *work)
{
	struct rbdma_export *export =
		container_of(work, typeof(*export), flush_work);
	struct llist_node *batch = llist_del_all(&export->flushes);
	struct rbdma_flush *flush, *next;
	enum rbdma_status status;
	bool suspect = false;
	LLIST_HEAD(callers);
	u64 cache_id;
	int err;

	/*
	 * A request that has failed with an I/O error waits here to learn
	 * whether the device is being removed. If so, the new cache id turns
	 * its error into "stale", and the host waits for the device to return.
	 */
	llist_for_each_entry(flush, batch, node)
		suspect |= flush->status != RBDMA_OK;
	if (suspect && rbdma_backing_await_removal(export->backing))
		rbdma_export_new_cache_id(export);

	cache_id = atomic64_read(&export->cache_id);
	llist_for_each_entry_safe(flush, next, batch, node) {
		if (flush->wait_only)
			rbdma_flush_complete(flush, cache_id, flush->status);
		else
			__llist_add(&flush->node, &callers);
	}
	if (llist_empty(&callers))
		return;

	WRITE_ONCE(export->flushing, true);
	trace_rbdma_server_flush_start(export, cache_id);
	err = blkdev_issue_flush(export->backing->handle.bdev);
	trace_rbdma_server_flush_end(export, err);
	status = err ? rbdma_flush_failed(export, err) : RBDMA_OK;
	/*
	 * A read that sees the flag clear must also see the new cache id of a
	 * flush that has failed. This pairs with the acquire in
	 * rbdma_request_end_io().
	 */
	smp_store_release(&export->flushing, false);
	llist_for_each_entry_safe(flush, next, callers.first, node)
		rbdma_flush_complete(flush, cache_id, status);
}

/*
 * Calls @flush->done once the work item has dealt with @flush. The caller keeps
 * the device open until then. This may be called from any context.
 */
void rbdma_flush_queue(struct rbdma_export *export, struct rbdma_flush *flush)
{
	/*
	 * A work item that is already pending may complete @flush as soon as it
	 * is on the list, and the export may then be removed. RCU keeps the
	 * export's memory until queue_work() has returned.
	 */
	rcu_read_lock();
	if (llist_add(&flush->node, &export->flushes))
		queue_work(rbdma_server_io_wq, &export->flush_work);
	rcu_read_unlock();
}
