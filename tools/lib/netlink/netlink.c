// SPDX-License-Identifier: GPL-2.0
#include <netlink/genl/genl.h>
#include <poll.h>

#include "lib/base/file.h"
#include "lib/base/module.h"
#include "lib/netlink/netlink.h"

#define MESSAGE_SIZE 65536
#define SOCKET_BUFFER_SIZE (1 << 20)
#define DUMP_TRIES 10

static struct nl_msg *message_new(int family, int cmd, int flags)
{
	struct nl_msg *msg = must(nlmsg_alloc_size(MESSAGE_SIZE));

	must(genlmsg_put(msg, NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, flags, cmd,
			 RBDMA_GENL_VERSION));
	return msg;
}

struct nl_msg *netlink_message(const struct netlink *nl, int cmd)
{
	return message_new(nl->family, cmd, 0);
}

/*
 * An ack and the end of a dump both start with the error, and may end in an
 * extack.
 */
static int ack_error(struct nlmsghdr *header)
{
	int size = header->nlmsg_type == NLMSG_ERROR ? sizeof(struct nlmsgerr) :
						       sizeof(int);
	int err = -*(int *)nlmsg_data(header);
	struct nlattr *cause = NULL;

	if (err <= 0)
		return 0;
	if (err == EINTR)
		return fail(EINTR, "interrupted");
	if (header->nlmsg_flags & NLM_F_ACK_TLVS)
		cause = nlmsg_find_attr(header, size, NLMSGERR_ATTR_MSG);
	return fail(err, "%s", cause ? nla_get_string(cause) : strerror(err));
}

/* This never waits: it fails if nothing has arrived. */
static int receive(struct netlink *nl, unsigned char **buffer)
{
	struct pollfd ready = { nl_socket_get_fd(nl->socket), POLLIN, 0 };
	struct sockaddr_nl sender;
	int length;

	if (poll(&ready, 1, 0) <= 0)
		return fail(EIO, "netlink: no answer");
	length = nl_recv(nl->socket, &sender, buffer, NULL);
	if (length < 0)
		return fail(length == -NLE_NOMEM ? ENOBUFS : EIO, "netlink: %s",
			    nl_geterror(length));
	/* Any process can write to this socket, but only the kernel counts. */
	return sender.nl_pid ? 0 : length;
}

/* A signal cancels the command, whose own ack then tells how it ended. */
static void await_readable(struct netlink *nl)
{
	struct pollfd ready = { nl_socket_get_fd(nl->socket), POLLIN, 0 };

	while (poll(&ready, 1, -1) < 0 && errno == EINTR)
		if (nl->family > GENL_ID_CTRL)
			netlink_send(nl, netlink_message(nl, RBDMA_CMD_CANCEL));
}

static int await(struct netlink *nl, uint32_t sequence, struct replies *replies)
{
	bool torn = false;

	for (;;) {
		unsigned char *buffer __autofree = NULL;
		struct nlmsghdr *header;
		int left;

		await_readable(nl);
		left = receive(nl, &buffer);
		if (left < 0)
			return left;
		header = (struct nlmsghdr *)buffer;
		for (; nlmsg_ok(header, left);
		     header = nlmsg_next(header, &left)) {
			if (header->nlmsg_seq != sequence)
				continue;
			torn |= header->nlmsg_flags & NLM_F_DUMP_INTR;
			if (header->nlmsg_type >= NLMSG_MIN_TYPE) {
				if (replies)
					replies_add(replies, header);
			} else if (torn) {
				return fail(ERESTART,
					    "the list keeps changing");
			} else {
				return ack_error(header);
			}
		}
	}
}

static int transmit(struct netlink *nl, struct nl_msg *msg, uint32_t *sequence)
{
	int err = nl_send_auto(nl->socket, msg);

	*sequence = nlmsg_hdr(msg)->nlmsg_seq;
	nlmsg_free(msg);
	return err < 0 ? fail(EIO, "netlink: %s", nl_geterror(err)) : 0;
}

int netlink_send(struct netlink *nl, struct nl_msg *msg)
{
	uint32_t sequence;

	return transmit(nl, msg, &sequence);
}

int netlink_call(struct netlink *nl, struct nl_msg *msg,
		 struct replies *replies)
{
	uint32_t sequence;

	return transmit(nl, msg, &sequence) ?: await(nl, sequence, replies);
}

/* An upgrade leaves the loaded modules alone, and those may be from before TCP. */
int netlink_call_endpoint(struct netlink *nl, struct nl_msg *msg,
			  const struct endpoint *endpoint)
{
	int err = netlink_call(nl, msg, NULL);

	if (err != -EINVAL || endpoint_is_rdma(endpoint) ||
	    file_exists("/sys/module/rbdma_core/parameters/tcp_key_mib"))
		return err;
	error_set("the loaded modules are older, and have no TCP");
	error_hint("Reboot, or see 'rbdma unload --help'.");
	return -EOPNOTSUPP;
}

