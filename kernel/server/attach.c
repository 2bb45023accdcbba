// SPDX-License-Identifier: GPL-2.0
/*
 * Answers attaches and detaches.
 *
 * Either one stops its nexus and waits there. The export's work item answers it
 * once the nexus has drained. So the answer tells the host that none of its
 * earlier requests can still reach the device, and that it is safe to send the
 * unanswered ones again.
 */
#include <linux/sched/mm.h>

#include "attach.h"
#include "fence.h"
#include "lease.h"
#include "record.h"
#include "request.h"
#include "server.h"

/*
 * Scratch space that is too large for the stack. rbdma_server_lock guards it.
 */
static struct rbdma_writers rbdma_attach_next;

/* Makes @attach_rsp the payload of the reply. Returns false for no memory. */
static bool rbdma_attach_set_response(struct rbdma_nexus *nexus,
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

/*
 * The statistics are allocated only at the first attach, because most hosts
 * never attach most of the exports that they have access to.
 */
static bool rbdma_attach_alloc_io_stats(struct rbdma_nexus *nexus)
{
	unsigned int noio = memalloc_noio_save();

	if (!nexus->io_stats)
		nexus->io_stats = alloc_percpu(struct rbdma_io_stats);
	memalloc_noio_restore(noio);
	return nexus->io_stats;
}

/* Lets the attach's generation run, with the rights of @role. */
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
	if (export->backing->pool[0])
		attach_rsp.flags |= RBDMA_EXPORT_F_COMMITS;
	rbdma_export_describe(export, &attach_rsp);
	if (!attach_rsp.size)
		return RBDMA_WAIT_DEVICE;
	if (!rbdma_attach_alloc_io_stats(nexus) ||
	    !rbdma_attach_set_response(nexus, &attach_rsp))
		return RBDMA_WAIT_STALE;
	/* A holder names the present cache id only once it has replayed. */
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
	/*
	 * The host keeps no replay log in this case. So its writes must be
	 * flushed even if the device turns a write cache on later.
	 */
	nexus->write_through = rbdma_attach_rsp_write_through(&attach_rsp);
	nexus->map_state = RBDMA_MAP_ATTACHED;
	nexus->next_notice = jiffies;
	/*
	 * A request that is admitted must see the settings above. This pairs
	 * with the acquire in rbdma_nexus_enter().
	 */
	atomic64_set_release(&nexus->running, nexus->generation);
	return RBDMA_OK;
}

/*
 * Returns whether a writable attach has to wait for the change that is under
 * way. A writer that has the same role in both records need not, so that it can
 * reconnect even if the change is stuck.
 */
