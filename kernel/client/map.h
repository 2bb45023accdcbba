/* SPDX-License-Identifier: GPL-2.0 */
/* The commands that make and change disks. None is called under rbdma_lock. */
#ifndef RBDMA_CLIENT_MAP_H
#define RBDMA_CLIENT_MAP_H

#include "disk.h"
#include "waiter.h"

/* map.c */
struct rbdma_disk *rbdma_map(struct rbdma_connection *conn,
			     const struct rbdma_map_options *options,
			     struct rbdma_waiter *waiter);

/* unmap.c */
int rbdma_unmap(struct rbdma_disk *disk, struct rbdma_waiter *waiter,
		u64 *given_up);
void rbdma_unmap_unused_successor(struct rbdma_disk *disk);

/* rescan.c */
int rbdma_rescan(struct rbdma_disk *disk, struct rbdma_waiter *waiter);

#endif
