// SPDX-License-Identifier: GPL-2.0
/* Connecting one queue of a path, and sorting the records that come on it. */
#include "call.h"
#include "connection.h"
#include "disk.h"
#include "main.h"

#define RBDMA_RESOLVE_MS 2000
#define RBDMA_STEP_TIMEOUT (4 * HZ)
/* 4.096 us times 2 to the power of this: 0.5 s. */
#define RBDMA_ROCE_ACK_TIMEOUT 17

static int rbdma_channel_record(struct rbdma_queue *queue,
				const struct rbdma_record *rec)
{
	struct rbdma_channel *channel =
		container_of(queue, typeof(*channel), queue);
	struct rbdma_disk *disk;
	int err = 0;

	if (rec->type == RBDMA_REPLY && (rec->tag & RBDMA_CALL_TAG))
		return rbdma_call_reply(channel, rec);

	rcu_read_lock();
	disk = xa_load(&channel->path->conn->disks, rec->disk);
	if (rec->type == RBDMA_REPLY)
		err = disk ? rbdma_request_reply(disk, channel, rec) : -EPROTO;
	else if (rec->type == RBDMA_NOTICE && disk)
		rbdma_attach_notice(disk, rec->generation);
	rcu_read_unlock();
	return err;
}

/* Replies make room for requests that waited, perhaps on another path. */
static void rbdma_channel_frame_end(struct rbdma_queue *queue)
{
	struct rbdma_channel *channel =
		container_of(queue, typeof(*channel), queue);

	rcu_read_lock();
	rbdma_connection_kick(channel->path->conn, channel->index);
	rcu_read_unlock();
}

static void rbdma_channel_event(struct rbdma_queue *queue)
{
	struct rbdma_channel *channel =
		container_of(queue, typeof(*channel), queue);

	wake_up(&channel->path->wait);
	mod_delayed_work(rbdma_wq, &channel->path->work, 0);
}

static const struct rbdma_queue_ops rbdma_channel_ops = {
	.record = rbdma_channel_record,
	.frame_end = rbdma_channel_frame_end,
	.event = rbdma_channel_event,
};

void rbdma_channel_init(struct rbdma_channel *channel, struct rbdma_path *path)
{
	channel->path = path;
	rbdma_queue_init(&channel->queue, &rbdma_channel_ops, &path->fault);
	rbdma_mr_pool_init(&channel->mrs);
}

/* Waits for one step, and keeps the path's earlier queues alive meanwhile. */
static int rbdma_channel_wait(struct rbdma_channel *channel, const char *step,
			      bool (*done)(const void *arg), const void *arg)
{
	unsigned long deadline = jiffies + RBDMA_STEP_TIMEOUT;
	struct rbdma_path *path = channel->path;
	bool polled = channel->index & RBDMA_POLLED;
	int err;

	while (!done(arg)) {
		if (rbdma_queue_poll(&channel->queue) && done(arg))
			break;
		err = rbdma_path_tick(path);
		if (err)
			return err;
		if (time_after(jiffies, deadline))
			return rbdma_queue_fail_with(&channel->queue,
						     -ETIMEDOUT,
						     "no answer to %s in %d s",
						     step,
						     RBDMA_STEP_TIMEOUT / HZ);
		wait_event_idle_timeout(path->wait,
					done(arg) || READ_ONCE(path->deleted) ||
						READ_ONCE(channel->queue.error),
					polled ? 1 : RBDMA_TICK / 4);
	}
	return 0;
}

static bool rbdma_channel_has_event(const void *arg)
{
	const struct rbdma_queue *queue = arg;

	/* Pairs with the release in rbdma_queue_cm_handler(). */
	return smp_load_acquire(&queue->cm_event) >= 0;
}

static bool rbdma_channel_greeted(const void *arg)
{
	const struct rbdma_queue *queue = arg;

	/* Pairs with the release in rbdma_queue_greeted(). */
	return smp_load_acquire(&queue->greeting_length) >= 0;
}

static bool rbdma_channel_answered(const void *call)
{
	return rbdma_call_done(call);
}

/* @err is of the @call that began a step of the connection manager's. */
static int rbdma_channel_cm_step(struct rbdma_channel *channel,
				 const char *call, int err)
{
	struct rbdma_queue *queue = &channel->queue;

	if (err)
		err = rbdma_queue_check_cm_call(queue, call, err);
	else
		err = rbdma_channel_wait(channel, call, rbdma_channel_has_event,
					 queue);
	WRITE_ONCE(queue->cm_event, -1);
	return err;
}

