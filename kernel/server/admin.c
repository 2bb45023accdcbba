// SPDX-License-Identifier: GPL-2.0
/*
 * Admin commands: the requests that are not I/O. All but a ping need
 * rbdma_server_lock, which a completion handler must not wait for. So one work
 * item runs them, in the order in which they arrived.
 */
#include "admin.h"
#include "attach.h"
#include "export.h"
#include "host.h"
#include "lease.h"
#include "nexus.h"
#include "request.h"
#include "server.h"
#include "session.h"

#define RBDMA_LIST_ENTRIES 32

static LLIST_HEAD(rbdma_admin_pending);

/* Passes an attach or a detach to the nexus that it is for. */
static void rbdma_admin_attach(struct rbdma_server_request *req)
{
	const struct rbdma_attach *attach = req->attach;
	struct rbdma_export *export = rbdma_export_find(attach->export);
	struct rbdma_nexus *nexus = NULL;

	/*
	 * An export that was removed and added again has another id, and a disk
	 * of the old one must not reach it. A new disk names no id.
	 */
	if (export && (!memchr_inv(attach->export_id, 0, RBDMA_ID_SIZE) ||
		       !memcmp(attach->export_id, export->id, RBDMA_ID_SIZE)))
		nexus = xa_load(&req->queue->host->nexuses, export->handle);
	if (nexus)
		rbdma_attach_receive(nexus, req);
	else if (req->type == RBDMA_DETACH)
		rbdma_reply_send(req, RBDMA_OK);
	else
		rbdma_reply_send(req, RBDMA_DENIED_NO_EXPORT);
}

/*
 * A stop may be overtaken by the host's next attach. It then names an old
 * generation, and must not stop the new one.
 */
static void rbdma_admin_stop(struct rbdma_server_request *req)
{
	const struct rbdma_capsule *cap = &req->send.cap;
	struct rbdma_nexus *nexus =
		xa_load(&req->queue->host->nexuses, cap->handle);

	if (nexus && atomic64_read(&nexus->running) == cap->generation)
		rbdma_nexus_stop(nexus);
	rbdma_reply_send(req, RBDMA_OK);
}

static void rbdma_admin_describe(struct rbdma_nexus *nexus,
				 struct rbdma_wire_entry *wire)
{
	struct rbdma_export *export = nexus->export;
	struct rbdma_entry entry = { .state = export->state };
	const struct rbdma_writer *holder;
	struct rbdma_attach_rsp attach_rsp = {};
	struct rbdma_host *host;

	strscpy(entry.export, export->name, sizeof(entry.export));
	memcpy(entry.export_id, export->id, RBDMA_ID_SIZE);
	if (export->backing)
		rbdma_export_describe(export, &attach_rsp);
	entry.size = attach_rsp.size;
	entry.flags = attach_rsp.flags;
	if (nexus->access != RBDMA_ACCESS_WRITE)
		entry.flags |= RBDMA_EXPORT_F_READ_ONLY;
	if (export->shared)
		entry.flags |= RBDMA_EXPORT_F_SHARED;

	holder = rbdma_writers_role(&export->record, RBDMA_ROLE_HOLDER);
	host = holder ? rbdma_host_find(holder->host) : NULL;
	if (host) {
		strscpy(entry.holder, host->name, sizeof(entry.holder));
		entry.holder_silent_ms = rbdma_lease_silent_ms(host);
	}
	rbdma_entry_encode(wire, &entry);
}

/*
 * Lists the exports that the host may use, from the handle in req->offset on.
 */
static enum rbdma_status rbdma_admin_list(struct rbdma_server_request *req)
{
	struct rbdma_capsule *reply = &req->send.cap;
	struct rbdma_wire_entry *entries;
	struct rbdma_nexus *nexus;
	unsigned int count = 0;
	unsigned long handle;

	entries = kmalloc_array(RBDMA_LIST_ENTRIES, sizeof(*entries), GFP_NOIO);
	if (!entries)
		return RBDMA_WAIT_STALE;
	xa_for_each_start(&req->queue->host->nexuses, handle, nexus,
			  min_t(u64, req->offset, RBDMA_MAX_EXPORTS)) {
		if (nexus->access == RBDMA_ACCESS_NONE)
			continue;
		if (count == RBDMA_LIST_ENTRIES) {
			reply->offset = handle;
			break;
		}
		rbdma_admin_describe(nexus, &entries[count++]);
	}
	req->answer = entries;
	reply->length = sizeof(*entries);
	reply->payload_length = count * sizeof(*entries);
	return RBDMA_OK;
}

/* Runs a command that rbdma_admin_receive() has queued. */
static void rbdma_admin_run(struct rbdma_server_request *req)
{
	struct rbdma_host *host = req->queue->host;

	if (rbdma_lease_instance_ended(host, req->queue->instance)) {
		rbdma_reply_send(req, RBDMA_WAIT_STALE);
		return;
	}
	switch (req->type) {
	case RBDMA_ATTACH:
	case RBDMA_DETACH:
		rbdma_admin_attach(req);
		break;
	case RBDMA_STOP:
		rbdma_admin_stop(req);
		break;
	case RBDMA_LIST:
		rbdma_reply_send(req, rbdma_admin_list(req));
		break;
	case RBDMA_GOODBYE:
		rbdma_session_end(host);
		rbdma_reply_send(req, RBDMA_OK);
		break;
	default:
		rbdma_reply_send(req, RBDMA_ERR_UNSUPPORTED);
	}
}

static void rbdma_admin_work_fn(struct work_struct *work)
{
	struct llist_node *batch = llist_del_all(&rbdma_admin_pending);
	struct rbdma_server_request *req, *next;

	llist_for_each_entry_safe(req, next, llist_reverse_order(batch), node) {
		mutex_lock(&rbdma_server_lock);
		rbdma_admin_run(req);
		mutex_unlock(&rbdma_server_lock);
	}
}

static DECLARE_WORK(rbdma_admin_work, rbdma_admin_work_fn);

/*
 * Called from the queue's completion handler. It takes over @req, unless it
 * returns an error. The caller then frees @req and closes the queue.
 */
int rbdma_admin_receive(struct rbdma_server_request *req,
			const struct rbdma_capsule *cap)
{
	switch (cap->type) {
	case RBDMA_PING:
		if (cap->payload_length > RBDMA_PING_SIZE)
			return -EPROTO;
		req->send.cap.payload_length = cap->payload_length;
		rbdma_reply_send(req, RBDMA_OK);
		return 0;
	case RBDMA_ATTACH:
	case RBDMA_DETACH:
		req->attach = kmalloc(sizeof(*req->attach), GFP_NOIO);
		if (!req->attach)
			return -ENOMEM;
		if (rbdma_attach_decode(req->attach, cap->payload,
					cap->payload_length))
			return -EPROTO;
		if (req->attach->flags & ~RBDMA_ATTACH_KNOWN)
			break;
		fallthrough;
	case RBDMA_LIST:
	case RBDMA_GOODBYE:
	case RBDMA_STOP:
		req->send.cap.handle = cap->handle;
		if (llist_add(&req->node, &rbdma_admin_pending))
			queue_work(rbdma_server_wq, &rbdma_admin_work);
		return 0;
	}
	rbdma_reply_send(req, RBDMA_ERR_UNSUPPORTED);
	return 0;
}
