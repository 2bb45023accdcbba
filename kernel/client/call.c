// SPDX-License-Identifier: GPL-2.0
/* Control requests: attach, detach, stop, list, ping and goodbye. */
#include <linux/slab.h>

#include "call.h"
#include "connection.h"
#include "main.h"

static void rbdma_call_fill(struct rbdma_send *send, void *payload)
{
	struct rbdma_call *call = container_of(send, typeof(*call), send);

	if (send->rec.type == RBDMA_PING)
		memset(payload, 0, send->rec.payload_length);
	else
		memcpy(payload, &call->attach, sizeof(call->attach));
}

struct rbdma_call *rbdma_call_alloc(struct rbdma_connection *conn,
				    enum rbdma_type type, u32 answer_room)
{
	struct rbdma_call *call;

	/* Callers on the way of writeback are in a memalloc_noio section. */
	call = kvzalloc(struct_size(call, answer, answer_room), GFP_KERNEL);
	if (!call)
		return NULL;
	kref_init(&call->ref);
	call->conn = conn;
	call->answer_room = answer_room;
	call->send.rec.type = type;
	call->send.fill = rbdma_call_fill;
	return call;
}

static void rbdma_call_free(struct kref *ref)
{
	kvfree(container_of(ref, struct rbdma_call, ref));
}

void rbdma_call_drop(struct rbdma_call *call)
{
	spin_lock_bh(&call->conn->lock);
	call->work = NULL;
	spin_unlock_bh(&call->conn->lock);
	kref_put(&call->ref, rbdma_call_free);
}

void rbdma_call_send_on(struct rbdma_call *call, struct rbdma_channel *channel)
{
	struct rbdma_connection *conn = call->conn;

	kref_get(&call->ref);
	spin_lock_bh(&conn->lock);
	call->channel = channel;
	call->send.rec.tag = RBDMA_CALL_TAG | conn->next_call++;
	list_add_tail(&call->node, &conn->calls);
	spin_unlock_bh(&conn->lock);
	rbdma_queue_push(&channel->queue, &call->send);
	rbdma_queue_kick(&channel->queue);
}

/* Sends over any working path. @work, on rbdma_io_wq, runs when it is done. */
int rbdma_call_send(struct rbdma_call *call, struct delayed_work *work)
{
	struct rbdma_channel *channel;

	call->work = work;
	rcu_read_lock();
	channel = rbdma_connection_pick(call->conn, raw_smp_processor_id() %
							    RBDMA_MAX_QUEUES);
	if (channel)
		rbdma_call_send_on(call, channel);
	rcu_read_unlock();
	return channel ? 0 : -EHOSTUNREACH;
}

/* The caller puts the list's reference, outside the lock. */
static void rbdma_call_end(struct rbdma_call *call, struct list_head *ended)
{
	lockdep_assert_held(&call->conn->lock);
	list_move(&call->node, ended);
	/* Publishes the reply to rbdma_call_done(). */
	smp_store_release(&call->done, true);
	if (call->work)
		mod_delayed_work(rbdma_io_wq, call->work, 0);
	else
		wake_up_all(&rbdma_wait);
	wake_up(&call->channel->path->wait);
}

static void rbdma_call_put_all(struct list_head *ended)
{
	struct rbdma_call *call, *next;

	list_for_each_entry_safe(call, next, ended, node)
		kref_put(&call->ref, rbdma_call_free);
}

static bool rbdma_call_answers(const struct rbdma_record *reply,
			       const struct rbdma_record *request)
{
	return reply->tag == request->tag && reply->disk == request->disk &&
	       reply->generation == request->generation;
}

int rbdma_call_reply(struct rbdma_channel *channel,
		     const struct rbdma_record *rec)
{
	struct rbdma_connection *conn = channel->path->conn;
	struct rbdma_call *call;
	int err = -EPROTO;
	LIST_HEAD(ended);

	spin_lock_bh(&conn->lock);
	list_for_each_entry(call, &conn->calls, node) {
		if (call->channel != channel ||
		    !rbdma_call_answers(rec, &call->send.rec) ||
		    !rbdma_queue_posted(&channel->queue, &call->send))
			continue;
		call->reply = *rec;
		call->reply.payload = NULL;
		call->answer_length =
			min(rec->payload_length, call->answer_room);
		memcpy(call->answer, rec->payload, call->answer_length);
		rbdma_call_end(call, &ended);
		err = 0;
		break;
	}
	spin_unlock_bh(&conn->lock);
	rbdma_call_put_all(&ended);
	return err;
}

/* The path's queues are stopped. */
void rbdma_call_abort(struct rbdma_path *path)
{
	struct rbdma_connection *conn = path->conn;
	struct rbdma_call *call, *next;
	LIST_HEAD(ended);

	spin_lock_bh(&conn->lock);
	list_for_each_entry_safe(call, next, &conn->calls, node) {
		if (call->channel->path != path)
			continue;
		call->lost = true;
		rbdma_call_end(call, &ended);
	}
	spin_unlock_bh(&conn->lock);
	rbdma_call_put_all(&ended);
}