static int rbdma_channel_resolve(struct rbdma_channel *channel)
{
	struct rbdma_path *path = channel->path;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(&init_net, rbdma_queue_cm_handler, &channel->queue,
			    RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return rbdma_queue_check_cm_call(&channel->queue,
						 "rdma_create_id", PTR_ERR(id));
	channel->queue.cm_id = id;
	/* The server's end takes it from the connect, except on iWARP. */
	if (path->tos)
		rdma_set_service_type(id, path->tos);
	err = rdma_resolve_addr(
		id, path->src.ss_family ? (struct sockaddr *)&path->src : NULL,
		(struct sockaddr *)&path->dst, RBDMA_RESOLVE_MS);
	if (err == -ENODEV || err == -ENETUNREACH)
		return rbdma_queue_fail_with(
			&channel->queue,
			path->src.ss_family ? -EADDRNOTAVAIL : -EHOSTUNREACH,
			"rdma_resolve_addr failed with %pe", ERR_PTR(err));
	err = rbdma_channel_cm_step(channel, "rdma_resolve_addr", err);
	if (err)
		return err;
	/* With the 2 s of Linux 6.1, one lost keepalive could end the path. */
	if (rdma_protocol_roce(id->device, id->port_num))
		rdma_set_ack_timeout(id, RBDMA_ROCE_ACK_TIMEOUT);
	return rbdma_channel_cm_step(channel, "rdma_resolve_route",
				     rdma_resolve_route(id, RBDMA_RESOLVE_MS));
}

static int rbdma_channel_dial(struct rbdma_channel *channel)
{
	struct rbdma_queue *queue = &channel->queue;
	struct rdma_conn_param param;
	int err;

	err = rbdma_queue_open(queue,
			       channel->index & RBDMA_POLLED ? IB_POLL_DIRECT :
							       IB_POLL_SOFTIRQ,
			       channel->index & ~RBDMA_POLLED, 0);
	if (!err)
		err = rbdma_mr_pool_measure(&channel->mrs);
	if (!err)
		err = rbdma_connection_admit_card(channel->path,
						  &channel->mrs.limits);
	if (err)
		return err;
	rbdma_queue_conn_param(queue, RBDMA_SIDE_HOST, &param);
	return rbdma_channel_cm_step(channel, "rdma_connect",
				     rdma_connect(queue->cm_id, &param));
}

static int rbdma_channel_greet(struct rbdma_channel *channel, const u8 *key,
			       struct rbdma_welcome *welcome)
{
	struct rbdma_connection *conn = channel->path->conn;
	struct rbdma_hello hello = { .instance = conn->instance,
				     .release = RBDMA_VERSION };
	struct rbdma_queue *queue = &channel->queue;
	struct rbdma_greeting *out = queue->greeting_out;
	int err;

	if (channel->path->has_candidate) {
		key = channel->path->candidate;
		hello.flags = RBDMA_HELLO_CANDIDATE;
	}
	strscpy(hello.host, conn->host, sizeof(hello.host));
	rbdma_hello_encode(&out->hello, &hello);
	err = rbdma_auth_sign(&queue->auth, RBDMA_SIDE_HOST, key, out,
			      sizeof(out->hello));
	if (!err)
		err = rbdma_queue_greet(queue, sizeof(out->hello));
	if (!err)
		err = rbdma_channel_wait(channel, "the greeting",
					 rbdma_channel_greeted, queue);
	if (!err)
		err = rbdma_welcome_decode(welcome, queue->greeting_in->body,
					   queue->greeting_length);
	if (err)
		return err;
	/* A refusal has no proof, so all that it decides is what we report. */
	if (welcome->status != RBDMA_OK)
		return -ECONNREFUSED;
	if (!rbdma_auth_verify(&queue->auth, RBDMA_SIDE_SERVER, key,
			       queue->greeting_in, queue->greeting_length) ||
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
static bool rbdma_channel_suspects_mtu(struct rbdma_channel *channel, int err,
				       unsigned long began)
{
	struct rbdma_queue *queue = &channel->queue;

	if (channel->path->nr_channels > 1 ||
	    rdma_protocol_ib(queue->dev, queue->port))
		return false;
	return err == -ETIMEDOUT ||
	       (err == -ECONNRESET &&
		time_after(jiffies, began + RBDMA_STEP_TIMEOUT / 2));
}

/* Unequal MTUs pass the handshake, and would stall the first large I/O. */
static int rbdma_channel_prove(struct rbdma_channel *channel)
{
	unsigned long began = jiffies;
	struct rbdma_call *call;
	int err;

	call = rbdma_call_alloc(channel->path->conn, RBDMA_PING, 0);
	if (!call)
		return -ENOMEM;
	call->send.rec.payload_length = RBDMA_PING_SIZE;
	rbdma_call_send_on(call, channel);
	err = rbdma_channel_wait(channel, "a full frame",
				 rbdma_channel_answered, call);
	if (!err && call->reply.payload_length != RBDMA_PING_SIZE)
		err = -EPROTO;
	else if (rbdma_channel_suspects_mtu(channel, err, began))
		rbdma_fault_reclassify(&channel->path->fault, -E2BIG);
	rbdma_call_drop(call);
	return err;
}

/* After a failure the path stops and closes the queue. */
int rbdma_channel_connect(struct rbdma_channel *channel,
			  struct rbdma_welcome *welcome)
{
	struct rbdma_connection *conn = channel->path->conn;
	struct rbdma_queue *queue = &channel->queue;
	u8 key[RBDMA_KEY_SIZE];
	int err;

	WRITE_ONCE(queue->error, 0);
	err = rbdma_channel_resolve(channel) ?: rbdma_channel_dial(channel);
	if (err)
		return err;

	spin_lock_bh(&conn->lock);
	memcpy(key, conn->key, sizeof(key));
	spin_unlock_bh(&conn->lock);
	err = rbdma_channel_greet(channel, key, welcome);
	memzero_explicit(key, sizeof(key));

	/* A trial moves no data. */
	if (!err && !channel->path->trial)
		err = rbdma_mr_pool_start(&channel->mrs);
	if (!err)
		err = rbdma_queue_start(queue, welcome->credits,
					RBDMA_RECV_KEPT);
	return err ?: rbdma_channel_prove(channel);
}
