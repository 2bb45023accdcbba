// SPDX-License-Identifier: GPL-2.0
/*
 * A session is the time for which the server knows one instance of a host. It
 * begins with that instance's first queue, and outlasts its queues. It ends
 * with a goodbye, or when another instance is admitted.
 */
#include <linux/random.h>

#include "attach.h"
#include "host.h"
#include "lease.h"
#include "nexus.h"
#include "queue.h"
#include "server.h"
#include "session.h"

/* The admitted queues of all hosts. rbdma_server_lock guards the count. */
static unsigned int rbdma_admitted_queues;

void rbdma_session_close_queues(struct rbdma_host *host)
{
	struct rbdma_server_queue *queue;

	list_for_each_entry(queue, &host->queues, host_node)
		rbdma_queue_fail(&queue->base, -ECONNRESET);
}

static void rbdma_session_reset_nexuses(struct rbdma_host *host)
{
	struct rbdma_nexus *nexus;
	unsigned long i;

	xa_for_each(&host->nexuses, i, nexus)
		rbdma_attach_reset(nexus);
}

/*
 * Admits an instance that has proved the host's key, or returns why not.
 *
 * A host has one instance at a time. If the last one is still heard, the new
 * one is a second machine with a copy of the token. If it is silent, it may
 * only be cut off, so the new one waits until the lease has run out.
 */
enum rbdma_status rbdma_session_admit(struct rbdma_host *host, u64 instance)
{
	lockdep_assert_held(&rbdma_server_lock);
	if (host->instance && host->instance != instance &&
	    !host->said_goodbye) {
		switch (rbdma_lease_host_presence(host)) {
		case RBDMA_PRESENT:
			return RBDMA_DENIED_COPY;
		case RBDMA_SILENT:
			return RBDMA_WAIT_INSTANCE;
		default:
			rbdma_event(RBDMA_NEWS("host-restarted",
					       .host = host->name),
				    "%s has restarted", host->name);
		}
	}
	if (host->instance != instance || !host->session) {
		host->instance = instance;
		host->session = get_random_u64() | 1;
		host->said_goodbye = false;
		rbdma_session_close_queues(host);
		rbdma_session_reset_nexuses(host);
	}
	WRITE_ONCE(host->last_heard, jiffies);
	return RBDMA_OK;
}

/* The instance has said goodbye, so the next one need not wait for a lease. */
void rbdma_session_end(struct rbdma_host *host)
{
	lockdep_assert_held(&rbdma_server_lock);
	host->said_goodbye = true;
	rbdma_session_reset_nexuses(host);
}

void rbdma_session_add_queue(struct rbdma_host *host,
			     struct rbdma_server_queue *queue)
{
	/*
	 * If no host at all was connected, the fabric may have been down. The
	 * other hosts then get a whole lease to come back in.
	 */
	if (!rbdma_admitted_queues++)
		rbdma_lease_restart_all();
	kref_get(&host->ref);
	queue->host = host;
	list_add_tail(&queue->host_node, &host->queues);
	if (!host->nr_queues++ && __ratelimit(&host->queue_events))
		rbdma_event(RBDMA_NEWS("host-connected", .host = host->name),
			    "%s connected from %pISc", host->name,
			    &queue->peer);
}

/* The queue keeps its reference to the host, as its requests may outlive it. */
void rbdma_session_del_queue(struct rbdma_server_queue *queue)
{
	lockdep_assert_held(&rbdma_server_lock);
	rbdma_admitted_queues--;
	list_del(&queue->host_node);
	if (!--queue->host->nr_queues &&
	    __ratelimit(&queue->host->queue_events))
		rbdma_event(RBDMA_NEWS("host-disconnected",
				       .host = queue->host->name),
			    "%s disconnected: %s", queue->host->name,
			    rbdma_queue_strerror(queue->base.error));
}
