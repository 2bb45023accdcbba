// SPDX-License-Identifier: GPL-2.0
/*
 * Endpoints as netlink attributes. This is where a transport is chosen. RDMA is
 * the only one, so no attribute names a transport.
 */
#include "transport/endpoint.h"
#include "transport/transport.h"

/* Returns 0, or an errno with the extack set. */
int rbdma_nl_endpoint(struct genl_info *info, struct rbdma_endpoint *endpoint)
{
	endpoint->transport = &rbdma_rdma_transport;
	return rbdma_nl_addr(info, RBDMA_A_ADDR, &endpoint->addr);
}
EXPORT_SYMBOL_GPL(rbdma_nl_endpoint);

int rbdma_nl_put_endpoint(struct sk_buff *skb,
			  const struct rbdma_endpoint *endpoint)
{
	return rbdma_nl_put_addr(skb, RBDMA_A_ADDR, &endpoint->addr);
}
EXPORT_SYMBOL_GPL(rbdma_nl_put_endpoint);
