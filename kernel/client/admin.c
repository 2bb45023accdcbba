// SPDX-License-Identifier: GPL-2.0
/* Admin commands: attach, detach, stop, list, ping and goodbye. */
#include <linux/slab.h>

#include "admin.h"
#include "connection.h"
#include "globals.h"

/* Writes a command's payload. Only a ping, an attach and a detach have one. */
static void rbdma_admin_fill(struct rbdma_send *send, void *payload)
{
	struct rbdma_admin_cmd *admin =
		container_of(send, typeof(*admin), send);

	if (send->cap.type == RBDMA_PING)
		memset(payload, 0, send->cap.payload_length);
	else
		memcpy(payload, &admin->attach, sizeof(admin->attach));
}

struct rbdma_admin_cmd *rbdma_admin_alloc(struct rbdma_connection *conn,
					  enum rbdma_opcode type,
					  u32 answer_room)
{
	struct rbdma_admin_cmd *admin;

	/* Callers that writeback depends on are in a memalloc_noio section. */
	admin = kvzalloc(struct_size(admin, answer, answer_room), GFP_KERNEL);
	if (!admin)
		return NULL;
	kref_init(&admin->ref);
	admin->conn = conn;
	admin->answer_room = answer_room;
	admin->send.cap.type = type;
	admin->send.fill = rbdma_admin_fill;
	return admin;
}

static void rbdma_admin_free(struct kref *ref)
{
	kvfree(container_of(ref, struct rbdma_admin_cmd, ref));
}

/*
 * Puts the caller's reference. A reply that still comes no longer schedules the
 * caller's work item, which may therefore be freed.
 */
void rbdma_admin_drop(struct rbdma_admin_cmd *admin)
{
	spin_lock_bh(&admin->conn->lock);
	admin->work = NULL;
	spin_unlock_bh(&admin->conn->lock);
	kref_put(&admin->ref, rbdma_admin_free);
}

/*
 * Sends @admin on @queue. The caller keeps that from being stopped meanwhile:
 * it holds rcu_read_lock(), or is the path's work item.
 */
void rbdma_admin_send_on(struct rbdma_admin_cmd *admin,
			 struct rbdma_client_queue *queue)
{
	struct rbdma_connection *conn = admin->conn;

	kref_get(&admin->ref);
	spin_lock_bh(&conn->lock);
	admin->queue = queue;
	admin->send.cap.tag = RBDMA_ADMIN_TAG | conn->next_admin_tag++;
	list_add_tail(&admin->node, &conn->admin_cmds);
	spin_unlock_bh(&conn->lock);
	rbdma_queue_push(&queue->base, &admin->send);
	rbdma_queue_kick(&queue->base);
}

/*
 * Marks @admin as done, and moves it to @ended. The caller puts the list's
 * reference after it has dropped the lock.
 */
static void rbdma_admin_end(struct rbdma_admin_cmd *admin,
			    struct list_head *ended)
{
	lockdep_assert_held(&admin->conn->lock);
	list_move(&admin->node, ended);
	/* Publishes the reply to rbdma_admin_done(). */
	smp_store_release(&admin->done, true);
	if (admin->work)
		mod_delayed_work(rbdma_io_wq, admin->work, 0);
	else
		wake_up_all(&rbdma_wait);
	wake_up(&admin->queue->path->wait);
}

static void rbdma_admin_put_all(struct list_head *ended)
{
	struct rbdma_admin_cmd *admin, *next;

	list_for_each_entry_safe(admin, next, ended, node)
		kref_put(&admin->ref, rbdma_admin_free);
}

static bool rbdma_admin_answers(const struct rbdma_capsule *reply,
				const struct rbdma_capsule *request)
{
	return reply->tag == request->tag && reply->disk == request->disk &&
	       reply->generation == request->generation;
}

/* Handles a reply to an admin command. Returns -EPROTO if it matches none. */
int rbdma_admin_reply(struct rbdma_client_queue *queue,
		      const struct rbdma_capsule *cap)
{
	struct rbdma_connection *conn = queue->path->conn;
	struct rbdma_admin_cmd *admin;
	int err = -EPROTO;
	LIST_HEAD(ended);

	spin_lock_bh(&conn->lock);
	list_for_each_entry(admin, &conn->admin_cmds, node) {
		if (admin->queue != queue ||
		    !rbdma_admin_answers(cap, &admin->send.cap) ||
		    !rbdma_queue_posted(&queue->base, &admin->send))
			continue;
		admin->features = queue->base.features;
		admin->reply = *cap;
		admin->reply.payload = NULL;
		admin->answer_length =
			min(cap->payload_length, admin->answer_room);
		memcpy(admin->answer, cap->payload, admin->answer_length);
		rbdma_admin_end(admin, &ended);
		err = 0;
		break;
	}
	spin_unlock_bh(&conn->lock);
	rbdma_admin_put_all(&ended);
	return err;
}

/* Ends the commands in flight on @path as lost. Its queues are stopped. */
void rbdma_admin_abort(struct rbdma_path *path)
{
	struct rbdma_connection *conn = path->conn;
	struct rbdma_admin_cmd *admin, *next;
	LIST_HEAD(ended);

	spin_lock_bh(&conn->lock);
	list_for_each_entry_safe(admin, next, &conn->admin_cmds, node) {
		if (admin->queue->path != path)
			continue;
		admin->lost = true;
		rbdma_admin_end(admin, &ended);
	}
	spin_unlock_bh(&conn->lock);
	rbdma_admin_put_all(&ended);
}
