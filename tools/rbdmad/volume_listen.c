// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps a socket for volume commands on each address that the module listens on,
 * while the server has a pool. Both are taken from what is in force, so that an
 * edit of server.conf opens no port before "apply".
 */
#include <stdatomic.h>
#include <unistd.h>

#include "lib/reconcile/server.h"
#include "lib/volume/port.h"
#include "lib/volume/tls.h"
#include "rbdmad/daemon.h"

#define BACKLOG 128
#define ACCEPT_PAUSE_MS 100

struct port {
	union address address;
	int fd;
	/* The address has gone. The port's thread then frees this struct. */
	atomic_bool leave;
	struct port *next;
};

struct addresses {
	union address address[RBDMA_MAX_LISTENERS];
	size_t count;
};

static void *accept_hosts(void *arg)
{
	struct port *port = arg;

	while (!port->leave) {
		union address peer = {};
		int fd = accept4(port->fd, &peer.any,
				 &(socklen_t){ sizeof(peer) },
				 SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0)
			volume_session_start(fd, &peer);
		else
			sleep_ms(ACCEPT_PAUSE_MS);
	}
	close(port->fd);
	free(port);
	return NULL;
}

/* The address may have yet to appear, as the module's own listeners allow. */
static int open_port(struct port **ports, const union address *address)
{
	int family = address->any.sa_family, on = 1;
	int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct port *port;

	if (fd < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on)) ||
	    (family == AF_INET6 &&
	     setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on))) ||
	    bind(fd, &address->any, address_size(address)) ||
	    listen(fd, BACKLOG)) {
		int err = fail_errno("cannot listen for volume commands on %s",
				     address_text(address).s);

		close_fd(&fd);
		return err;
	}
	port = must(calloc(1, sizeof(*port)));
	port->address = *address;
	port->fd = fd;
	port->next = *ports;
	*ports = port;
	thread_start(accept_hosts, port);
	return 0;
}

static bool has_address(const struct addresses *list,
			const union address *address)
{
	for (size_t i = 0; i < list->count; i++)
		if (address_equal(&list->address[i], address))
			return true;
	return false;
}

/* A wildcard covers the other addresses of its family, and they cannot be bound. */
static void add_address(struct addresses *list, union address address)
{
	union address wildcard = { .any.sa_family = address.any.sa_family };

	address.v4.sin_port = htons(VOLUME_PORT);
	wildcard.v4.sin_port = address.v4.sin_port;
	if (!has_address(list, &address) && !has_address(list, &wildcard) &&
	    list->count < RBDMA_MAX_LISTENERS)
		list->address[list->count++] = address;
}

/* The lock waits for the command that has set LISTENERS_STAMP. */
static int find_wanted(struct addresses *wanted)
{
	int lock __autoclose = config_lock(server_side.name);
	DECLARE_REPLIES(listeners);
	DECLARE_NETLINK(nl);
	int err = lock < 0 ? lock : netlink_open(&nl, RBDMA_SERVER_GENL_NAME);

	if (!err)
		err = netlink_dump(&nl, RBDMA_SERVER_CMD_LISTEN_GET,
				   &listeners);
	for (int wildcards = 1; wildcards >= 0; wildcards--) {
		for (size_t i = 0; i < listeners.count; i++) {
			struct endpoint each = get_endpoint(&listeners.item[i]);

			if (address_is_wildcard(&each.address) == wildcards)
				add_address(wanted, each.address);
		}
	}
	return err ?: tls_load();
}

static int set_ports(struct port **ports, const struct addresses *wanted)
{
	struct addresses open = {};
	int err = 0;

	for (struct port **link = ports; *link;) {
		struct port *port = *link;

		if (has_address(wanted, &port->address)) {
			open.address[open.count++] = port->address;
			link = &port->next;
		} else {
			*link = port->next;
			shutdown(port->fd, SHUT_RDWR);
			port->leave = true;
		}
	}
	for (size_t i = 0; i < wanted->count; i++)
		if (!has_address(&open, &wanted->address[i]))
			err = open_port(ports, &wanted->address[i]) ?: err;
	return err;
}

void *volume_listen_thread(void *unused)
{
	struct addresses wanted = {};
	struct port *ports = NULL;
	struct error last = {};
	struct text seen = {};
	bool stale = true;

	upgrade_remove_ssh();
	for (;; sleep_ms(TICK_MS)) {
		struct text stamp = stamp_text(LISTENERS_STAMP);
		int err = 0;

		stale |= !streq(stamp.s, seen.s);
		seen = stamp;
		if (!is_serving() || !any_pool_is_in_force()) {
			wanted.count = 0;
			stale = true;
		} else if (stale) {
			/* A dump pins the module, so this is not done each time. */
			wanted.count = 0;
			err = find_wanted(&wanted);
			stale = err;
		}
		if (!err)
			err = set_ports(&ports, &wanted);
		if (err)
			report_once(&last);
		volume_port_report(err);
	}
	return unused;
}
