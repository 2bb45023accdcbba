// SPDX-License-Identifier: GPL-2.0
/* The answer to an attach or a detach, once its seat is drained. */
#include <linux/sched/mm.h>

#include "export.h"
#include "host.h"
#include "main.h"
#include "netlink.h"
#include "nexus.h"

/* Under rbdma_server_lock, and too large for the stack. */
static struct rbdma_writers rbdma_attach_next;

static bool rbdma_attach_put_attach_rsp(struct rbdma_nexus *nexus,
					struct rbdma_attach_rsp *attach_rsp)
{
	struct rbdma_wire_attach_rsp *wire = kmalloc(sizeof(*wire), GFP_NOIO);

	if (!wire)
		return false;
	memcpy(attach_rsp->export_id, nexus->export->id, RBDMA_ID_SIZE);
	attach_rsp->epoch = nexus->export->record.epoch;
	rbdma_attach_rsp_encode(wire, attach_rsp);
	nexus->admin_req->answer = wire;
	nexus->admin_req->send.cap.payload_length = sizeof(*wire);
	return true;
}

/* Not before, since most hosts never attach most of what they may. */
static bool rbdma_attach_io_stats(struct rbdma_nexus *nexus)
{
	unsigned int noio = memalloc_noio_save();

	if (!nexus->io_stats)
		nexus->io_stats = alloc_percpu(struct rbdma_io_stats);
	memalloc_noio_restore(noio);
	return nexus->io_stats;
}

static enum rbdma_status rbdma_attach_accept(struct rbdma_nexus *nexus,
					     enum rbdma_role role)
{
	const struct rbdma_attach *attach = nexus->admin_req->attach;
	struct rbdma_export *export = nexus->export;
	struct rbdma_attach_rsp attach_rsp = {
		.cache_id = atomic64_read(&export->cache_id),
		.handle = export->handle,
		.flags = export->shared ? RBDMA_EXPORT_F_SHARED : 0,
		.window_requests = RBDMA_WINDOW_REQUESTS,
		.window_inline = RBDMA_WINDOW_INLINE,
		.role = role,
	};

	if (role == RBDMA_ROLE_SUCCESSOR)
		attach_rsp.flags |= RBDMA_EXPORT_F_SUCCESSOR_FLUSH;
	rbdma_backing_describe(export, &attach_rsp);
	if (!attach_rsp.size)
		return RBDMA_WAIT_DEVICE;
	if (!rbdma_attach_io_stats(nexus) ||
	    !rbdma_attach_put_attach_rsp(nexus, &attach_rsp))
		return RBDMA_WAIT_STALE;
	if (role == RBDMA_ROLE_HOLDER &&
	    (attach->flags & RBDMA_ATTACH_CLEAN ||
	     attach->cache_id == attach_rsp.cache_id))
		export->replayed_id = attach_rsp.cache_id;

	nexus->cache_id = attach_rsp.cache_id;
	nexus->block_size = attach_rsp.logical_block_size;
	nexus->size = attach_rsp.size;
	nexus->cache = attach_rsp.cache;
	nexus->may_write = role == RBDMA_ROLE_HOLDER;
	nexus->may_flush = role != RBDMA_ROLE_READER;
	nexus->barred = nexus->barred && role == RBDMA_ROLE_READER;
	/* Where the host keeps no log, a cache that appears must not be used. */
	nexus->write_through = rbdma_attach_rsp_write_through(&attach_rsp);
	nexus->attached = true;
	nexus->next_notice = jiffies;
	/* Pairs with the acquire in rbdma_nexus_enter(). */
	atomic64_set_release(&nexus->running, nexus->generation);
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

static enum rbdma_status rbdma_attach_writer(struct rbdma_nexus *nexus)
{
	const struct rbdma_attach *attach = nexus->admin_req->attach;
	struct rbdma_export *export = nexus->export;
	struct rbdma_write_claim claim = {
		.flags = attach->flags,
		.epoch = attach->epoch,
		.shared = export->shared,
		.failover = attach->options & RBDMA_ATTACH_OPT_FAILOVER,
		.barred = nexus->barred,
		.all_back = rbdma_host_all_back(export->deaf_until),
		.replayed = rbdma_change_replayed(export),
		.presence = rbdma_host_presence,
	};
	const struct rbdma_writer *me;
	struct rbdma_attach_rsp attach_rsp = {};
	enum rbdma_status status;

