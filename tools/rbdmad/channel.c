// SPDX-License-Identifier: GPL-2.0
/*
 * A socket on which the kernel sends requests to one of our threads. The server's
 * thread attaches a new one whenever the module has been loaded anew, and passes
 * it to that thread through a pipe.
 */
#include <fcntl.h>
#include <unistd.h>

#include "rbdmad/daemon.h"

int channel_init(struct channel *channel)
{
	return pipe2(channel->pipe, O_CLOEXEC) ?
		       fail_errno("cannot make a pipe") :
		       0;
}

int channel_attach(const struct channel *channel, int cmd)
{
	struct netlink nl;
	int err = netlink_open(&nl, RBDMA_SERVER_GENL_NAME);

	if (err)
		return err;
	err = netlink_call(&nl, netlink_message(&nl, cmd), NULL);
	if (!err && write(channel->pipe[1], &nl, sizeof(nl)) != sizeof(nl))
		err = fail_errno("cannot write to a pipe");
	if (err)
		netlink_close(&nl);
	return err;
}

void channel_watch(const struct channel *channel, struct pollfd *fds)
{
	const struct nl_sock *socket = channel->nl.socket;

	fds[CHANNEL_REQUESTS] =
		(struct pollfd){ socket ? nl_socket_get_fd(socket) : -1, POLLIN,
				 0 };
	fds[CHANNEL_SOCKET] = (struct pollfd){ channel->pipe[0], POLLIN, 0 };
}

void channel_take_socket(struct channel *channel)
{
	struct netlink next;

	if (read(channel->pipe[0], &next, sizeof(next)) != sizeof(next))
		return;
	netlink_close(&channel->nl);
	channel->nl = next;
}
