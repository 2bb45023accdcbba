// SPDX-License-Identifier: GPL-2.0
/*
 * A server's listening sockets. Each connection becomes a queue at once, before it
 * has sent anything, so the owner's limits on unauthenticated queues cover it.
 */
#include <linux/slab.h>
#include <net/ipv6.h>
#include <net/sock.h>

#include "compat.h"
#include "transport/acceptor.h"
#include "transport/tcp/tcp.h"

#define RBDMA_TCP_BACKLOG 128

/* The priv of a struct rbdma_acceptor. */
struct rbdma_tcp_listener {
	struct rbdma_acceptor *acceptor;
	struct socket *sock;
	struct wait_queue_entry wait;
	struct work_struct work;
};

static void rbdma_tcp_new_queue(struct rbdma_acceptor *acceptor,
				struct socket *sock)
{
	const char *why = rbdma_queue_strerror(-ENOMEM);
	struct sockaddr_storage peer = {};
	struct rbdma_queue *queue = NULL;
	struct rbdma_tcp_queue *tq;

	/* Once the owner has made a queue, nothing may fail any more. */
	tq = kzalloc(sizeof(*tq), GFP_NOIO);
	if (tq && kernel_getpeername(sock, (struct sockaddr *)&peer) >= 0)
		queue = acceptor->ops->new_queue(acceptor, &peer, NUMA_NO_NODE,
						 &why);
	if (!queue) {
		kfree(tq);
		rbdma_tcp_reject(sock, why);
		rbdma_tcp_abort(sock);
		return;
	}

	rbdma_tcp_init_queue(tq, queue, RBDMA_SIDE_SERVER);
	tq->sock = sock;
	queue->ops->event(queue);
}

/* It accepts one connection in each run, so that a flood cannot hold up a cancel. */
static void rbdma_tcp_accept_work(struct work_struct *work)
{
	struct rbdma_tcp_listener *listener =
		container_of(work, typeof(*listener), work);
	struct socket *sock;

	if (kernel_accept(listener->sock, &sock, O_NONBLOCK) < 0)
		return;
	rbdma_tcp_new_queue(listener->acceptor, sock);
	queue_work(system_dfl_wq, work);
}

static int rbdma_tcp_listener_wake(struct wait_queue_entry *wait,
				   unsigned int mode, int sync, void *key)
{
	struct rbdma_tcp_listener *listener =
		container_of(wait, typeof(*listener), wait);

	queue_work(system_dfl_wq, &listener->work);
	return 0;
}

static int rbdma_tcp_bind_and_listen(struct socket *sock,
				     const struct sockaddr_storage *addr,
				     const char **call)
{
	const int on = 1;
	int err = 0;

	/* The queues of the last listener on this address may still be open. */
	sock_set_reuseaddr(sock->sk);
	/* Without this, a listener on :: would keep out one on 0.0.0.0. */
	if (addr->ss_family == AF_INET6)
		err = rbdma_tcp_set_option(sock, SOL_IPV6, IPV6_V6ONLY, &on,
					   sizeof(on));
	if (!err) {
		*call = "bind";
		err = rbdma_tcp_bind(sock, addr);
	}
	if (!err) {
		*call = "listen";
		err = kernel_listen(sock, RBDMA_TCP_BACKLOG);
	}
	return err;
}

int rbdma_tcp_listen(struct rbdma_acceptor *acceptor, struct rbdma_fault *fault)
{
	const struct sockaddr_storage *addr = &acceptor->endpoint.addr;
	struct rbdma_tcp_listener *listener;
	const char *call = "socket";
	int err;

	listener = kzalloc(sizeof(*listener), GFP_KERNEL);
	if (!listener)
		return rbdma_tcp_set_fault(fault, call, -ENOMEM);
	err = rbdma_tcp_create(addr, &listener->sock);
	if (err)
		goto err_free;
	err = rbdma_tcp_bind_and_listen(listener->sock, addr, &call);
	if (err)
		goto err_release;

	listener->acceptor = acceptor;
	acceptor->priv = listener;
	INIT_WORK(&listener->work, rbdma_tcp_accept_work);
	init_waitqueue_func_entry(&listener->wait, rbdma_tcp_listener_wake);
	add_wait_queue(&listener->sock->wq.wait, &listener->wait);
	queue_work(system_dfl_wq, &listener->work);
	return 0;

err_release:
	sock_release(listener->sock);
err_free:
	kfree(listener);
	return rbdma_tcp_set_fault(fault, call, err);
}

/*
 * A socket stays bound when its address is taken away, and works again when that
 * is back on any interface. But meanwhile the listener has to be reported as down,
 * so this asks whether a spare socket could be bound.
 */
bool rbdma_tcp_moved(struct rbdma_acceptor *acceptor)
{
	struct rbdma_tcp_listener *listener = acceptor->priv;
	struct sockaddr_storage addr = acceptor->endpoint.addr;
	struct socket *sock;
	int err;

	/* An accept that has failed for want of memory gets no second wakeup. */
	queue_work(system_dfl_wq, &listener->work);

	if (rbdma_tcp_create(&addr, &sock))
		return false;
	/* Any free port will do. IPv4 has its port in the same place. */
	((struct sockaddr_in6 *)&addr)->sin6_port = 0;
	err = rbdma_tcp_bind(sock, &addr);
	sock_release(sock);
	return err == -EADDRNOTAVAIL;
}

void rbdma_tcp_unlisten(struct rbdma_acceptor *acceptor)
{
	struct rbdma_tcp_listener *listener = acceptor->priv;

	remove_wait_queue(&listener->sock->wq.wait, &listener->wait);
	cancel_work_sync(&listener->work);
	sock_release(listener->sock);
	kfree(listener);
}
