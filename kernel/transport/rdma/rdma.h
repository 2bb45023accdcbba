/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The RDMA transport, for InfiniBand, RoCE and iWARP. A queue is one reliable
 * connected queue pair, and a frame is one SEND. A region is a fast
 * registration, and a transfer is a chain of RDMA READs or WRITEs.
 *
 * Each queue has a protection domain of its own, so an rkey is valid only on the
 * queue that it was sent on. Nothing outside this folder includes this file.
 */
#ifndef RBDMA_RDMA_H
#define RBDMA_RDMA_H

#include <rdma/rdma_cm.h>

#include "transport/queue.h"

/* One more SGE would double the size of each work request on mlx4. */
#define RBDMA_MAX_SEND_SGES 12
/* A frame takes an SGE for each piece, and one more where a chunk ends. */
static_assert(RBDMA_MAX_PIECES + RBDMA_CHUNKS - 1 <= RBDMA_MAX_SEND_SGES);

/* How the card sees one struct rbdma_buffer. */
struct rbdma_rdma_buffer {
	struct ib_sge sges[RBDMA_CHUNKS];
	unsigned int nr_mapped;
	enum dma_data_direction dir;
	/* These are only for receiving. */
	struct ib_cqe cqe;
	struct rbdma_rx_frame *rx; /* as which it was last posted */
	u32 length; /* the bytes that it has received, and that the CPU owns */
};

/* The SEND of one struct rbdma_tx_frame. */
struct rbdma_rdma_send {
	struct ib_send_wr wr;
	struct ib_cqe cqe;
	struct ib_sge sges[RBDMA_MAX_SEND_SGES];
	u32 length;
};

/* A send's priv points to one of these, inside a region or a transfer. */
struct rbdma_rdma_chain {
	struct ib_send_wr *first; /* The send's slots say how many follow. */
};

/* A host's free registrations. The pool grows on demand, and shrinks when idle. */
struct rbdma_mr_pool {
	struct workqueue_struct *wq; /* NULL if the queue needs no registration */
	struct delayed_work work;

	/* This guards the rest, and is taken with bottom halves off. */
	spinlock_t lock;
	bool running;
	struct list_head free;
	unsigned int nr_free;
	unsigned int nr_unused; /* the lowest nr_free since the last shrink */
	unsigned long next_shrink;
	struct list_head waiting; /* sends that have no registration yet */
};

/* The priv of a struct rbdma_queue. */
struct rbdma_rdma_queue {
	struct rbdma_queue *queue;

	/*
	 * The owner's work item writes these, while no I/O can use the queue.
	 */
	struct rdma_cm_id *cm_id;
	struct ib_device *dev;
	u32 port;
	bool iwarp;
	struct ib_event_handler device_events;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;

	/* Its completion vector, under the mutex of vector.c. */
	struct list_head vector_node;
	unsigned int vector;

	/* The connection manager's callback writes these. */
	int cm_event; /* the last event that was no failure, or -1 */
	bool connected;
	u8 peer_reads; /* on a server, how many RDMA READs the host can take */

	struct ib_sge greeting_in, greeting_out;
	struct ib_cqe greeting_in_cqe, greeting_out_cqe;

	/* The rkey that the frame being read has invalidated, if any. */
	bool invalidated;
	u32 invalidated_rkey;
	struct rbdma_rdma_buffer rx[RBDMA_RECV_FRAMES + RBDMA_LOAN_BUFFERS];
	struct rbdma_rdma_buffer tx[RBDMA_SEND_FRAMES + RBDMA_LOAN_BUFFERS];
	struct rbdma_rdma_send sends[RBDMA_SEND_FRAMES];

	/* The work requests for the next doorbell, under the queue's lock. */
	struct ib_send_wr *staged, **staged_tail;
	unsigned int nr_staged;
	/*
	 * chain_cqe is for the last work request of a send without a capsule.
	 * step_cqe is for all other work requests of any send.
	 */
	struct ib_cqe chain_cqe, step_cqe;

	/* Only a host has registrations. */
	struct rbdma_mr_pool mrs;

	/* Only a server has transfers. */
	struct rbdma_rdma_transfer *transfers;
	unsigned long busy_transfers; /* a bit for each that is in use */
	u64 canary; /* see rbdma_rdma_canary() */
};

/* error.c */
int rbdma_rdma_set_cm_fault(struct rbdma_fault *fault, const char *call,
			    int err);
int rbdma_rdma_check_cm_call(struct rbdma_rdma_queue *rq, const char *call,
			     int err);
