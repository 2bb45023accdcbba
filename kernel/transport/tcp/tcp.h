/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The TCP transport, encrypted or plain. A queue is one socket, whose stream is
 * cut into messages: see proto/stream.h. A frame is one message.
 *
 * Large data moves in DATA messages of one chunk each, straight from and to the
 * request's pages, and frames go between the chunks. The server sends a read's
 * data ahead of its reply, and asks for a write's with a FETCH. Both name the
 * request by its disk and tag, so a region needs no memory of its own.
 *
 * After the handshake, one work item does all sending and receiving on a socket,
 * and never waits for it. That work item is the queue's completion handler.
 * Nothing outside this folder includes this file.
 */
#ifndef RBDMA_TCP_H
#define RBDMA_TCP_H

#include <linux/net.h>
#include <linux/uio.h>

#include "proto/reject.h"
#include "proto/stream.h"
#include "transport/queue.h"

struct rbdma_tcp_pin;

/**
 * struct rbdma_tcp_pages - the data of the transfer under way in one direction
 * @send: whose it is, or NULL between transfers
 * @bvecs: room for RBDMA_MAX_PAGES
 * @nr_bvecs: how many are filled in
 * @length: the bytes in them
 * @copy: the network stack must take no reference to these pages
 * @iter: the part that has yet to move
 */
struct rbdma_tcp_pages {
	struct rbdma_send *send;
	struct bio_vec *bvecs;
	unsigned int nr_bvecs;
	u32 length;
	bool copy;
	struct iov_iter iter;
};

/* A round has an ACK or frames, a FETCH for each transfer, and one DATA. */
#define RBDMA_TCP_ROUND_HEADERS (RBDMA_SEND_FRAMES + RBDMA_MAX_TRANSFERS + 1)
#define RBDMA_TCP_ROUND_VECS \
	(RBDMA_TCP_ROUND_HEADERS + RBDMA_SEND_FRAMES * RBDMA_MAX_PIECES)

/* See send.c. Only the work item uses this. */
struct rbdma_tcp_sender {
	/* The round's messages, but for the body of its DATA. */
	struct rbdma_wire_header headers[RBDMA_TCP_ROUND_HEADERS];
	struct kvec vecs[RBDMA_TCP_ROUND_VECS];
	unsigned int nr_headers, nr_vecs, nr_frames;
	size_t length;
	struct iov_iter iter; /* the part of them that has yet to be sent */
	u32 chunk; /* the bytes of that body that have yet to be sent */
	bool asks_ack;

	struct rbdma_tcp_pages pages;
	/* Set if the socket may hold on to those pages, in place of a copy. */
	struct rbdma_tcp_pin *pin;

	unsigned int nr_unreported; /* frames that are in the socket */
	bool awaits_ack; /* on a host, before it reports those */
	bool owes_ack; /* on a server */
	unsigned int ack_deferrals; /* how often that ACK has been put off */
	u64 cost, cost_since; /* on a host, in ns; see rbdma_tcp_note_cost() */
	u64 bytes;
};

/* See receive.c. Only the work item uses this. */
struct rbdma_tcp_receiver {
	struct rbdma_stream stream;
	struct rbdma_wire_header wire; /* the next header */
	u32 wire_length; /* how much of that has come */

	struct rbdma_header header; /* of the message that is coming in */
	u32 left; /* the bytes of its body that have yet to come */
	void *at; /* where they go, unless it is a DATA */
	struct rbdma_rx_frame *frame;
	struct rbdma_tcp_pages pages;
	union {
		struct rbdma_wire_offer offer;
		struct rbdma_wire_reject reject;
	};
	u64 bytes;
};

/* The priv of a struct rbdma_queue. */
struct rbdma_tcp_queue {
	struct rbdma_queue *queue;
	enum rbdma_side side;

	struct work_struct work;
	struct timer_list retry; /* runs the work item, should no wakeup come */
	struct wait_queue_entry wait; /* in the socket's wait queue */
	int cpu; /* where the work item runs */
	atomic_t readable; /* The socket may have something to receive. */
	bool offered; /* The peer's offer has come. */
	bool open; /* The handshake is over, and the work item may send. */

	/* The owner's work item writes these. */
	struct socket *sock;
	bool started, greeted;
	unsigned long stopped_at;
	unsigned int fetch_ticks;

	/* The queue's lock guards these. */
	struct rbdma_tx_frame *staged[RBDMA_SEND_FRAMES];
	unsigned int nr_staged, nr_committed;
	struct rbdma_rx_frame *posted[RBDMA_RECV_FRAMES]; /* a ring */
	unsigned int first_posted, nr_posted;
	struct list_head outgoing; /* sends whose data waits to be sent */
	struct list_head unasked; /* on a server, those that need a FETCH */

	/* Only the work item changes these. */
	struct list_head asked; /* on a server, sends that wait for their data */
	bool fetched; /* A chunk for those has come since the last tick. */
	struct list_head lingering; /* on a host; see rbdma_tcp_revoke() */
	struct rbdma_tcp_sender tx;
	struct rbdma_tcp_receiver rx;
};

static inline bool rbdma_tcp_is_host(const struct rbdma_tcp_queue *tq)
{
	return tq->side == RBDMA_SIDE_HOST;
}

/* socket.c */
int rbdma_tcp_set_fault(struct rbdma_fault *fault, const char *call, int err);
int rbdma_tcp_check(struct rbdma_tcp_queue *tq, const char *call, int err);
int rbdma_tcp_set_option(struct socket *sock, int level, int name,
			 const void *value, unsigned int size);
