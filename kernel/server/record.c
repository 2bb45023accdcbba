// SPDX-License-Identifier: GPL-2.0
/*
 * Changes an export's writer record. writer.c decides what the next record is,
 * and this file brings it into effect, in these steps:
 *
 * 1. Stop the nexuses of the writers that the change removes, and drain them.
 *    Otherwise one of their writes could complete after a write of the next
 *    holder's, and overwrite it.
 *
 * 2. If a holder is removed, flush the device. The holder's acknowledged writes
 *    may be only in the device's cache and in the holder's replay log. Once it
 *    has left the record it can never replay them, so a power cut would lose
 *    data that the next holder has already seen.
 *
 * 3. Have rbdmad store the next record, and wait until it says that it has.
 *
 * 4. Only then put that record in force. If a new writer were admitted before,
 *    a power cut would bring back the old record, and with it the old writer,
 *    which would replay its log over the new writer's data.
 *
 * An export makes one change at a time. While rbdmad is absent no change can
 * finish, but the writers that the record lists go on and may reconnect.
 */
#include <linux/ktime.h>

#include "fence.h"
#include "flush.h"
#include "host.h"
#include "lease.h"
#include "record.h"
#include "request.h"
#include "server.h"
#include "trace.h"

/* For each step, the steps that may follow it. A handover can be called off. */
static const u8 rbdma_record_moves[] = {
	[RBDMA_CHANGE_NONE] = BIT(RBDMA_CHANGE_DRAINING),
	[RBDMA_CHANGE_DRAINING] = BIT(RBDMA_CHANGE_STORING) |
				  BIT(RBDMA_CHANGE_NONE),
	[RBDMA_CHANGE_STORING] = BIT(RBDMA_CHANGE_NONE),
};

static void rbdma_record_move(struct rbdma_export *export,
			      enum rbdma_change_step step)
{
	lockdep_assert_held(&rbdma_server_lock);
	WARN_ONCE(!(rbdma_record_moves[export->change.step] & BIT(step)),
		  "the writer record of %s moves from step %d to %d\n",
		  export->name, export->change.step, step);
	export->change.step = step;
	trace_rbdma_server_record_change(export, step == RBDMA_CHANGE_NONE ?
							 &export->record :
							 &export->change.next);
}

/*
 * Returns whether the device has every write that was acknowledged to the
 * holder.
 */
bool rbdma_record_replayed(const struct rbdma_export *export)
{
	return export->backing &&
	       export->replayed_id == atomic64_read(&export->cache_id);
}

/*
 * Returns whether @record, which user space has read from storage, should
 * replace the one in force. It can be the newer one: while the export was
 * stopped, another server may have served its ZFS pool.
 */
bool rbdma_record_may_load(const struct rbdma_export *export,
			   const struct rbdma_writers *record)
{
	return !export->backing && export->change.step == RBDMA_CHANGE_NONE &&
	       record->epoch > export->record.epoch;
}

/* With no device there is no I/O to drain, and @record is stored already. */
void rbdma_record_load(struct rbdma_export *export,
		       const struct rbdma_writers *record)
{
	struct rbdma_host *host;
	unsigned int i;

	lockdep_assert_held(&rbdma_server_lock);
	export->record = *record;
	export->record_loaded = true;
	export->last_unavailable = jiffies;
	for (i = 0; i < record->count; i++) {
		host = rbdma_host_find(record->list[i].host);
		if (host)
			rbdma_lease_assume_instance(host,
						    record->list[i].instance);
	}
}

static bool rbdma_record_change_removes(const struct rbdma_export *export,
					const struct rbdma_writer *writer)
{
	return !rbdma_writers_match(&export->change.next, writer);
}

/* Begins step 1. A lost record admits nobody, so it stops every writer. */
static void rbdma_record_begin_drain(struct rbdma_export *export, bool handover)
{
	struct rbdma_nexus *nexus;
	struct rbdma_writer who;

	lockdep_assert_held(&rbdma_server_lock);
	export->change.next.epoch++;
	rbdma_record_move(export, RBDMA_CHANGE_DRAINING);
	export->change.handover = handover;
	/* The host that has replayed may turn out not to be the true holder. */
	if (export->change.next.lost)
		export->replayed_id = 0;
	list_for_each_entry(nexus, &export->nexuses, node) {
		rbdma_nexus_writer(nexus, &who);
		if (rbdma_writers_match(&export->record, &who) &&
		    (export->change.next.lost ||
		     rbdma_record_change_removes(export, &who)))
			rbdma_nexus_stop(nexus);
		nexus->bar_stored = nexus->barred && export->change.next.lost;
	}
	rbdma_export_schedule(export);
}

