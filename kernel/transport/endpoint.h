/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An endpoint is where a server listens, and so where a host's path leads. The
 * client and the server read one from netlink, write it there and compare it
 * only through this file. So they need not know which transports there are, or
 * how a user picks one.
 */
#ifndef RBDMA_ENDPOINT_H
#define RBDMA_ENDPOINT_H

#include "common/netlink.h"
#include "common/policy.h"
#include "transport/transport.h"

#define RBDMA_LAST_TRANSPORT RBDMA_TRANSPORT_TCP_PLAIN

struct rbdma_endpoint {
	const struct rbdma_transport *transport;
	struct sockaddr_storage addr; /* with the port */
};

/* The entries that a netlink policy needs for rbdma_nl_endpoint(). */
/* clang-format off */
#define RBDMA_POLICY_ENDPOINT \
	[RBDMA_A_ADDR] = RBDMA_NLA_ADDR, \
	[RBDMA_A_TRANSPORT] = NLA_POLICY_MAX(NLA_U32, RBDMA_LAST_TRANSPORT)
/* clang-format on */

int rbdma_nl_endpoint(struct genl_info *info, struct rbdma_endpoint *endpoint);
int rbdma_nl_put_endpoint(struct sk_buff *skb,
			  const struct rbdma_endpoint *endpoint);

static inline bool rbdma_endpoint_equal(const struct rbdma_endpoint *a,
					const struct rbdma_endpoint *b)
{
	return a->transport == b->transport &&
	       rbdma_addr_equal(&a->addr, &b->addr);
}

#endif
