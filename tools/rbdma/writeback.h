/* SPDX-License-Identifier: GPL-2.0 */
/* Writes that failed after their program had been told that they succeeded. */
#ifndef RBDMA_WRITEBACK_H
#define RBDMA_WRITEBACK_H

#include "lib/netlink/netlink.h"

/*
 * Sets @lost, and says so, if a writeback to @disk has failed and no program has
 * heard of that. The kernel tells it only once. Fails with EBUSY if the disk
 * stays open, since then the outcome is not known yet.
 */
int writeback_check(struct netlink *nl, const struct attrs *disk, bool *lost);

#endif /* RBDMA_WRITEBACK_H */
