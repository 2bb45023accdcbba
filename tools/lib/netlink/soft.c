// SPDX-License-Identifier: GPL-2.0
/* Soft RoCE and soft iWARP devices, made as "rdma link add" makes them. */
#include <infiniband/verbs.h>
#include <rdma/rdma_netlink.h>

#include "lib/base/interface.h"
#include "lib/netlink/netlink.h"

#define NLDEV(cmd) RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_##cmd)
/* InfiniBand calls it the general services queue pair, or QP1. */
#define MANAGEMENT_QP 1

static struct nl_msg *soft_message(int type, int flags)
{
	return must(nlmsg_alloc_simple(type, flags));
}

static int soft_call(struct nl_msg *msg, struct replies *replies)
{
	DECLARE_NETLINK(nl);
	int err = netlink_open_protocol(&nl, NETLINK_RDMA);

	if (!err)
		return netlink_call(&nl, msg, replies);
	nlmsg_free(msg);
	return err;
}

static char *soft_device_name(const char *interface)
{
	return format(SOFT_PREFIX "%s", interface);
}

bool soft_is_needless(const struct path *path)
{
	char *device __autofree = NULL;
	char *ours __autofree = NULL;
	struct text interface;

	if (interface_of_soft_path(path, &interface))
		return false;
	device = interface_rdma_device(interface.s);
	ours = soft_device_name(interface.s);
	return device && !streq(device, ours);
}

int soft_add(const char *interface, enum soft soft, struct words *made)
{
	char *device __autofree = interface_rdma_device(interface);
	const char *type = soft == SOFT_ROCE ? "rxe" : "siw";
	struct nl_msg *msg;
	int err;

	if (device)
		return 0;
	device = soft_device_name(interface);
	msg = soft_message(NLDEV(NEWLINK), 0);
	put_string(msg, RDMA_NLDEV_ATTR_DEV_NAME, device);
	put_string(msg, RDMA_NLDEV_ATTR_LINK_TYPE, type);
	put_string(msg, RDMA_NLDEV_ATTR_NDEV_NAME, interface);
	err = soft_call(msg, NULL);
	/* rbdmad and a command may both be making this device. */
	if (err == -EEXIST || err == -ENFILE)
		return 0;
	if (!err) {
		words_add(made, interface);
		return 0;
	}
	error_prefix("cannot set up soft %s on %s",
		     soft == SOFT_ROCE ? "RoCE" : "iWARP", interface);
	error_hint("Check that this kernel has the driver: 'modinfo %s'.",
		   soft == SOFT_ROCE ? "rdma_rxe" : "siw");
	return -ENOPKG;
}

/* Sets *@index to the kernel's number for the device, or to -1 if it is absent. */
static int soft_find(const char *name, int64_t *index)
{
	DECLARE_REPLIES(devices);
	int err = soft_call(soft_message(NLDEV(GET), NLM_F_DUMP), &devices);

	*index = -1;
	for (size_t i = 0; !err && i < devices.count; i++) {
		struct nlmsghdr *device = devices.message[i];
		struct nlattr *number =
			nlmsg_find_attr(device, 0, RDMA_NLDEV_ATTR_DEV_INDEX);
		struct nlattr *its =
			nlmsg_find_attr(device, 0, RDMA_NLDEV_ATTR_DEV_NAME);

		if (number && its && !nla_strcmp(its, name))
			*index = nla_get_u32(number);
	}
	return err;
}

static int soft_delete(const char *name)
{
	struct nl_msg *msg;
	int64_t index;
	int err = soft_find(name, &index);

	if (err || index < 0)
		return err;
	msg = soft_message(NLDEV(DELLINK), 0);
	put_u32(msg, RDMA_NLDEV_ATTR_DEV_INDEX, index);
	return soft_call(msg, NULL);
}

static bool is_failed_management_qp(struct nlattr *qp)
{
	struct nlattr *number =
		nla_find(nla_data(qp), nla_len(qp), RDMA_NLDEV_ATTR_RES_LQPN);
	struct nlattr *state =
		nla_find(nla_data(qp), nla_len(qp), RDMA_NLDEV_ATTR_RES_STATE);

	return number && state && nla_get_u32(number) == MANAGEMENT_QP &&
	       nla_get_u8(state) >= IBV_QPS_SQE;
}

/*
 * Every connect and accept goes through a device's management queue pair. If soft
 * RoCE once fails to send on that, as when the carrier or the route has just gone,
 * it puts the queue pair in the error state, and nothing ever takes it out again.
 */
bool soft_is_stuck(const char *interface)
{
	char *name __autofree = soft_device_name(interface);
	struct nlattr *table, *qp;
	DECLARE_REPLIES(replies);
	struct nl_msg *msg;
	int64_t index;
	int left;

	if (soft_find(name, &index) || index < 0)
		return false;
	msg = soft_message(NLDEV(RES_QP_GET), NLM_F_DUMP);
	put_u32(msg, RDMA_NLDEV_ATTR_DEV_INDEX, index);
	soft_call(msg, &replies);

	for (size_t i = 0; i < replies.count; i++) {
		table = nlmsg_find_attr(replies.message[i], 0,
					RDMA_NLDEV_ATTR_RES_QP);
		if (!table)
			continue;
		nla_for_each_nested(qp, table, left)
			if (is_failed_management_qp(qp))
				return true;
	}
	return false;
}

void soft_remove(const char *interface)
{
	char *name __autofree = soft_device_name(interface);
	struct error cause;

	error_save(&cause);
	if (soft_delete(name))
		note("cannot remove the RDMA device %s: %s", name,
		     error_text());
	error_restore(&cause);
}