int rbdma_tcp_create(const struct sockaddr_storage *addr, struct socket **sock);
int rbdma_tcp_bind(struct socket *sock, const struct sockaddr_storage *addr);
int rbdma_tcp_dial(struct socket *sock, const struct sockaddr_storage *addr);
int rbdma_tcp_send_whole(struct socket *sock, u8 type, const void *body,
			 u32 length);
void rbdma_tcp_reject(struct socket *sock, const char *reason);
void rbdma_tcp_abort(struct socket *sock);

/* tls.c */
int rbdma_tcp_tls_attach(struct rbdma_tcp_queue *tq);
int rbdma_tcp_tls_set_key(struct rbdma_tcp_queue *tq, enum rbdma_side sender);
void rbdma_tcp_tls_check_wear(struct rbdma_tcp_queue *tq);

/* pin.c */
struct rbdma_tcp_pin *rbdma_tcp_pin_alloc(void);
void rbdma_tcp_pin_use(struct rbdma_tcp_pin *pin, struct msghdr *msg);
void rbdma_tcp_pin_put(struct rbdma_tcp_pin *pin);
bool rbdma_tcp_pin_end(struct rbdma_tcp_pin *pin, struct rbdma_tcp_queue *tq);
void rbdma_tcp_pin_abandon(struct rbdma_tcp_pin *pin, unsigned long deadline);
void rbdma_tcp_pin_exit(void);

/* work.c */
void rbdma_tcp_init_work(struct rbdma_tcp_queue *tq);
void rbdma_tcp_schedule(struct rbdma_tcp_queue *tq);
void rbdma_tcp_kick(struct rbdma_tcp_queue *tq);
void rbdma_tcp_retry_soon(struct rbdma_tcp_queue *tq);
void rbdma_tcp_look(struct rbdma_tcp_queue *tq);
void rbdma_tcp_watch(struct rbdma_tcp_queue *tq);
void rbdma_tcp_unwatch(struct rbdma_tcp_queue *tq);

/* pages.c */
int rbdma_tcp_pages_alloc(struct rbdma_tcp_pages *pages, int node);
int rbdma_tcp_pages_load(struct rbdma_tcp_queue *tq,
			 struct rbdma_tcp_pages *pages,
			 struct rbdma_send *send);

/* region.c */
struct rbdma_send *rbdma_tcp_region_claim(struct rbdma_tcp_queue *tq,
					  const struct rbdma_header *header);
void rbdma_tcp_region_done(struct rbdma_send *send, struct rbdma_tcp_pin *pin);
void rbdma_tcp_region_reap(struct rbdma_tcp_queue *tq);
void rbdma_tcp_expose(struct rbdma_queue *queue, struct rbdma_send *send);
bool rbdma_tcp_revoke(struct rbdma_queue *queue, struct rbdma_send *send,
		      bool succeeded);
void rbdma_tcp_discard(struct rbdma_queue *queue, struct rbdma_send *send);

/* transfer.c */
int rbdma_tcp_start_transfer(struct rbdma_queue *queue, struct rbdma_send *send,
			     const struct rbdma_transfer *transfer,
			     bool last_chance);
void rbdma_tcp_post_transfer(struct rbdma_queue *queue,
			     struct rbdma_send *send);
int rbdma_tcp_end_transfer(struct rbdma_queue *queue, struct rbdma_send *send,
			   int err);
struct rbdma_send *rbdma_tcp_transfer_claim(struct rbdma_tcp_queue *tq,
					    const struct rbdma_header *header);
void rbdma_tcp_transfer_abort_all(struct rbdma_tcp_queue *tq);
void rbdma_tcp_tick(struct rbdma_queue *queue);

/* send.c */
void rbdma_tcp_stage_frame(struct rbdma_queue *queue,
			   struct rbdma_tx_frame *tx);
unsigned int rbdma_tcp_commit(struct rbdma_queue *queue);
void rbdma_tcp_acked(struct rbdma_tcp_queue *tq);
bool rbdma_tcp_send(struct rbdma_tcp_queue *tq);

/* receive.c */
int rbdma_tcp_post_receive(struct rbdma_queue *queue,
			   struct rbdma_rx_frame *rx);
bool rbdma_tcp_receive(struct rbdma_tcp_queue *tq);

/* connect.c */
void rbdma_tcp_init_queue(struct rbdma_tcp_queue *tq, struct rbdma_queue *queue,
			  enum rbdma_side side);
int rbdma_tcp_open(struct rbdma_queue *queue,
		   const struct rbdma_connect_params *params);
int rbdma_tcp_connect(struct rbdma_queue *queue);
int rbdma_tcp_accept(struct rbdma_queue *queue);
int rbdma_tcp_greet(struct rbdma_queue *queue, u32 length);
int rbdma_tcp_start(struct rbdma_queue *queue);
void rbdma_tcp_stop(struct rbdma_queue *queue);
void rbdma_tcp_close(struct rbdma_queue *queue);
void rbdma_tcp_destroy(struct rbdma_queue *queue);

/* listen.c */
int rbdma_tcp_listen(struct rbdma_acceptor *acceptor,
		     struct rbdma_fault *fault);
bool rbdma_tcp_moved(struct rbdma_acceptor *acceptor);
void rbdma_tcp_unlisten(struct rbdma_acceptor *acceptor);

#endif
