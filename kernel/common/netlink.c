// SPDX-License-Identifier: GPL-2.0
#include <linux/in.h>
#include <linux/in6.h>
#include <net/ipv6.h>

#include "common/key.h"
#include "common/name.h"
#include "common/netlink.h"

/*
 * Takes the arguments of a netlink notifier. Returns the port of the generic
 * netlink socket that has closed, or 0 for any other event.
 */
u32 rbdma_nl_closed_port(unsigned long event, const void *data)
{
	const struct netlink_notify *notify = data;

	if (event == NETLINK_URELEASE && notify->protocol == NETLINK_GENERIC &&
	    net_eq(notify->net, &init_net))
		return notify->portid;
	return 0;
}
EXPORT_SYMBOL_GPL(rbdma_nl_closed_port);

/*
 * Checks for CAP_SYS_ADMIN. GENL_ADMIN_PERM would ask only for CAP_NET_ADMIN,
 * which must not be enough to get at a disk.
 */
int rbdma_nl_need_admin(struct sk_buff *skb, struct genl_info *info)
{
	if (netlink_capable(skb, CAP_SYS_ADMIN))
		return 0;
	return rbdma_nl_error(info, -EPERM, "this needs CAP_SYS_ADMIN");
}
EXPORT_SYMBOL_GPL(rbdma_nl_need_admin);

int rbdma_nl_require(struct genl_info *info, struct nlattr **attrs, int type)
{
	if (attrs[type])
		return 0;
	NL_SET_ERR_ATTR_MISS(info->extack, NULL, type);
	return rbdma_nl_error(info, -EINVAL, "a needed attribute is missing");
}
EXPORT_SYMBOL_GPL(rbdma_nl_require);

/* Returns NULL, with the extack set, if the name is missing or bad. */
const char *rbdma_nl_name(struct genl_info *info, struct nlattr **attrs,
			  int type)
{
	if (rbdma_nl_require(info, attrs, type))
		return NULL;
	if (rbdma_name_valid(nla_data(attrs[type])))
		return nla_data(attrs[type]);
	NL_SET_ERR_MSG_ATTR(info->extack, attrs[type],
			    "a name is a letter or digit, then those or ._-");
	return NULL;
}
EXPORT_SYMBOL_GPL(rbdma_nl_name);

/* @key is the one in force, or NULL if there is none. */
int rbdma_nl_check_key(struct genl_info *info, const u8 *key)
{
	int err = rbdma_nl_require(info, info->attrs, RBDMA_A_KEY);

	if (!err && !rbdma_key_equal(nla_data(info->attrs[RBDMA_A_KEY]), key))
		err = rbdma_nl_error(info, -EKEYREJECTED,
				     "that key is not in force");
	rbdma_nl_wipe(info, RBDMA_A_KEY);
	return err;
}
EXPORT_SYMBOL_GPL(rbdma_nl_check_key);

void rbdma_nl_wipe(struct genl_info *info, int type)
{
	struct nlattr *attr = info->attrs[type];

	if (attr)
		memzero_explicit(nla_data(attr), nla_len(attr));
}
EXPORT_SYMBOL_GPL(rbdma_nl_wipe);

/* Copies only the fields that count, so that addresses compare as bytes. */
int rbdma_nl_addr(struct genl_info *info, int type,
		  struct sockaddr_storage *addr)
{
	struct sockaddr_in6 *in6 = (struct sockaddr_in6 *)addr;
	const struct nlattr *attr = info->attrs[type];
	const struct sockaddr *given;

	if (rbdma_nl_require(info, info->attrs, type))
		return -EINVAL;
	given = nla_data(attr);
	memset(addr, 0, sizeof(*addr));
	if (given->sa_family == AF_INET) {
		memcpy(addr, nla_data(attr),
		       offsetofend(struct sockaddr_in, sin_addr));
	} else if (given->sa_family == AF_INET6 &&
		   nla_len(attr) >= (int)sizeof(*in6)) {
		memcpy(in6, nla_data(attr), sizeof(*in6));
		in6->sin6_flowinfo = 0;
	} else {
		return rbdma_nl_error(info, -EINVAL,
				      "the address is neither IPv4 nor IPv6");
	}
	if (type == RBDMA_A_SRC_ADDR)
		in6->sin6_port = 0; /* sin_port is in the same place */
	else if (!in6->sin6_port)
		in6->sin6_port = htons(RBDMA_DEFAULT_PORT);
	return 0;
}
EXPORT_SYMBOL_GPL(rbdma_nl_addr);

bool rbdma_addr_equal(const struct sockaddr_storage *a,
		      const struct sockaddr_storage *b)
{
	return !memcmp(a, b, sizeof(*a));
}
EXPORT_SYMBOL_GPL(rbdma_addr_equal);

