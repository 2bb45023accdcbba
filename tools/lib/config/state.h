/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Keeps writer records where the next start will find them, and notices when
 * it does not.
 *
 * An export that was never written has no record, so a missing file alone does
 * not show a loss. Each record therefore has a copy in the config directory. If
 * the copy is ahead of the record, the record is lost, and the copy tells who
 * wrote last. It may itself be old, so it never admits a writer without a grant.
 */
#ifndef RBDMA_LIB_STATE_H
#define RBDMA_LIB_STATE_H

#include "lib/config/record.h"

/*
 * Gives the record for the kernel, or returns false if the export is new. If the
 * record is lost, the pending error says why.
 */
bool state_load_record(const struct id *export, struct record *record);

/* These are for the one thread of rbdmad that writes records. */
int state_store_record(const struct id *export, const struct record *record,
		       uint64_t replaced_epoch);
/* Brings every copy up to date. */
int state_copy_records(void);
/* Leaves the pending error for state_recent_error(). */
void state_publish_error(void);

/* Fails, with rbdmad's own message, while that cannot store a record. */
int state_recent_error(void);

#endif /* RBDMA_LIB_STATE_H */
