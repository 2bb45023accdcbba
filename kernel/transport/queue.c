// SPDX-License-Identifier: GPL-2.0
/* The life of a queue, and its receiving half. batch.c sends. */
#include <linux/slab.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>

#include "proto/message.h"
#include "transport/queue.h"
#include "proto/reject.h"

/* One more would double the size of each of mlx4's work requests. */
#define RBDMA_MAX_SEND_SGES 12
#define RBDMA_MAX_READS 16
#define RBDMA_POLL_BUDGET 256
/* The peer sends something in each tick, so this finds it dead within 5 s. */
#define RBDMA_SILENT_TICKS 4

void rbdma_queue_init(struct rbdma_queue *queue,
		      const struct rbdma_queue_ops *ops,
		      struct rbdma_fault *fault)
{
	queue->ops = ops;
	queue->fault = fault;
	queue->cm_event = -1;
	queue->greeting_length = -1;
	INIT_WORK(&queue->frame_pool_work, rbdma_frame_pool_work);
	spin_lock_init(&queue->poll_lock);
	spin_lock_init(&queue->lock);
	rbdma_batch_init(queue);
}
EXPORT_SYMBOL_GPL(rbdma_queue_init);

void rbdma_queue_destroy(struct rbdma_queue *queue)
{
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

/* Safe from any context. The owner does the teardown. */
void rbdma_queue_fail(struct rbdma_queue *queue, int err)
{
	rbdma_queue_report(queue, &(struct rbdma_fault){
					  .err = err,
					  .at = ktime_get_seconds(),
				  });
}
EXPORT_SYMBOL_GPL(rbdma_queue_fail);

/*
 * Fails the queue with a detail, to which it adds the card's name. The card has
 * to stay meanwhile, so this is for the owner, for callbacks, and for whoever
 * may post work requests. Returns @err.
 */
int rbdma_queue_fail_with(struct rbdma_queue *queue, int err, const char *fmt,
			  ...)
{
	struct ib_device *dev = READ_ONCE(queue->dev);
	enum ib_port_state state = IB_PORT_ACTIVE;
	struct rbdma_fault fault;
	va_list args;
	struct va_format detail = { fmt, &args };

	va_start(args, fmt);
	if (dev) {
		ib_get_cached_port_state(dev, queue->port, &state);
		rbdma_fault_set(&fault, err, "%s port %u%s: %pV",
				dev_name(&dev->dev), queue->port,
				state == IB_PORT_ACTIVE ? "" : ", not active",
				&detail);
	} else {
		rbdma_fault_set(&fault, err, "%pV", &detail);
	}
	va_end(args);
	rbdma_queue_report(queue, &fault);
	return err;
}
EXPORT_SYMBOL_GPL(rbdma_queue_fail_with);

/* Fails the queue if @verb has returned an error. Returns 0 or its class. */
int rbdma_queue_check_verb(struct rbdma_queue *queue, const char *verb, int err)
{
	if (likely(!err))
		return 0;
	return rbdma_queue_fail_with(queue, err == -ENOMEM ? err : -EIO,
				     "%s failed with %pe", verb, ERR_PTR(err));
}
EXPORT_SYMBOL_GPL(rbdma_queue_check_verb);

/* The same for a function of the connection manager. */
int rbdma_queue_check_cm_call(struct rbdma_queue *queue, const char *call,
			      int err)
{
	struct rbdma_fault fault;

	if (!err)
		return 0;
	err = rbdma_fault_set_cm_call(&fault, call, err);
	return rbdma_queue_fail_with(queue, err, "%s", fault.detail);
}
EXPORT_SYMBOL_GPL(rbdma_queue_check_cm_call);

/*
 * Fails the queue and returns false, unless @wc is a success. A completion in
 * error has no valid opcode, so the caller names the @work that it was for.
 */
bool rbdma_queue_check_wc(struct rbdma_queue *queue, const char *work,
			  const struct ib_wc *wc)
{
	int err = -EIO;

	switch (wc->status) {
	case IB_WC_SUCCESS:
		return true;
	case IB_WC_WR_FLUSH_ERR:
		/*
		 * Hundreds of these follow any failure, and add nothing. And
		 * when a connect fails, the connection manager flushes the
		 * queue pair just before it says why.
		 */
		if (READ_ONCE(queue->error) || !READ_ONCE(queue->connected))
			return false;
		err = -ECONNRESET;
		break;
	case IB_WC_RETRY_EXC_ERR:
		err = -ETIMEDOUT;
		break;
	default:
		break;
	}
	rbdma_queue_fail_with(queue, err, "%s: %s, status %d, vendor_err %#x",
			      work, ib_wc_status_msg(wc->status), wc->status,
			      wc->vendor_err);
	return false;
}

static int rbdma_queue_cm_error(const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return event->status == -ETIMEDOUT ? -ETIMEDOUT : -EHOSTUNREACH;
	case RDMA_CM_EVENT_UNREACHABLE:
		return -ETIMEDOUT;
	case RDMA_CM_EVENT_CONNECT_ERROR:
		return -ECOMM;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		return -ENETRESET;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return -ENODEV;
	default:
		return -ECONNRESET;
	}
}

