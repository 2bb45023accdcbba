/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A queue is one reliable, ordered connection between a host and a server, over
 * any transport. It carries frames, each of which holds a batch of capsules.
 *
 * Its owner is a host's or a server's queue, and calls these from one work item:
 *
 *	host:   init, { open, connect, greet, start, tick..., stop, close }...,
 *		destroy
 *	server: init, accept, start, greet, tick..., stop, close, destroy
 *
 * After a failure at any step it goes on with stop and close. The functions that
 * send, poll or fail the queue may be called from elsewhere too, between start
 * and stop.
 */
#ifndef RBDMA_QUEUE_H
#define RBDMA_QUEUE_H

#include <linux/bvec.h>
#include <linux/spinlock.h>
#include <linux/timer.h>
#include <linux/workqueue.h>

#include "proto/auth.h"
#include "proto/frame.h"
#include "transport/buffer.h"
#include "transport/fault.h"
#include "transport/limits.h"
#include "transport/loan.h"
#include "transport/round_robin.h"
#include "transport/transport.h"

/* The frames that a busy queue has, and those that it keeps when it is idle. */
#define RBDMA_RECV_FRAMES 6
#define RBDMA_SEND_FRAMES 5
#define RBDMA_RECV_KEPT 4
#define RBDMA_SEND_KEPT 1
/*
 * A slot is room for one unit of a transport's work beside the frames, such as
 * a work request. Cards round a send queue up to a power of two, and this many
 * keep it at 256 entries.
 */
#define RBDMA_SEND_SLOTS 224
/* The owner calls rbdma_queue_tick() this often. */
#define RBDMA_TICK HZ
/* A queue is idle once it has not been busy for this many ticks. */
#define RBDMA_IDLE_TICKS 10
/* The most pieces that a frame is gathered from. */
#define RBDMA_MAX_PIECES 11

/**
 * struct rbdma_send - a capsule to send, work for the transport, or both
 * @link: belongs to the queue, once the send is pushed or exposed
 * @cap: goes in a frame, unless its type is 0. Then the send has only work.
 * @fill: writes the capsule's payload; called under the queue's lock
 * @source: if set, the payload is in this buffer, and can be sent from there
 *	without @fill. See rbdma_queue_borrow_room().
 * @source_offset: where in @source it begins
 * @priv: the transport's region or transfer, or NULL if the send has none
 * @slots: how many send slots the transport's work takes; 0 only if it has none
 * @bulk: the bytes that this work moves
 * @peer_rkey: see @ends_region
 * @ends_region: the peer's region @peer_rkey is not needed any more, so the
 *	transport may revoke it along with the frame
 * @from_reserve: the owner reuses the pages of this transfer even if somebody has a
 *	reference to them, so the transport must take none
 * @posted: see rbdma_queue_posted()
 * @frame: the number of the frame that carried the capsule
 * @done: called when the frame and the work have ended, or with an error from
 *	rbdma_queue_stop(). It is optional if the send has a capsule.
 */
struct rbdma_send {
	struct list_head link;
	struct rbdma_capsule cap;
	void (*fill)(struct rbdma_send *send, void *payload);
	const struct rbdma_buffer *source;
	u32 source_offset;
	unsigned int slots;
	void *priv;
	u32 bulk;
	u32 peer_rkey;
	bool ends_region;
	bool from_reserve;
	bool posted;
	u32 frame;
	void (*done)(struct rbdma_send *send, int err);
};

/* Returns the send whose turn it is, or NULL. */
static inline struct rbdma_send *rbdma_send_next(struct rbdma_rr *rr)
{
	struct list_head *link = rbdma_rr_next(rr);

	return link ? list_entry(link, struct rbdma_send, link) : NULL;
}

typedef void rbdma_page_fn_t(const struct bio_vec *bvec, void *arg);

/**
 * struct rbdma_queue_ops - how a queue calls back to its owner
 * @capsule: A capsule has come. An error fails the queue.
 * @frame_end: Optional. All capsules of a frame have been given to @capsule.
 * @event: The queue has made progress in connecting, or has failed, so the
 *	owner's work item should run. It is called from any context.
 * @wait: On a host, waits until @done says that a @step of connecting is over.
 *	Returns 0, or the error that has ended the wait.
 * @for_each_page: Calls @fn for each piece of the data of a send that has a region
 *	or a transfer. A piece is contiguous, and may span several pages.
 * @find_region: On a host, returns the exposed send whose capsule has @disk and
 *	@tag, if that was posted on this queue and has had no reply. Only the
 *	completion handler may ask, since a reply can end the send.
 * @revoked: On a host, reports that the server can no longer reach the send's
 *	pages. With @err, they could not be exposed and the capsule was never
 *	sent.
 */
