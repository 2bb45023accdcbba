// SPDX-License-Identifier: GPL-2.0
/* Addresses that accept queues. They and their cards may come and go. */
#include <linux/slab.h>

#include "common/netlink.h"
#include "lease.h"
#include "queue.h"
#include "listener.h"
#include "server.h"

/*
 * How long a listener is reported as down after it could not set up a queue. A
 * rejected host tries again within 2 s, so a fault that lasts is renewed in
 * that time.
 */
#define RBDMA_REJECTING_SECONDS 10

LIST_HEAD(rbdma_listeners);

/* Orders adds and removes. It nests outside rbdma_server_lock. */
static DEFINE_MUTEX(rbdma_listener_mutex);

static void rbdma_listener_lost(struct rbdma_acceptor *acceptor)
{
	struct rbdma_listener *listener =
		container_of(acceptor, typeof(*listener), acceptor);

	WRITE_ONCE(listener->lost, true);
	mod_delayed_work(rbdma_server_wq, &listener->work, 0);
}

static const struct rbdma_acceptor_ops rbdma_listener_ops = {
	.new_queue = rbdma_server_queue_create,
	.lost = rbdma_listener_lost,
};

static void rbdma_listener_report(struct rbdma_listener *listener,
				  const struct rbdma_fault *fault)
{
	char text[RBDMA_FAULT_TEXT_SIZE];

	mutex_lock(&rbdma_server_lock);
	if (fault->err && strcmp(fault->detail, listener->fault.detail))
		rbdma_event(RBDMA_TROUBLE("listener-down"),
			    "cannot listen on %s%pISpc: %s",
			    listener->acceptor.endpoint.transport->scheme,
			    &listener->acceptor.endpoint.addr,
			    rbdma_fault_describe(fault, "", text));
	listener->fault = *fault;
	strscpy(listener->device, listener->acceptor.device,
		sizeof(listener->device));
	if (!fault->err) {
		rbdma_lease_restart_all();
		rbdma_event(RBDMA_NEWS("listener-up"),
			    "listening on %s%pISpc%s%s",
			    listener->acceptor.endpoint.transport->scheme,
			    &listener->acceptor.endpoint.addr,
			    listener->device[0] ? ", on " : "",
			    listener->device);
	}
	mutex_unlock(&rbdma_server_lock);
}

static void rbdma_listener_work(struct work_struct *work)
{
	struct rbdma_listener *listener =
		container_of(work, typeof(*listener), work.work);
	struct rbdma_acceptor *acceptor = &listener->acceptor;
	struct rbdma_fault fault = {};

	if (READ_ONCE(listener->dying))
		return;
	if (rbdma_acceptor_bound(acceptor) &&
	    (READ_ONCE(listener->lost) || rbdma_acceptor_moved(acceptor)))
		rbdma_acceptor_unbind(acceptor);
	if (!rbdma_acceptor_bound(acceptor)) {
		WRITE_ONCE(listener->lost, false);
		rbdma_acceptor_bind(acceptor, &fault);
		rbdma_listener_report(listener, &fault);
	}
	queue_delayed_work(rbdma_server_wq, &listener->work, HZ);
}

/*
 * Returns whether hosts can connect. @text has RBDMA_FAULT_TEXT_SIZE bytes, and
 * gets the reason if they cannot, or else a recent failure of the card's.
 */
bool rbdma_listener_describe(const struct rbdma_listener *listener, char *text)
{
	const struct rbdma_fault *last = &listener->queue_fault;

	lockdep_assert_held(&rbdma_server_lock);
	if (listener->fault.err) {
		rbdma_fault_describe(&listener->fault, "", text);
		return false;
	}
	if (listener->rejecting &&
	    ktime_get_seconds() - last->at <= RBDMA_REJECTING_SECONDS) {
		rbdma_fault_describe(last, "it cannot set up a queue: ", text);
		return false;
	}
	rbdma_fault_describe_recent(last, text);
	return true;
}

