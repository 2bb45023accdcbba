// SPDX-License-Identifier: GPL-2.0
/*
 * A notice tells a host to attach a disk again. Without it, an idle host would
 * not learn that it has to replay, has been fenced, or has a larger disk.
 */
#include "export.h"
#include "host.h"
#include "nexus.h"
#include "notice.h"
#include "request.h"
#include "server.h"

/*
 * Returns whether an attach would now get another response than the last did. A
 * part of the response that can change while a disk is attached must be
 * compared here, unless its change stops the nexus.
 */
static bool rbdma_notice_needed(struct rbdma_nexus *nexus)
{
	struct rbdma_export *export = nexus->export;
	const struct rbdma_writer *writer;
	struct rbdma_attach_rsp attach_rsp = {};
	struct rbdma_writer who;

	if (!atomic64_read(&nexus->running))
		return true;
	rbdma_export_describe(export, &attach_rsp);
	rbdma_nexus_writer(nexus, &who);
	writer = rbdma_writers_match(&export->record, &who);
	return nexus->cache_id != atomic64_read(&export->cache_id) ||
	       nexus->size != attach_rsp.size ||
	       nexus->cache != attach_rsp.cache ||
	       nexus->may_write !=
		       (writer && writer->role == RBDMA_ROLE_HOLDER);
}

/*
 * A notice is not answered, and its queue may be dead. So it is repeated, over
 * another queue each time, until the host attaches.
 */
static void rbdma_notice_send(struct rbdma_nexus *nexus)
{
	struct list_head *queues = &nexus->host->queues;
	struct rbdma_server_request *req;

	if (list_empty(queues) || time_before(jiffies, nexus->next_notice))
		return;
	req = rbdma_request_alloc(
		list_first_entry(queues, struct rbdma_server_queue, host_node),
		0);
	if (!req)
		return;
	list_rotate_left(queues);
	nexus->next_notice = jiffies + HZ / 2;
	req->send.cap.type = RBDMA_NOTICE;
	req->send.cap.disk = nexus->disk;
	req->send.cap.generation = nexus->generation;
	rbdma_reply_send(req, RBDMA_OK);
}

void rbdma_notice_send_if_outdated(struct rbdma_nexus *nexus)
{
	lockdep_assert_held(&rbdma_server_lock);
	if (nexus->map_state == RBDMA_MAP_ATTACHED &&
	    rbdma_notice_needed(nexus))
		rbdma_notice_send(nexus);
}
