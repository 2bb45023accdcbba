/* SPDX-License-Identifier: GPL-2.0 */
/* A host's end of a volume command. */
#ifndef RBDMA_LIB_CALL_H
#define RBDMA_LIB_CALL_H

#include "lib/base/row.h"
#include "lib/config/host_config.h"
#include "lib/netlink/netlink.h"

/* Is told how many bytes a transfer has done. An error ends the call. */
typedef int progress_fn(uint64_t done, uint64_t total);

/*
 * Sends @request, and waits for the reply. @live is the server as the kernel has
 * dumped it, or NULL. The caller frees *@reply, whose "rows" is an array. The
 * stream of a "send" goes to standard output, and that of a "receive" comes from
 * standard input.
 */
int call_server(const struct server *server, const struct attrs *live,
		struct json_object *request, uint32_t timeout_ms,
		progress_fn *progress, struct json_object **reply);

#endif /* RBDMA_LIB_CALL_H */
