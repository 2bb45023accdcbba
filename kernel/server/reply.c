// SPDX-License-Identifier: GPL-2.0
/*
 * A link's outbox: replies, and the RDMA that moves large data. Requests land
 * here from any context. One work item gathers them and rings the bell once.
 */
#include <linux/random.h>
#include <linux/sched/mm.h>

#include "main.h"
#include "request.h"

static void rbdma_reply_post(struct rbdma_server_request *req)
{
	struct rbdma_server_queue *queue = req->queue;

	/* The request, and its hold on the link, may end before we queue. */
	rcu_read_lock();
	if (llist_add(&req->node, &queue->outbox))
		queue_work(rbdma_server_io_wq, &queue->outbox_work);
	rcu_read_unlock();
}

/* Answers @req and frees it. */
void rbdma_reply_send(struct rbdma_server_request *req,
		      enum rbdma_status status)
{
	req->fetching = false;
	req->send.cap.status = status;
	rbdma_reply_post(req);
}

/* Reads a write's data from the host, and gives it back to its export. */
void rbdma_reply_fetch(struct rbdma_server_request *req)
{
	req->fetching = true;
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

static void rbdma_reply_sent(struct rbdma_send *send, int err)
{
	rbdma_request_free(
		container_of(send, struct rbdma_server_request, send));
}

/* The link is closing. A write that was never fetched still has its seat. */
static void rbdma_reply_drop(struct rbdma_server_request *req)
{
	if (req->fetching)
		rbdma_request_finish(req, RBDMA_WAIT_STALE);
	else
		rbdma_request_free(req);
}

static enum dma_data_direction
rbdma_reply_dir(const struct rbdma_server_request *req)
{
	return req->fetching ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

/*
 * Soft RoCE can lose its place in an RDMA READ that it retries, and then reports
 * a success although the rest of the data never came. What our pages held before
 * would go to the disk. So the last bytes that a READ is to fill are set to the
 * link's canary, and the READ has failed if they still hold it afterwards.
 *
 * The canary is random and never leaves the server. Should a host's data ever
 * match it, the write goes again on a new link, which has another.
 */
static u64 *rbdma_reply_canary(struct rbdma_server_request *req)
{
	struct scatterlist *last =
		&req->sgl[req->moved_sgs + req->moving_sgs - 1];

	return (u64 *)(sg_virt(last) + last->length) - 1;
}

/* Once the pages are unmapped. */
static int rbdma_reply_check_fetched(struct rbdma_server_request *req)
{
	if (likely(*rbdma_reply_canary(req) != req->queue->canary))
		return 0;
	return rbdma_queue_fail_with(
		&req->queue->base, -EIO,
		"an RDMA READ completed as a success without all of its data");
}

static void rbdma_reply_transferred(struct rbdma_send *send, int err)
{
	struct rbdma_server_request *req =
		container_of(send, typeof(*req), send);
	struct rbdma_server_queue *queue = req->queue;

	rdma_rw_ctx_destroy(&req->rw, queue->base.qp,
			    queue->base.cm_id->port_num,
			    req->sgl + req->moved_sgs, req->moving_sgs,
			    rbdma_reply_dir(req));
	if (!err && req->fetching)
		err = rbdma_reply_check_fetched(req);
	req->moved_sgs += req->moving_sgs;
	req->moved += send->bulk;
	atomic_sub(send->bulk, &queue->transfer_bytes);
	/* Fully ordered; pairs with the barrier in rbdma_reply_transfers(). */
	atomic_dec_return(&queue->nr_transfers);
	if (!rbdma_rr_empty(&queue->transfers))
		queue_work(rbdma_server_io_wq, &queue->outbox_work);

	send->cap.type = RBDMA_REPLY;
	send->nr_wrs = 0;
	send->bulk = 0;
	if (err || !req->fetching) {
		rbdma_reply_drop(req);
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

/* Maps what has yet to move, up to @room bytes but at least one entry. */
static int rbdma_reply_map(struct rbdma_server_request *req, u32 room)
{
	struct scatterlist *sgl = req->sgl + req->moved_sgs;
	struct rbdma_queue *base = &req->queue->base;
	unsigned int count = 1, left = req->nr_sgs - req->moved_sgs;
	u32 bytes = sgl[0].length;

	while (count < left && bytes + sgl[count].length <= room)
		bytes += sgl[count++].length;
	req->moving_sgs = count;
	req->send.bulk = bytes;
	if (req->fetching)
		*rbdma_reply_canary(req) = req->queue->canary;
	return rdma_rw_ctx_init(&req->rw, base->qp, base->cm_id->port_num, sgl,
				count, 0, req->addr + req->moved, req->rkey,
				rbdma_reply_dir(req));
}

/*
 * rdma_rw may register what it reads into, and fails if that does not fit. It
 * takes each entry for one page, though an IOMMU joins them all. And it expects
 * no gap, but the bounce buffer of a last, short entry may begin inside a page.
 */
static int rbdma_reply_map_fetch(struct rbdma_server_request *req)
{
	u32 pages =
		min_t(u32, RBDMA_MAX_TRANSFER / PAGE_SIZE,
		      req->queue->base.dev->attrs.max_fast_reg_page_list_len);
	int err = rbdma_reply_map(req, pages * PAGE_SIZE);

	return err == -EINVAL ? rbdma_reply_map(req, req->send.bulk - 1) : err;
}

/* For the one that rbdma_reply_next() gives. */
static int rbdma_reply_transfer(struct rbdma_server_request *req)
{
	struct rbdma_queue *base = &req->queue->base;
	struct rbdma_send *send = &req->send;
	u32 port = base->cm_id->port_num;
	struct ib_send_wr *wr;
	int err;

	err = req->fetching ? rbdma_reply_map_fetch(req) :
			      rbdma_reply_map(req, req->length);
	if (err < 0)
		return err;
	rbdma_rr_take(&req->queue->transfers, send->bulk);
	atomic_inc(&req->queue->nr_transfers);
	atomic_add(send->bulk, &req->queue->transfer_bytes);

	send->wr = rdma_rw_ctx_wrs(&req->rw, base->qp, port, NULL, NULL);
	for (wr = send->wr; wr; wr = wr->next) {
		/* The queue knows which completions it needs. */
		wr->send_flags &= ~IB_SEND_SIGNALED;
		send->nr_wrs++;
	}
	/* A card with one SGE could never post it. None is known. */
	if (WARN_ON_ONCE(send->nr_wrs > RBDMA_SEND_SLOTS))
		rbdma_queue_fail_with(base, -EIO,
				      "a transfer takes %u work requests",
				      send->nr_wrs);
	send->done = rbdma_reply_transferred;
	if (req->fetching) {
		send->cap.type = 0;
	} else {
		send->cap.flags = RBDMA_F_REMOTE;
		send->cap.length = req->length;
	}
	rbdma_queue_push(base, send);
	return 0;
}

static void rbdma_reply_transfers(struct rbdma_server_queue *queue)
{
	struct rbdma_server_request *req;
	int busy, err;

	if (rbdma_rr_empty(&queue->transfers))
		return;
	/* Either we see a transfer end, or its end sees the list. */
	smp_mb();
	while ((req = rbdma_reply_next(queue))) {
		busy = atomic_read(&queue->nr_transfers);
		if (busy >= RBDMA_SERVER_QUEUE_TRANSFERS ||
		    atomic_read(&queue->transfer_bytes) + req->length >
			    RBDMA_SERVER_QUEUE_TRANSFER_BYTES)
			break;
		err = rbdma_reply_transfer(req);
		if (!err)
			continue;
		/* Out of mappings. A transfer that ends gives some back. */
		if (!busy)
			rbdma_queue_check_verb(&queue->base, "rdma_rw_ctx_init",
					       err);
		break;
	}
}

static void rbdma_reply_one(struct rbdma_server_queue *queue,
			    struct rbdma_server_request *req)
{
	bool has_data = req->type == RBDMA_READ && req->nr_sgs &&
			req->send.cap.status == RBDMA_OK;

	if (req->fetching || (has_data && rbdma_request_remote(req))) {
		rbdma_rr_add(&queue->transfers, &req->send.link,
			     req->send.cap.disk);
		return;
	}
	if (has_data)
		req->send.cap.payload_length = req->length;
	req->send.fill = rbdma_reply_fill;
	req->send.done = rbdma_reply_sent;
	rbdma_queue_push(&queue->base, &req->send);
}

static void rbdma_reply_work(struct work_struct *work)
{
	struct rbdma_server_queue *queue =
		container_of(work, typeof(*queue), outbox_work);
	struct llist_node *batch = llist_del_all(&queue->outbox);
	/* rdma_rw allocates with GFP_KERNEL. */
	unsigned int noio = memalloc_noio_save();
	struct rbdma_server_request *req, *next;

	mutex_lock(&queue->outbox_lock);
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
	mutex_unlock(&queue->outbox_lock);
	memalloc_noio_restore(noio);
}

void rbdma_reply_init(struct rbdma_server_queue *queue)
{
	INIT_WORK(&queue->outbox_work, rbdma_reply_work);
	queue->canary = get_random_u64();
	mutex_init(&queue->outbox_lock);
	rbdma_rr_init(&queue->transfers);
}

/* From here on the outbox leaves the queue alone, and drops what it gets. */
void rbdma_reply_close(struct rbdma_server_queue *queue)
{
	struct rbdma_server_request *req;

	mutex_lock(&queue->outbox_lock);
	queue->closing = true;
	while ((req = rbdma_reply_next(queue))) {
		rbdma_rr_take(&queue->transfers, 0);
		rbdma_reply_drop(req);
	}
	mutex_unlock(&queue->outbox_lock);
}