struct rbdma_queue_ops {
	int (*capsule)(struct rbdma_queue *queue,
		       const struct rbdma_capsule *cap);
	void (*frame_end)(struct rbdma_queue *queue);
	void (*event)(struct rbdma_queue *queue);
	int (*wait)(struct rbdma_queue *queue, const char *step,
		    bool (*done)(const void *arg), const void *arg);
	void (*for_each_page)(struct rbdma_send *send, rbdma_page_fn_t *fn,
			      void *arg);
	struct rbdma_send *(*find_region)(struct rbdma_queue *queue, u32 disk,
					  u32 tag);
	void (*revoked)(struct rbdma_send *send, int err);
};

struct rbdma_rx_frame {
	struct rbdma_buffer buf;
	bool in_use; /* It is posted or being read. Under the queue's lock. */
};

/* A range of a frame's own buffer, or of one that was lent. */
struct rbdma_piece {
	const struct rbdma_buffer *buf;
	u32 offset;
	u32 length;
};

/* All but the buffer is under the queue's lock. */
struct rbdma_tx_frame {
	struct rbdma_buffer buf;
	bool in_use; /* It is on one of the queue's two lists of frames. */
	struct list_head node;
	struct list_head sends; /* the sends in it that have a ->done */
	unsigned int slots; /* the sum for all its sends */
	u32 length; /* 0 while it is free */
	/*
	 * The frame is these pieces in a row. Each of its own buffer lies where
	 * it does in the frame, and only those may cross the end of a chunk.
	 */
	struct rbdma_piece pieces[RBDMA_MAX_PIECES];
	unsigned int nr_pieces;
	/*
	 * These two are copied from a send in the frame that has ends_region
	 * set.
	 */
	u32 peer_rkey;
	bool ends_region;
	bool signalled; /* The transport is to report when it has been sent. */
	bool paces; /* Capsules gather behind it until then. */
};

/* See rbdma_batch_probe(). */
enum rbdma_probe_state {
	RBDMA_PROBE_OFF,
	RBDMA_PROBE_MOVING, /* Something was posted, or has completed. */
	RBDMA_PROBE_STILL, /* Nothing has since the timer last fired. */
	RBDMA_PROBE_SENT, /* No other follows until something has completed. */
};

/* The fields are named after their files in sysfs, where a record is a capsule. */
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
	/* These are set once, by rbdma_queue_init(). */
	const struct rbdma_transport *transport;
	const struct rbdma_queue_ops *ops;
	struct rbdma_fault *fault; /* The owner's queues may share one. */

	/* The transport sets these when it opens or accepts the queue. */
	void *priv;
	int node; /* the NUMA node of the device */
	char device[RBDMA_DEVICE_NAME_SIZE];
	struct rbdma_region_limits limits; /* only on a host */
	unsigned int max_pieces; /* in a frame; from 1 to RBDMA_MAX_PIECES */
	/* The end of a frame shows that all frames before it have ended too. */
	bool may_skip_signals;
	bool needs_probes; /* See rbdma_batch_probe(). */
	bool frames_costly; /* Sending them takes much CPU time just now. */
	bool bounces; /* Its mappings take bounce buffers, which are scarce. */
	bool polled;
	bool mtu_agreed; /* The fabric gives both ends an MTU that fits. */

	/* The owner's work item writes these. */
	u64 features; /* what both ends know; set before the queue starts */
	struct rbdma_auth auth;
	struct rbdma_greeting *greeting_in, *greeting_out;
	unsigned int silent_ticks;
	unsigned int stuck_ticks;
	/* These two are started only while the queue is running. */
	struct work_struct frame_pool_work;
	struct timer_list probe_timer;

	/* Callbacks write these, and the owner's work item acts on them. */
	int error; /* The first error stays until the queue is opened again. */
	/*
	 * The length of the body of the peer's greeting, or -1 until it comes.
	 */
	int greeting_length;
	bool heard; /* The peer has shown life since the last tick. */

	/* On a polled queue, this lets one caller at a time run completions. */
	spinlock_t poll_lock;
	struct rbdma_rx_frame rx[RBDMA_RECV_FRAMES];
	struct rbdma_rx_frame *reading; /* whose capsules the owner is given */
	struct rbdma_loan_pool rx_loans, tx_loans;
	u32 rx_balance; /* the requests that have come, less the replies */

	/* This guards all below, and is taken with bottom halves off. */
	spinlock_t lock;
	bool running;
	bool keepalive; /* A frame is due, even if it is empty. */
	unsigned int credits; /* frames that the peer is ready to receive */
	/*
	 * Credits that we owe the peer: receive frames that are posted, and
	 * that no footer has granted yet.
	 */
	unsigned int owed;
	unsigned int nr_rx;
	unsigned int idle_ticks;
	u64 capsules_at_tick;
	unsigned int slots; /* the send slots that are free */
	struct rbdma_rr capsules; /* pushed, and not yet in a frame */
	unsigned int nr_capsules;
	u64 weight; /* the bytes that those capsules stand for */
	u64 bulk; /* bytes of transfers posted with the last frame, or since */
	/* Sends without a capsule that are pushed, and not yet posted. */
	struct list_head work;
	struct list_head posted_work;
	struct list_head tx_free, tx_posted;
	unsigned int tx_busy; /* the length of tx_posted */
	unsigned int tx_signalled; /* how many of those are signalled */
	unsigned long last_frame; /* when it was posted, in jiffies */
	u32 tx_balance; /* the requests that were pushed, less the replies sent */
	s32 depth; /* see rbdma_batch_note_depth() */
	enum rbdma_probe_state probe;
	u32 tx_done; /* Counts sent frames. Completions read it with no lock. */
	bool progressed; /* Something was sent since the last tick. */
	struct rbdma_tx_frame tx[RBDMA_SEND_FRAMES];
	struct rbdma_queue_stats stats; /* Readers take no lock. */
};