static void rbdma_queue_cm_failed(struct rbdma_queue *queue,
				  const struct rdma_cm_event *event)
{
	const char *name = rdma_event_msg(event->event);
	int err = rbdma_queue_cm_error(event);

	if (IS_ERR_VALUE((long)event->status))
		rbdma_queue_fail_with(queue, err, "CM event: %s, status %pe",
				      name, ERR_PTR(event->status));
	else
		rbdma_queue_fail_with(queue, err, "CM event: %s, status %d",
				      name, event->status);
}

static void rbdma_queue_rejected(struct rbdma_queue *queue,
				 struct rdma_cm_id *id,
				 const struct rdma_cm_event *event)
{
	int no_listener = queue->iwarp ? -ECONNREFUSED :
					 IB_CM_REJ_INVALID_SERVICE_ID;
	const char *reason = rdma_reject_msg(id, event->status);
	char text[RBDMA_REJECT_TEXT_SIZE];

	if (rbdma_reject_decode(text, event->param.conn.private_data,
				event->param.conn.private_data_len))
		rbdma_queue_fail_with(
			queue, -ECONNABORTED,
			"reject reason %d, %s; the server says: %s",
			event->status, reason, text);
	else
		rbdma_queue_fail_with(queue,
				      event->status == no_listener ?
					      -ECONNREFUSED :
					      -ECONNABORTED,
				      "reject reason %d, %s", event->status,
				      reason);
}

int rbdma_queue_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rbdma_queue *queue = id->context;
	struct rbdma_wire_offer *offer = &queue->auth.offers[RBDMA_SIDE_SERVER];

	switch (event->event) {
	case RDMA_CM_EVENT_ESTABLISHED:
		/* The accepting side counted itself connected beforehand. */
		if (READ_ONCE(queue->connected))
			return 0;
		WRITE_ONCE(queue->connected, true);
		if (rbdma_offer_decode(offer, event->param.conn.private_data,
				       event->param.conn.private_data_len)) {
			rbdma_queue_fail_with(
				queue, -EPROTO,
				"it accepted with no valid offer");
			return 0;
		}
		fallthrough;
	case RDMA_CM_EVENT_ADDR_RESOLVED:
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		/* Publishes the offer to the owner, who acquires cm_event. */
		smp_store_release(&queue->cm_event, event->event);
		queue->ops->event(queue);
		return 0;
	case RDMA_CM_EVENT_REJECTED:
		rbdma_queue_rejected(queue, id, event);
		return 0;
	default:
		rbdma_queue_cm_failed(queue, event);
		return 0;
	}
}
EXPORT_SYMBOL_GPL(rbdma_queue_cm_handler);

