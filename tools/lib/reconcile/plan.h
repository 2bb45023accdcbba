/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How the kernel differs from what is stored, as a list of steps. Making a plan
 * changes nothing. Running one is the only way in which config gets into the
 * kernel.
 */
#ifndef RBDMA_LIB_PLAN_H
#define RBDMA_LIB_PLAN_H

#include "lib/netlink/netlink.h"
#include "lib/reconcile/scope.h"

enum plan_mode {
	/* A command's change, before it is stored. It covers the scope. */
	PLAN_CHANGE,
	/* A change that is stored, and so is past refusing. It covers the scope. */
	PLAN_FINISH,
	/* Everything, for "apply". */
	PLAN_APPLY,
	/* What a fresh module lacks. It changes and removes nothing. */
	PLAN_LOAD,
	/* As PLAN_LOAD, but it also changes settings: rbdmad has started. */
	PLAN_START,
	/* Everything, for "status". It needs no privilege, and is never run. */
	PLAN_COMPARE,
};

struct plan;

/*
 * A step returns -EINPROGRESS if the kernel has begun its work, and goes on with
 * it. It is then planned again later, so it has to be safe to repeat.
 */
typedef int step_fn(struct plan *plan, const char *name);

struct step {
	const char *action; /* "add", "change", "remove"; NULL is not shown */
	const char *kind;
	char *name;
	char *detail; /* may be NULL */
	step_fn *run;
};

/* The server's or the host's half of the reconciler. */
struct side {
	const char *name; /* of its lock, and of NAME.conf */
	const char *family;
	bool movable; /* its files may be in a state directory; see dirs.h */
	char *(*volumes_path)(void); /* NULL on a host */
	/* Parses @plan->stored, reads the kernel, and adds the steps. */
	int (*plan)(struct plan *plan);
	void (*free_state)(void *state);
};

struct plan {
	const struct side *side;
	enum plan_mode mode;
	struct netlink *nl; /* closed if the module is not loaded */
	const struct stored *stored; /* what the kernel is to have */
	struct scope *scope;
	void *intent; /* from the command, in PLAN_CHANGE; otherwise NULL */
	bool force; /* it may fence writers */
	uint32_t wait_ms; /* the longest that one step may wait */
	int *lock; /* a step may close_fd() it, before a long wait */

	void *state; /* the side's own */
	struct step *step;
	size_t count;
	size_t done; /* how many of the steps that are shown have succeeded */
	bool in_progress; /* an earlier step has returned -EINPROGRESS */
	bool unfinished; /* something waits, and rbdmad will see to it */
};

/* Whether planning has to fail on all that a step is known to refuse. */
static inline bool plan_checks(const struct plan *plan)
{
	return plan->mode == PLAN_CHANGE || plan->mode == PLAN_APPLY;
}

static inline bool plan_loads(const struct plan *plan)
{
	return plan->mode == PLAN_LOAD || plan->mode == PLAN_START;
}

static inline bool plan_is_scoped(const struct plan *plan)
{
	return plan->mode == PLAN_CHANGE || plan->mode == PLAN_FINISH;
}

static inline bool plan_covers(const struct plan *plan, const char *kind,
			       const char *name)
{
	return !plan_is_scoped(plan) || scope_has(plan->scope, kind, name);
}

void plan_add(struct plan *plan, const char *action, const char *kind,
	      const char *name, const char *detail, step_fn *run);
/* Appends "@key @old -> @next" to *@detail, unless the two are the same. */
void plan_compare(char **detail, const char *key, const char *old,
		  const char *next);
/* For "apply": names the line of @key, or the section's, in the pending error. */
void plan_blame(const struct plan *plan, const char *type, const char *name,
		const char *key);
/* For "apply": refuses a missing file while the kernel has @live objects of it. */
int plan_check_file(const struct plan *plan, size_t live);
int plan_run(struct plan *plan);
void plan_free(struct plan *plan);

#endif /* RBDMA_LIB_PLAN_H */
