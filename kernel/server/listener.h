/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_LISTENER_H
#define RBDMA_SERVER_LISTENER_H

#include <rdma/rdma_cm.h>

#include "transport/fault.h"

struct rbdma_listener {
	struct sockaddr_storage addr;
	struct delayed_work work;
	struct rdma_cm_id *cm_id; /* the work's */
	bool lost; /* reported by the connection manager */
	bool dying;

	/* Under rbdma_server_lock. */
	struct list_head node;
	struct rbdma_fault fault; /* why it is not bound */
	struct rbdma_fault queue_fault; /* the last from this machine's card */
	bool rejecting; /* that kept a queue from being set up, as none has since */
	char device[IB_DEVICE_NAME_MAX];
};

extern struct list_head rbdma_listeners;

int rbdma_listener_add(const struct sockaddr_storage *addr, bool wait,
		       char *why);
void rbdma_listener_del(const struct sockaddr_storage *addr);
bool rbdma_listener_describe(const struct rbdma_listener *listener, char *text);

/* Links outlive their listener, so they name it by its address. */
void rbdma_listener_queue_started(const struct sockaddr_storage *addr);
void rbdma_listener_queue_failed(const struct sockaddr_storage *addr,
				 const struct rbdma_fault *fault,
				 bool in_setup);

#endif
