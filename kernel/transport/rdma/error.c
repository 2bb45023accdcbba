// SPDX-License-Identifier: GPL-2.0
/*
 * Turns what the card and the connection manager report into a queue's fault:
 * a class for the owner to act on, and their own words for the operator.
 */
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>

#include "proto/reject.h"
#include "transport/rdma/rdma.h"

void rbdma_rdma_locate(struct rbdma_queue *queue, char *text, size_t size)
{
	enum ib_port_state state = IB_PORT_ACTIVE;
	struct rbdma_rdma_queue *rq = queue->priv;
	struct ib_device *dev = READ_ONCE(rq->dev);

	if (!dev)
		return;
	ib_get_cached_port_state(dev, rq->port, &state);
	snprintf(text, size, "%s port %u%s: ", dev_name(&dev->dev), rq->port,
		 state == IB_PORT_ACTIVE ? "" : ", not active");
}

/*
 * Fills in @fault for @err from a function of the connection manager, and
 * returns its class. The connection manager passes on the errors of drivers
 * too, and from those an errno such as EOPNOTSUPP does not mean what
 * rbdma_queue_strerror() would say.
 */
int rbdma_rdma_set_cm_fault(struct rbdma_fault *fault, const char *call,
			    int err)
{
	int class;

	switch (err) {
	case -ENODEV:
		class = -EADDRNOTAVAIL;
		break;
	case -ENETUNREACH:
	case -ENETDOWN:
		class = -EHOSTUNREACH;
		break;
	case -EADDRINUSE:
	case -EADDRNOTAVAIL:
	case -ECONNREFUSED:
	case -ECONNRESET:
	case -EHOSTUNREACH:
	case -ENOMEM:
	case -ETIMEDOUT:
		class = err;
		break;
	default:
		class = -ECOMM;
	}
	return rbdma_fault_set(fault, class, "%s failed with %pe", call,
			       ERR_PTR(err));
}

/* Fails the queue if @verb has returned an error. Returns 0 or its class. */
int rbdma_rdma_check_verb(struct rbdma_rdma_queue *rq, const char *verb,
			  int err)
{
	if (likely(!err))
		return 0;
	return rbdma_queue_fail_with(rq->queue, err == -ENOMEM ? err : -EIO,
				     "%s failed with %pe", verb, ERR_PTR(err));
}

/*
 * Fails the queue if @call, a function of the connection manager, has returned
 * an error. Returns 0 or the error's class.
 */
int rbdma_rdma_check_cm_call(struct rbdma_rdma_queue *rq, const char *call,
			     int err)
{
	struct rbdma_fault fault;

	if (!err)
		return 0;
	err = rbdma_rdma_set_cm_fault(&fault, call, err);
	return rbdma_queue_fail_with(rq->queue, err, "%s", fault.detail);
}

/*
 * Fails the queue and returns false, unless @wc is a success. A completion in
 * error has no valid opcode, so the caller names the @work that it was for.
 */
bool rbdma_rdma_check_wc(struct rbdma_rdma_queue *rq, const char *work,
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
		if (READ_ONCE(rq->queue->error) || !READ_ONCE(rq->connected))
			return false;
		err = -ECONNRESET;
		break;
	case IB_WC_RETRY_EXC_ERR:
		err = -ETIMEDOUT;
		break;
	default:
		break;
	}
	rbdma_queue_fail_with(rq->queue, err,
			      "%s: %s, status %d, vendor_err %#x", work,
			      ib_wc_status_msg(wc->status), wc->status,
			      wc->vendor_err);
	return false;
}

static int rbdma_rdma_cm_error(const struct rdma_cm_event *event)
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

static void rbdma_rdma_rejected(struct rbdma_rdma_queue *rq,
				struct rdma_cm_id *id,
				const struct rdma_cm_event *event)
{
	int no_listener = rq->iwarp ? -ECONNREFUSED :
				      IB_CM_REJ_INVALID_SERVICE_ID;
	const char *reason = rdma_reject_msg(id, event->status);
	char text[RBDMA_REJECT_TEXT_SIZE];

	if (rbdma_reject_decode(text, event->param.conn.private_data,
				event->param.conn.private_data_len))
		rbdma_queue_fail_with(
			rq->queue, -ECONNABORTED,
			"reject reason %d, %s; the server says: %s",
			event->status, reason, text);
	else
		rbdma_queue_fail_with(rq->queue,
				      event->status == no_listener ?
					      -ECONNREFUSED :
					      -ECONNABORTED,
				      "reject reason %d, %s", event->status,
				      reason);
}

void rbdma_rdma_cm_failed(struct rbdma_rdma_queue *rq, struct rdma_cm_id *id,
			  const struct rdma_cm_event *event)
{
	const char *name = rdma_event_msg(event->event);
	int err = rbdma_rdma_cm_error(event);

	if (event->event == RDMA_CM_EVENT_REJECTED)
		rbdma_rdma_rejected(rq, id, event);
	else if (IS_ERR_VALUE((long)event->status))
		rbdma_queue_fail_with(rq->queue, err,
				      "CM event: %s, status %pe", name,
				      ERR_PTR(event->status));
	else
		rbdma_queue_fail_with(rq->queue, err, "CM event: %s, status %d",
				      name, event->status);
}

/* @context is the struct rbdma_queue. */
void rbdma_rdma_qp_event(struct ib_event *event, void *context)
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

/* A card that has crashed tells its users as a whole, and not each queue pair. */
void rbdma_rdma_device_event(struct ib_event_handler *handler,
			     struct ib_event *event)
{
	struct rbdma_rdma_queue *rq =
		container_of(handler, typeof(*rq), device_events);

	if (event->event == IB_EVENT_DEVICE_FATAL)
		rbdma_rdma_qp_event(event, rq->queue);
}
