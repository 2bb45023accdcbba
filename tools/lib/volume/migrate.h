/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Moves volumes out of server.conf, where earlier releases stored them, and where
 * a template or "export add" may still put one. It takes three steps. Each is
 * atomic and can be repeated, and the export has the same id throughout:
 *
 * 1. The section is copied to the index. This needs no pool.
 * 2. A sync stores it in the zvol's property, like any change to the index.
 * 3. The section leaves server.conf. Until then it outranks the index.
 *
 * A section that differs from what the kernel has is an edit, and takes none of
 * these steps before it has been applied.
 */
#ifndef RBDMA_LIB_MIGRATE_H
#define RBDMA_LIB_MIGRATE_H

#include "lib/volume/index.h"

/* Step 1, in memory. */
void migrate_into(struct index *index);
/* Step 3, for the zvols in @dataset that have one of @names, or for all. */
void migrate_finish(struct index *index, const char *dataset,
		    const struct words *names);
/* Once the index has stored that a volume is held, this tidies up. */
void migrate_forget_mark(const char *name);

#endif /* RBDMA_LIB_MIGRATE_H */