static void rbdma_queue_async_event(struct ib_event *event, void *context)
{
	switch (event->event) {
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
	case IB_EVENT_DEVICE_FATAL:
		rbdma_queue_fail_with(context, -EIO, "async event %d, %s",
				      event->event, ib_event_msg(event->event));
		break;
	default:
		break;
	}
}

/* A card that has crashed tells its users as a whole, and not each QP. */
static void rbdma_queue_device_event(struct ib_event_handler *handler,
				     struct ib_event *event)
{
	if (event->event == IB_EVENT_DEVICE_FATAL)
		rbdma_queue_async_event(event, container_of(handler,
							    struct rbdma_queue,
							    device_events));
}

static int rbdma_queue_post_recv(struct rbdma_queue *queue, struct ib_cqe *cqe,
				 struct ib_sge *sges, int nr_sges)
{
	struct ib_recv_wr wr = {
		.wr_cqe = cqe,
		.sg_list = sges,
		.num_sge = nr_sges,
	};

	return rbdma_queue_check_verb(queue, "ib_post_recv",
				      ib_post_recv(queue->qp, &wr, NULL));
}

static int rbdma_queue_read_frame(struct rbdma_queue *queue,
				  struct rbdma_frame_reader *reader)
{
	struct rbdma_capsule cap;
	int err = 0;
	u32 i;

	for (i = 0; !err && i < reader->nr_capsules; i++) {
		err = rbdma_frame_capsule(reader, i, &cap);
		if (!err)
			err = queue->ops->record(queue, &cap);
	}
	if (queue->ops->frame_end)
		queue->ops->frame_end(queue);
	/* ->record clears this when it meets the request that had the key. */
	return err ?: queue->invalidated ? -EPROTO : 0;
}

static void rbdma_queue_received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rbdma_rx_frame *rx = container_of(wc->wr_cqe, typeof(*rx), cqe);
	struct rbdma_queue *queue = cq->cq_context;
	struct rbdma_frame_reader reader;
	int err;

	if (!rbdma_queue_check_wc(queue, "receive", wc) ||
	    READ_ONCE(queue->error))
		return;
	WRITE_ONCE(queue->heard, true);
	queue->invalidated = wc->wc_flags & IB_WC_WITH_INVALIDATE;
	queue->invalidated_key = wc->ex.invalidate_rkey;

	rbdma_buffer_for_cpu(&rx->buf, queue->dev, wc->byte_len);
	err = rbdma_frame_parse(&reader, rx->buf.data, wc->byte_len);
	if (!err)
		err = rbdma_queue_read_frame(queue, &reader);
	rbdma_buffer_for_device(&rx->buf, queue->dev, wc->byte_len);
	if (err)
		goto fail;

	spin_lock_bh(&queue->lock);
	queue->stats.frames_received++;
	queue->stats.records_received += reader.nr_capsules;
	queue->stats.bytes_received += wc->byte_len;
	queue->credits += reader.credits;
	if (queue->credits > RBDMA_MAX_CREDITS)
		err = -EPROTO;
	else if (queue->running)
		err = rbdma_frame_pool_return(queue, rx);
	/* Sent with no credit. Such frames would keep a stuck queue alive. */
	if (!err && queue->running && queue->owed > queue->nr_rx)
		err = -EPROTO;
	if (!err)
		rbdma_batch_pump(queue);
	spin_unlock_bh(&queue->lock);
	if (!err)
		return;
fail:
	rbdma_queue_fail(queue, err);
}

int rbdma_queue_post_frame(struct rbdma_queue *queue, struct rbdma_rx_frame *rx)
	__must_hold(&queue->lock)
{
	int err;

	rx->cqe.done = rbdma_queue_received;
	err = rbdma_queue_post_recv(queue, &rx->cqe, rx->buf.sges,
				    RBDMA_CHUNKS);
	if (!err)
		queue->owed++;
	return err;
}

