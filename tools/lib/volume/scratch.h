/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The zvols and snapshots that exist only while a volume is copied, received or
 * moved. No host can name them. A command removes its own, and if it is killed, the
 * next sync does.
 *
 * A move has two zvols, and at most one of them has the volume's name:
 *
 * 1. The source gets TRANSFER_MARK, which names the new zvol.
 * 2. That is filled as NAME:rbdma-move, the last time while the export is paused.
 * 3. The source is renamed to NAME:rbdma-moved. This commits the move.
 * 4. The new zvol is renamed to NAME, and the export passes to it.
 * 5. The source is destroyed.
 *
 * So the source's pool alone says whether to undo a move or to finish it, even on
 * another machine.
 */
#ifndef RBDMA_LIB_SCRATCH_H
#define RBDMA_LIB_SCRATCH_H

#include "lib/base/value.h"

#define COPY_SUFFIX ":rbdma-copy"
#define MOVE_SUFFIX ":rbdma-move"
#define MOVED_SUFFIX ":rbdma-moved"
#define SCRATCH_SNAPSHOT "rbdma-transfer-"
/* "EXPORT-ID DATASET" on the source of a move, and "copy" on that of a copy. */
#define TRANSFER_MARK "rbdma:transfer"

/* Marks @dataset as a source. A copy has neither @id nor @incoming. */
int scratch_mark(const char *dataset, const struct id *id,
		 const char *incoming);
/* Takes a scratch snapshot of a source, and gives its name. */
int scratch_snapshot(const char *dataset, struct text *name);
/* Destroys a scratch zvol. It is no error if there is none. */
int scratch_destroy(const char *dataset);
/* Removes the mark of a source, and all that was made from it. */
int scratch_undo(const char *dataset);
/*
 * Steps 4 and 5 of a move, which can be repeated. The first fails with ENODATA for a
 * zvol that has only come here by replication.
 */
int scratch_switch(const char *moved);
int scratch_retire(const char *moved);

#endif /* RBDMA_LIB_SCRATCH_H */
