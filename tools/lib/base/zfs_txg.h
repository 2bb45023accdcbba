/* SPDX-License-Identifier: GPL-2.0 */
/* How far a pool's transaction groups have come. Reading this never waits for I/O. */
#ifndef RBDMA_LIB_ZFS_TXG_H
#define RBDMA_LIB_ZFS_TXG_H

#include "lib/base/util.h"

/* Each field is 0 if ZFS does not tell, as with zfs_txg_history=0. */
struct txgs {
	uint64_t committed; /* the last one that is durable */
	/* When the one after that was opened, by txg_clock_ns(). */
	int64_t next_birth_ns;
	/* The last one that is listed. ZFS may have just opened one more. */
	uint64_t newest;
};

struct txgs txgs_read(const char *pool);
int64_t txg_clock_ns(void);

#endif /* RBDMA_LIB_ZFS_TXG_H */
