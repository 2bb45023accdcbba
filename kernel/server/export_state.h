/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_EXPORT_STATE_H
#define RBDMA_SERVER_EXPORT_STATE_H

#include "export.h"

/* These need rbdma_server_lock. */
struct rbdma_export *rbdma_export_create(const char *name, const u8 *id,
					 const struct rbdma_export_ops *ops);
void rbdma_export_serve(struct rbdma_export *export,
			struct rbdma_backing *backing, u32 contents);
void rbdma_export_begin_close(struct rbdma_export *export);
void rbdma_export_set_desired(struct rbdma_export *export,
			      enum rbdma_desired_state desired);

void rbdma_export_del_all(void);

#endif
