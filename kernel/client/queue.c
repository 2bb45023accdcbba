// SPDX-License-Identifier: GPL-2.0
/* Connecting one queue of a path, and passing on the capsules that come on it. */
#include "admin.h"
#include "connection.h"
#include "disk.h"
#include "globals.h"

#define RBDMA_STEP_TIMEOUT (4 * HZ)

static int rbdma_client_queue_capsule(struct rbdma_queue *base,
				      const struct rbdma_capsule *cap)
{
	struct rbdma_client_queue *queue =
		container_of(base, typeof(*queue), base);
	struct rbdma_disk *disk;
	int err = 0;

	if (cap->type == RBDMA_REPLY && (cap->tag & RBDMA_ADMIN_TAG))
		return rbdma_admin_reply(queue, cap);

	rcu_read_lock();
	disk = xa_load(&queue->path->conn->disks, cap->disk);
	if (cap->type == RBDMA_REPLY)
		err = disk ? rbdma_request_reply(disk, queue, cap) : -EPROTO;
	else if (cap->type == RBDMA_NOTICE && disk)
		rbdma_state_notice(disk, cap->generation);
	rcu_read_unlock();
	return err;
}

/* Sends what the settling of a request has pushed. The caller holds RCU. */
static void rbdma_client_queue_kick(struct rbdma_client_queue *queue)
{
	rbdma_connection_kick(queue->path->conn, queue->index);
	/* The index of a draining queue leads to another one by now. */
	if (READ_ONCE(queue->path->state) == RBDMA_PATH_DRAINING)
		rbdma_queue_kick(&queue->base);
}

/* Replies make room for requests that waited, perhaps on another path. */
static void rbdma_client_queue_frame_end(struct rbdma_queue *base)
{
	struct rbdma_client_queue *queue =
		container_of(base, typeof(*queue), base);

	rcu_read_lock();
	rbdma_client_queue_kick(queue);
	rcu_read_unlock();
}

static void rbdma_client_queue_event(struct rbdma_queue *base)
{
	struct rbdma_client_queue *queue =
		container_of(base, typeof(*queue), base);

	wake_up(&queue->path->wait);
	mod_delayed_work(rbdma_wq, &queue->path->work, 0);
}

/*
 * Waits for one step of connecting. This runs in the path's work item, which
 * also has to send the keepalives of the queues that are connected already. So
 * it sends those while it waits.
 */
static int rbdma_client_queue_wait(struct rbdma_queue *base, const char *step,
				   bool (*done)(const void *arg),
				   const void *arg)
{
	struct rbdma_client_queue *queue =
		container_of(base, typeof(*queue), base);
	unsigned long deadline = jiffies + RBDMA_STEP_TIMEOUT;
	struct rbdma_path *path = queue->path;
	bool polled = queue->index & RBDMA_POLLED;
	int err;

	while (!done(arg)) {
		if (rbdma_queue_poll(base) && done(arg))
			break;
		err = rbdma_path_tick(path);
		if (err)
			return err;
		if (time_after(jiffies, deadline))
			return rbdma_queue_fail_with(base, -ETIMEDOUT,
						     "no answer to %s in %d s",
						     step,
						     RBDMA_STEP_TIMEOUT / HZ);
		wait_event_idle_timeout(path->wait,
					done(arg) || READ_ONCE(path->deleted) ||
						READ_ONCE(base->error),
					polled ? 1 : RBDMA_TICK / 4);
	}
	return 0;
}

static void rbdma_client_queue_pages(struct rbdma_send *send,
				     rbdma_page_fn_t *fn, void *arg)
{
	rbdma_data_walk_ranges(
		container_of(send, struct rbdma_client_request, send), fn, arg);
}

static struct rbdma_send *rbdma_client_queue_region(struct rbdma_queue *base,
						    u32 number, u32 tag)
{
	struct rbdma_client_queue *queue =
		container_of(base, typeof(*queue), base);
	struct rbdma_client_request *req = NULL;
	struct rbdma_disk *disk;

	rcu_read_lock();
	disk = xa_load(&queue->path->conn->disks, number);
	if (disk)
		req = rbdma_tag_table_find(disk, queue, tag);
	rcu_read_unlock();
	return req && rbdma_request_remote(req) ? &req->send : NULL;
}

static void rbdma_client_queue_revoked(struct rbdma_send *send, int err)
{
	struct rbdma_client_request *req =
		container_of(send, typeof(*req), send);
	struct rbdma_client_queue *queue = req->queue;

	rcu_read_lock();
	rbdma_request_settle(req, err ? RBDMA_ERR_IO : req->status);
	rbdma_client_queue_kick(queue);
	rcu_read_unlock();
}

static const struct rbdma_queue_ops rbdma_client_queue_ops = {
	.capsule = rbdma_client_queue_capsule,
	.frame_end = rbdma_client_queue_frame_end,
	.event = rbdma_client_queue_event,
	.wait = rbdma_client_queue_wait,
	.for_each_page = rbdma_client_queue_pages,
	.find_region = rbdma_client_queue_region,
	.revoked = rbdma_client_queue_revoked,
};

void rbdma_client_queue_init(struct rbdma_client_queue *queue,
			     struct rbdma_path *path)
{
	queue->path = path;
	rbdma_queue_init(&queue->base, path->dst.transport,
			 &rbdma_client_queue_ops, &path->fault);
}

static bool rbdma_client_queue_greeted(const void *base)
{
	return rbdma_queue_greeting_length(base) >= 0;
}

