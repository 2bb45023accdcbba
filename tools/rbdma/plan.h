/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How the kernel differs from the config, as steps. Planning changes nothing,
 * and fails on all that a step is known to refuse.
 */
#ifndef RBDMA_PLAN_H
#define RBDMA_PLAN_H

#include "lib/reconcile/host_apply.h"
#include "lib/reconcile/server_apply.h"
#include "rbdma/view.h"

/* Until its callers have moved to lib/reconcile/plan.h. */
#define plan_add old_plan_add
#define plan_compare old_plan_compare
#define plan_blame old_plan_blame

struct plan;

typedef int step_fn(struct plan *plan, const char *name);

struct plan {
	const struct args *args;
	struct netlink server_nl, host_nl;
	struct server_view server;
	struct host_view host;
	struct apply apply;
	/* A row for each step, and beside it what carries it out. */
	step_fn **steps;
	struct json_object *rows;
	/* Persistent maps, which are made last and all at once. */
	struct words maps;
	bool unfinished; /* something waits, and rbdmad will see to it */
};

void plan_add(struct plan *plan, const char *action, const char *kind,
	      const char *name, const char *detail, step_fn *step);
/* Appends "@key @old -> @next" to *@detail, unless the two are the same. */
void plan_compare(char **detail, const char *key, const char *old,
		  const char *next);
/* Names the line of @key, or else the section's, in the pending error. */
void plan_blame(const struct ini *ini, const char *type, const char *name,
		const char *key);

int plan_server(struct plan *plan);
int plan_exports(struct plan *plan);
int plan_export_removals(struct plan *plan);
int plan_host(struct plan *plan);
int plan_make_maps(struct plan *plan);

#endif /* RBDMA_PLAN_H */
