// SPDX-License-Identifier: GPL-2.0
/* Addresses that accept queues. They and their cards may come and go. */
#include <linux/slab.h>

#include "common/netlink.h"
#include "host.h"
#include "queue.h"
#include "listener.h"
#include "main.h"

#define RBDMA_LISTEN_BACKLOG 128
/* A host that is rejected tries again within 2 s. */
#define RBDMA_REJECTING_SECONDS 10

LIST_HEAD(rbdma_listeners);

/* Orders adds and removes. It nests outside rbdma_server_lock. */
static DEFINE_MUTEX(rbdma_listener_mutex);

static int rbdma_listener_event(struct rdma_cm_id *id,
				struct rdma_cm_event *event)
{
	struct rbdma_listener *listener = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return rbdma_server_queue_request(id, event, &listener->addr);
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL ||
	    event->event == RDMA_CM_EVENT_ADDR_CHANGE) {
		WRITE_ONCE(listener->lost, true);
		mod_delayed_work(rbdma_server_wq, &listener->work, 0);
	}
	return 0;
}

static int rbdma_listener_ignore_event(struct rdma_cm_id *id,
				       struct rdma_cm_event *event)
{
	return 0;
}

/*
 * Whether the address has left the port that the listener is bound to. The
 * connection manager says so only when a bond fails over and also changes its
 * MAC address, and even then it may be too early to bind again. So this asks it
 * where the address is now, by binding a spare id.
 */
static bool rbdma_listener_moved(struct rbdma_listener *listener)
{
	struct sockaddr_storage addr = listener->addr;
	struct rdma_cm_id *id, *bound = listener->cm_id;
	bool moved;
	int err;

	/* A wildcard address listens on every device. */
	if (!bound->device)
		return false;
	id = rdma_create_id(&init_net, rbdma_listener_ignore_event, NULL,
			    RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return false;
	/* Any free port will do. IPv4 has it in the same place. */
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

static void rbdma_listener_bind(struct rbdma_listener *listener,
				struct rbdma_fault *fault)
{
	const char *admin_req = "rdma_set_afonly";
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(&init_net, rbdma_listener_event, listener,
			    RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id)) {
		rbdma_fault_set_cm_call(fault, "rdma_create_id", PTR_ERR(id));
		return;
	}
	/* Lets 0.0.0.0 and :: both be listened on. */
	err = rdma_set_afonly(id, 1);
	if (!err) {
		admin_req = "rdma_bind_addr";
		err = rdma_bind_addr(id, (struct sockaddr *)&listener->addr);
	}
	if (!err) {
		admin_req = "rdma_listen";
		err = rdma_listen(id, RBDMA_LISTEN_BACKLOG);
	}
	if (err) {
		rbdma_fault_set_cm_call(fault, admin_req, err);
		rdma_destroy_id(id);
		return;
	}
	listener->cm_id = id;
}

static void rbdma_listener_report(struct rbdma_listener *listener,
				  const struct rbdma_fault *fault)
{
	struct ib_device *dev = fault->err ? NULL : listener->cm_id->device;
	char text[RBDMA_FAULT_TEXT_SIZE];

	mutex_lock(&rbdma_server_lock);
	if (fault->err && strcmp(fault->detail, listener->fault.detail))
		rbdma_event(RBDMA_TROUBLE("listener-down"),
			    "cannot listen on %pISpc: %s", &listener->addr,
			    rbdma_fault_describe(fault, "", text));
	listener->fault = *fault;
	strscpy(listener->device, dev ? dev_name(&dev->dev) : "",
		sizeof(listener->device));
	if (!fault->err) {
		rbdma_host_restart_leases();
		rbdma_event(RBDMA_NEWS("listener-up"),
			    "listening on %pISpc%s%s", &listener->addr,
			    dev ? ", on " : "", listener->device);
	}
	mutex_unlock(&rbdma_server_lock);
}

static void rbdma_listener_work(struct work_struct *work)
{
	struct rbdma_listener *listener =
		container_of(work, typeof(*listener), work.work);
	struct rbdma_fault fault = {};

	if (READ_ONCE(listener->dying))
		return;
	if (listener->cm_id &&
	    (READ_ONCE(listener->lost) || rbdma_listener_moved(listener))) {
		rdma_destroy_id(listener->cm_id);
		listener->cm_id = NULL;
	}
	if (!listener->cm_id) {
		WRITE_ONCE(listener->lost, false);
		rbdma_listener_bind(listener, &fault);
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
rbdma_listener_find(const struct sockaddr_storage *addr)
{
	struct rbdma_listener *listener;

	lockdep_assert_held(&rbdma_server_lock);
	list_for_each_entry(listener, &rbdma_listeners, node)
		if (rbdma_addr_equal(&listener->addr, addr))
			return listener;
	return NULL;
}

void rbdma_listener_queue_started(const struct sockaddr_storage *addr)
{
	struct rbdma_listener *listener;

	mutex_lock(&rbdma_server_lock);
	listener = rbdma_listener_find(addr);
	if (listener)
		listener->rejecting = false;
	mutex_unlock(&rbdma_server_lock);
}

void rbdma_listener_queue_failed(const struct sockaddr_storage *addr,
				 const struct rbdma_fault *fault, bool in_setup)
{
	struct rbdma_listener *listener;

	mutex_lock(&rbdma_server_lock);
	listener = rbdma_listener_find(addr);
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

	/* The work and the cm_id each revive the other; this ends both. */
	WRITE_ONCE(listener->dying, true);
	cancel_delayed_work_sync(&listener->work);
	if (listener->cm_id)
		rdma_destroy_id(listener->cm_id);
	cancel_delayed_work_sync(&listener->work);
	kfree(listener);
}

/*
 * With @wait, an address that cannot be bound is tried every second. Without,
 * that is an error, and the RBDMA_FAULT_TEXT_SIZE bytes at @why describe it.
 */
int rbdma_listener_add(const struct sockaddr_storage *addr, bool wait,
		       char *why)
{
	struct rbdma_listener *listener;
	unsigned int count = 0;
	int err = 0;

	mutex_lock(&rbdma_listener_mutex);
	list_for_each_entry(listener, &rbdma_listeners, node) {
		if (rbdma_addr_equal(&listener->addr, addr))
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
	listener->addr = *addr;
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

/* A NULL @addr matches all. */
void rbdma_listener_del(const struct sockaddr_storage *addr)
{
	struct rbdma_listener *listener, *next;

	mutex_lock(&rbdma_listener_mutex);
	list_for_each_entry_safe(listener, next, &rbdma_listeners, node)
		if (!addr || rbdma_addr_equal(&listener->addr, addr))
			rbdma_listener_free(listener);
	mutex_unlock(&rbdma_listener_mutex);
}