static void rbdma_queue_greeted(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rbdma_queue *queue = cq->cq_context;

	if (!rbdma_queue_check_wc(queue, "receive of the greeting", wc))
		return;
	if (wc->byte_len < RBDMA_PROOF_SIZE) {
		rbdma_queue_fail(queue, -EPROTO);
	} else {
		ib_dma_sync_single_for_cpu(queue->dev,
					   queue->greeting_sges[0].addr,
					   RBDMA_GREETING_MAX, DMA_FROM_DEVICE);
		/* Publishes the greeting to the owner, who acquires this. */
		smp_store_release(&queue->greeting_length,
				  wc->byte_len - RBDMA_PROOF_SIZE);
		queue->ops->event(queue);
	}
}

static void rbdma_queue_greeting_sent(struct ib_cq *cq, struct ib_wc *wc)
{
	rbdma_queue_check_wc(cq->cq_context, "SEND of the greeting", wc);
}

static int rbdma_queue_map_greeting(struct rbdma_queue *queue, void *buf,
				    struct ib_sge *sge,
				    enum dma_data_direction dir)
{
	sge->addr = ib_dma_map_single(queue->dev, buf, RBDMA_GREETING_MAX, dir);
	if (ib_dma_mapping_error(queue->dev, sge->addr))
		return rbdma_queue_check_verb(queue, "ib_dma_map_single",
					      -ENOMEM);
	sge->length = RBDMA_GREETING_MAX;
	sge->lkey = queue->pd->local_dma_lkey;
	return 0;
}

static void rbdma_queue_unmap_greeting(struct rbdma_queue *queue,
				       struct ib_sge *sge,
				       enum dma_data_direction dir)
{
	if (sge->length)
		ib_dma_unmap_single(queue->dev, sge->addr, RBDMA_GREETING_MAX,
				    dir);
	sge->length = 0;
}

static int rbdma_queue_create_qp(struct rbdma_queue *queue,
				 enum ib_poll_context poll_ctx,
				 unsigned int vector, unsigned int rdma_ctxs)
{
	struct ib_device *dev = queue->dev;
	struct ib_qp_init_attr attr = {
		.event_handler = rbdma_queue_async_event,
		.qp_context = queue,
		/* Two more each way: the greeting and the drain. */
		.cap.max_send_wr = RBDMA_SEND_SLOTS + RBDMA_SEND_FRAMES + 2,
		.cap.max_recv_wr = RBDMA_RECV_FRAMES + 2,
		.cap.max_send_sge = RBDMA_CHUNKS,
		.cap.max_recv_sge = RBDMA_CHUNKS,
		.cap.max_rdma_ctxs = rdma_ctxs,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
		.port_num = queue->port,
	};
	struct ib_cq *cq;
	int err;

	if (rdma_ctxs)
		attr.cap.max_send_sge =
			min(dev->attrs.max_send_sge, RBDMA_MAX_SEND_SGES);
	/* Not from the pool: freeing it ends all callbacks, come what may. */
	cq = ib_alloc_cq(dev, queue,
			 attr.cap.max_send_wr + attr.cap.max_recv_wr,
			 vector % dev->num_comp_vectors, poll_ctx);
	if (IS_ERR(cq))
		return rbdma_queue_check_verb(queue, "ib_alloc_cq",
					      PTR_ERR(cq));
	queue->cq = cq;
	attr.send_cq = cq;
	attr.recv_cq = cq;
	err = rdma_create_qp(queue->cm_id, queue->pd, &attr);
	if (!err)
		queue->qp = queue->cm_id->qp;
	return rbdma_queue_check_verb(queue, "rdma_create_qp", err);
}

