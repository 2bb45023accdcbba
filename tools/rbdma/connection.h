/* SPDX-License-Identifier: GPL-2.0 */
/* What the commands of a host share: finding a server, and explaining its errors. */
#ifndef RBDMA_CONNECTION_H
#define RBDMA_CONNECTION_H

#include "lib/reconcile/host.h"
#include "rbdma/command.h"

int no_such_server(const char *name);
/* Opens @nl, and makes sure that the kernel has the stored server. */
int connection_open(struct netlink *nl, const char *server);
/* Adds the paths' reasons and a hint to an error about the connection. */
void connection_explain(struct netlink *nl, const char *server, int err);

#endif /* RBDMA_CONNECTION_H */
