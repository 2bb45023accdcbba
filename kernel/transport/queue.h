/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A queue is one RC queue pair that carries frames. Its owner calls
 *
 *	init, { open, greet, start, push/kick/tick..., close }..., destroy
 *
 * from one work item; only push, kick, poll, posted and the functions that fail
 * it may be called from elsewhere. Each queue has a protection domain of its
 * own, so a key is good only on the queue that it was sent on.
 */
#ifndef RBDMA_QUEUE_H
#define RBDMA_QUEUE_H

#include <rdma/rdma_cm.h>

#include "proto/auth.h"
#include "transport/buffer.h"
#include "transport/round_robin.h"
#include "transport/fault.h"
#include "proto/frame.h"

/* The frames of a busy queue, and those that it keeps when idle. */
#define RBDMA_RECV_FRAMES 6
#define RBDMA_SEND_FRAMES 3
#define RBDMA_RECV_KEPT 4
#define RBDMA_SEND_KEPT 1
/*
 * Work requests that may be out beside the frames' SENDs. Cards round a send
 * queue up to a power of two, and this keeps it at 256.
 */
#define RBDMA_SEND_SLOTS 224
/* Owners call rbdma_queue_tick() this often. */
#define RBDMA_TICK HZ

struct rbdma_queue;

/**
 * struct rbdma_send - a record to send, work requests to post, or both
 * @link: the queue's, from rbdma_queue_push() on
 * @cap: goes in a frame, unless its type is 0
 * @fill: writes the payload, under the queue's lock
 * @wr: a chain of @nr_wrs to post, ahead of the record if there is one
 * @nr_wrs: may be 0
 * @bulk: the bytes that those read or write
 * @invalidate: a peer's key that the frame may invalidate, if @has_key
 * @has_key: see @invalidate
 * @posted: see rbdma_queue_posted()
 * @frame: the number of the frame that carried it
 * @done: optional with a record. Called once the card has finished with @wr,
 *	or with an error from rbdma_queue_stop().
 */
struct rbdma_send {
	struct list_head link;
	struct rbdma_capsule cap;
	void (*fill)(struct rbdma_send *send, void *payload);
	struct ib_send_wr *wr;
	unsigned int nr_wrs;
	u32 bulk;
	u32 invalidate;
	bool has_key;
	bool posted;
	u32 frame;
	void (*done)(struct rbdma_send *send, int err);
};

/* The send whose turn it is in a line of them, or NULL. */
static inline struct rbdma_send *rbdma_send_next(struct rbdma_rr *rr)
{
	struct list_head *link = rbdma_rr_next(rr);

	return link ? list_entry(link, struct rbdma_send, link) : NULL;
}

/**
 * struct rbdma_queue_ops - how a queue reports to its owner
 * @record: a record came. An error closes the queue.
 * @frame_end: optional; all records of a frame were given to @record
 * @event: from any context: connected, greeted or failed
 */
struct rbdma_queue_ops {
	int (*record)(struct rbdma_queue *queue,
		      const struct rbdma_capsule *cap);
	void (*frame_end)(struct rbdma_queue *queue);
	void (*event)(struct rbdma_queue *queue);
};

struct rbdma_rx_frame {
	struct ib_cqe cqe;
	struct rbdma_buffer buf;
	bool allocated; /* under the queue's lock */
};

struct rbdma_tx_frame {
	struct rbdma_buffer buf;
	bool allocated;
	struct list_head node;
	struct ib_send_wr wr;
	struct list_head sends; /* those with a ->done */
	unsigned int slots;
	u32 length; /* 0 while it is free */
};

struct rbdma_queue_stats {
	u64 frames_sent;
	u64 records_sent;
	u64 bytes_sent;
	u64 frames_received;
	u64 records_received;
	u64 bytes_received;
	u64 work_requests;
	u64 doorbells;
};

struct rbdma_queue {
	/* Written by the owner's work, while nothing else can run. */
	const struct rbdma_queue_ops *ops;
	struct rdma_cm_id *cm_id;
	struct ib_device *dev;
	u32 port;
	struct ib_event_handler device_events;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	bool iwarp;
	unsigned int silent_ticks;
	unsigned int stuck_ticks;
	struct work_struct frame_pool_work; /* queued only while it is running */

	/* Reported by callbacks, before ->event. */
	int error; /* the first one stays */
	struct rbdma_fault *fault; /* the owner's; its queues may share one */
	int cm_event; /* the last one that is no failure, or -1 */
	bool connected;
	bool heard;