int rbdma_rdma_check_verb(struct rbdma_rdma_queue *rq, const char *verb,
			  int err);
bool rbdma_rdma_check_wc(struct rbdma_rdma_queue *rq, const char *work,
			 const struct ib_wc *wc);
void rbdma_rdma_cm_failed(struct rbdma_rdma_queue *rq, struct rdma_cm_id *id,
			  const struct rdma_cm_event *event);
void rbdma_rdma_qp_event(struct ib_event *event, void *context);
void rbdma_rdma_device_event(struct ib_event_handler *handler,
			     struct ib_event *event);
void rbdma_rdma_locate(struct rbdma_queue *queue, char *text, size_t size);

/* frames.c */
void rbdma_rdma_init_frames(struct rbdma_rdma_queue *rq);
void rbdma_rdma_unmap_frames(struct rbdma_rdma_queue *rq);
int rbdma_rdma_expect_greeting(struct rbdma_rdma_queue *rq);
int rbdma_rdma_greet(struct rbdma_queue *queue, u32 length);
int rbdma_rdma_map_buffer(struct rbdma_queue *queue, struct rbdma_buffer *buf);
void rbdma_rdma_unmap_buffer(struct rbdma_queue *queue,
			     struct rbdma_buffer *buf);
int rbdma_rdma_post_receive(struct rbdma_queue *queue,
			    struct rbdma_rx_frame *rx);
void rbdma_rdma_stage_work(struct rbdma_queue *queue, struct rbdma_send *send);
void rbdma_rdma_stage_frame(struct rbdma_queue *queue,
			    struct rbdma_tx_frame *tx);
unsigned int rbdma_rdma_commit(struct rbdma_queue *queue);

/* region.c */
bool rbdma_rdma_may_bounce(struct ib_device *dev);
void rbdma_mr_pool_init(struct rbdma_mr_pool *mrs);
int rbdma_mr_pool_measure(struct rbdma_rdma_queue *rq);
int rbdma_mr_pool_start(struct rbdma_mr_pool *pool);
void rbdma_mr_pool_stop(struct rbdma_mr_pool *pool);
void rbdma_mr_pool_empty(struct rbdma_mr_pool *pool);
void rbdma_rdma_expose(struct rbdma_queue *queue, struct rbdma_send *send);
bool rbdma_rdma_revoke(struct rbdma_queue *queue, struct rbdma_send *send,
		       bool succeeded);
void rbdma_rdma_discard(struct rbdma_queue *queue, struct rbdma_send *send);

/* transfer.c */
int rbdma_rdma_alloc_transfers(struct rbdma_rdma_queue *rq);
int rbdma_rdma_start_transfer(struct rbdma_queue *queue,
			      struct rbdma_send *send,
			      const struct rbdma_transfer *transfer,
			      bool last_chance);
int rbdma_rdma_end_transfer(struct rbdma_queue *queue, struct rbdma_send *send,
			    int err);

/* vector.c */
int rbdma_vector_get(struct rbdma_rdma_queue *rq);
void rbdma_vector_put(struct rbdma_rdma_queue *rq);

/* qp.c */
void rbdma_rdma_init_queue(struct rbdma_rdma_queue *rq,
			   struct rbdma_queue *queue);
int rbdma_rdma_create(struct rbdma_rdma_queue *rq,
		      enum ib_poll_context poll_ctx, unsigned int nr_transfers);
int rbdma_rdma_start(struct rbdma_queue *queue);
int rbdma_rdma_poll(struct rbdma_queue *queue);
void rbdma_rdma_stop(struct rbdma_queue *queue);
void rbdma_rdma_close(struct rbdma_queue *queue);
void rbdma_rdma_destroy(struct rbdma_queue *queue);

/* cm.c */
int rbdma_rdma_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event);
void rbdma_rdma_reject(struct rdma_cm_id *id, const char *reason);
int rbdma_rdma_open(struct rbdma_queue *queue,
		    const struct rbdma_connect_params *params);
int rbdma_rdma_connect(struct rbdma_queue *queue);
int rbdma_rdma_accept(struct rbdma_queue *queue);

/* listen.c */
int rbdma_rdma_listen(struct rbdma_acceptor *acceptor,
		      struct rbdma_fault *fault);
bool rbdma_rdma_moved(struct rbdma_acceptor *acceptor);
void rbdma_rdma_unlisten(struct rbdma_acceptor *acceptor);

#endif
