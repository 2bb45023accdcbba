/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pool is unread while it may have volumes that this machine does not know of.
 * No listener may start then: the hosts of those volumes would be told that their
 * exports were removed, and their disks would fail.
 */
#ifndef RBDMA_LIB_UNREAD_H
#define RBDMA_LIB_UNREAD_H

#include "lib/config/server_config.h"

bool pool_is_unread(const struct server_config *config,
		    const struct pool *pool);
/* Fails, and names the pool, while any is unread. */
int config_check_pools_read(const struct server_config *config);

#endif /* RBDMA_LIB_UNREAD_H */
