/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_RECORD_H
#define RBDMA_SERVER_RECORD_H

#include "export.h"

/* These need rbdma_server_lock. */
bool rbdma_record_replayed(const struct rbdma_export *export);
bool rbdma_record_may_load(const struct rbdma_export *export,
			   const struct rbdma_writers *record);
void rbdma_record_load(struct rbdma_export *export,
		       const struct rbdma_writers *record);
void rbdma_record_begin_change(struct rbdma_export *export, bool handover);
void rbdma_record_note_availability(struct rbdma_export *export);
void rbdma_record_advance(struct rbdma_export *export);
int rbdma_record_stored(struct rbdma_export *export, u64 epoch);

#endif
