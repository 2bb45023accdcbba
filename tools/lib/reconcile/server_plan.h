/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of the server's plan. Only they include this. */
#ifndef RBDMA_LIB_SERVER_PLAN_H
#define RBDMA_LIB_SERVER_PLAN_H

#include "lib/reconcile/export.h"
#include "lib/reconcile/server_change.h"

/* What plan->state points to. plan->intent is a struct server_change. */
struct server_state {
	struct server_view view;
	struct history history; /* ZFS's, read once for all exports */
	struct lookup devices; /* by number, those that new exports will open */
};

static inline const struct server_view *plan_view(const struct plan *plan)
{
	return &((const struct server_state *)plan->state)->view;
}

/* Sends a request that may wait. It fails with EINPROGRESS if the time is up. */
int plan_call(const struct plan *plan, struct nl_msg *msg);

int plan_hosts(struct plan *plan);
void plan_host_removals(struct plan *plan);
void plan_pools(struct plan *plan);
int plan_exports(struct plan *plan);
int plan_export_removals(struct plan *plan);

#endif /* RBDMA_LIB_SERVER_PLAN_H */
