/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_LISTENER_H
#define RBDMA_SERVER_LISTENER_H

#include <linux/workqueue.h>

#include "transport/acceptor.h"
#include "transport/fault.h"

struct rbdma_listener {
	/* Only the work item binds and unbinds it. */
	struct rbdma_acceptor acceptor;
	struct delayed_work work;
	bool lost; /* The transport has reported that it has to be bound again. */
	bool dying;

	/* Under rbdma_server_lock. */
	struct list_head node;
	struct rbdma_fault fault; /* why it is not bound */
	struct rbdma_fault queue_fault; /* a queue's last local failure */
	/*
	 * queue_fault happened while a queue was being set up, and no queue has
	 * started since.
	 */
	bool rejecting;
	char device[RBDMA_DEVICE_NAME_SIZE];
};

extern struct list_head rbdma_listeners;

int rbdma_listener_add(const struct rbdma_endpoint *endpoint, bool wait,
		       char *why);
void rbdma_listener_del(const struct rbdma_endpoint *endpoint);
bool rbdma_listener_describe(const struct rbdma_listener *listener, char *text);

/* A queue can outlive its listener, so it names that by its endpoint. */
void rbdma_listener_queue_started(const struct rbdma_endpoint *endpoint);
void rbdma_listener_queue_failed(const struct rbdma_endpoint *endpoint,
				 const struct rbdma_fault *fault,
				 bool in_setup);

#endif
