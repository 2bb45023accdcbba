/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A new volume has its whole size reserved until it has first been filled.
 * Programs such as qemu-img copy through the page cache and never call fsync,
 * so they would not hear that the pool ran out of space under them.
 */
#ifndef RBDMA_LIB_RESERVATION_H
#define RBDMA_LIB_RESERVATION_H

#include "lib/config/server_config.h"
#include "lib/volume/listing.h"

/* The ZFS property that tells such a reservation from one of the admin's. */
#define RESERVATION_MARK "rbdma:reserved"

/*
 * The caller of these two holds the pool's lock. The first ends the reservations
 * that are due, among the zvols that were listed under that lock.
 */
int reservations_end(const struct server_config *config,
		     const struct listing *listing);
int reservation_end(const char *dataset);

#endif /* RBDMA_LIB_RESERVATION_H */
