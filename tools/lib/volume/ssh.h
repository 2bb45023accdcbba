/* SPDX-License-Identifier: GPL-2.0 */
/* A host's call to "volume serve". The request is ssh's input, never a word. */
#ifndef RBDMA_LIB_SSH_H
#define RBDMA_LIB_SSH_H

#include "lib/base/row.h"
#include "lib/config/host_config.h"
#include "lib/netlink/netlink.h"

/*
 * Adds this host's name and key to @request, and sends it. @live is the server
 * as the kernel has dumped it, or NULL. The caller frees *@reply, whose "rows"
 * is an array.
 */
int ssh_call(const struct server *server, const struct attrs *live,
	     struct json_object *request, uint32_t timeout_ms,
	     struct json_object **reply);

#endif /* RBDMA_LIB_SSH_H */
