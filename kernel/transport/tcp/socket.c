// SPDX-License-Identifier: GPL-2.0
/* Makes and closes sockets, and turns their errors into a queue's fault. */
#include <linux/in6.h>
#include <net/sock.h>

#include "transport/tcp/tcp.h"

/*
 * Fills in @fault for @err from a call on a socket, and returns its class. The
 * classes that rbdma_queue_strerror() words for RDMA devices are avoided.
 */
int rbdma_tcp_set_fault(struct rbdma_fault *fault, const char *call, int err)
{
	int class;

	switch (err) {
	case -EADDRNOTAVAIL:
		class = -ENXIO;
		break;
	case -EHOSTDOWN:
	case -EHOSTUNREACH:
	case -ENETDOWN:
	case -ENETUNREACH:
		class = -ENETUNREACH;
		break;
	case -ECONNABORTED:
	case -ENOTCONN:
	case -EPIPE:
		class = -ECONNRESET;
		break;
	case -ENOBUFS:
		class = -ENOMEM;
		break;
	case -EADDRINUSE:
	case -ECONNREFUSED:
	case -ECONNRESET:
	case -ENOMEM:
	case -ETIMEDOUT:
		class = err;
		break;
	default:
		class = -ENOTSOCK;
	}
	return rbdma_fault_set(fault, class, "%s failed with %pe", call,
			       ERR_PTR(err));
}

/* The record layer gives these for a bad tag, length, version and record type. */
static bool rbdma_tcp_is_bad_record(struct rbdma_tcp_queue *tq, int err)
{
	return tq->queue->transport->encrypts && READ_ONCE(tq->open) &&
	       (err == -EBADMSG || err == -EMSGSIZE || err == -EINVAL ||
		err == -EIO);
}

/* Fails the queue if @call has returned an error. Returns 0 or its class. */
int rbdma_tcp_check(struct rbdma_tcp_queue *tq, const char *call, int err)
{
	struct rbdma_fault fault;
	int class;

	if (likely(!err))
		return 0;
	class = rbdma_tcp_set_fault(&fault, call, err);
	if (rbdma_tcp_is_bad_record(tq, err))
		class = -EBADMSG;
	return rbdma_queue_fail_with(tq->queue, class, "%s", fault.detail);
}

int rbdma_tcp_set_option(struct socket *sock, int level, int name,
			 const void *value, unsigned int size)
{
	return sock->ops->setsockopt(sock, level, name,
				     KERNEL_SOCKPTR((void *)value), size);
}

/* Makes a socket of the family of @addr. */
int rbdma_tcp_create(const struct sockaddr_storage *addr, struct socket **sock)
{
	return sock_create_kern(&init_net, addr->ss_family, SOCK_STREAM,
				IPPROTO_TCP, sock);
}

/*
 * Kernels differ in the type of the address that these two calls take, so it is
 * passed as a pointer to void.
 */
int rbdma_tcp_bind(struct socket *sock, const struct sockaddr_storage *addr)
{
	return kernel_bind(sock, (void *)addr, sizeof(*addr));
}

/* Starts to connect. A failure shows later, as an error of the first receive. */
int rbdma_tcp_dial(struct socket *sock, const struct sockaddr_storage *addr)
{
	int err = kernel_connect(sock, (void *)addr, sizeof(*addr), O_NONBLOCK);

	return err == -EINPROGRESS ? 0 : err;
}

/*
 * Sends a message of the handshake. Those are small, so a new socket has room for
 * them unless memory has run out.
 */
int rbdma_tcp_send_whole(struct socket *sock, u8 type, const void *body,
			 u32 length)
{
	struct msghdr msg = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	struct rbdma_header header = { .type = type, .length = length };
	struct rbdma_wire_header wire;
	struct kvec vecs[] = { { &wire, sizeof(wire) },
			       { (void *)body, length } };
	int total = sizeof(wire) + length, sent;

	rbdma_header_encode(&wire, &header);
	sent = kernel_sendmsg(sock, &msg, vecs, ARRAY_SIZE(vecs), total);
	if (sent == total)
		return 0;
	return sent >= 0 || sent == -EAGAIN ? -ENOMEM : sent;
}

/* The host cannot see our log, so it is told the reason. */
void rbdma_tcp_reject(struct socket *sock, const char *reason)
{
	struct rbdma_wire_reject wire;

	rbdma_reject_encode(&wire, reason);
	rbdma_tcp_send_whole(sock, RBDMA_MSG_REJECT, &wire, sizeof(wire));
}

/*
 * Closes a socket with a reset. After an orderly close the kernel would go on
 * sending what is left in it, for minutes, and would hold our pages for that.
 */
void rbdma_tcp_abort(struct socket *sock)
{
	struct sock *sk = sock->sk;

	sock_hold(sk);
	sock_no_linger(sk);
	sock_release(sock);
	/*
	 * This has to wait until the socket is closed. Before that, its backlog may
	 * have a packet from the reserves, and without the flag that is a BUG().
	 */
	if (sock_flag(sk, SOCK_MEMALLOC)) {
		lock_sock(sk);
		sk_clear_memalloc(sk);
		release_sock(sk);
	}
	sock_put(sk);
}
