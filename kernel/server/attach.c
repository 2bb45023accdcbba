// SPDX-License-Identifier: GPL-2.0
/* The answer to an attach or a detach, once its seat is drained. */
#include <linux/sched/mm.h>

#include "export.h"
#include "host.h"
#include "main.h"
#include "netlink.h"
#include "seat.h"

/* Under rbdma_server_lock, and too large for the stack. */
static struct rbdma_writers rbdma_attach_next;

static bool rbdma_attach_put_terms(struct rbdma_seat *seat,
				   struct rbdma_terms *terms)
{
	struct rbdma_wire_terms *wire = kmalloc(sizeof(*wire), GFP_NOIO);

	if (!wire)
		return false;
	memcpy(terms->export_id, seat->export->id, RBDMA_ID_SIZE);
	terms->epoch = seat->export->record.epoch;
	rbdma_terms_encode(wire, terms);
	seat->call->answer = wire;
	seat->call->send.rec.payload_length = sizeof(*wire);
	return true;
}

/* Not before, since most hosts never attach most of what they may. */
static bool rbdma_attach_meter(struct rbdma_seat *seat)
{
	unsigned int noio = memalloc_noio_save();

	if (!seat->meter)
		seat->meter = alloc_percpu(struct rbdma_meter);
	memalloc_noio_restore(noio);
	return seat->meter;
}

static enum rbdma_status rbdma_attach_accept(struct rbdma_seat *seat,
					     enum rbdma_role role)
{
	const struct rbdma_attach *attach = seat->call->attach;
	struct rbdma_export *export = seat->export;
	struct rbdma_terms terms = {
		.cache_id = atomic64_read(&export->cache_id),
		.handle = export->handle,
		.flags = export->shared ? RBDMA_EXPORT_F_SHARED : 0,
		.window_requests = RBDMA_WINDOW_REQUESTS,
		.window_inline = RBDMA_WINDOW_INLINE,
		.role = role,
	};

	if (role == RBDMA_ROLE_SUCCESSOR)
		terms.flags |= RBDMA_EXPORT_F_SUCCESSOR_FLUSH;
	rbdma_backing_describe(export, &terms);
	if (!terms.size)
		return RBDMA_WAIT_DEVICE;
	if (!rbdma_attach_meter(seat) || !rbdma_attach_put_terms(seat, &terms))
		return RBDMA_WAIT_STALE;
	if (role == RBDMA_ROLE_HOLDER && (attach->flags & RBDMA_ATTACH_CLEAN ||
					  attach->cache_id == terms.cache_id))
		export->replayed_id = terms.cache_id;

	seat->cache_id = terms.cache_id;
	seat->block_size = terms.logical_block_size;
	seat->size = terms.size;
	seat->cache = terms.cache;
	seat->may_write = role == RBDMA_ROLE_HOLDER;
	seat->may_flush = role != RBDMA_ROLE_READER;
	seat->barred = seat->barred && role == RBDMA_ROLE_READER;
	/* Where the host keeps no log, a cache that appears must not be used. */
	seat->write_through = rbdma_terms_write_through(&terms);
	seat->attached = true;
	seat->next_notice = jiffies;
	/* Pairs with the acquire in rbdma_seat_enter(). */
	atomic64_set_release(&seat->running, seat->generation);
	return RBDMA_OK;
}

/* A reconnect goes on during a change that leaves its writer as it is. */
static bool rbdma_attach_disturbed(struct rbdma_export *export,
				   const struct rbdma_writer *me)
{
	const struct rbdma_writer *then;

	if (export->step == RBDMA_CHANGE_NONE)
		return false;
	then = me ? rbdma_writers_match(&export->next, me) : NULL;
	return !then || then->role != me->role ||
	       export->next.lost != export->record.lost;
}

/*
 * Only a holder can get a grant. A successor may have become the holder without
 * hearing of it, but only the last known record can vouch for that.
 */
static bool rbdma_attach_was_holder(const struct rbdma_export *export,
				    const struct rbdma_writer *me,
				    const struct rbdma_attach *attach)
{
	return !(attach->flags & RBDMA_ATTACH_HANDOVER) ||
	       (me->role == RBDMA_ROLE_HOLDER &&
		attach->epoch <= export->record.known_epoch);
}

static enum rbdma_status rbdma_attach_writer(struct rbdma_seat *seat)
{
	const struct rbdma_attach *attach = seat->call->attach;
	struct rbdma_export *export = seat->export;
	struct rbdma_bid bid = {
		.flags = attach->flags,
		.epoch = attach->epoch,
		.shared = export->shared,
		.failover = attach->options & RBDMA_ATTACH_OPT_FAILOVER,
		.barred = seat->barred,
		.all_back = rbdma_host_all_back(export->deaf_until),
		.replayed = rbdma_change_replayed(export),
		.presence = rbdma_host_presence,
	};
	const struct rbdma_writer *me;
	struct rbdma_terms terms = {};
	enum rbdma_status status;