static bool rbdma_client_queue_answered(const void *admin)
{
	return rbdma_admin_done(admin);
}

/*
 * The device's limits are taken in before the server has answered. So the first
 * disk is sized to fit this path too, even if its server is down at that time.
 */
static int rbdma_client_queue_open(struct rbdma_client_queue *queue)
{
	struct rbdma_path *path = queue->path;
	const struct rbdma_connect_params params = {
		.src = &path->src,
		.dst = &path->dst.addr,
		.tos = path->tos,
		.polled = queue->index & RBDMA_POLLED,
		/* A trial moves no data. */
		.region_wq = path->trial ? NULL : rbdma_io_wq,
	};
	int err = rbdma_queue_open(&queue->base, &params);

	if (!err)
		err = rbdma_connection_admit_card(path, &queue->base.limits);
	return err ?: rbdma_queue_connect(&queue->base);
}

static int rbdma_client_queue_greet(struct rbdma_client_queue *queue,
				    const u8 *key,
				    struct rbdma_welcome *welcome)
{
	struct rbdma_connection *conn = queue->path->conn;
	struct rbdma_hello hello = { .features = RBDMA_FEATURES_KNOWN,
				     .instance = conn->instance,
				     .release = RBDMA_VERSION };
	struct rbdma_queue *base = &queue->base;
	struct rbdma_greeting *out = base->greeting_out;
	int err;

	if (queue->path->has_candidate) {
		key = queue->path->candidate;
		hello.flags = RBDMA_HELLO_CANDIDATE;
	}
	strscpy(hello.host, conn->host, sizeof(hello.host));
	rbdma_hello_encode(&out->hello, &hello);
	err = rbdma_auth_sign(&base->auth, RBDMA_SIDE_HOST, key, out,
			      sizeof(out->hello));
	if (!err)
		err = rbdma_queue_greet(base, sizeof(out->hello));
	if (!err)
		err = rbdma_client_queue_wait(&queue->base, "the greeting",
					      rbdma_client_queue_greeted, base);
	if (!err)
		err = rbdma_welcome_decode(welcome, base->greeting_in->body,
					   base->greeting_length);
	if (err)
		return err;
	/*
	 * A refusal carries no proof, so anyone could have sent it. It
	 * therefore changes nothing but the reason that we report.
	 */
	if (welcome->status != RBDMA_OK)
		return -ECONNREFUSED;
	if (!rbdma_auth_verify(&base->auth, RBDMA_SIDE_SERVER, key,
			       base->greeting_in, base->greeting_length) ||
	    memcmp(welcome->server_id, conn->server_id, RBDMA_ID_SIZE))
		return -EKEYREJECTED;
	base->features = hello.features & welcome->features;
	return rbdma_connection_enter_term(queue->path, welcome->term) ?:
		       rbdma_queue_derive_secrets(base, key);
}

/*
 * Returns whether a ping that has failed with @err points to a wrong MTU.
 *
 * A packet that is too large is dropped silently, and one end or the other
 * gives up after some seconds. So the MTU is not the cause if the queue closed
 * at once, if another queue of the path has carried a full frame, or if the
 * fabric gives both ends an MTU that fits.
 */
static bool rbdma_client_queue_suspects_mtu(struct rbdma_client_queue *queue,
					    int err, unsigned long began)
{
	if (queue->path->nr_queues > 1 || queue->base.mtu_agreed)
		return false;
	return err == -ETIMEDOUT ||
	       (err == -ECONNRESET &&
		time_after(jiffies, began + RBDMA_STEP_TIMEOUT / 2));
}

/*
 * Sends a full frame each way. If the MTUs along the path differ, the small
 * messages of the handshake still pass, and only large ones are lost. This
 * finds that out before the path carries I/O.
 */
static int rbdma_client_queue_ping(struct rbdma_client_queue *queue)
{
	unsigned long began = jiffies;
	struct rbdma_admin_cmd *admin;
	int err;

	admin = rbdma_admin_alloc(queue->path->conn, RBDMA_PING, 0);
	if (!admin)
		return -ENOMEM;
	admin->send.cap.payload_length = RBDMA_PING_SIZE;
	rbdma_admin_send_on(admin, queue);
	err = rbdma_client_queue_wait(&queue->base, "a full frame",
				      rbdma_client_queue_answered, admin);
	if (!err && admin->reply.payload_length != RBDMA_PING_SIZE)
		err = -EPROTO;
	else if (rbdma_client_queue_suspects_mtu(queue, err, began))
		rbdma_fault_reclassify(&queue->path->fault, -E2BIG);
	rbdma_admin_drop(admin);
	return err;
}

/*
 * Connects a queue, proves the key, and tests the queue with a ping. After a
 * failure the caller has to stop and close the queue.
 */
int rbdma_client_queue_connect(struct rbdma_client_queue *queue,
			       struct rbdma_welcome *welcome)
{
	struct rbdma_connection *conn = queue->path->conn;
	struct rbdma_queue *base = &queue->base;
	u8 key[RBDMA_KEY_SIZE];
	int err;

	err = rbdma_client_queue_open(queue);
	if (err)
		return err;

	spin_lock_bh(&conn->lock);
	memcpy(key, conn->key, sizeof(key));
	spin_unlock_bh(&conn->lock);
	err = rbdma_client_queue_greet(queue, key, welcome);
	memzero_explicit(key, sizeof(key));

	if (!err)
		err = rbdma_queue_start(base, welcome->credits,
					RBDMA_RECV_KEPT);
	return err ?: rbdma_client_queue_ping(queue);
}
