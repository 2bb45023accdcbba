/* SPDX-License-Identifier: GPL-2.0 */
/* Which exports belong to a zvol, found without opening any device. */
#ifndef RBDMA_LIB_DATASET_H
#define RBDMA_LIB_DATASET_H

#include "lib/config/server_config.h"

/* Whether it serves that zvol or a partition of it, by whatever name or path. */
bool export_serves(const struct export_config *export, const char *dataset,
		   const char *guid);
/*
 * For a clone of the snapshot @origin, the export of the nearest ancestor that
 * has one. Returns NULL if none has, or if @origin is ZFS's "-".
 */
const struct export_config *origin_export(const struct server_config *config,
					  const char *origin);

#endif /* RBDMA_LIB_DATASET_H */
