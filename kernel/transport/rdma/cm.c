// SPDX-License-Identifier: GPL-2.0
/*
 * Connects and accepts queue pairs, through the connection manager. The two
 * offers travel as the private data of the connect and of the accept.
 */
#include <linux/slab.h>
#include <rdma/ib_cm.h>

#include "proto/message.h"
#include "proto/reject.h"
#include "transport/rdma/rdma.h"

#define RBDMA_RESOLVE_MS 2000
#define RBDMA_MAX_READS 16
/* The timeout is 4.096 us times 2 to the power of this, which makes 0.5 s. */
#define RBDMA_ROCE_ACK_TIMEOUT 17

int rbdma_rdma_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rbdma_rdma_queue *rq = id->context;
	struct rbdma_queue *queue = rq->queue;

	switch (event->event) {
	case RDMA_CM_EVENT_ESTABLISHED:
		/* A server has counted itself connected since its accept. */
		if (READ_ONCE(rq->connected))
			return 0;
		WRITE_ONCE(rq->connected, true);
		if (rbdma_offer_decode(&queue->auth.offers[RBDMA_SIDE_SERVER],
				       event->param.conn.private_data,
				       event->param.conn.private_data_len)) {
			rbdma_queue_fail_with(
				queue, -EPROTO,
				"it accepted with no valid offer");
			return 0;
		}
		fallthrough;
	case RDMA_CM_EVENT_ADDR_RESOLVED:
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		/* This publishes the offer to rbdma_rdma_has_event(). */
		smp_store_release(&rq->cm_event, event->event);
		queue->ops->event(queue);
		return 0;
	default:
		rbdma_rdma_cm_failed(rq, id, event);
		return 0;
	}
}

static bool rbdma_rdma_has_event(const void *arg)
{
	const struct rbdma_rdma_queue *rq = arg;

	/* This pairs with the release in rbdma_rdma_cm_handler(). */
	return smp_load_acquire(&rq->cm_event) >= 0;
}

/* Waits for the event that ends a @call, unless that has returned an @err. */
static int rbdma_rdma_cm_step(struct rbdma_rdma_queue *rq, const char *call,
			      int err)
{
	if (err)
		err = rbdma_rdma_check_cm_call(rq, call, err);
	else
		err = rq->queue->ops->wait(rq->queue, call,
					   rbdma_rdma_has_event, rq);
	WRITE_ONCE(rq->cm_event, -1);
	return err;
}

static int rbdma_rdma_resolve(struct rbdma_rdma_queue *rq,
			      const struct rbdma_connect_params *params)
{
	struct sockaddr *src =
		params->src->ss_family ? (struct sockaddr *)params->src : NULL;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(&init_net, rbdma_rdma_cm_handler, rq, RDMA_PS_TCP,
			    IB_QPT_RC);
	if (IS_ERR(id))
		return rbdma_rdma_check_cm_call(rq, "rdma_create_id",
						PTR_ERR(id));
	rq->cm_id = id;
	/* The server's end takes the ToS from the connect, except on iWARP. */
	if (params->tos)
		rdma_set_service_type(id, params->tos);
	err = rdma_resolve_addr(id, src, (struct sockaddr *)params->dst,
				RBDMA_RESOLVE_MS);
	if (err == -ENODEV || err == -ENETUNREACH)
		return rbdma_queue_fail_with(
			rq->queue, src ? -EADDRNOTAVAIL : -EHOSTUNREACH,
			"rdma_resolve_addr failed with %pe", ERR_PTR(err));
	err = rbdma_rdma_cm_step(rq, "rdma_resolve_addr", err);
	if (err)
		return err;
	/*
	 * Linux 6.1 would wait 2 s before it sends a lost packet again. Then one
	 * lost keepalive could make the peer give the queue up.
	 */
	if (rdma_protocol_roce(id->device, id->port_num))
		rdma_set_ack_timeout(id, RBDMA_ROCE_ACK_TIMEOUT);
	return rbdma_rdma_cm_step(rq, "rdma_resolve_route",
				  rdma_resolve_route(id, RBDMA_RESOLVE_MS));
}

int rbdma_rdma_open(struct rbdma_queue *queue,
		    const struct rbdma_connect_params *params)
{
	struct rbdma_rdma_queue *rq = queue->priv;
	int err;

	if (!rq) {
		rq = kzalloc(sizeof(*rq), GFP_KERNEL);
		if (!rq)
			return -ENOMEM;
		rbdma_rdma_init_queue(rq, queue);
	}
	rq->mrs.wq = params->region_wq;
	err = rbdma_rdma_resolve(rq, params);
	if (!err)
		err = rbdma_rdma_create(
			rq, params->polled ? IB_POLL_DIRECT : IB_POLL_SOFTIRQ,
			0);
	return err ?: rbdma_mr_pool_measure(rq);
}

static struct rdma_conn_param rbdma_rdma_conn_param(struct rbdma_rdma_queue *rq,
						    enum rbdma_side side,
						    int max_reads)
{
	const struct ib_device_attr *attrs = &rq->dev->attrs;
	/* One number serves both ways, as drivers differ on which is which. */
	u8 reads = min3(attrs->max_qp_rd_atom, attrs->max_qp_init_rd_atom,
			min(max_reads, RBDMA_MAX_READS));

	return (struct rdma_conn_param){
		.private_data = &rq->queue->auth.offers[side],
		.private_data_len = sizeof(rq->queue->auth.offers[side]),
		.responder_resources = reads,
		.initiator_depth = reads,
		.retry_count = 7,
		/* With credits a receiver is always ready, so RNR is a fault. */
		.rnr_retry_count = 0,
	};
}

int rbdma_rdma_connect(struct rbdma_queue *queue)
{
	struct rbdma_rdma_queue *rq = queue->priv;
	struct rdma_conn_param param =
		rbdma_rdma_conn_param(rq, RBDMA_SIDE_HOST, RBDMA_MAX_READS);

	return rbdma_rdma_cm_step(rq, "rdma_connect",
				  rdma_connect(rq->cm_id, &param));
}

/* The host can see neither our log nor our card, so it is told the reason. */
void rbdma_rdma_reject(struct rdma_cm_id *id, const char *reason)
{
	struct rbdma_wire_reject wire;

	rbdma_reject_encode(&wire, reason);
	rdma_reject(id, &wire, sizeof(wire), IB_CM_REJ_CONSUMER_DEFINED);
}

int rbdma_rdma_accept(struct rbdma_queue *queue)
{
	struct rbdma_rdma_queue *rq = queue->priv;
	char text[RBDMA_FAULT_TEXT_SIZE];
	struct rdma_conn_param param;
	int err;

	/* Outside its handler, rdma_accept() needs this lock. */
	rdma_lock_handler(rq->cm_id);
	err = rbdma_rdma_alloc_transfers(rq);
	if (!err)
		err = rbdma_rdma_create(rq, IB_POLL_WORKQUEUE,
					RBDMA_MAX_TRANSFERS);
	if (err) {
		rbdma_rdma_reject(rq->cm_id, rbdma_queue_describe_failure(
						     queue, err, text));
	} else {
		param = rbdma_rdma_conn_param(rq, RBDMA_SIDE_SERVER,
					      rq->peer_reads);
		WRITE_ONCE(rq->connected, true);
		err = rbdma_rdma_check_cm_call(rq, "rdma_accept",
					       rdma_accept(rq->cm_id, &param));
	}
	rdma_unlock_handler(rq->cm_id);
	return err;
}
