/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An acceptor is a transport's end of a server's listener: it is bound to one
 * address, and makes a queue for each host that connects. The owner calls these
 * functions from one work item.
 */
#ifndef RBDMA_ACCEPTOR_H
#define RBDMA_ACCEPTOR_H

#include "transport/endpoint.h"
#include "transport/transport.h"

/**
 * struct rbdma_acceptor_ops - how an acceptor reports to its owner
 * @new_queue: A host at @peer connects, through a device on NUMA @node. Returns
 *	a queue that has had rbdma_queue_init(), or else NULL and a reason for
 *	the host in @why. It may sleep. The owner leaves the queue alone until the
 *	queue's first ->event, and then calls rbdma_queue_accept().
 * @lost: The device or the address has gone, so the owner has to bind again.
 */
struct rbdma_acceptor_ops {
	struct rbdma_queue *(*new_queue)(struct rbdma_acceptor *acceptor,
					 const struct sockaddr_storage *peer,
					 int node, const char **why);
	void (*lost)(struct rbdma_acceptor *acceptor);
};

/**
 * struct rbdma_acceptor - one address at which a transport accepts queues
 * @endpoint: set by the owner
 * @ops: the owner's callbacks
 * @priv: the transport's own; NULL unless it is bound
 * @device: what it is bound to; empty for a wildcard address
 */
struct rbdma_acceptor {
	struct rbdma_endpoint endpoint;
	const struct rbdma_acceptor_ops *ops;
	void *priv;
	char device[RBDMA_DEVICE_NAME_SIZE];
};

static inline bool rbdma_acceptor_bound(const struct rbdma_acceptor *acceptor)
{
	return acceptor->priv;
}

/* Returns 0, or the class of the failure that it has written to @fault. */
static inline int rbdma_acceptor_bind(struct rbdma_acceptor *acceptor,
				      struct rbdma_fault *fault)
{
	return acceptor->endpoint.transport->listen(acceptor, fault);
}

/* Whether the address of a bound acceptor has left its device. */
static inline bool rbdma_acceptor_moved(struct rbdma_acceptor *acceptor)
{
	return acceptor->endpoint.transport->moved(acceptor);
}

/* The queues that it has made stay open. */
static inline void rbdma_acceptor_unbind(struct rbdma_acceptor *acceptor)
{
	if (acceptor->priv)
		acceptor->endpoint.transport->unlisten(acceptor);
	acceptor->priv = NULL;
	acceptor->device[0] = '\0';
}

#endif