static bool rbdma_attach_awaits_change(struct rbdma_export *export,
				       const struct rbdma_writer *me)
{
	const struct rbdma_writer *then;

	if (export->change.step == RBDMA_CHANGE_NONE)
		return false;
	then = me ? rbdma_writers_match(&export->change.next, me) : NULL;
	return !then || then->role != me->role ||
	       export->change.next.lost != export->record.lost;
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

/*
 * Answers a writable attach, and starts a change of the record if it needs one.
 */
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
		.all_back = rbdma_lease_elapsed_since(export->last_unavailable),
		.resumes_due = rbdma_lease_resumes_due(
			export->created, export->last_unavailable),
		.replayed = rbdma_record_replayed(export),
		.presence = rbdma_lease_presence,
	};
	const struct rbdma_writer *me;
	struct rbdma_attach_rsp attach_rsp = {};
	enum rbdma_status status;

	rbdma_nexus_writer(nexus, &claim.who);
	me = rbdma_writers_match(&export->record, &claim.who);
	if (rbdma_fence_pending(claim.who.host, export) ||
	    rbdma_attach_awaits_change(export, me))
		return RBDMA_WAIT_CHANGE;

	status = rbdma_writers_decide(&export->record, &claim,
				      &rbdma_attach_next);
	switch (status) {
	case RBDMA_OK:
		return rbdma_attach_accept(nexus, me->role);
	case RBDMA_WAIT_EPOCH:
		return rbdma_attach_set_response(nexus, &attach_rsp) ?
			       status :
			       RBDMA_WAIT_STALE;
	case RBDMA_WAIT_CHANGE:
		if (export->change.step == RBDMA_CHANGE_NONE &&
		    export->ops->can_store_record()) {
			export->change.next = rbdma_attach_next;
			rbdma_record_begin_change(export,
						  me && !export->record.lost);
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
 * A reader waits while the holder has writes to replay, because it would see
 * old data there. The end of the holder's lease does not end that wait: until
 * the holder is fenced, it may still return and replay.
 */
static enum rbdma_status rbdma_attach_reader(struct rbdma_nexus *nexus)
{
	struct rbdma_export *export = nexus->export;
	const struct rbdma_writer *holder =
		rbdma_writers_role(&export->record, RBDMA_ROLE_HOLDER);
	struct rbdma_attach_rsp attach_rsp = {};
	struct rbdma_nexus *writer;

	if (!holder || export->shared || rbdma_record_replayed(export))
		return rbdma_attach_accept(nexus, RBDMA_ROLE_READER);
	rbdma_export_describe(export, &attach_rsp);
	if (attach_rsp.cache == RBDMA_CACHE_REPLAY)
		return RBDMA_WAIT_REPLAY;

	/*
	 * In the other cache modes the holder has no log to replay, unless the
	 * mode has only just changed. So it is enough that the holder has
	 * attached with no log under this cache id, or that its lease is over.
	 */
	writer = rbdma_nexus_find(export, holder->host);
	if (rbdma_lease_presence(holder) == RBDMA_EXPIRED ||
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
	    export->desired == RBDMA_DESIRED_REMOVED)
		return RBDMA_DENIED_NO_EXPORT;
	if (write && nexus->access != RBDMA_ACCESS_WRITE)
		return RBDMA_DENIED_READ_ONLY;
	if (export->state != RBDMA_SERVER_EXPORT_READY)
		return export->desired == RBDMA_DESIRED_SERVING ?
			       RBDMA_WAIT_DEVICE :
			       RBDMA_WAIT_STOPPED;
	/*
	 * A disk that has seen other contents fails for good. It is fenced, so
	 * that nobody waits for a replay that will never come.
	 */
	if (rbdma_export_replaced(export, attach->cache_id)) {
		if (write)
			rbdma_fence_nexus(nexus);
		return RBDMA_DENIED_REPLACED;
	}
	/* Without rbdmad, no write to such a zvol could be made durable. */
	if (write && export->backing->ignores_flushes &&
	    !export->ops->can_commit())
		return RBDMA_WAIT_DAEMON;
	return write ? rbdma_attach_writer(nexus) : rbdma_attach_reader(nexus);
}

/*
 * A writer's detach is answered only after rbdma_record_advance() has taken it
 * out of the stored record. Another host can then map the export at once.
 */
static enum rbdma_status rbdma_attach_detach(struct rbdma_nexus *nexus)
{
	struct rbdma_export *export = nexus->export;
	struct rbdma_writer who;

	rbdma_nexus_writer(nexus, &who);
	if (export->desired == RBDMA_DESIRED_REMOVED)
		return RBDMA_OK;
	if (rbdma_writers_match(&export->record, &who) ||
	    (export->change.step != RBDMA_CHANGE_NONE &&
	     rbdma_writers_match(&export->change.next, &who)))
		return RBDMA_WAIT_CHANGE;
	return RBDMA_OK;
}

/*
 * The host has no disk any more, so no success will come to end the failures that
 * "rbdma status" reports for it. A disk that only attaches again keeps those.
 */
static void rbdma_attach_forget_map(struct rbdma_nexus *nexus)
{
	nexus->map_state = RBDMA_MAP_NONE;
	rbdma_watch_retire(&nexus->watch);
}

static void rbdma_attach_reply(struct rbdma_nexus *nexus,
			       enum rbdma_status status)
{
	if (status >= RBDMA_DENIED_FIRST)
		rbdma_attach_forget_map(nexus);
	if (nexus->admin_req)
		rbdma_reply_send(nexus->admin_req, status);
	nexus->admin_req = NULL;
}

/*
 * Answers the attach or detach that waits in @nexus, if the nexus has drained.
 * One that needs a change of the writer record waits on until that is stored.
 */
void rbdma_attach_try_answer(struct rbdma_nexus *nexus)
{
	enum rbdma_status status;

	lockdep_assert_held(&rbdma_server_lock);
	if (!nexus->admin_req || !rbdma_nexus_drained(nexus))
		return;
	nexus->lost_epoch = 0;
	status = nexus->admin_req->type == RBDMA_ATTACH ?
			 rbdma_attach_decide(nexus) :
			 rbdma_attach_detach(nexus);
	if (status != RBDMA_WAIT_CHANGE)
		rbdma_attach_reply(nexus, status);
	else if (!nexus->export->ops->can_store_record())
		rbdma_attach_reply(nexus, RBDMA_WAIT_DAEMON);
}

/*
 * Answers "stale" to the attach or detach that waits in @nexus, if there is
 * one.
 */
void rbdma_attach_cancel(struct rbdma_nexus *nexus)
{
	rbdma_attach_reply(nexus, RBDMA_WAIT_STALE);
}

/*
 * Takes over an attach or a detach. They may overtake each other on different
 * queues, so only the one with the highest generation counts.
 */
void rbdma_attach_receive(struct rbdma_nexus *nexus,
			  struct rbdma_server_request *req)
{
	const struct rbdma_capsule *cap = &req->send.cap;

	if (cap->generation <= nexus->generation) {
		rbdma_reply_send(req, RBDMA_WAIT_STALE);
		return;
	}
	rbdma_nexus_stop(nexus);
	rbdma_attach_cancel(nexus);
	nexus->admin_req = req;
	nexus->generation = cap->generation;
	nexus->disk = cap->disk;
	nexus->map_id = req->attach->map_id;
	if (req->type == RBDMA_ATTACH)
		nexus->map_state = RBDMA_MAP_ATTACHING;
	else
		rbdma_attach_forget_map(nexus);
}

/*
 * Forgets an instance of the host that has ended. The next instance counts its
 * generations from the start. The counts of requests stay, so its first attach
 * waits for whatever the old one has left in the device.
 */
void rbdma_attach_reset(struct rbdma_nexus *nexus)
{
	rbdma_nexus_stop(nexus);
	rbdma_attach_cancel(nexus);
	nexus->generation = 0;
	rbdma_attach_forget_map(nexus);
	nexus->lost_epoch = 0;
}