	rbdma_seat_writer(seat, &bid.who);
	me = rbdma_writers_match(&export->record, &bid.who);
	if (rbdma_seat_fencing(export, bid.who.host) ||
	    rbdma_attach_disturbed(export, me))
		return RBDMA_WAIT_CHANGE;

	status =
		rbdma_writers_decide(&export->record, &bid, &rbdma_attach_next);
	switch (status) {
	case RBDMA_OK:
		return rbdma_attach_accept(seat, me->role);
	case RBDMA_WAIT_EPOCH:
		return rbdma_attach_put_terms(seat, &terms) ? status :
							      RBDMA_WAIT_STALE;
	case RBDMA_WAIT_CHANGE:
		if (export->step == RBDMA_CHANGE_NONE &&
		    rbdma_daemon_present()) {
			export->next = rbdma_attach_next;
			rbdma_change_begin(export, me && !export->record.lost);
		}
		return status;
	case RBDMA_WAIT_RECORD_LOST:
		if (rbdma_attach_was_holder(export, me, attach))
			seat->lost_epoch = min_t(u64, attach->epoch, S64_MAX);
		return status;
	default:
		return status;
	}
}

/*
 * A reader would see old data where the holder has writes to replay. Silence
 * does not end the wait: until the holder is fenced, it may return and replay.
 */
static enum rbdma_status rbdma_attach_reader(struct rbdma_seat *seat)
{
	struct rbdma_export *export = seat->export;
	const struct rbdma_writer *holder =
		rbdma_writers_role(&export->record, RBDMA_ROLE_HOLDER);
	struct rbdma_terms terms = {};
	struct rbdma_seat *writer;

	if (!holder || export->shared || rbdma_change_replayed(export))
		return rbdma_attach_accept(seat, RBDMA_ROLE_READER);
	rbdma_backing_describe(export, &terms);
	if (terms.cache == RBDMA_CACHE_REPLAY)
		return RBDMA_WAIT_REPLAY;

	/*
	 * The holder has no log, unless the setting has only just changed. It
	 * is enough that it has heard of the new cache id, or is gone.
	 */
	writer = rbdma_seat_find(export, holder->host);
	if (rbdma_host_presence(holder) == RBDMA_EXPIRED ||
	    (writer && writer->cache == RBDMA_CACHE_DETECT &&
	     writer->cache_id == atomic64_read(&export->cache_id)))
		return rbdma_attach_accept(seat, RBDMA_ROLE_READER);
	return RBDMA_WAIT_REPLAY;
}

static enum rbdma_status rbdma_attach_decide(struct rbdma_seat *seat)
{
	const struct rbdma_attach *attach = seat->call->attach;
	bool write = attach->flags & RBDMA_ATTACH_WRITE;
	struct rbdma_export *export = seat->export;

	if (seat->access == RBDMA_ACCESS_NONE ||
	    export->goal == RBDMA_GOAL_REMOVE)
		return RBDMA_DENIED_NO_EXPORT;
	if (write && seat->access != RBDMA_ACCESS_WRITE)
		return RBDMA_DENIED_READ_ONLY;
	if (export->state != RBDMA_EXPORT_READY)
		return export->goal == RBDMA_GOAL_SERVE ? RBDMA_WAIT_DEVICE :
							  RBDMA_WAIT_STOPPED;
	/* That disk fails for good, so nobody should wait for its replay. */
	if (rbdma_export_replaced(export, attach->cache_id)) {
		if (write)
			rbdma_seat_fence(seat);
		return RBDMA_DENIED_REPLACED;
	}
	return write ? rbdma_attach_writer(seat) : rbdma_attach_reader(seat);
}

/* rbdma_change_advance() takes a writer that detaches out of the record. */
static enum rbdma_status rbdma_attach_detach(struct rbdma_seat *seat)
{
	struct rbdma_export *export = seat->export;
	struct rbdma_writer who;

	rbdma_seat_writer(seat, &who);
	if (export->goal == RBDMA_GOAL_REMOVE)
		return RBDMA_OK;
	if (rbdma_writers_match(&export->record, &who) ||
	    (export->step != RBDMA_CHANGE_NONE &&
	     rbdma_writers_match(&export->next, &who)))
		return RBDMA_WAIT_CHANGE;
	return RBDMA_OK;
}

/* Returns false while the call has to wait for a change that is under way. */
bool rbdma_attach_answer(struct rbdma_seat *seat, enum rbdma_status *status)
{
	lockdep_assert_held(&rbdma_server_lock);
	seat->lost_epoch = 0;
	*status = seat->call->type == RBDMA_ATTACH ? rbdma_attach_decide(seat) :
						     rbdma_attach_detach(seat);
	if (*status == RBDMA_WAIT_CHANGE) {
		if (rbdma_daemon_present())
			return false;
		*status = RBDMA_WAIT_DAEMON;
	}
	return true;
}
