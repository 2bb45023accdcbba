/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The transport interface. A transport connects and accepts queues, sends and
 * receives their frames, and moves the data that is too large for a frame.
 * Credits, batching and keepalives are the same for every transport, and are
 * done above this interface, in queue.c and batch.c.
 *
 * Large data moves in two halves. The host exposes a request's pages as a
 * region, which the capsule names by rkey and addr. The server then starts a
 * transfer between its own pages and that region. When the reply comes, the
 * host revokes the region before it completes the request.
 *
 * Both halves are one-sided: neither the client nor the server handles a capsule
 * for a transfer. A transport without RDMA serves the regions on the host itself,
 * with messages of its own.
 *
 * A queue's "owner" is the client's or the server's code for that queue. A
 * send's "work" is what the transport does for it beside the frame, such as a
 * registration or a transfer. A send may have work and no capsule.
 *
 * The client and the server call these operations only through the functions of
 * queue.h and acceptor.h. A transport reports back through those at the end of
 * this file.
 */
#ifndef RBDMA_TRANSPORT_H
#define RBDMA_TRANSPORT_H

#include <linux/socket.h>
#include <linux/types.h>
#include <uapi/rbdma.h>

/* Room for the name of a network device or a card. */
#define RBDMA_DEVICE_NAME_SIZE 64
/* The most transfers that a server has under way on one queue. */
#define RBDMA_MAX_TRANSFERS 16

struct rbdma_acceptor;
struct rbdma_buffer;
struct rbdma_fault;
struct rbdma_frame_reader;
struct rbdma_queue;
struct rbdma_rx_frame;
struct rbdma_send;
struct rbdma_tx_frame;
struct scatterlist;
struct workqueue_struct;

/**
 * struct rbdma_connect_params - where and how a host connects one queue
 * @src: the local address; AF_UNSPEC leaves it to the routing table
 * @dst: the server's address
 * @tos: the type of service, or 0 for the default
 * @polled: completions run only in rbdma_queue_poll(), with no interrupt
 * @region_wq: for work that requests wait for, so it needs WQ_MEM_RECLAIM. It
 *	is NULL for a queue that will expose no region.
 */
struct rbdma_connect_params {
	const struct sockaddr_storage *src;
	const struct sockaddr_storage *dst;
	u8 tos;
	bool polled;
	struct workqueue_struct *region_wq;
};

/**
 * struct rbdma_transfer - data that a server moves to or from a host's region
 * @sgl: the server's pages
 * @nr_sgs: the number of entries in @sgl
 * @addr: where in the region the first byte belongs
 * @rkey: the region
 * @fetch: the data moves from the host to the server
 */
struct rbdma_transfer {
	struct scatterlist *sgl;
	unsigned int nr_sgs;
	u64 addr;
	u32 rkey;
	bool fetch;
};

/**
 * struct rbdma_transport - the properties and operations of one transport
 *
 * @id: its number in netlink and in an offer
 * @name: its name in sysfs
 * @scheme: what a user writes ahead of its addresses
 * @standby: Its paths carry I/O only while no other of their priority works.
 * @encrypts: @start needs the secrets of the queue's auth.
 *
 * @open: On a host, finds the device that reaches the server and prepares the
 *	queue on it. Sets the queue's priv, node, device, limits, max_pieces,
 *	may_skip_signals, needs_probes, polled and mtu_agreed. It may wait only
 *	through the owner's ->wait.
 * @connect: On a host, connects an open queue and exchanges the offers.
 * @accept: On a server, prepares a queue that an acceptor has made, as @open
 *	does, and sends the server's offer. It must not wait for the peer, whose
 *	offer has to be in the queue's auth by the time of its greeting. After a
 *	failure it tells the host why, if it can.
 * @greet: Sends the first @length bytes of the queue's greeting_out.
 * @start: The peer has proved its key, and frames are about to flow.
 * @tick: Optional. It is called in each of the queue's ticks.
 * @poll: Runs the completions of a polled queue, and returns how many there
 *	were. It is called under the poll lock. It is optional for a transport whose
 *	queues are never polled.
 * @stop: Disconnects. On return the transport touches no frame, region or
 *	transfer, and reports none. It may keep the greetings until @close.
 * @close: Unmaps all buffers and lets go of the device. A host may then open the
 *	queue again.
 * @destroy: Frees the queue's priv. This comes last, since a reconnect must not
 *	have to allocate it again.
 * @locate: Optional. Writes the device and its state as the prefix of a failure's
 *	detail, or leaves @text empty. It is called from any context.
 *
 * @map_buffer: Optional. Makes a frame's memory usable by the device, and may sleep.
 * @unmap_buffer: Undoes that, even if it failed halfway or was never called.
 * @post_receive: Offers a frame for the peer to fill.
 * @stage_work: Adds the work behind a send's slots to what the next @commit
 *	posts. If the send has no capsule, the transport reports the end of that
 *	work with rbdma_queue_work_done(). Otherwise the work has to take effect
 *	before the peer sees the next frame, and ends with that frame. It is optional
 *	for a transport that gives no send any slots.
 * @stage_frame: Adds a frame, which is its pieces in a row, to what the next
 *	@commit posts.
 * @commit: Posts what was staged, in order, and returns the number of work
 *	requests. @post_receive, @stage_work, @stage_frame and @commit are called
 *	under the queue's spinlock, so they must not sleep.
 *
 * @expose: On a host, gives the send a region, fills in the capsule's rkey and
 *	addr, and pushes the send. It cannot sleep, so it may finish later. If it
 *	never can, it calls the owner's ->revoked with an error.
 * @revoke: On a host, while the reply is handled, ends the server's access to
 *	the send's region. Returns true if that is done. Otherwise it calls the
 *	owner's ->revoked later, unless the queue fails first. If the reply says
 *	that the request has @succeeded, a transport that knows that the data has not
 *	moved fails the queue.
 * @discard: On a host, frees the region of a send whose queue is stopped. It may
 *	sleep.
 *
 * @start_transfer: On a server, prepares a send to move data, and sets its bulk
 *	and slots. Returns an errno or the number of entries that it took, which
 *	only for a fetch may be less than all. After an errno the caller tries
 *	again when another transfer has ended; if @last_chance says that there is
 *	none, the transport fails the queue.
 * @post_transfer: On a server, starts that transfer. The send's capsule, if it has
 *	one, reaches the host after the data. The owner then kicks the queue.
 * @end_transfer: On a server, from the send's ->done, lets go of the pages.
 *	Returns @err, or an error of its own if the data has not all come.
 *
 * @listen: Binds an acceptor to its address and sets its priv and device, or
 *	fills in @fault.
 * @moved: Whether the address has left the device that the acceptor is bound to.
 * @unlisten: Unbinds an acceptor. On return none of its callbacks runs.
 */
