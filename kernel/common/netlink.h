/* SPDX-License-Identifier: GPL-2.0 */
/* What the host's and the server's netlink families have in common. */
#ifndef RBDMA_NETLINK_H
#define RBDMA_NETLINK_H

#include <linux/socket.h>
#include <net/genetlink.h>
#include <uapi/rbdma.h>

#define RBDMA_DEFAULT_TIMEOUT (10 * HZ)

/* @msg must be static: the ack is built after the command has returned. */
static inline int rbdma_nl_error(struct genl_info *info, int err,
				 const char *msg)
{
	info->extack->_msg = msg;
	return err;
}

u32 rbdma_nl_closed_port(unsigned long event, const void *data);
int rbdma_nl_need_admin(struct sk_buff *skb, struct genl_info *info);
int rbdma_nl_require(struct genl_info *info, struct nlattr **attrs, int type);
const char *rbdma_nl_name(struct genl_info *info, struct nlattr **attrs,
			  int type);
int rbdma_nl_check_key(struct genl_info *info, const u8 *key);
void rbdma_nl_wipe(struct genl_info *info, int type);
int rbdma_nl_addr(struct genl_info *info, int type,
		  struct sockaddr_storage *addr);
u32 rbdma_nl_u32(struct genl_info *info, int type, u32 otherwise);
long rbdma_nl_timeout(struct genl_info *info);

int rbdma_nl_put_addr(struct sk_buff *skb, int type,
		      const struct sockaddr_storage *addr);
int rbdma_nl_put_u64(struct sk_buff *skb, int type, u64 value);
int rbdma_nl_put_flag(struct sk_buff *skb, int type, bool value);
int rbdma_nl_put_text(struct sk_buff *skb, int type, const char *text);

typedef int rbdma_nl_fill_t(struct sk_buff *skb, void *object);

static inline struct sk_buff *rbdma_nl_new(void)
{
	return genlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL);
}

int rbdma_nl_unicast(const struct genl_family *family, struct sk_buff *skb,
		     u32 portid, u32 seq, u8 cmd, rbdma_nl_fill_t *fill,
		     void *object);
int rbdma_nl_dump_start(struct netlink_callback *cb);
int rbdma_nl_dump_one(const struct genl_family *family, struct sk_buff *skb,
		      struct netlink_callback *cb, rbdma_nl_fill_t *fill,
		      void *object);

int rbdma_nl_dump_all(const struct genl_family *family, struct sk_buff *skb,
		      struct netlink_callback *cb, struct mutex *lock,
		      struct xarray *objects, rbdma_nl_fill_t *fill);

bool rbdma_addr_equal(const struct sockaddr_storage *a,
		      const struct sockaddr_storage *b);
bool rbdma_addr_same_ip(const struct sockaddr_storage *a,
			const struct sockaddr_storage *b);

#endif
