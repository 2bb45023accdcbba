/* SPDX-License-Identifier: GPL-2.0 */
/* A subscription to the kernel's events. */
#ifndef RBDMA_LIB_EVENTS_H
#define RBDMA_LIB_EVENTS_H

#include "lib/netlink/netlink.h"

/* Call it now and then: the module may come and go, and takes subscribers along. */
int events_follow(struct netlink *nl);

#endif /* RBDMA_LIB_EVENTS_H */
