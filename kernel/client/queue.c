// SPDX-License-Identifier: GPL-2.0
/* Connecting one queue of a path, and sorting the records that come on it. */
#include "admin.h"
#include "connection.h"
#include "disk.h"
#include "main.h"

#define RBDMA_RESOLVE_MS 2000
#define RBDMA_STEP_TIMEOUT (4 * HZ)
/* 4.096 us times 2 to the power of this: 0.5 s. */
#define RBDMA_ROCE_ACK_TIMEOUT 17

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
		rbdma_attach_notice(disk, cap->generation);
	rcu_read_unlock();
	return err;
}

/* Replies make room for requests that waited, perhaps on another path. */
static void rbdma_client_queue_frame_end(struct rbdma_queue *base)
{
	struct rbdma_client_queue *queue =
		container_of(base, typeof(*queue), base);

	rcu_read_lock();
	rbdma_connection_kick(queue->path->conn, queue->index);
	rcu_read_unlock();
}

static void rbdma_client_queue_event(struct rbdma_queue *base)
{
	struct rbdma_client_queue *queue =
		container_of(base, typeof(*queue), base);

	wake_up(&queue->path->wait);
	mod_delayed_work(rbdma_wq, &queue->path->work, 0);
}

static const struct rbdma_queue_ops rbdma_client_queue_ops = {
	.record = rbdma_client_queue_capsule,
	.frame_end = rbdma_client_queue_frame_end,
	.event = rbdma_client_queue_event,
};

void rbdma_client_queue_init(struct rbdma_client_queue *queue,
			     struct rbdma_path *path)
{
	queue->path = path;
	rbdma_queue_init(&queue->base, &rbdma_client_queue_ops, &path->fault);
	rbdma_mr_pool_init(&queue->mrs);
}

/* Waits for one step, and keeps the path's earlier queues alive meanwhile. */
static int rbdma_client_queue_wait(struct rbdma_client_queue *queue,
				   const char *step,
				   bool (*done)(const void *arg),
				   const void *arg)
{
	unsigned long deadline = jiffies + RBDMA_STEP_TIMEOUT;
	struct rbdma_path *path = queue->path;
	bool polled = queue->index & RBDMA_POLLED;
	int err;

	while (!done(arg)) {
		if (rbdma_queue_poll(&queue->base) && done(arg))
			break;
		err = rbdma_path_tick(path);
		if (err)
			return err;
		if (time_after(jiffies, deadline))
			return rbdma_queue_fail_with(&queue->base, -ETIMEDOUT,
						     "no answer to %s in %d s",
						     step,
						     RBDMA_STEP_TIMEOUT / HZ);
		wait_event_idle_timeout(path->wait,
					done(arg) || READ_ONCE(path->deleted) ||
						READ_ONCE(queue->base.error),
					polled ? 1 : RBDMA_TICK / 4);
	}
	return 0;
}

static bool rbdma_client_queue_has_event(const void *arg)
{
	const struct rbdma_queue *base = arg;

	/* Pairs with the release in rbdma_queue_cm_handler(). */
	return smp_load_acquire(&base->cm_event) >= 0;
}

static bool rbdma_client_queue_greeted(const void *arg)
{
	const struct rbdma_queue *base = arg;

	/* Pairs with the release in rbdma_queue_greeted(). */
	return smp_load_acquire(&base->greeting_length) >= 0;
}

static bool rbdma_client_queue_answered(const void *admin)
{
	return rbdma_admin_done(admin);
}

/* @err is of the @admin that began a step of the connection manager's. */
static int rbdma_client_queue_cm_step(struct rbdma_client_queue *queue,
				      const char *admin, int err)
{
	struct rbdma_queue *base = &queue->base;

	if (err)
		err = rbdma_queue_check_cm_call(base, admin, err);
	else
		err = rbdma_client_queue_wait(
			queue, admin, rbdma_client_queue_has_event, base);
	WRITE_ONCE(base->cm_event, -1);
	return err;
}

