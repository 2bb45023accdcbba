/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A new volume has its whole size reserved until it has first been filled.
 * Programs such as qemu-img copy through the page cache and never call fsync,
 * so they would not hear that the pool ran out of space under them.
 */
#ifndef RBDMA_LIB_RESERVATION_H
#define RBDMA_LIB_RESERVATION_H

#include "lib/config/server_config.h"

/* The ZFS property that tells such a reservation from one of the admin's. */
#define RESERVATION_MARK "rbdma:reserved"
/* The lock that is held while any volume changes. */
#define VOLUMES_LOCK "volumes"

/* Whether any volume in @pool has been filled, and still has its reservation. */
bool reservations_due(const struct server_config *config,
		      const struct pool *pool);
/* These two need VOLUMES_LOCK. The first ends those that are due. */
int reservations_end(const struct server_config *config,
		     const struct pool *pool);
int reservation_end(const char *dataset);

#endif /* RBDMA_LIB_RESERVATION_H */