static int rbdma_queue_check_card(struct rbdma_queue *queue, bool uses_rdma_rw)
{
	const struct ib_device_attr *attrs = &queue->dev->attrs;

	if (!(attrs->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
		return rbdma_queue_fail_with(queue, -EOPNOTSUPP,
					     "device_cap_flags %#llx",
					     (u64)attrs->device_cap_flags);
	/*
	 * On these cards rdma_rw registers what it reads into, always in pages
	 * of the kernel's size. irdma would take a page of 64 KiB for one of 4,
	 * and say nothing.
	 */
	if (uses_rdma_rw && (queue->iwarp || attrs->max_sgl_rd) &&
	    !(attrs->page_size_cap & PAGE_SIZE))
		return rbdma_queue_fail_with(queue, -EMEDIUMTYPE,
					     "page_size_cap %#llx",
					     attrs->page_size_cap);
	return 0;
}

/**
 * rbdma_queue_open() - make the queue pair, ready for the peer's greeting
 * @queue: its cm_id is bound to a device
 * @poll_ctx: where completions, and so ->record and ->frame_end, run
 * @vector: spreads queues over completion vectors
 * @rdma_ctxs: how many rdma_rw contexts it will use at once
 *
 * Return: 0 or an errno. Either way it needs rbdma_queue_close().
 */
int rbdma_queue_open(struct rbdma_queue *queue, enum ib_poll_context poll_ctx,
		     unsigned int vector, unsigned int rdma_ctxs)
{
	struct ib_device *dev = queue->cm_id->device;
	struct ib_pd *pd;
	int err;

	/* The card's removal waits for this, after it has told our cm_id. */
	if (!ib_device_try_get(dev))
		return -ENODEV;
	queue->port = queue->cm_id->port_num;
	queue->iwarp = rdma_protocol_iwarp(dev, queue->port);
	WRITE_ONCE(queue->dev, dev);
	INIT_IB_EVENT_HANDLER(&queue->device_events, dev,
			      rbdma_queue_device_event);
	ib_register_event_handler(&queue->device_events);
	err = rbdma_queue_check_card(queue, rdma_ctxs);
	if (err)
		return err;

	if (!queue->greeting_in)
		queue->greeting_in = kzalloc(RBDMA_GREETING_MAX, GFP_KERNEL);
	if (!queue->greeting_out)
		queue->greeting_out = kzalloc(RBDMA_GREETING_MAX, GFP_KERNEL);
	if (!queue->greeting_in || !queue->greeting_out)
		return -ENOMEM;

	pd = ib_alloc_pd(dev, 0);
	if (IS_ERR(pd))
		return rbdma_queue_check_verb(queue, "ib_alloc_pd",
					      PTR_ERR(pd));
	queue->pd = pd;
	err = rbdma_queue_create_qp(queue, poll_ctx, vector, rdma_ctxs);
	if (err)
		return err;
	err = rbdma_queue_map_greeting(queue, queue->greeting_in,
				       &queue->greeting_sges[0],
				       DMA_FROM_DEVICE);
	if (err)
		return err;
	queue->greeting_cqe.done = rbdma_queue_greeted;
	queue->greeting_sent_cqe.done = rbdma_queue_greeting_sent;
	return rbdma_queue_post_recv(queue, &queue->greeting_cqe,
				     &queue->greeting_sges[0], 1);
}
EXPORT_SYMBOL_GPL(rbdma_queue_open);

/* Draws this side's nonce, and fills @param for a connect or an accept. */
void rbdma_queue_conn_param(struct rbdma_queue *queue, enum rbdma_side side,
			    struct rdma_conn_param *param)
{
	const struct ib_device_attr *attrs = &queue->dev->attrs;
	/* One number for both ways, since drivers differ on which is which. */
	u8 reads = min3(attrs->max_qp_rd_atom, attrs->max_qp_init_rd_atom,
			RBDMA_MAX_READS);

	rbdma_auth_offer(&queue->auth, side);
	*param = (struct rdma_conn_param){
		.private_data = &queue->auth.offers[side],
		.private_data_len = sizeof(queue->auth.offers[side]),
		.responder_resources = reads,
		.initiator_depth = reads,
		.retry_count = 7,
		/* Credits rule out RNR, so one is a fault and not retried. */
		.rnr_retry_count = 0,
	};
}
EXPORT_SYMBOL_GPL(rbdma_queue_conn_param);

/* Sends greeting_out, whose body has @length bytes. */
int rbdma_queue_greet(struct rbdma_queue *queue, u32 length)
{
	struct ib_sge *sge = &queue->greeting_sges[1];
	struct ib_send_wr wr = {
		.wr_cqe = &queue->greeting_sent_cqe,
		.sg_list = sge,
		.num_sge = 1,
		.opcode = IB_WR_SEND,
		.send_flags = IB_SEND_SIGNALED,
	};
	int err;

	err = rbdma_queue_map_greeting(queue, queue->greeting_out, sge,
				       DMA_TO_DEVICE);
	if (err)
		return err;
	sge->length = RBDMA_PROOF_SIZE + length;
	return rbdma_queue_check_verb(queue, "ib_post_send",
				      ib_post_send(queue->qp, &wr, NULL));
}
EXPORT_SYMBOL_GPL(rbdma_queue_greet);

/**
 * rbdma_queue_start() - let frames flow, once the peer has proved its key
 * @queue: the queue
 * @credits: buffers that the peer has granted
 * @owed: those of our RBDMA_RECV_KEPT that the first frame is to grant
 *
 * Return: 0 or an errno.
 */
int rbdma_queue_start(struct rbdma_queue *queue, unsigned int credits,
		      unsigned int owed)
{
	int err = rbdma_frame_pool_start(queue);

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

/* Runs a polled queue's completions, and returns how many. No-op for others. */
int rbdma_queue_poll(struct rbdma_queue *queue)
{
	int found;

	if (!queue->cq || queue->cq->poll_ctx != IB_POLL_DIRECT ||
	    !spin_trylock_bh(&queue->poll_lock))
		return 0;
	found = ib_process_cq_direct(queue->cq, RBDMA_POLL_BUDGET);
	spin_unlock_bh(&queue->poll_lock);
	return found;
}
EXPORT_SYMBOL_GPL(rbdma_queue_poll);

/* Counts ticks and not time, so that our own stall is not the peer's death. */
void rbdma_queue_tick(struct rbdma_queue *queue)
{
	rbdma_queue_poll(queue);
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
	/* A peer that talks but grants no credits would pin all that waits. */
	if (queue->progressed || rbdma_rr_empty(&queue->records))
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
 * On return the card is done with all memory, no ->record runs, and each send
 * has had its ->done. The owner pushes nothing more, and now frees what it has
 * made in the protection domain.
 */
void rbdma_queue_stop(struct rbdma_queue *queue)
{
	cmpxchg(&queue->error, 0, -ECONNRESET);
	spin_lock_bh(&queue->lock);
	queue->running = false;
	spin_unlock_bh(&queue->lock);
	cancel_work_sync(&queue->frame_pool_work);

	if (READ_ONCE(queue->connected)) {
		rdma_disconnect(queue->cm_id);
		ib_drain_qp(queue->qp);
	}
	rbdma_batch_abort(queue);
}
EXPORT_SYMBOL_GPL(rbdma_queue_stop);

/* Follows rbdma_queue_stop(), and leaves the queue ready to open again. */
void rbdma_queue_close(struct rbdma_queue *queue)
{
	/* First, so that the connection manager is done with the queue pair. */
	if (queue->cm_id)
		rdma_destroy_id(queue->cm_id);
	if (queue->qp)
		ib_destroy_qp(queue->qp);
	if (queue->cq)
		ib_free_cq(queue->cq);
	rbdma_frame_pool_close(queue);
	rbdma_queue_unmap_greeting(queue, &queue->greeting_sges[0],
				   DMA_FROM_DEVICE);
	rbdma_queue_unmap_greeting(queue, &queue->greeting_sges[1],
				   DMA_TO_DEVICE);
	if (queue->pd)
		ib_dealloc_pd(queue->pd);
	if (queue->dev) {
		ib_unregister_event_handler(&queue->device_events);
		ib_device_put(queue->dev);
	}

	queue->cm_id = NULL;
	queue->qp = NULL;
	queue->cq = NULL;
	queue->pd = NULL;
	queue->dev = NULL;
	queue->connected = false;
	queue->cm_event = -1;
	queue->greeting_length = -1;
}
EXPORT_SYMBOL_GPL(rbdma_queue_close);