	rbdma_nexus_writer(nexus, &claim.who);
	me = rbdma_writers_match(&export->record, &claim.who);
	if (rbdma_nexus_fencing(export, claim.who.host) ||
	    rbdma_attach_disturbed(export, me))
		return RBDMA_WAIT_CHANGE;

	status = rbdma_writers_decide(&export->record, &claim,
				      &rbdma_attach_next);
	switch (status) {
	case RBDMA_OK:
		return rbdma_attach_accept(nexus, me->role);
	case RBDMA_WAIT_EPOCH:
		return rbdma_attach_put_attach_rsp(nexus, &attach_rsp) ?
			       status :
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
			nexus->lost_epoch = min_t(u64, attach->epoch, S64_MAX);
		return status;
	default:
		return status;
	}
}

/*
 * A reader would see old data where the holder has writes to replay. Silence
 * does not end the wait: until the holder is fenced, it may return and replay.
 */
static enum rbdma_status rbdma_attach_reader(struct rbdma_nexus *nexus)
{
	struct rbdma_export *export = nexus->export;
	const struct rbdma_writer *holder =
		rbdma_writers_role(&export->record, RBDMA_ROLE_HOLDER);
	struct rbdma_attach_rsp attach_rsp = {};
	struct rbdma_nexus *writer;

	if (!holder || export->shared || rbdma_change_replayed(export))
		return rbdma_attach_accept(nexus, RBDMA_ROLE_READER);
	rbdma_backing_describe(export, &attach_rsp);
	if (attach_rsp.cache == RBDMA_CACHE_REPLAY)
		return RBDMA_WAIT_REPLAY;

	/*
	 * The holder has no log, unless the setting has only just changed. It
	 * is enough that it has heard of the new cache id, or is gone.
	 */
	writer = rbdma_nexus_find(export, holder->host);
	if (rbdma_host_presence(holder) == RBDMA_EXPIRED ||
	    (writer && writer->cache == RBDMA_CACHE_DETECT &&
	     writer->cache_id == atomic64_read(&export->cache_id)))
		return rbdma_attach_accept(nexus, RBDMA_ROLE_READER);
	return RBDMA_WAIT_REPLAY;
}

static enum rbdma_status rbdma_attach_decide(struct rbdma_nexus *nexus)
{
	const struct rbdma_attach *attach = nexus->admin_req->attach;
	bool write = attach->flags & RBDMA_ATTACH_WRITE;
	struct rbdma_export *export = nexus->export;

	if (nexus->access == RBDMA_ACCESS_NONE ||
	    export->goal == RBDMA_GOAL_REMOVE)
		return RBDMA_DENIED_NO_EXPORT;
	if (write && nexus->access != RBDMA_ACCESS_WRITE)
		return RBDMA_DENIED_READ_ONLY;
	if (export->state != RBDMA_EXPORT_READY)
		return export->goal == RBDMA_GOAL_SERVE ? RBDMA_WAIT_DEVICE :
							  RBDMA_WAIT_STOPPED;
	/* That disk fails for good, so nobody should wait for its replay. */
	if (rbdma_export_replaced(export, attach->cache_id)) {
		if (write)
			rbdma_nexus_fence(nexus);
		return RBDMA_DENIED_REPLACED;
	}
	return write ? rbdma_attach_writer(nexus) : rbdma_attach_reader(nexus);
}

/* rbdma_change_advance() takes a writer that detaches out of the record. */
static enum rbdma_status rbdma_attach_detach(struct rbdma_nexus *nexus)
{
	struct rbdma_export *export = nexus->export;
	struct rbdma_writer who;

	rbdma_nexus_writer(nexus, &who);
	if (export->goal == RBDMA_GOAL_REMOVE)
		return RBDMA_OK;
	if (rbdma_writers_match(&export->record, &who) ||
	    (export->step != RBDMA_CHANGE_NONE &&
	     rbdma_writers_match(&export->next, &who)))
		return RBDMA_WAIT_CHANGE;
	return RBDMA_OK;
}

/* Returns false while the call has to wait for a change that is under way. */
bool rbdma_attach_answer(struct rbdma_nexus *nexus, enum rbdma_status *status)
{
	lockdep_assert_held(&rbdma_server_lock);
	nexus->lost_epoch = 0;
	*status = nexus->admin_req->type == RBDMA_ATTACH ?
			  rbdma_attach_decide(nexus) :
			  rbdma_attach_detach(nexus);
	if (*status == RBDMA_WAIT_CHANGE) {
		if (rbdma_daemon_present())
			return false;
		*status = RBDMA_WAIT_DAEMON;
	}
	return true;
}
