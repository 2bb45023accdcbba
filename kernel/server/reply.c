// SPDX-License-Identifier: GPL-2.0
/*
 * Sends a queue's replies, and starts the transfers that move large data. Any
 * context may add a request to the queue's reply list, which needs no lock. One
 * work item takes all that have gathered there, and posts them with one
 * doorbell.
 */
#include <linux/sched/mm.h>

#include "server.h"
#include "request.h"
#include "trace.h"

static void rbdma_reply_post(struct rbdma_server_request *req)
{
	struct rbdma_server_queue *queue = req->queue;

	/*
	 * Once it is on the list, the request may end and put the last reference
	 * to the queue. The queue is freed only after an RCU grace period.
	 */
	rcu_read_lock();
	if (llist_add(&req->node, &queue->reply_list))
		queue_work(rbdma_server_io_wq, &queue->reply_work);
	rcu_read_unlock();
}

/* Answers @req and frees it. */
void rbdma_reply_send(struct rbdma_server_request *req,
		      enum rbdma_status status)
{
	req->fetching = false;
	req->send.cap.status = status;
	trace_rbdma_server_request_answer(req);
	rbdma_reply_post(req);
}

/*
 * Fetches a write's data from the host, and then hands the write to a worker
 * again.
 */
void rbdma_reply_fetch(struct rbdma_server_request *req)
{
	req->fetching = true;
	/* The time that the fetch takes is not counted as the device's. */
	req->began -= ktime_get_ns();
	rbdma_reply_post(req);
}

static void rbdma_reply_fill(struct rbdma_send *send, void *payload)
{
	struct rbdma_server_request *req =
		container_of(send, typeof(*req), send);
	u32 length = send->cap.payload_length;

	if (req->nr_sgs)
		sg_copy_to_buffer(req->sgl, req->nr_sgs, payload, length);
	else if (req->answer)
		memcpy(payload, req->answer, length);
	else
		memset(payload, 0, length);
}

/* This is the ->for_each_page of every queue. */
void rbdma_reply_pages(struct rbdma_send *send, rbdma_page_fn_t *fn, void *arg)
{
	struct rbdma_server_request *req =
		container_of(send, typeof(*req), send);
	struct scatterlist *sg = req->sgl + req->moved_sgs;
	struct scatterlist *end = sg + req->moving_sgs;
	struct bio_vec bvec;

	for (; sg < end; sg++) {
		bvec.bv_page = sg_page(sg);
		bvec.bv_offset = sg->offset;
		bvec.bv_len = sg->length;
		fn(&bvec, arg);
	}
}

/* Only the completion handler reports a success. */
static void rbdma_reply_sent(struct rbdma_send *send, int err)
{
	struct rbdma_server_request *req =
		container_of(send, typeof(*req), send);

	if (err)
		rbdma_request_free(req);
	else
		rbdma_request_keep(req);
}

/*
 * Ends a request without sending a reply. A write that waits for its data is
 * still in its nexus, and has to leave that first, or a drain would never end.
 */
static void rbdma_reply_drop(struct rbdma_server_request *req)
{
	if (req->fetching)
		rbdma_request_finish(req, RBDMA_WAIT_STALE);
	else
		rbdma_request_free(req);
}

static void rbdma_reply_transferred(struct rbdma_send *send, int err)
{
	struct rbdma_server_request *req =
		container_of(send, typeof(*req), send);
	struct rbdma_server_queue *queue = req->queue;
	u32 bytes = send->bulk;

	err = rbdma_queue_end_transfer(&queue->base, send, err);
	req->moved_sgs += req->moving_sgs;
	req->moved += bytes;
	atomic_sub(bytes, &queue->transfer_bytes);
	/* This is a full barrier, and pairs with rbdma_reply_transfers(). */
	atomic_dec_return(&queue->nr_transfers);
	if (!rbdma_rr_empty(&queue->transfers))
		queue_work(rbdma_server_io_wq, &queue->reply_work);

	send->cap.type = RBDMA_REPLY;
	if (err) {
		rbdma_reply_drop(req);
	} else if (!req->fetching) {
		rbdma_request_keep(req);
	} else if (req->moved < req->length) {
		rbdma_reply_post(req);
	} else {
		req->began += ktime_get_ns();
		rbdma_request_queue(req);
	}
}

static struct rbdma_server_request *
rbdma_reply_next(struct rbdma_server_queue *queue)
{
	struct rbdma_send *send = rbdma_send_next(&queue->transfers);

	return send ? container_of(send, struct rbdma_server_request, send) :
		      NULL;
}

