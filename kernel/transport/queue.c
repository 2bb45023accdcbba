// SPDX-License-Identifier: GPL-2.0
/* The life of a queue, its keepalives, and receiving. Sending is in batch.c. */
#include <linux/slab.h>

#include "compat.h"
#include "transport/batch.h"
#include "transport/frame_pool.h"
#include "transport/queue.h"

/*
 * The peer sends a frame in each tick. A queue fails after this many ticks
 * without one, so a dead peer is found within 5 s.
 */
#define RBDMA_SILENT_TICKS 4

void rbdma_queue_init(struct rbdma_queue *queue,
		      const struct rbdma_transport *transport,
		      const struct rbdma_queue_ops *ops,
		      struct rbdma_fault *fault)
{
	queue->transport = transport;
	queue->ops = ops;
	queue->fault = fault;
	queue->greeting_length = -1;
	INIT_WORK(&queue->frame_pool_work, rbdma_frame_pool_work);
	timer_setup(&queue->probe_timer, rbdma_batch_probe, 0);
	spin_lock_init(&queue->poll_lock);
	spin_lock_init(&queue->lock);
	rbdma_batch_init(queue);
}
EXPORT_SYMBOL_GPL(rbdma_queue_init);

void rbdma_queue_destroy(struct rbdma_queue *queue)
{
	if (queue->priv)
		queue->transport->destroy(queue);
	queue->priv = NULL;
	rbdma_frame_pool_free(queue);
	kfree(queue->greeting_in);
	kfree(queue->greeting_out);
}
EXPORT_SYMBOL_GPL(rbdma_queue_destroy);

static void rbdma_queue_report(struct rbdma_queue *queue,
			       const struct rbdma_fault *fault)
{
	rbdma_fault_merge(queue->fault, fault);
	if (!cmpxchg(&queue->error, 0, fault->err))
		queue->ops->event(queue);
}

/* Marks the queue as failed, from any context. Its owner then tears it down. */
void rbdma_queue_fail(struct rbdma_queue *queue, int err)
{
	rbdma_queue_report(queue, &(struct rbdma_fault){
					  .err = err,
					  .at = ktime_get_seconds(),
				  });
}
EXPORT_SYMBOL_GPL(rbdma_queue_fail);

/*
 * Fails the queue with a detail, to which it adds the device's name, and
 * returns @err. The queue must not be closed meanwhile. So this is only for the
 * owner's work item, for the transport's callbacks, and for whoever may still
 * send.
 */
int rbdma_queue_fail_with(struct rbdma_queue *queue, int err, const char *fmt,
			  ...)
{
	char where[RBDMA_DEVICE_NAME_SIZE + 32] = "";
	struct rbdma_fault fault;
	va_list args;
	struct va_format detail = { fmt, &args };

	if (queue->priv && queue->transport->locate)
		queue->transport->locate(queue, where, sizeof(where));
	va_start(args, fmt);
	rbdma_fault_set(&fault, err, "%s%pV", where, &detail);
	va_end(args);
	rbdma_queue_report(queue, &fault);
	return err;
}
EXPORT_SYMBOL_GPL(rbdma_queue_fail_with);

/*
 * Fails the queue with @err, unless it has a fault already, and puts its fault in
 * words for the peer. Fills @text, which has RBDMA_FAULT_TEXT_SIZE bytes.
 */
const char *rbdma_queue_describe_failure(struct rbdma_queue *queue, int err,
					 char *text)
{
	struct rbdma_fault fault;

	rbdma_queue_fail(queue, err);
	rbdma_fault_read(&fault, queue->fault);
	return rbdma_fault_describe(&fault, "", text);
}

/* The greetings are kept across a close, so that a reconnect needs no memory. */
int rbdma_queue_alloc_greetings(struct rbdma_queue *queue)
{
	if (!queue->greeting_in)
		queue->greeting_in = kzalloc(RBDMA_GREETING_MAX, GFP_KERNEL);
	if (!queue->greeting_out)
		queue->greeting_out = kzalloc(RBDMA_GREETING_MAX, GFP_KERNEL);
	return queue->greeting_in && queue->greeting_out ? 0 : -ENOMEM;
}

/*
 * On a host, prepares the queue on the device that reaches the server. That
 * tells the owner the device's limits, before anything is sent.
 */
