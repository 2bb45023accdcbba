// SPDX-License-Identifier: GPL-2.0
/* Changing a writer record: stop, drain, flush, store, and only then apply. */
#include <linux/ktime.h>

#include "export.h"
#include "host.h"
#include "main.h"
#include "netlink.h"
#include "nexus.h"

bool rbdma_change_replayed(const struct rbdma_export *export)
{
	return export->backing &&
	       export->replayed_id == atomic64_read(&export->cache_id);
}

static bool rbdma_change_removes(const struct rbdma_export *export,
				 const struct rbdma_writer *writer)
{
	return !rbdma_writers_match(&export->next, writer);
}

static void __rbdma_change_begin(struct rbdma_export *export, bool handover)
{
	struct rbdma_nexus *nexus;
	struct rbdma_writer who;

	lockdep_assert_held(&rbdma_server_lock);
	export->next.epoch++;
	export->step = RBDMA_CHANGE_DRAINING;
	export->handover = handover;
	/* The true holder may be another than the one that has replayed. */
	if (export->next.lost)
		export->replayed_id = 0;
	list_for_each_entry(nexus, &export->nexuses, node) {
		rbdma_nexus_writer(nexus, &who);
		if (rbdma_writers_match(&export->record, &who) &&
		    (export->next.lost || rbdma_change_removes(export, &who)))
			rbdma_nexus_stop(nexus);
		nexus->bar_stored = nexus->barred && export->next.lost;
	}
	rbdma_export_schedule(export);
}

/*
 * Starts the change to ->next. Its epoch is at least the time, which puts it
 * above every epoch of a record that was lost, or was replaced by a backup.
 */
void rbdma_change_begin(struct rbdma_export *export, bool handover)
{
	export->next.epoch =
		max_t(u64, export->next.epoch, ktime_to_ms(ktime_get_real()));
	export->record_loaded = false;
	__rbdma_change_begin(export, handover);
}

/* A stopped seat that could write may still have writes in the device. */
static bool rbdma_change_drained(struct rbdma_export *export)
{
	struct rbdma_nexus *nexus;

	list_for_each_entry(nexus, &export->nexuses, node) {
		const struct rbdma_writer *writer =
			rbdma_writers_find(&export->record, nexus->host->name);

		if (writer && rbdma_change_removes(export, writer) &&
		    nexus->may_write && !rbdma_nexus_drained(nexus))
			return false;
	}
	return true;
}

static bool rbdma_change_removes_holder(const struct rbdma_export *export)
{
	unsigned int i;

	for (i = 0; i < export->record.count; i++)
		if (export->record.list[i].role == RBDMA_ROLE_HOLDER &&
		    rbdma_change_removes(export, &export->record.list[i]))
			return true;
	return false;
}

/* Drops the lock for the flush. The device stays: only this work closes it. */
static void rbdma_change_settle(struct rbdma_export *export)
	__must_hold(&rbdma_server_lock)
{
	struct rbdma_write_claim claim = { .presence = rbdma_host_presence };

	if (export->backing && rbdma_change_removes_holder(export)) {
		mutex_unlock(&rbdma_server_lock);
		rbdma_backing_flush_wait(export);
		mutex_lock(&rbdma_server_lock);
	}
	/* If writes were lost meanwhile, the holder gets to replay them. */
	claim.replayed = rbdma_change_replayed(export);
	if (export->handover &&
	    rbdma_writers_await_replay(&export->record, &claim))
		export->step = RBDMA_CHANGE_NONE;
	else
		export->step = RBDMA_CHANGE_STORING;
}

static bool rbdma_change_has_left(struct rbdma_export *export,
				  const struct rbdma_writer *writer)
{
	struct rbdma_nexus *nexus = rbdma_nexus_find(export, writer->host);

	if (!nexus || rbdma_nexus_fencing(export, writer->host) ||
	    nexus->access != RBDMA_ACCESS_WRITE ||
	    rbdma_host_outlived(nexus->host, writer->instance))
		return true;
	return nexus->admin_req && nexus->admin_req->type == RBDMA_DETACH &&
	       nexus->map_id == writer->map_id;
}

/* Takes out the writers that have unmapped, rebooted or been fenced. */
static void rbdma_change_release(struct rbdma_export *export)
{
	const struct rbdma_writers *record = &export->record;
	struct rbdma_nexus *nexus;
	bool any = false, fence = false;
	unsigned int i;

	list_for_each_entry(nexus, &export->nexuses, node) {
		if (nexus->fence && record->lost && !nexus->bar_stored)
			any = true;
		else if (!rbdma_writers_find(record, nexus->host->name))
			nexus->fence = false;
		fence |= nexus->fence;
	}
	if (!rbdma_daemon_present())
		return;
	if (any)
		export->next = *record;
	for (i = 0; i < record->count; i++) {
		if (!rbdma_change_has_left(export, &record->list[i]))
			continue;
		if (!any)
			export->next = *record;
		any = true;
		rbdma_writers_remove(&export->next, record->list[i].host);
	}
	/*
	 * A record from a backup may list maps that ended long ago. Releasing
	 * them must not outrank the true holder, which has yet to resume.
	 */
	if (any && fence)
		rbdma_change_begin(export, false);
	else if (any)
		__rbdma_change_begin(export, false);
}