int netlink_check_key(struct netlink *nl, struct nl_msg *msg,
		      const struct key *key, bool *same)
{
	int err;

	put_bytes(msg, RBDMA_A_KEY, key, sizeof(*key));
	err = netlink_call(nl, msg, NULL);
	*same = !err;
	return err == -EKEYREJECTED ? 0 : err;
}

int netlink_dump(struct netlink *nl, int cmd, struct replies *replies)
{
	int tries = DUMP_TRIES;
	int err;

	if (!nl->socket)
		return 0;
	do {
		replies_free(replies);
		err = netlink_call(nl, message_new(nl->family, cmd, NLM_F_DUMP),
				   replies);
	} while (err == -ERESTART && --tries);
	return err == -ERESTART ? -EBUSY : err;
}

bool netlink_collect(struct netlink *nl, int cmd, struct replies *replies)
{
	for (;;) {
		unsigned char *buffer __autofree = NULL;
		int left = receive(nl, &buffer);
		struct nlmsghdr *header = (struct nlmsghdr *)buffer;

		if (left < 0)
			return left != -ENOBUFS;
		for (; nlmsg_ok(header, left);
		     header = nlmsg_next(header, &left))
			if (header->nlmsg_type == nl->family &&
			    genlmsg_hdr(header)->cmd == cmd)
				replies_add(replies, header);
	}
}

static bool module_is_live(const char *name)
{
	char *state __autofree = file_line("/sys/module/%s/initstate", name);

	return state && streq(state, "live");
}

/* The families exist only in the first network namespace. */
static int family_missing(const char *name, bool was_live)
{
	if (!was_live || !module_is_live(name))
		return fail(ENOPKG, "module %s is not loaded", name);
	error_set(
		"module %s is loaded, but out of reach from this network namespace",
		name);
	error_hint(
		"Run this on the machine itself, or in a container that shares its network.");
	return -EPERM;
}

/* Asking for a family by name would make the kernel load its module. */
static int find_family(struct netlink *nl, const char *name)
{
	bool was_live = module_is_live(name);
	const struct attrs *family;
	struct attrs groups, group;
	DECLARE_REPLIES(families);
	int err;

	nl->family = GENL_ID_CTRL;
	err = netlink_dump(nl, CTRL_CMD_GETFAMILY, &families);
	if (err)
		return err;
	family = replies_find(&families, CTRL_ATTR_FAMILY_NAME, name);
	if (!family)
		return family_missing(name, was_live);
	nl->family = nla_get_u16(family->a[CTRL_ATTR_FAMILY_ID]);
	get_nest(family, CTRL_ATTR_MCAST_GROUPS, 0, &groups);
	get_nest(&groups, 1, 0, &group);
	nl->group = (int)get_u32(&group, CTRL_ATTR_MCAST_GRP_ID);
	return 0;
}

static int connect_socket(struct nl_sock *sock, int protocol)
{
	int err = nl_connect(sock, protocol);
	int fd = nl_socket_get_fd(sock);
	int on = 1;

	if (!err)
		err = nl_socket_set_buffer_size(sock, SOCKET_BUFFER_SIZE,
						SOCKET_BUFFER_SIZE);
	if (err)
		return fail(EIO, "netlink: %s", nl_geterror(err));
	/*
	 * Without CAP_ACK, an error would echo the request, which may hold a
	 * key.
	 */
	if (setsockopt(fd, SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on)) ||
	    setsockopt(fd, SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on)))
		return fail_errno("netlink");
	return 0;
}

int netlink_open_protocol(struct netlink *nl, int protocol)
{
	nl->socket = must(nl_socket_alloc());
	return connect_socket(nl->socket, protocol);
}

int netlink_open(struct netlink *nl, const char *family)
{
	int err = netlink_open_protocol(nl, NETLINK_GENERIC) ?:
			  find_family(nl, family);

	if (err)
		netlink_close(nl);
	return err;
}

int netlink_open_loading(struct netlink *nl, const char *family)
{
	int err = netlink_open(nl, family);

	if (err == -ENOPKG)
		err = module_load(family) ?: netlink_open(nl, family);
	return err;
}

int netlink_open_if_loaded(struct netlink *nl, const char *family)
{
	int err = netlink_open(nl, family);

	return err == -ENOPKG ? 0 : err;
}

int netlink_follow_events(struct netlink *nl)
{
	DECLARE_NETLINK(now);
	int err = netlink_open_if_loaded(&now, RBDMA_CORE_GENL_NAME);

	if (err || now.family == nl->family)
		return err;
	netlink_close(nl);
	*nl = now;
	now = (struct netlink){};
	if (nl->socket)
		err = nl_socket_add_membership(nl->socket, nl->group);
	return err ? fail(EIO, "netlink: %s", nl_geterror(err)) : 0;
}

void netlink_close(struct netlink *nl)
{
	nl_socket_free(nl->socket);
	*nl = (struct netlink){};
}
