/* SPDX-License-Identifier: GPL-2.0 */
/* A host's end of a volume command. */
#ifndef RBDMA_LIB_CALL_H
#define RBDMA_LIB_CALL_H

#include "lib/base/row.h"
#include "lib/config/host_config.h"
#include "lib/netlink/netlink.h"

/*
 * Sends @request, and waits for the reply. @live is the server as the kernel has
 * dumped it, or NULL. The caller frees *@reply, whose "rows" is an array.
 */
int call_server(const struct server *server, const struct attrs *live,
		struct json_object *request, uint32_t timeout_ms,
		struct json_object **reply);

#endif /* RBDMA_LIB_CALL_H */