/* queue.c: the life of a queue. */
void rbdma_queue_init(struct rbdma_queue *queue,
		      const struct rbdma_transport *transport,
		      const struct rbdma_queue_ops *ops,
		      struct rbdma_fault *fault);
int rbdma_queue_open(struct rbdma_queue *queue,
		     const struct rbdma_connect_params *params);
int rbdma_queue_connect(struct rbdma_queue *queue);
int rbdma_queue_accept(struct rbdma_queue *queue);
int rbdma_queue_greet(struct rbdma_queue *queue, u32 length);
int rbdma_queue_derive_secrets(struct rbdma_queue *queue, const u8 *key);
int rbdma_queue_start(struct rbdma_queue *queue, unsigned int credits,
		      unsigned int owed);
void rbdma_queue_tick(struct rbdma_queue *queue);
int rbdma_queue_poll(struct rbdma_queue *queue);
void rbdma_queue_fail(struct rbdma_queue *queue, int err);
__printf(3, 4) int rbdma_queue_fail_with(struct rbdma_queue *queue, int err,
					 const char *fmt, ...);
void rbdma_queue_stop(struct rbdma_queue *queue);
void rbdma_queue_close(struct rbdma_queue *queue);
void rbdma_queue_destroy(struct rbdma_queue *queue);

/* Returns the length of the body of the peer's greeting, or -1 until it comes. */
static inline int rbdma_queue_greeting_length(const struct rbdma_queue *queue)
{
	/* This pairs with the release in rbdma_queue_greeted(). */
	return smp_load_acquire(&queue->greeting_length);
}

static inline bool rbdma_queue_idle(const struct rbdma_queue *queue)
{
	return READ_ONCE(queue->idle_ticks) >= RBDMA_IDLE_TICKS;
}

/* batch.c: sending. */
void rbdma_queue_push(struct rbdma_queue *queue, struct rbdma_send *send);
void rbdma_queue_kick(struct rbdma_queue *queue);
bool rbdma_queue_posted(struct rbdma_queue *queue, struct rbdma_send *send);

/* Large data. See struct rbdma_transport for what each of these promises. */
static inline void rbdma_queue_expose(struct rbdma_queue *queue,
				      struct rbdma_send *send)
{
	queue->transport->expose(queue, send);
}

static inline bool rbdma_queue_revoke(struct rbdma_queue *queue,
				      struct rbdma_send *send, bool succeeded)
{
	return !send->priv || queue->transport->revoke(queue, send, succeeded);
}

static inline void rbdma_queue_discard(struct rbdma_queue *queue,
				       struct rbdma_send *send)
{
	if (send->priv)
		queue->transport->discard(queue, send);
}

static inline int
rbdma_queue_start_transfer(struct rbdma_queue *queue, struct rbdma_send *send,
			   const struct rbdma_transfer *transfer,
			   bool last_chance)
{
	return queue->transport->start_transfer(queue, send, transfer,
						last_chance);
}

static inline void rbdma_queue_post_transfer(struct rbdma_queue *queue,
					     struct rbdma_send *send)
{
	queue->transport->post_transfer(queue, send);
}

static inline int rbdma_queue_end_transfer(struct rbdma_queue *queue,
					   struct rbdma_send *send, int err)
{
	return queue->transport->end_transfer(queue, send, err);
}

#endif