	struct rbdma_auth auth;
	struct rbdma_greeting *greeting_in, *greeting_out;
	struct ib_sge greeting_sges[2];
	int greeting_length; /* of the body that came, or -1 */
	struct ib_cqe greeting_cqe, greeting_sent_cqe;

	/* With IB_POLL_DIRECT, lets one caller at a time run the handlers. */
	spinlock_t poll_lock;
	/* The completion handler's: what the frame at hand has invalidated. */
	bool invalidated;
	u32 invalidated_key;
	struct rbdma_rx_frame rx[RBDMA_RECV_FRAMES];

	/* Guards all below. Taken with bottom halves off. */
	spinlock_t lock;
	bool running;
	bool keepalive;
	unsigned int credits; /* the peer's free buffers */
	unsigned int owed; /* ours, that the peer has not been told of */
	unsigned int nr_rx;
	unsigned int idle_ticks;
	u64 capsules_at_tick;
	unsigned int slots;
	struct rbdma_rr records; /* pushed, not yet in a frame */
	u64 weight; /* bytes that those stand for */
	u64 bulk; /* bytes of RDMA posted with the last frame, or since */
	struct list_head chains; /* pushed with no record, not yet posted */
	struct list_head posted_chains;
	struct list_head tx_free, tx_posted;
	unsigned int tx_busy;
	u32 tx_done; /* counts completed frames; the handler reads it freely */
	bool progressed; /* anything has completed since the last tick */
	struct rbdma_tx_frame tx[RBDMA_SEND_FRAMES];
	struct ib_cqe frame_cqe, chain_cqe, step_cqe;
	struct rbdma_queue_stats stats; /* read with no lock */
};

void rbdma_queue_init(struct rbdma_queue *queue,
		      const struct rbdma_queue_ops *ops,
		      struct rbdma_fault *fault);
void rbdma_queue_destroy(struct rbdma_queue *queue);
int rbdma_queue_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event);
int rbdma_queue_open(struct rbdma_queue *queue, enum ib_poll_context poll_ctx,
		     unsigned int vector, unsigned int rdma_ctxs);
void rbdma_queue_conn_param(struct rbdma_queue *queue, enum rbdma_side side,
			    struct rdma_conn_param *param);
int rbdma_queue_greet(struct rbdma_queue *queue, u32 length);
int rbdma_queue_start(struct rbdma_queue *queue, unsigned int credits,
		      unsigned int owed);
void rbdma_queue_tick(struct rbdma_queue *queue);
void rbdma_queue_fail(struct rbdma_queue *queue, int err);
__printf(3, 4) int rbdma_queue_fail_with(struct rbdma_queue *queue, int err,
					 const char *fmt, ...);
int rbdma_queue_check_verb(struct rbdma_queue *queue, const char *verb,
			   int err);
int rbdma_queue_check_cm_call(struct rbdma_queue *queue, const char *call,
			      int err);
void rbdma_queue_stop(struct rbdma_queue *queue);
void rbdma_queue_close(struct rbdma_queue *queue);

void rbdma_queue_push(struct rbdma_queue *queue, struct rbdma_send *send);
void rbdma_queue_kick(struct rbdma_queue *queue);
int rbdma_queue_poll(struct rbdma_queue *queue);
bool rbdma_queue_posted(struct rbdma_queue *queue, struct rbdma_send *send);

bool rbdma_queue_take_invalidation(struct rbdma_queue *queue,
				   const struct rbdma_send *send);

/* Between queue.c, batch.c and frame_pool.c. */
bool rbdma_queue_check_wc(struct rbdma_queue *queue, const char *work,
			  const struct ib_wc *wc);
int rbdma_queue_post_frame(struct rbdma_queue *queue, struct rbdma_rx_frame *rx)
	__must_hold(&queue->lock);
void rbdma_batch_init(struct rbdma_queue *queue);
void rbdma_batch_pump(struct rbdma_queue *queue) __must_hold(&queue->lock);
void rbdma_batch_abort(struct rbdma_queue *queue);
void rbdma_frame_pool_work(struct work_struct *work);
int rbdma_frame_pool_start(struct rbdma_queue *queue);
int rbdma_frame_pool_return(struct rbdma_queue *queue,
			    struct rbdma_rx_frame *rx)
	__must_hold(&queue->lock);
void rbdma_frame_pool_tick(struct rbdma_queue *queue) __must_hold(&queue->lock);
void rbdma_frame_pool_close(struct rbdma_queue *queue);
void rbdma_frame_pool_free(struct rbdma_queue *queue);

#endif