static struct rbdma_listener *
rbdma_listener_find(const struct rbdma_endpoint *endpoint)
{
	struct rbdma_listener *listener;

	lockdep_assert_held(&rbdma_server_lock);
	list_for_each_entry(listener, &rbdma_listeners, node)
		if (rbdma_endpoint_equal(&listener->acceptor.endpoint,
					 endpoint))
			return listener;
	return NULL;
}

void rbdma_listener_queue_started(const struct rbdma_endpoint *endpoint)
{
	struct rbdma_listener *listener;

	mutex_lock(&rbdma_server_lock);
	listener = rbdma_listener_find(endpoint);
	if (listener)
		listener->rejecting = false;
	mutex_unlock(&rbdma_server_lock);
}

void rbdma_listener_queue_failed(const struct rbdma_endpoint *endpoint,
				 const struct rbdma_fault *fault, bool in_setup)
{
	struct rbdma_listener *listener;

	mutex_lock(&rbdma_server_lock);
	listener = rbdma_listener_find(endpoint);
	if (listener) {
		listener->queue_fault = *fault;
		listener->rejecting = in_setup;
	}
	mutex_unlock(&rbdma_server_lock);
}

static void rbdma_listener_free(struct rbdma_listener *listener)
{
	mutex_lock(&rbdma_server_lock);
	list_del(&listener->node);
	mutex_unlock(&rbdma_server_lock);

	/*
	 * The work item binds the acceptor, and the acceptor queues the work
	 * item, so each can restart the other. First the work item is ended,
	 * and told to do nothing more. Then the acceptor is unbound. Last, the
	 * work item is cancelled again, in case the acceptor has queued it
	 * meanwhile.
	 */
	WRITE_ONCE(listener->dying, true);
	cancel_delayed_work_sync(&listener->work);
	rbdma_acceptor_unbind(&listener->acceptor);
	cancel_delayed_work_sync(&listener->work);
	kfree(listener);
}

/*
 * With @wait, an address that cannot be bound is tried every second. Without,
 * that is an error, and the RBDMA_FAULT_TEXT_SIZE bytes at @why describe it.
 */
int rbdma_listener_add(const struct rbdma_endpoint *endpoint, bool wait,
		       char *why)
{
	struct rbdma_listener *listener;
	unsigned int count = 0;
	int err = 0;

	mutex_lock(&rbdma_listener_mutex);
	list_for_each_entry(listener, &rbdma_listeners, node) {
		if (rbdma_endpoint_equal(&listener->acceptor.endpoint,
					 endpoint))
			goto out;
		count++;
	}
	err = -ERANGE;
	if (count >= RBDMA_MAX_LISTENERS)
		goto out;
	err = -ENOMEM;
	listener = kzalloc(sizeof(*listener), GFP_KERNEL);
	if (!listener)
		goto out;
	listener->acceptor.ops = &rbdma_listener_ops;
	listener->acceptor.endpoint = *endpoint;
	INIT_DELAYED_WORK(&listener->work, rbdma_listener_work);
	mutex_lock(&rbdma_server_lock);
	list_add_tail(&listener->node, &rbdma_listeners);
	mutex_unlock(&rbdma_server_lock);

	queue_delayed_work(rbdma_server_wq, &listener->work, 0);
	flush_delayed_work(&listener->work);
	mutex_lock(&rbdma_server_lock);
	err = wait ? 0 : listener->fault.err;
	if (err)
		rbdma_listener_describe(listener, why);
	mutex_unlock(&rbdma_server_lock);
	if (err)
		rbdma_listener_free(listener);
out:
	mutex_unlock(&rbdma_listener_mutex);
	return err;
}

/* A NULL @endpoint matches all. */
void rbdma_listener_del(const struct rbdma_endpoint *endpoint)
{
	struct rbdma_listener *listener, *next;

	mutex_lock(&rbdma_listener_mutex);
	list_for_each_entry_safe(listener, next, &rbdma_listeners, node)
		if (!endpoint ||
		    rbdma_endpoint_equal(&listener->acceptor.endpoint,
					 endpoint))
			rbdma_listener_free(listener);
	mutex_unlock(&rbdma_listener_mutex);
}
