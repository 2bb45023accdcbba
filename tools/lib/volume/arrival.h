/* SPDX-License-Identifier: GPL-2.0 */
/* The export that a zvol gets when it has none of its own. */
#ifndef RBDMA_LIB_ARRIVAL_H
#define RBDMA_LIB_ARRIVAL_H

#include "lib/config/server_config.h"
#include "lib/volume/listing.h"

/*
 * Whether the pool's hosts must not get this zvol unasked: the admin exports what
 * is built on it, or has turned off what it is a clone of. This may call ZFS.
 */
bool arrival_is_private(const struct server_config *config,
			const struct zvol_info *zvol);
/*
 * Gives the settings, as the property has them. A clone or a copy gets those of
 * its original that go with the contents, and any other zvol gets its pool's
 * list and defaults. This may call ZFS.
 */
int arrival_settings(char **settings, const struct server_config *config,
		     const struct pool *pool, const struct zvol_info *zvol);
/*
 * Returns the export of the zvol at @path, or of the one that it is a partition
 * of, if rbdmad has made that of its own accord and nobody has used it. Or NULL.
 */
const struct export_config *volume_found_at(const struct server_config *config,
					    const char *path);

#endif /* RBDMA_LIB_ARRIVAL_H */
