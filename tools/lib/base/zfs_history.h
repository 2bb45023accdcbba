/* SPDX-License-Identifier: GPL-2.0 */
/*
 * When a dataset was last rolled back, or overwritten by "zfs receive". Neither
 * changes its guid or any property, and neither minds that it is open. But both
 * swap its contents with a hidden clone's, which ZFS notes in the pool's
 * history, with the number of the transaction group (txg).
 */
#ifndef RBDMA_LIB_ZFS_HISTORY_H
#define RBDMA_LIB_ZFS_HISTORY_H

#include "lib/base/value.h"

struct swap {
	char *dataset;
	uint64_t txg;
};

/* A history can be long, so one pass over many exports reads it only once. */
struct history {
	struct words pools; /* those that were read */
	struct swap *swap; /* the latest of each dataset */
	size_t count;
};

#define DECLARE_HISTORY(name) struct history name __cleanup(history_free) = {}

struct text dataset_pool(const char *dataset);

/* Reads the history of @dataset's pool, unless it has done that before. */
int history_read(struct history *history, const char *dataset);
/* Adds a swap that became known otherwise. @clone is like "pool/vm/%recv". */
void history_add(struct history *history, const char *clone, uint64_t txg);
/* Returns 0 if no swap of @dataset is known. */
uint64_t history_last_swap(const struct history *history, const char *dataset);
/*
 * Finds a txg that is at or above every past swap of @dataset, and below every
 * future one.
 */
int history_mark(struct history *history, const char *dataset, uint64_t *txg);
void history_free(struct history *history);

#endif /* RBDMA_LIB_ZFS_HISTORY_H */