int rbdma_queue_open(struct rbdma_queue *queue,
		     const struct rbdma_connect_params *params)
{
	WRITE_ONCE(queue->error, 0);
	return queue->transport->open(queue, params);
}
EXPORT_SYMBOL_GPL(rbdma_queue_open);

/* On a host, connects an open queue. On success both offers are in its auth. */
int rbdma_queue_connect(struct rbdma_queue *queue)
{
	rbdma_auth_offer(&queue->auth, RBDMA_SIDE_HOST, queue->transport->id);
	return queue->transport->connect(queue);
}
EXPORT_SYMBOL_GPL(rbdma_queue_connect);

/* On a server, accepts a queue that an acceptor has made. */
int rbdma_queue_accept(struct rbdma_queue *queue)
{
	rbdma_auth_offer(&queue->auth, RBDMA_SIDE_SERVER, queue->transport->id);
	return queue->transport->accept(queue);
}
EXPORT_SYMBOL_GPL(rbdma_queue_accept);

/* Sends greeting_out, whose body has @length bytes. */
int rbdma_queue_greet(struct rbdma_queue *queue, u32 length)
{
	return queue->transport->greet(queue, RBDMA_PROOF_SIZE + length);
}
EXPORT_SYMBOL_GPL(rbdma_queue_greet);

/* The transport has received @length bytes into greeting_in. */
void rbdma_queue_greeted(struct rbdma_queue *queue, u32 length)
{
	if (length < RBDMA_PROOF_SIZE) {
		rbdma_queue_fail(queue, -EPROTO);
		return;
	}
	/* This publishes the greeting to rbdma_queue_greeting_length(). */
	smp_store_release(&queue->greeting_length, length - RBDMA_PROOF_SIZE);
	queue->ops->event(queue);
}

/* The peer has proved that it has @key. This has to come before the start. */
int rbdma_queue_derive_secrets(struct rbdma_queue *queue, const u8 *key)
{
	if (!queue->transport->encrypts)
		return 0;
	return rbdma_auth_derive(&queue->auth, key);
}
EXPORT_SYMBOL_GPL(rbdma_queue_derive_secrets);

/**
 * rbdma_queue_start() - let frames flow, once the peer has proved its key
 * @queue: the queue
 * @credits: how many frames the peer has said that it can receive
 * @owed: how many of our RBDMA_RECV_KEPT frames the peer has yet to be told of
 *
 * Return: 0 or an errno.
 */
int rbdma_queue_start(struct rbdma_queue *queue, unsigned int credits,
		      unsigned int owed)
{
	int err = queue->transport->start(queue);

	if (!err)
		err = rbdma_frame_pool_start(queue);
	if (err)
		return err;
	spin_lock_bh(&queue->lock);
	queue->running = true;
	queue->credits = credits;
	queue->owed = owed;
	queue->stuck_ticks = 0;
	spin_unlock_bh(&queue->lock);
	queue->silent_ticks = 0;
	return 0;
}
EXPORT_SYMBOL_GPL(rbdma_queue_start);

/*
 * Checks a frame that the transport has received, and gives its capsules to the
 * owner. After a success the transport calls rbdma_queue_return_frame(). After
 * an error from either, it fails the queue.
 */
int rbdma_queue_read_frame(struct rbdma_queue *queue, struct rbdma_rx_frame *rx,
			   u32 length, struct rbdma_frame_reader *reader)
{
	u32 balance = queue->rx_balance;
	struct rbdma_capsule cap;
	int err;
	u32 i;

	WRITE_ONCE(queue->heard, true);
	err = rbdma_frame_parse(reader, rx->buf.data, length);
	if (err)
		return err;
	queue->reading = rx;
	for (i = 0; !err && i < reader->nr_capsules; i++) {
		err = rbdma_frame_capsule(reader, i, &cap);
		if (err)
			break;
		balance += rbdma_capsule_is_request(&cap) -
			   (cap.type == RBDMA_REPLY);
		err = queue->ops->capsule(queue, &cap);
	}
	WRITE_ONCE(queue->rx_balance, balance);
	if (queue->ops->frame_end)
		queue->ops->frame_end(queue);
	return err;
}

/*
 * Gives a frame that has been read back to the transport, for the next receive.
 * Then it takes the credits that the frame has granted, and sends what waited
 * for them.
 */