/*
 * Starts the change to export->change.next, which the caller has filled in.
 *
 * The new epoch is at least the time in milliseconds. That puts it above every
 * epoch of a record that was lost, or was replaced by a backup. So a map that
 * resumes with such an epoch is known to be older than this change.
 */
void rbdma_record_begin_change(struct rbdma_export *export, bool handover)
{
	export->change.next.epoch = max_t(u64, export->change.next.epoch,
					  ktime_to_ms(ktime_get_real()));
	export->record_loaded = false;
	rbdma_record_begin_drain(export, handover);
}

/*
 * Returns whether step 1 is over. Nexuses are matched by the host's name alone,
 * because the writes in the device may be those of an earlier instance or map.
 */
static bool rbdma_record_drained(struct rbdma_export *export)
{
	struct rbdma_nexus *nexus;

	list_for_each_entry(nexus, &export->nexuses, node) {
		const struct rbdma_writer *writer =
			rbdma_writers_find(&export->record, nexus->host->name);

		if (writer && rbdma_record_change_removes(export, writer) &&
		    nexus->may_write && !rbdma_nexus_drained(nexus))
			return false;
	}
	return true;
}

static bool
rbdma_record_change_removes_holder(const struct rbdma_export *export)
{
	unsigned int i;

	for (i = 0; i < export->record.count; i++)
		if (export->record.list[i].role == RBDMA_ROLE_HOLDER &&
		    rbdma_record_change_removes(export,
						&export->record.list[i]))
			return true;
	return false;
}

/*
 * This is step 2. The lock is dropped for the flush. The device stays open
 * meanwhile, because only the work item that runs this ever closes it.
 */
static void rbdma_record_flush(struct rbdma_export *export)
	__must_hold(&rbdma_server_lock)
{
	struct rbdma_write_claim claim = { .presence = rbdma_lease_presence };
	bool done;

	if (export->backing && rbdma_record_change_removes_holder(export)) {
		mutex_unlock(&rbdma_server_lock);
		done = rbdma_commit_sync(export);
		mutex_lock(&rbdma_server_lock);
		/* The work item tries again in a second. */
		if (!done)
			return;
	}
	/*
	 * If the cache has been lost, by this flush or before it, the successor
	 * would miss writes that only the holder has. So the handover is called
	 * off, and the holder gets to replay them first.
	 */
	claim.replayed = rbdma_record_replayed(export);
	if (export->change.handover &&
	    rbdma_writers_await_replay(&export->record, &claim))
		rbdma_record_move(export, RBDMA_CHANGE_NONE);
	else
		rbdma_record_move(export, RBDMA_CHANGE_STORING);
}

/*
 * Returns whether @writer has detached, rebooted, lost access or been fenced.
 */
static bool rbdma_record_writer_left(struct rbdma_export *export,
				     const struct rbdma_writer *writer)
{
	struct rbdma_nexus *nexus = rbdma_nexus_find(export, writer->host);

	if (!nexus || rbdma_fence_pending(writer->host, export) ||
	    nexus->access != RBDMA_ACCESS_WRITE ||
	    rbdma_lease_instance_ended(nexus->host, writer->instance))
		return true;
	return nexus->admin_req && nexus->admin_req->type == RBDMA_DETACH &&
	       nexus->map_id == writer->map_id;
}

/*
 * Ends the fences that the record in force shows. Then it starts a change if a
 * writer has left, or if a lost record has to store the name of a fenced host.
 */
