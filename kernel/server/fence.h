/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_FENCE_H
#define RBDMA_SERVER_FENCE_H

#include "nexus.h"

/* These need rbdma_server_lock. */
void rbdma_fence_nexus(struct rbdma_nexus *nexus);
void rbdma_fence_clear(struct rbdma_nexus *nexus);
void rbdma_fence_host(const char *host, struct rbdma_export *export);
bool rbdma_fence_pending(const char *host, struct rbdma_export *export);
void rbdma_fence_set_access(struct rbdma_nexus *nexus,
			    enum rbdma_access access);

#endif