/* Compares two IPv4 or IPv6 addresses, without their ports. */
bool rbdma_addr_same_ip(const struct sockaddr_storage *a,
			const struct sockaddr_storage *b)
{
	const struct sockaddr_in6 *a6 = (const void *)a, *b6 = (const void *)b;
	const struct sockaddr_in *a4 = (const void *)a, *b4 = (const void *)b;

	if (a->ss_family != b->ss_family)
		return false;
	if (a->ss_family == AF_INET)
		return a4->sin_addr.s_addr == b4->sin_addr.s_addr;
	return ipv6_addr_equal(&a6->sin6_addr, &b6->sin6_addr);
}
EXPORT_SYMBOL_GPL(rbdma_addr_same_ip);

u32 rbdma_nl_u32(struct genl_info *info, int type, u32 otherwise)
{
	return info->attrs[type] ? nla_get_u32(info->attrs[type]) : otherwise;
}
EXPORT_SYMBOL_GPL(rbdma_nl_u32);

/* Returns the request's timeout, in jiffies. */
long rbdma_nl_timeout(struct genl_info *info)
{
	u32 ms = rbdma_nl_u32(info, RBDMA_A_TIMEOUT_MS,
			      jiffies_to_msecs(RBDMA_DEFAULT_TIMEOUT));

	return msecs_to_jiffies(ms);
}
EXPORT_SYMBOL_GPL(rbdma_nl_timeout);

int rbdma_nl_put_addr(struct sk_buff *skb, int type,
		      const struct sockaddr_storage *addr)
{
	int size = addr->ss_family == AF_INET ? sizeof(struct sockaddr_in) :
						sizeof(struct sockaddr_in6);

	return nla_put(skb, type, size, addr);
}
EXPORT_SYMBOL_GPL(rbdma_nl_put_addr);

int rbdma_nl_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, RBDMA_A_PAD);
}
EXPORT_SYMBOL_GPL(rbdma_nl_put_u64);

int rbdma_nl_put_flag(struct sk_buff *skb, int type, bool value)
{
	return value ? nla_put_flag(skb, type) : 0;
}
EXPORT_SYMBOL_GPL(rbdma_nl_put_flag);

/* Leaves out a string that is NULL or empty. */
int rbdma_nl_put_text(struct sk_buff *skb, int type, const char *text)
{
	return text && *text ? nla_put_string(skb, type, text) : 0;
}
EXPORT_SYMBOL_GPL(rbdma_nl_put_text);

static int rbdma_nl_finish(struct sk_buff *skb, void *header,
			   rbdma_nl_fill_t *fill, void *object)
{
	if (!header)
		return -EMSGSIZE;
	if (fill(skb, object)) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

/* Consumes @skb, which is whatever rbdma_nl_new() returned. */
int rbdma_nl_unicast(const struct genl_family *family, struct sk_buff *skb,
		     u32 portid, u32 seq, u8 cmd, rbdma_nl_fill_t *fill,
		     void *object)
{
	int err;

	if (!skb)
		return -ENOMEM;
	err = rbdma_nl_finish(skb,
			      genlmsg_put(skb, portid, seq, family, 0, cmd),
			      fill, object);
	if (err) {
		nlmsg_free(skb);
		return err;
	}
	return genlmsg_unicast(&init_net, skb, portid);
}
EXPORT_SYMBOL_GPL(rbdma_nl_unicast);

/* Makes room for large objects, such as an export with all hosts and two records. */
int rbdma_nl_dump_start(struct netlink_callback *cb)
{
	cb->min_dump_alloc = SZ_32K - SZ_1K;
	return 0;
}
EXPORT_SYMBOL_GPL(rbdma_nl_dump_start);

int rbdma_nl_dump_one(const struct genl_family *family, struct sk_buff *skb,
		      struct netlink_callback *cb, rbdma_nl_fill_t *fill,
		      void *object)
{
	const struct genlmsghdr *request = nlmsg_data(cb->nlh);
	void *header = genlmsg_put(skb, NETLINK_CB(cb->skb).portid,
				   cb->nlh->nlmsg_seq, family, NLM_F_MULTI,
				   request->cmd);

	return rbdma_nl_finish(skb, header, fill, object);
}
EXPORT_SYMBOL_GPL(rbdma_nl_dump_one);

/* Dumps each of @objects, which @lock guards. */
int rbdma_nl_dump_all(const struct genl_family *family, struct sk_buff *skb,
		      struct netlink_callback *cb, struct mutex *lock,
		      struct xarray *objects, rbdma_nl_fill_t *fill)
{
	unsigned long index;
	void *object;
	int err = 0;

	mutex_lock(lock);
	xa_for_each_start(objects, index, object, cb->args[0]) {
		err = rbdma_nl_dump_one(family, skb, cb, fill, object);
		if (err)
			break;
		cb->args[0] = index + 1;
	}
	mutex_unlock(lock);
	return skb->len ?: err;
}
EXPORT_SYMBOL_GPL(rbdma_nl_dump_all);
