/* SPDX-License-Identifier: GPL-2.0 */
/* What the netlink*.c files share. Nothing below them includes this. */
#ifndef RBDMA_SERVER_NETLINK_H
#define RBDMA_SERVER_NETLINK_H

#include "common/netlink.h"
#include "common/policy.h"

struct rbdma_export;
struct rbdma_writers;

/* netlink.c */
extern struct genl_family rbdma_server_family;
int rbdma_server_netlink_init(void);
void rbdma_server_netlink_exit(void);

/* netlink_policy.c */
extern const struct nla_policy rbdma_server_policies[][RBDMA_POLICY_SIZE];

/* netlink_host.c */
int rbdma_nl_host_set(struct genl_info *info);
int rbdma_nl_host_del(struct genl_info *info);
int rbdma_nl_host_key_check(struct genl_info *info);
int rbdma_nl_host_dump(struct sk_buff *skb, struct netlink_callback *cb);

/* netlink_writer.c */
int rbdma_nl_record_stored(struct genl_info *info);
int rbdma_nl_grant(struct genl_info *info);
int rbdma_nl_fence(struct genl_info *info);

/* netlink_export.c */
struct rbdma_export *rbdma_nl_export_find(struct genl_info *info);
int rbdma_nl_export_set(struct genl_info *info);
int rbdma_nl_export_del(struct genl_info *info);
int rbdma_nl_export_release(struct genl_info *info);

/* netlink_export_get.c */
int rbdma_nl_export_dump(struct sk_buff *skb, struct netlink_callback *cb);

/* netlink_stats.c */
int rbdma_nl_nexus_stats_dump(struct sk_buff *skb, struct netlink_callback *cb);

/* netlink_daemon.c */
bool rbdma_daemon_present(void);
void rbdma_daemon_store(struct rbdma_export *export);
bool rbdma_daemon_can_commit(void);
void rbdma_daemon_commit(struct rbdma_export *export, bool urgent);
void rbdma_daemon_forget(u32 portid);
void rbdma_daemon_exit(void);
int rbdma_nl_need_daemon(struct genl_info *info);
int rbdma_nl_daemon_attach(struct sk_buff *skb, struct genl_info *info);
int rbdma_nl_committed(struct sk_buff *skb, struct genl_info *info);

/* netlink_record.c */
int rbdma_nl_record_parse(struct genl_info *info, struct rbdma_writers *record);
int rbdma_nl_record_bar(struct genl_info *info, struct rbdma_export *export);
int rbdma_nl_record_put(struct sk_buff *skb, int type,
			struct rbdma_export *export);

/* netlink_wait.c */
int rbdma_nl_export_wait(struct genl_info *info, struct rbdma_export *export);
int rbdma_nl_fence_wait(struct genl_info *info, const char *host,
			const char *export);

#endif