static void rbdma_record_release_writers(struct rbdma_export *export)
{
	const struct rbdma_writers *record = &export->record;
	struct rbdma_nexus *nexus;
	bool any = false, fence = false;
	unsigned int i;

	list_for_each_entry(nexus, &export->nexuses, node) {
		if (nexus->fence_pending && record->lost && !nexus->bar_stored)
			any = true;
		else if (!rbdma_writers_find(record, nexus->host->name))
			rbdma_fence_clear(nexus);
		fence |= nexus->fence_pending;
	}
	if (!export->ops->can_store_record())
		return;
	if (any)
		export->change.next = *record;
	for (i = 0; i < record->count; i++) {
		if (!rbdma_record_writer_left(export, &record->list[i]))
			continue;
		if (!any)
			export->change.next = *record;
		any = true;
		rbdma_writers_remove(&export->change.next,
				     record->list[i].host);
	}
	/*
	 * A mere release raises the epoch only by one. A record from a backup
	 * may list maps that ended long ago. If releasing them raised the epoch
	 * to the present time, the true holder would be taken for a fenced one
	 * when it resumes, and the loss of the record would go unnoticed.
	 */
	if (any && fence)
		rbdma_record_begin_change(export, false);
	else if (any)
		rbdma_record_begin_drain(export, false);
}

/*
 * A writer that the record has forgotten can make itself known only while the
 * export is ready and records can be stored. So a claim on a lost record waits
 * for a whole lease from the last time that this was not so.
 */
void rbdma_record_note_availability(struct rbdma_export *export)
{
	if (export->state != RBDMA_SERVER_EXPORT_READY ||
	    !export->ops->can_store_record())
		export->last_unavailable = jiffies;
}

/*
 * Takes a change as far as it can go now. Only the export's work item calls
 * this. It may drop the lock for a while.
 */
void rbdma_record_advance(struct rbdma_export *export)
{
	lockdep_assert_held(&rbdma_server_lock);
	rbdma_record_note_availability(export);
	if (export->change.step == RBDMA_CHANGE_NONE)
		rbdma_record_release_writers(export);
	if (export->change.step == RBDMA_CHANGE_DRAINING &&
	    rbdma_record_drained(export)) {
		rbdma_record_flush(export);
		export->change.resend_at = jiffies;
	}
	if (export->change.step == RBDMA_CHANGE_STORING &&
	    time_after_eq(jiffies, export->change.resend_at)) {
		export->change.resend_at = jiffies + HZ / 2;
		export->ops->store_record(export);
	}
}

/* Sends an event for each writer whose rights the change alters. */
static void rbdma_record_announce(const struct rbdma_export *export)
{
	const struct rbdma_writer *writer, *before;
	unsigned int i;

	for (i = 0; i < export->record.count; i++) {
		writer = &export->record.list[i];
		if (rbdma_record_change_removes(export, writer))
			rbdma_event(RBDMA_NEWS("writer-ended",
					       .host = writer->host,
					       .export = export->name),
				    "%s: %s may no longer write", export->name,
				    writer->host);
	}
	for (i = 0; i < export->change.next.count; i++) {
		writer = &export->change.next.list[i];
		before = rbdma_writers_match(&export->record, writer);
		if (export->change.next.lost ||
		    (before && !export->record.lost &&
		     before->role == writer->role))
			continue;
		if (writer->role == RBDMA_ROLE_SUCCESSOR)
			rbdma_event(RBDMA_NEWS("successor-waits",
					       .host = writer->host,
					       .export = export->name),
				    "%s: %s waits to take over", export->name,
				    writer->host);
		else
			rbdma_event(
				RBDMA_NEWS("writer-began", .host = writer->host,
					   .export = export->name),
				"%s: %s may write", export->name, writer->host);
	}
}

/*
 * This is step 4: the record with @epoch is on stable storage. The request to
 * store it is repeated, so an answer for a record that is in force is no error.
 */
int rbdma_record_stored(struct rbdma_export *export, u64 epoch)
{
	struct rbdma_nexus *nexus;

	lockdep_assert_held(&rbdma_server_lock);
	if (epoch <= export->record.epoch)
		return 0;
	if (export->change.step != RBDMA_CHANGE_STORING ||
	    epoch != export->change.next.epoch)
		return -EINVAL;

	rbdma_record_announce(export);
	export->record = export->change.next;
	if (!export->record.lost)
		list_for_each_entry(nexus, &export->nexuses, node)
			nexus->lost_epoch = 0;
	rbdma_record_move(export, RBDMA_CHANGE_NONE);
	rbdma_export_schedule(export);
	return 0;
}
