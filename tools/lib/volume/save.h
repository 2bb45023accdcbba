/* SPDX-License-Identifier: GPL-2.0 */
/* Syncs just those volumes of which the index has news for their pool. */
#ifndef RBDMA_LIB_SAVE_H
#define RBDMA_LIB_SAVE_H

#include "lib/volume/index.h"

/* The datasets of the pools, and of volumes whose pool has left server.conf. */
void sync_datasets(struct words *datasets, const struct index *index);
/* For rbdmad. Takes a pool's lock, and finishes what commands have left. */
int sync_unfinished(const char *dataset);
/*
 * For a command that has let go of the server's lock. Stores in their zvols the
 * exports in its scope. What it cannot do it notes, and leaves to rbdmad.
 */
void volumes_save(const struct scope *scope);

#endif /* RBDMA_LIB_SAVE_H */
