/* SPDX-License-Identifier: GPL-2.0 */
/* A host may do to a volume what both its pool's and its export's list allow. */
#ifndef RBDMA_LIB_RIGHTS_H
#define RBDMA_LIB_RIGHTS_H

#include "lib/config/server_config.h"

/* Each includes those before it. */
enum right {
	RIGHT_NONE,
	RIGHT_READ,
	RIGHT_CHANGE,
};

enum right lesser_right(enum right a, enum right b);
/* @hosts is a list whose groups have been resolved. */
enum right list_right(const struct access_list *hosts, const char *host);
/* What the exports of a zvol allow @host. @origin is ZFS's property. */
enum right zvol_right(const struct server_config *config, const char *host,
		      const char *dataset, uint64_t guid, const char *origin);
int refuse_change(const char *host, const char *name);
/*
 * Fills in the list for a clone or a copy: the hosts that both its pool and its
 * original allow. @hosts is the original's list @allow with the groups resolved.
 */
void clone_access(struct access_list *list, const struct pool *pool,
		  const struct access_list *allow,
		  const struct access_list *hosts);

#endif /* RBDMA_LIB_RIGHTS_H */