static int rbdma_client_queue_resolve(struct rbdma_client_queue *queue)
{
	struct rbdma_path *path = queue->path;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(&init_net, rbdma_queue_cm_handler, &queue->base,
			    RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return rbdma_queue_check_cm_call(&queue->base, "rdma_create_id",
						 PTR_ERR(id));
	queue->base.cm_id = id;
	/* The server's end takes it from the connect, except on iWARP. */
	if (path->tos)
		rdma_set_service_type(id, path->tos);
	err = rdma_resolve_addr(
		id, path->src.ss_family ? (struct sockaddr *)&path->src : NULL,
		(struct sockaddr *)&path->dst, RBDMA_RESOLVE_MS);
	if (err == -ENODEV || err == -ENETUNREACH)
		return rbdma_queue_fail_with(
			&queue->base,
			path->src.ss_family ? -EADDRNOTAVAIL : -EHOSTUNREACH,
			"rdma_resolve_addr failed with %pe", ERR_PTR(err));
	err = rbdma_client_queue_cm_step(queue, "rdma_resolve_addr", err);
	if (err)
		return err;
	/* With the 2 s of Linux 6.1, one lost keepalive could end the path. */
	if (rdma_protocol_roce(id->device, id->port_num))
		rdma_set_ack_timeout(id, RBDMA_ROCE_ACK_TIMEOUT);
	return rbdma_client_queue_cm_step(queue, "rdma_resolve_route",
					  rdma_resolve_route(id,
							     RBDMA_RESOLVE_MS));
}

static int rbdma_client_queue_dial(struct rbdma_client_queue *queue)
{
	struct rbdma_queue *base = &queue->base;
	struct rdma_conn_param param;
	int err;

	err = rbdma_queue_open(base,
			       queue->index & RBDMA_POLLED ? IB_POLL_DIRECT :
							     IB_POLL_SOFTIRQ,
			       queue->index & ~RBDMA_POLLED, 0);
	if (!err)
		err = rbdma_mr_pool_measure(&queue->mrs);
	if (!err)
		err = rbdma_connection_admit_card(queue->path,
						  &queue->mrs.limits);
	if (err)
		return err;
	rbdma_queue_conn_param(base, RBDMA_SIDE_HOST, &param);
	return rbdma_client_queue_cm_step(queue, "rdma_connect",
					  rdma_connect(base->cm_id, &param));
}

static int rbdma_client_queue_greet(struct rbdma_client_queue *queue,
				    const u8 *key,
				    struct rbdma_welcome *welcome)
{
	struct rbdma_connection *conn = queue->path->conn;
	struct rbdma_hello hello = { .instance = conn->instance,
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
		err = rbdma_client_queue_wait(queue, "the greeting",
					      rbdma_client_queue_greeted, base);
	if (!err)
		err = rbdma_welcome_decode(welcome, base->greeting_in->body,
					   base->greeting_length);
	if (err)
		return err;
	/* A refusal has no proof, so all that it decides is what we report. */
	if (welcome->status != RBDMA_OK)
		return -ECONNREFUSED;
	if (!rbdma_auth_verify(&base->auth, RBDMA_SIDE_SERVER, key,
			       base->greeting_in, base->greeting_length) ||
	    memcmp(welcome->server_id, conn->server_id, RBDMA_ID_SIZE))
		return -EKEYREJECTED;
	return 0;
}

/*
 * A packet that is too large vanishes, and then one end or the other gives up
 * after some seconds. A queue that closes at once has another fault. So has one
 * whose path has carried a full frame already, or one on InfiniBand, where the
 * subnet manager gives both ends an MTU that fits.
 */
static bool rbdma_client_queue_suspects_mtu(struct rbdma_client_queue *queue,
					    int err, unsigned long began)
{
	struct rbdma_queue *base = &queue->base;

	if (queue->path->nr_queues > 1 ||
	    rdma_protocol_ib(base->dev, base->port))
		return false;
	return err == -ETIMEDOUT ||
	       (err == -ECONNRESET &&
		time_after(jiffies, began + RBDMA_STEP_TIMEOUT / 2));
}

/* Unequal MTUs pass the handshake, and would stall the first large I/O. */
static int rbdma_client_queue_prove(struct rbdma_client_queue *queue)
{
	unsigned long began = jiffies;
	struct rbdma_admin_cmd *admin;
	int err;

	admin = rbdma_admin_alloc(queue->path->conn, RBDMA_PING, 0);
	if (!admin)
		return -ENOMEM;
	admin->send.cap.payload_length = RBDMA_PING_SIZE;
	rbdma_admin_send_on(admin, queue);
	err = rbdma_client_queue_wait(queue, "a full frame",
				      rbdma_client_queue_answered, admin);
	if (!err && admin->reply.payload_length != RBDMA_PING_SIZE)
		err = -EPROTO;
	else if (rbdma_client_queue_suspects_mtu(queue, err, began))
		rbdma_fault_reclassify(&queue->path->fault, -E2BIG);
	rbdma_admin_drop(admin);
	return err;
}

/* After a failure the path stops and closes the queue. */
int rbdma_client_queue_connect(struct rbdma_client_queue *queue,
			       struct rbdma_welcome *welcome)
{
	struct rbdma_connection *conn = queue->path->conn;
	struct rbdma_queue *base = &queue->base;
	u8 key[RBDMA_KEY_SIZE];
	int err;

	WRITE_ONCE(base->error, 0);
	err = rbdma_client_queue_resolve(queue) ?:
						  rbdma_client_queue_dial(queue);
	if (err)
		return err;

	spin_lock_bh(&conn->lock);
	memcpy(key, conn->key, sizeof(key));
	spin_unlock_bh(&conn->lock);
	err = rbdma_client_queue_greet(queue, key, welcome);
	memzero_explicit(key, sizeof(key));

	/* A trial moves no data. */
	if (!err && !queue->path->trial)
		err = rbdma_mr_pool_start(&queue->mrs);
	if (!err)
		err = rbdma_queue_start(base, welcome->credits,
					RBDMA_RECV_KEPT);
	return err ?: rbdma_client_queue_prove(queue);
}
