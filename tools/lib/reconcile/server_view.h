/* SPDX-License-Identifier: GPL-2.0 */
/* What a server's kernel has, beside what is stored. */
#ifndef RBDMA_LIB_SERVER_VIEW_H
#define RBDMA_LIB_SERVER_VIEW_H

#include "lib/config/server_config.h"
#include "lib/netlink/netlink.h"

struct server_view {
	struct server_config config;
	struct replies module, listeners, hosts, exports;
};

#define DECLARE_SERVER_VIEW(name) \
	struct server_view name __cleanup(server_view_free) = {}

/*
 * It needs no privilege, and loads no module. If only the config is at fault,
 * the kernel's part is there all the same.
 */
int server_view_take(struct server_view *view);
/* Only the kernel's part. */
int server_view_dump(struct server_view *view, struct netlink *nl);
void server_view_free(struct server_view *view);

#endif /* RBDMA_LIB_SERVER_VIEW_H */