/* From the export's work. It may drop the lock for a while. */
void rbdma_change_advance(struct rbdma_export *export)
{
	lockdep_assert_held(&rbdma_server_lock);
	if (export->state != RBDMA_EXPORT_READY || !rbdma_daemon_present())
		export->deaf_until = jiffies;
	if (export->step == RBDMA_CHANGE_NONE)
		rbdma_change_release(export);
	if (export->step == RBDMA_CHANGE_DRAINING &&
	    rbdma_change_drained(export)) {
		rbdma_change_settle(export);
		export->next_store = jiffies;
	}
	if (export->step == RBDMA_CHANGE_STORING &&
	    time_after_eq(jiffies, export->next_store)) {
		export->next_store = jiffies + HZ / 2;
		rbdma_daemon_store(export);
	}
}

static void rbdma_change_announce(const struct rbdma_export *export)
{
	const struct rbdma_writer *writer, *before;
	unsigned int i;

	for (i = 0; i < export->record.count; i++) {
		writer = &export->record.list[i];
		if (rbdma_change_removes(export, writer))
			rbdma_event(RBDMA_NEWS("writer-ended",
					       .host = writer->host,
					       .export = export->name),
				    "%s: %s may no longer write", export->name,
				    writer->host);
	}
	for (i = 0; i < export->next.count; i++) {
		writer = &export->next.list[i];
		before = rbdma_writers_match(&export->record, writer);
		if (export->next.lost || (before && !export->record.lost &&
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

int rbdma_change_stored(struct rbdma_export *export, u64 epoch)
{
	struct rbdma_nexus *nexus;

	lockdep_assert_held(&rbdma_server_lock);
	if (epoch <= export->record.epoch)
		return 0;
	if (export->step != RBDMA_CHANGE_STORING || epoch != export->next.epoch)
		return -EINVAL;

	rbdma_change_announce(export);
	export->record = export->next;
	if (!export->record.lost)
		list_for_each_entry(nexus, &export->nexuses, node)
			nexus->lost_epoch = 0;
	export->step = RBDMA_CHANGE_NONE;
	rbdma_export_schedule(export);
	return 0;
}

#define RBDMA_REFUSAL(name, err, text) \
	static const struct rbdma_refusal rbdma_grant_##name = { err, text }

RBDMA_REFUSAL(not_lost, -EBUSY, "there has been a newer claim");
RBDMA_REFUSAL(nobody, -ENOENT, "no writer waits for a grant");
RBDMA_REFUSAL(wrong_host, -EBUSY, "that host is not the last writer");
RBDMA_REFUSAL(absent, -EBUSY, "a host that may have written later is not back");
RBDMA_REFUSAL(changing, -EAGAIN, "the writer is changing");

/* Returns the seat of @writer, if that very map has resumed and been answered. */
static struct rbdma_nexus *
rbdma_change_caller(struct rbdma_export *export,
		    const struct rbdma_writer *writer)
{
	struct rbdma_nexus *nexus = rbdma_nexus_find(export, writer->host);

	if (!nexus || !nexus->mapped || nexus->map_id != writer->map_id)
		return NULL;
	/* Until its first answer, a successor may prove to be the holder. */
	if (writer->role == RBDMA_ROLE_SUCCESSOR && !nexus->admin_req)
		return nexus;
	return nexus->lost_epoch ? nexus : NULL;
}

/**
 * rbdma_change_grant() - confirm the writers of a lost record
 * @export: the export
 * @host: the host that the operator expects to get it, or NULL
 *
 * The export goes to the holder that waits with the latest epoch. A shared one
 * goes to all the holders in the lost record.
 *
 * Return: NULL once the change has begun, or else why it has not.
 */
const struct rbdma_refusal *rbdma_change_grant(struct rbdma_export *export,
					       const char *host)
{
	const struct rbdma_writers *record = &export->record;
	const struct rbdma_writer *writer, *latest = NULL;
	struct rbdma_nexus *nexus;
	bool all_back = true;
	u64 highest = 0;
	unsigned int i;

	lockdep_assert_held(&rbdma_server_lock);
	if (!record->lost)
		return record->epoch ? &rbdma_grant_not_lost :
				       &rbdma_grant_nobody;
	for (i = 0; i < record->count; i++) {
		writer = &record->list[i];
		nexus = rbdma_change_caller(export, writer);
		if (!nexus) {
			all_back = false;
		} else if (nexus->lost_epoch > highest) {
			highest = nexus->lost_epoch;
			latest = writer;
		}
	}
	if (!latest)
		return &rbdma_grant_nobody;
	if (host && (export->shared ? !rbdma_writers_find(record, host) :
				      strcmp(host, latest->host)))
		return &rbdma_grant_wrong_host;
	if (!all_back && !export->shared)
		return &rbdma_grant_absent;
	if (export->step != RBDMA_CHANGE_NONE)
		return &rbdma_grant_changing;

	export->next.epoch = max(record->epoch, highest);
	export->next.lost = false;
	export->next.count = 0;
	for (i = 0; i < record->count; i++) {
		writer = &record->list[i];
		if (writer == latest || export->shared)
			rbdma_writers_add(&export->next, writer,
					  RBDMA_ROLE_HOLDER);
	}
	rbdma_change_begin(export, false);
	return NULL;
}