/*
 * Starts to move the data of the request that rbdma_reply_next() has returned.
 * A read's data goes ahead of its reply, in the same send. A write's data is
 * fetched by a send without a capsule, in several parts if the transport needs
 * that.
 */
static int rbdma_reply_transfer(struct rbdma_server_request *req,
				bool last_chance)
{
	const struct rbdma_transfer transfer = {
		.sgl = req->sgl + req->moved_sgs,
		.nr_sgs = req->nr_sgs - req->moved_sgs,
		.addr = req->addr + req->moved,
		.rkey = req->rkey,
		.fetch = req->fetching,
	};
	struct rbdma_server_queue *queue = req->queue;
	struct rbdma_send *send = &req->send;
	int count;

	count = rbdma_queue_start_transfer(&queue->base, send, &transfer,
					   last_chance);
	if (count < 0)
		return count;
	req->moving_sgs = count;
	rbdma_rr_take(&queue->transfers, send->bulk);
	atomic_inc(&queue->nr_transfers);
	atomic_add(send->bulk, &queue->transfer_bytes);

	send->done = rbdma_reply_transferred;
	if (req->fetching) {
		send->cap.type = 0;
	} else {
		send->cap.flags = RBDMA_F_REMOTE;
		send->cap.length = req->length;
	}
	rbdma_queue_post_transfer(&queue->base, send);
	return 0;
}

static void rbdma_reply_transfers(struct rbdma_server_queue *queue)
{
	struct rbdma_server_request *req;
	int busy;

	if (rbdma_rr_empty(&queue->transfers))
		return;
	/*
	 * A request must not be left waiting when the last transfer ends. With
	 * this barrier, either we see that transfer gone from the counts, or its
	 * end sees the request in the list and queues this work again.
	 */
	smp_mb();
	while ((req = rbdma_reply_next(queue))) {
		busy = atomic_read_acquire(&queue->nr_transfers);
		if (busy >= RBDMA_MAX_TRANSFERS ||
		    atomic_read(&queue->transfer_bytes) + req->length >
			    RBDMA_MAX_TRANSFER_BYTES)
			break;
		/* If DMA mappings have run out, a transfer that ends frees some. */
		if (rbdma_reply_transfer(req, !busy))
			break;
	}
}

static void rbdma_reply_one(struct rbdma_server_queue *queue,
			    struct rbdma_server_request *req)
{
	bool has_data = rbdma_opcode(req->type)->data_in && req->nr_sgs &&
			req->send.cap.status == RBDMA_OK;

	if (req->fetching || (has_data && rbdma_request_remote(req))) {
		rbdma_rr_add(&queue->transfers, &req->send.link,
			     req->send.cap.disk);
		return;
	}
	/* The pages of a write are not needed while its reply is on the way. */
	if (has_data)
		req->send.cap.payload_length = req->length;
	else
		rbdma_request_drop_data(req);
	req->send.fill = rbdma_reply_fill;
	req->send.done = rbdma_reply_sent;
	rbdma_queue_push(&queue->base, &req->send);
}

static void rbdma_reply_work(struct work_struct *work)
{
	struct rbdma_server_queue *queue =
		container_of(work, typeof(*queue), reply_work);
	struct llist_node *batch = llist_del_all(&queue->reply_list);
	/* A transport may allocate with GFP_KERNEL when it starts a transfer. */
	unsigned int noio = memalloc_noio_save();
	struct rbdma_server_request *req, *next;

	mutex_lock(&queue->reply_lock);
	llist_for_each_entry_safe(req, next, llist_reverse_order(batch), node) {
		if (queue->closing)
			rbdma_reply_drop(req);
		else
			rbdma_reply_one(queue, req);
	}
	if (!queue->closing) {
		rbdma_reply_transfers(queue);
		rbdma_queue_kick(&queue->base);
	}
	mutex_unlock(&queue->reply_lock);
	memalloc_noio_restore(noio);
}

void rbdma_reply_init(struct rbdma_server_queue *queue)
{
	INIT_WORK(&queue->reply_work, rbdma_reply_work);
	mutex_init(&queue->reply_lock);
	rbdma_rr_init(&queue->transfers);
}

/*
 * Call this before the queue is stopped, because nothing may be pushed to a
 * stopped queue. From here on reply_work does not use the transport, and drops
 * each request that it finds.
 */
void rbdma_reply_close(struct rbdma_server_queue *queue)
{
	struct rbdma_server_request *req;

	mutex_lock(&queue->reply_lock);
	queue->closing = true;
	while ((req = rbdma_reply_next(queue))) {
		rbdma_rr_take(&queue->transfers, 0);
		rbdma_reply_drop(req);
	}
	mutex_unlock(&queue->reply_lock);
}
