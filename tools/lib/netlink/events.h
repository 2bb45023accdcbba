/* SPDX-License-Identifier: GPL-2.0 */
/* A subscription to the kernel's events. */
#ifndef RBDMA_LIB_EVENTS_H
#define RBDMA_LIB_EVENTS_H

#include "lib/netlink/netlink.h"

/*
 * Subscribes @nl to the events. Call it now and then, since a subscription ends
 * when the module is unloaded.
 */
int events_follow(struct netlink *nl);

#endif /* RBDMA_LIB_EVENTS_H */
