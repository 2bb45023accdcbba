/* SPDX-License-Identifier: GPL-2.0 */
/* Which hosts use an export, as far as the server can tell. */
#ifndef RBDMA_LIB_USAGE_H
#define RBDMA_LIB_USAGE_H

#include "lib/netlink/netlink.h"

/* Fails with EBUSY, and names the host, if the export is mapped anywhere. */
int export_check_unmapped(const char *name);
/* Waits until no host can hold writes to the export that the server has lost. */
int export_await_replay(const char *name);

#endif /* RBDMA_LIB_USAGE_H */
