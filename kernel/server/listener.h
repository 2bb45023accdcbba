/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_LISTENER_H
#define RBDMA_SERVER_LISTENER_H

#include <rdma/rdma_cm.h>

struct rbdma_listener {
	struct sockaddr_storage addr;
	struct delayed_work work;
	struct rdma_cm_id *cm_id; /* the work's */
	bool lost; /* reported by the connection manager */
	bool dying;

	/* Under rbdma_server_lock. */
	struct list_head node;
	int error; /* 0 while it listens */
	char device[IB_DEVICE_NAME_MAX];
};

extern struct list_head rbdma_listeners;

int rbdma_listener_add(const struct sockaddr_storage *addr, bool wait);
void rbdma_listener_del(const struct sockaddr_storage *addr);

#endif