int rbdma_queue_return_frame(struct rbdma_queue *queue,
			     struct rbdma_rx_frame *rx, u32 length,
			     const struct rbdma_frame_reader *reader)
{
	int err = 0;

	spin_lock_bh(&queue->lock);
	queue->stats.frames_received++;
	queue->stats.records_received += reader->nr_capsules;
	queue->stats.bytes_received += length;
	queue->credits += reader->credits;
	if (queue->credits > RBDMA_MAX_CREDITS)
		err = -EPROTO;
	else if (queue->running)
		err = rbdma_frame_pool_return(queue, rx);
	/*
	 * We can owe more frames than we have only if the peer has sent one
	 * with no credit. Such frames would keep a stuck queue looking alive.
	 */
	if (!err && queue->running && queue->owed > queue->nr_rx)
		err = -EPROTO;
	if (!err)
		rbdma_batch_pump(queue);
	spin_unlock_bh(&queue->lock);
	return err;
}

/* Runs a polled queue's completions and returns how many. Others return 0. */
int rbdma_queue_poll(struct rbdma_queue *queue)
{
	int found;

	if (!queue->polled || !spin_trylock_bh(&queue->poll_lock))
		return 0;
	found = queue->transport->poll(queue);
	spin_unlock_bh(&queue->poll_lock);
	return found;
}
EXPORT_SYMBOL_GPL(rbdma_queue_poll);

/*
 * Sends a keepalive, and fails the queue if the peer is silent. It counts ticks
 * and not time, so that a stall of this machine is not taken for the peer's
 * death.
 */
void rbdma_queue_tick(struct rbdma_queue *queue)
{
	rbdma_queue_poll(queue);
	if (queue->running && queue->transport->tick)
		queue->transport->tick(queue);
	if (READ_ONCE(queue->heard)) {
		WRITE_ONCE(queue->heard, false);
		queue->silent_ticks = 0;
	} else if (++queue->silent_ticks >= RBDMA_SILENT_TICKS) {
		rbdma_queue_fail_with(queue, -ETIMEDOUT,
				      "no frame came for %d s",
				      RBDMA_SILENT_TICKS);
	}

	spin_lock_bh(&queue->lock);
	if (queue->running)
		rbdma_frame_pool_tick(queue);
	/*
	 * A peer that sends keepalives but grants no credits would pin the
	 * memory of everything that waits to be sent, for ever.
	 */
	if (queue->progressed || rbdma_rr_empty(&queue->capsules))
		queue->stuck_ticks = 0;
	else if (++queue->stuck_ticks >= 2 * RBDMA_SILENT_TICKS)
		rbdma_queue_fail_with(queue, -ETIMEDOUT,
				      "no frame could be sent for %d s",
				      2 * RBDMA_SILENT_TICKS);
	queue->progressed = false;
	queue->keepalive = true;
	rbdma_batch_pump(queue);
	spin_unlock_bh(&queue->lock);
}
EXPORT_SYMBOL_GPL(rbdma_queue_tick);

/*
 * The owner must have stopped pushing. On return the device is done with all
 * memory, no ->capsule runs, and each send has had its ->done. A host then
 * discards the regions that its requests still have, before it closes the queue.
 */
void rbdma_queue_stop(struct rbdma_queue *queue)
{
	cmpxchg(&queue->error, 0, -ECONNRESET);
	spin_lock_bh(&queue->lock);
	queue->running = false;
	spin_unlock_bh(&queue->lock);
	cancel_work_sync(&queue->frame_pool_work);
	timer_delete_sync(&queue->probe_timer);

	if (queue->priv)
		queue->transport->stop(queue);
	rbdma_batch_abort(queue);
}
EXPORT_SYMBOL_GPL(rbdma_queue_stop);

/* Follows rbdma_queue_stop(), and leaves the queue ready to be opened again. */
void rbdma_queue_close(struct rbdma_queue *queue)
{
	if (queue->priv)
		queue->transport->close(queue);
	rbdma_frame_pool_close(queue);
	memzero_explicit(queue->auth.secrets, sizeof(queue->auth.secrets));
	queue->polled = false;
	queue->greeting_length = -1;
}
EXPORT_SYMBOL_GPL(rbdma_queue_close);
