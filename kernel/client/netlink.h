/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_NETLINK_H
#define RBDMA_CLIENT_NETLINK_H

#include "common/netlink.h"
#include "common/policy.h"
#include "map.h"

extern const struct nla_policy rbdma_policies[][RBDMA_POLICY_SIZE];
extern struct genl_family rbdma_family;

int rbdma_netlink_init(void);
void rbdma_netlink_exit(void);

/* netlink_disk.c. These are called without rbdma_lock. */
int rbdma_nl_discover(struct genl_info *info, struct rbdma_connection *conn);
int rbdma_nl_map(struct genl_info *info, struct rbdma_connection *conn);
int rbdma_nl_unmap(struct genl_info *info, struct rbdma_connection *conn);
int rbdma_nl_disk_set(struct genl_info *info, struct rbdma_connection *conn);
int rbdma_nl_rescan(struct genl_info *info, struct rbdma_connection *conn);
int rbdma_nl_disk_dump(struct sk_buff *skb, struct netlink_callback *cb);
int rbdma_nl_stats_dump(struct sk_buff *skb, struct netlink_callback *cb);

#endif
