// SPDX-License-Identifier: GPL-2.0
/* Endpoints as netlink attributes. This is where a transport is chosen. */
#include "transport/endpoint.h"
#include "transport/transport.h"

static const struct rbdma_transport *const rbdma_transports[] = {
	[RBDMA_TRANSPORT_RDMA] = &rbdma_rdma_transport,
	[RBDMA_TRANSPORT_TCP] = &rbdma_tcp_transport,
	[RBDMA_TRANSPORT_TCP_PLAIN] = &rbdma_tcp_plain_transport,
};

static_assert(ARRAY_SIZE(rbdma_transports) == RBDMA_LAST_TRANSPORT + 1);

/* Returns 0, or an errno with the extack set. */
int rbdma_nl_endpoint(struct genl_info *info, struct rbdma_endpoint *endpoint)
{
	/* The policy has checked the range. */
	endpoint->transport = rbdma_transports[rbdma_nl_u32(
		info, RBDMA_A_TRANSPORT, RBDMA_TRANSPORT_RDMA)];
	return rbdma_nl_addr(info, RBDMA_A_ADDR, &endpoint->addr);
}
EXPORT_SYMBOL_GPL(rbdma_nl_endpoint);

int rbdma_nl_put_endpoint(struct sk_buff *skb,
			  const struct rbdma_endpoint *endpoint)
{
	return rbdma_nl_put_addr(skb, RBDMA_A_ADDR, &endpoint->addr) ?:
		       nla_put_u32(skb, RBDMA_A_TRANSPORT,
				   endpoint->transport->id);
}
EXPORT_SYMBOL_GPL(rbdma_nl_put_endpoint);
