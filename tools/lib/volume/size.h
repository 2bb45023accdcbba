/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A zvol is a whole number of its blocks, but a volume has exactly the size that
 * was asked for, in whole sectors. Where the two differ, the export has the setting
 * "exact-size". That counts only while it lies within the zvol's last block.
 */
#ifndef RBDMA_LIB_SIZE_H
#define RBDMA_LIB_SIZE_H

#include "lib/base/row.h"

#define SECTOR_SIZE 512

struct size {
	uint64_t bytes; /* what hosts see */
	uint64_t volsize; /* the zvol's */
	uint64_t exact; /* the export's setting, which is 0 if those are equal */
};

/* A @sector of 0 is the default. */
struct size size_plan(uint64_t wanted, uint64_t sector, uint64_t volblocksize);
/* The same for a volume that exists, from its row. */
struct size size_plan_for(struct json_object *volume, uint64_t wanted);
/* What hosts see of a zvol or a snapshot. */
uint64_t size_in_use(uint64_t volsize, uint64_t volblocksize, uint64_t exact);
/* Whether a volume has the size @wanted, or that size rounded up to its blocks. */
bool size_fits(struct json_object *volume, uint64_t wanted);

#endif /* RBDMA_LIB_SIZE_H */
