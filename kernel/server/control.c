// SPDX-License-Identifier: GPL-2.0
/* Requests that are not I/O. They need the lock, so one work item runs them. */
#include "export.h"
#include "host.h"
#include "main.h"
#include "seat.h"

#define RBDMA_LIST_ENTRIES 32

static LLIST_HEAD(rbdma_control_inbox);

static void rbdma_control_attach(struct rbdma_request *req)
{
	const struct rbdma_attach *attach = req->attach;
	struct rbdma_export *export = rbdma_export_find(attach->export);
	struct rbdma_seat *seat = NULL;

	/* An export that was added again under this name is another one. */
	if (export && (!memchr_inv(attach->export_id, 0, RBDMA_ID_SIZE) ||
		       !memcmp(attach->export_id, export->id, RBDMA_ID_SIZE)))
		seat = xa_load(&req->link->host->seats, export->handle);
	if (seat)
		rbdma_seat_call(seat, req);
	else if (req->type == RBDMA_DETACH)
		rbdma_reply_send(req, RBDMA_OK);
	else
		rbdma_reply_send(req, RBDMA_DENIED_NO_EXPORT);
}

/* One that comes after the next attach names an old generation. */
static void rbdma_control_stop(struct rbdma_request *req)
{
	const struct rbdma_record *rec = &req->send.rec;
	struct rbdma_seat *seat = xa_load(&req->link->host->seats, rec->handle);

	if (seat && atomic64_read(&seat->running) == rec->generation)
		rbdma_seat_stop(seat);
	rbdma_reply_send(req, RBDMA_OK);
}

static void rbdma_control_describe(struct rbdma_seat *seat,
				   struct rbdma_wire_entry *wire)
{
	struct rbdma_export *export = seat->export;
	struct rbdma_entry entry = { .state = export->state };
	const struct rbdma_writer *holder;
	struct rbdma_terms terms = {};
	struct rbdma_host *host;

	strscpy(entry.export, export->name, sizeof(entry.export));
	memcpy(entry.export_id, export->id, RBDMA_ID_SIZE);
	if (export->backing)
		rbdma_backing_describe(export, &terms);
	entry.size = terms.size;
	entry.flags = terms.flags;
	if (seat->access != RBDMA_ACCESS_WRITE)
		entry.flags |= RBDMA_EXPORT_F_READ_ONLY;
	if (export->shared)
		entry.flags |= RBDMA_EXPORT_F_SHARED;

	holder = rbdma_writers_role(&export->record, RBDMA_ROLE_HOLDER);
	host = holder ? rbdma_host_find(holder->host) : NULL;
	if (host) {
		strscpy(entry.holder, host->name, sizeof(entry.holder));
		entry.holder_silent_ms = rbdma_host_silent_ms(host);
	}
	rbdma_entry_encode(wire, &entry);
}

static enum rbdma_status rbdma_control_list(struct rbdma_request *req)
{
	struct rbdma_record *reply = &req->send.rec;
	struct rbdma_wire_entry *entries;
	struct rbdma_seat *seat;
	unsigned int count = 0;
	unsigned long handle;

	entries = kmalloc_array(RBDMA_LIST_ENTRIES, sizeof(*entries), GFP_NOIO);
	if (!entries)
		return RBDMA_WAIT_STALE;
	xa_for_each_start(&req->link->host->seats, handle, seat,
			  min_t(u64, req->offset, RBDMA_MAX_EXPORTS)) {
		if (seat->access == RBDMA_ACCESS_NONE)
			continue;
		if (count == RBDMA_LIST_ENTRIES) {
			reply->offset = handle;
			break;
		}
		rbdma_control_describe(seat, &entries[count++]);
	}
	req->answer = entries;
	reply->length = sizeof(*entries);
	reply->payload_length = count * sizeof(*entries);
	return RBDMA_OK;
}

static void rbdma_control_run(struct rbdma_request *req)
{
	struct rbdma_host *host = req->link->host;

	if (rbdma_host_outlived(host, req->link->instance)) {
		rbdma_reply_send(req, RBDMA_WAIT_STALE);
	} else if (req->attach) {
		rbdma_control_attach(req);
	} else if (req->type == RBDMA_STOP) {
		rbdma_control_stop(req);
	} else if (req->type == RBDMA_LIST) {
		rbdma_reply_send(req, rbdma_control_list(req));
	} else {
		rbdma_host_leave(host);
		rbdma_reply_send(req, RBDMA_OK);
	}
}

static void rbdma_control_work_fn(struct work_struct *work)
{
	struct llist_node *batch = llist_del_all(&rbdma_control_inbox);
	struct rbdma_request *req, *next;

	llist_for_each_entry_safe(req, next, llist_reverse_order(batch), node) {
		mutex_lock(&rbdma_server_lock);
		rbdma_control_run(req);
		mutex_unlock(&rbdma_server_lock);
	}
}

static DECLARE_WORK(rbdma_control_work, rbdma_control_work_fn);

/* From the completion handler. After an error the request is the caller's. */
int rbdma_control_receive(struct rbdma_request *req,
			  const struct rbdma_record *rec)
{
	switch (rec->type) {
	case RBDMA_PING:
		if (rec->payload_length > RBDMA_PING_SIZE)
			return -EPROTO;
		req->send.rec.payload_length = rec->payload_length;
		rbdma_reply_send(req, RBDMA_OK);
		return 0;
	case RBDMA_ATTACH:
	case RBDMA_DETACH:
		req->attach = kmalloc(sizeof(*req->attach), GFP_NOIO);
		if (!req->attach)
			return -ENOMEM;
		if (rbdma_attach_decode(req->attach, rec->payload,
					rec->payload_length))
			return -EPROTO;
		if (req->attach->flags & ~RBDMA_ATTACH_KNOWN)
			break;
		fallthrough;
	case RBDMA_LIST:
	case RBDMA_GOODBYE:
	case RBDMA_STOP:
		req->send.rec.handle = rec->handle;
		if (llist_add(&req->node, &rbdma_control_inbox))
			queue_work(rbdma_server_wq, &rbdma_control_work);
		return 0;
	}
	rbdma_reply_send(req, RBDMA_ERR_UNSUPPORTED);
	return 0;
}