struct rbdma_transport {
	enum rbdma_transport_id id;
	const char *name;
	const char *scheme;
	bool standby;
	bool encrypts;

	/*
	 * The life of a queue. The owner's work item calls these, and they may
	 * sleep. The exceptions are poll and locate, which must not.
	 */
	int (*open)(struct rbdma_queue *queue,
		    const struct rbdma_connect_params *params);
	int (*connect)(struct rbdma_queue *queue);
	int (*accept)(struct rbdma_queue *queue);
	int (*greet)(struct rbdma_queue *queue, u32 length);
	int (*start)(struct rbdma_queue *queue);
	void (*tick)(struct rbdma_queue *queue);
	void (*stop)(struct rbdma_queue *queue);
	void (*close)(struct rbdma_queue *queue);
	void (*destroy)(struct rbdma_queue *queue);

	int (*poll)(struct rbdma_queue *queue);
	void (*locate)(struct rbdma_queue *queue, char *text, size_t size);

	/* Frames. */
	int (*map_buffer)(struct rbdma_queue *queue, struct rbdma_buffer *buf);
	void (*unmap_buffer)(struct rbdma_queue *queue,
			     struct rbdma_buffer *buf);
	int (*post_receive)(struct rbdma_queue *queue,
			    struct rbdma_rx_frame *rx);
	void (*stage_work)(struct rbdma_queue *queue, struct rbdma_send *send);
	void (*stage_frame)(struct rbdma_queue *queue,
			    struct rbdma_tx_frame *tx);
	unsigned int (*commit)(struct rbdma_queue *queue);

	/* Large data, on a host. */
	void (*expose)(struct rbdma_queue *queue, struct rbdma_send *send);
	bool (*revoke)(struct rbdma_queue *queue, struct rbdma_send *send,
		       bool succeeded);
	void (*discard)(struct rbdma_queue *queue, struct rbdma_send *send);

	/* Large data, on a server. */
	int (*start_transfer)(struct rbdma_queue *queue,
			      struct rbdma_send *send,
			      const struct rbdma_transfer *transfer,
			      bool last_chance);
	void (*post_transfer)(struct rbdma_queue *queue,
			      struct rbdma_send *send);
	int (*end_transfer)(struct rbdma_queue *queue, struct rbdma_send *send,
			    int err);

	/* Listening. */
	int (*listen)(struct rbdma_acceptor *acceptor,
		      struct rbdma_fault *fault);
	bool (*moved)(struct rbdma_acceptor *acceptor);
	void (*unlisten)(struct rbdma_acceptor *acceptor);
};

extern const struct rbdma_transport rbdma_rdma_transport;
extern const struct rbdma_transport rbdma_tcp_transport;
extern const struct rbdma_transport rbdma_tcp_plain_transport;

int rbdma_tcp_init(void);
void rbdma_tcp_exit(void);

/* A transport's open and accept call this before they can receive a greeting. */
int rbdma_queue_alloc_greetings(struct rbdma_queue *queue);
const char *rbdma_queue_describe_failure(struct rbdma_queue *queue, int err,
					 char *text);

/*
 * What a transport reports, from one context at a time for each queue. On a
 * host that may be a softirq. On a server it has to be a context that may sleep,
 * since the owner's callbacks allocate memory. A transport reports a failure
 * with rbdma_queue_fail_with(), from any context.
 */
void rbdma_queue_greeted(struct rbdma_queue *queue, u32 length);
int rbdma_queue_read_frame(struct rbdma_queue *queue, struct rbdma_rx_frame *rx,
			   u32 length, struct rbdma_frame_reader *reader);
int rbdma_queue_return_frame(struct rbdma_queue *queue,
			     struct rbdma_rx_frame *rx, u32 length,
			     const struct rbdma_frame_reader *reader);
/*
 * These two report the end of the oldest signalled frame, and of the oldest work
 * that has no capsule. They name no send, so a transport must end each kind in
 * the order in which it was staged.
 */
void rbdma_queue_frame_sent(struct rbdma_queue *queue);
void rbdma_queue_work_done(struct rbdma_queue *queue);

#endif
