// SPDX-License-Identifier: GPL-2.0
/* A server's listening ids. The priv of an acceptor is its struct rdma_cm_id. */
#include <linux/netdevice.h>
#include <linux/slab.h>

#include "proto/message.h"
#include "transport/acceptor.h"
#include "transport/rdma/rdma.h"

#define RBDMA_LISTEN_BACKLOG 128

/*
 * On RoCE the host chooses the size of both ends' packets, from its own MTU. Soft
 * RoCE fails a queue at once if it cannot send one, and the host would not know why.
 */
static bool rbdma_rdma_mtu_fits(struct rdma_cm_id *id)
{
	struct rdma_dev_addr *addr = &id->route.addr.dev_addr;
	struct net_device *ndev;
	bool fits;

	if (!rdma_protocol_roce(id->device, id->port_num))
		return true;
	rcu_read_lock();
	ndev = dev_get_by_index_rcu(addr->net, addr->bound_dev_if);
	fits = !ndev || READ_ONCE(ndev->mtu) >
				ib_mtu_enum_to_int(id->route.path_rec->mtu);
	rcu_read_unlock();
	return fits;
}

/* An error makes the connection manager free @id. */
static int rbdma_rdma_connect_request(struct rbdma_acceptor *acceptor,
				      struct rdma_cm_id *id,
				      const struct rdma_conn_param *param)
{
	const char *why = rbdma_queue_strerror(-ENOMEM);
	int node = ibdev_to_node(id->device);
	struct rbdma_queue *queue = NULL;
	struct rbdma_wire_offer offer;
	struct rbdma_rdma_queue *rq;

	if (rbdma_offer_decode(&offer, param->private_data,
			       param->private_data_len)) {
		rbdma_rdma_reject(id, "the connect has no valid offer");
		return -EPROTO;
	}
	if (!rbdma_rdma_mtu_fits(id)) {
		rbdma_rdma_reject(id, "its MTU is less than the host's");
		return -EMSGSIZE;
	}
	/*
	 * The allocation comes before ->new_queue. Once the owner has made a
	 * queue, there is no way to give it back, so nothing may fail after
	 * that.
	 */
	rq = kzalloc_node(sizeof(*rq), GFP_NOIO, node);
	if (rq)
		queue = acceptor->ops->new_queue(
			acceptor, &id->route.addr.dst_addr, node, &why);
	if (!queue) {
		kfree(rq);
		rbdma_rdma_reject(id, why);
		return -ECONNREFUSED;
	}

	rbdma_rdma_init_queue(rq, queue);
	queue->node = node;
	queue->auth.offers[RBDMA_SIDE_HOST] = offer;
	rq->cm_id = id;
	rq->peer_reads =
		min(param->initiator_depth, param->responder_resources);
	id->context = rq;
	id->event_handler = rbdma_rdma_cm_handler;
	queue->ops->event(queue);
	return 0;
}

static int rbdma_rdma_listen_handler(struct rdma_cm_id *id,
				     struct rdma_cm_event *event)
{
	struct rbdma_acceptor *acceptor = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return rbdma_rdma_connect_request(acceptor, id,
						  &event->param.conn);
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL ||
	    event->event == RDMA_CM_EVENT_ADDR_CHANGE)
		acceptor->ops->lost(acceptor);
	return 0;
}

int rbdma_rdma_listen(struct rbdma_acceptor *acceptor,
		      struct rbdma_fault *fault)
{
	const char *call = "rdma_set_afonly";
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(&init_net, rbdma_rdma_listen_handler, acceptor,
			    RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return rbdma_rdma_set_cm_fault(fault, "rdma_create_id",
					       PTR_ERR(id));
	/* Without this, a listener on :: would keep out one on 0.0.0.0. */
	err = rdma_set_afonly(id, 1);
	if (!err) {
		call = "rdma_bind_addr";
		err = rdma_bind_addr(
			id, (struct sockaddr *)&acceptor->endpoint.addr);
	}
	if (!err) {
		call = "rdma_listen";
		err = rdma_listen(id, RBDMA_LISTEN_BACKLOG);
	}
	if (err) {
		rdma_destroy_id(id);
		return rbdma_rdma_set_cm_fault(fault, call, err);
	}
	acceptor->priv = id;
	if (id->device)
		strscpy(acceptor->device, dev_name(&id->device->dev),
			sizeof(acceptor->device));
	return 0;
}

static int rbdma_rdma_ignore_event(struct rdma_cm_id *id,
				   struct rdma_cm_event *event)
{
	return 0;
}

/*
 * The connection manager reports a move only when a bond fails over and also
 * changes its MAC address, and even then it may be too early to bind again. So
 * this asks it where the address is now, by binding a spare id.
 */
bool rbdma_rdma_moved(struct rbdma_acceptor *acceptor)
{
	struct sockaddr_storage addr = acceptor->endpoint.addr;
	struct rdma_cm_id *id, *bound = acceptor->priv;
	bool moved;
	int err;

	/* A wildcard address listens on every device. */
	if (!bound->device)
		return false;
	id = rdma_create_id(&init_net, rbdma_rdma_ignore_event, NULL,
			    RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return false;
	/* Any free port will do. IPv4 has its port in the same place. */
	((struct sockaddr_in6 *)&addr)->sin6_port = 0;
	err = rdma_bind_addr(id, (struct sockaddr *)&addr);
	if (err)
		moved = err == -ENODEV || err == -EADDRNOTAVAIL;
	else
		moved = id->device != bound->device ||
			id->port_num != bound->port_num ||
			id->route.addr.dev_addr.bound_dev_if !=
				bound->route.addr.dev_addr.bound_dev_if;
	rdma_destroy_id(id);
	return moved;
}

void rbdma_rdma_unlisten(struct rbdma_acceptor *acceptor)
{
	rdma_destroy_id(acceptor->priv);
}
