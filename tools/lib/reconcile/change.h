/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A change to one side, with the intent stored first:
 *
 *	DECLARE_CHANGE(change, &host_side);
 *	int err = change_begin(&change);
 *
 *	... edit change.next.conf ...
 *	return change_commit(&change);
 *
 * A change is checked, noted in a pending file, stored, and only then brought
 * into the kernel. Wherever the command dies, rbdmad finds the pending file and
 * does the rest. If the kernel refuses the change after all, it is taken back.
 */
#ifndef RBDMA_LIB_CHANGE_H
#define RBDMA_LIB_CHANGE_H

#include "lib/reconcile/lock.h"
#include "lib/reconcile/plan.h"

/* The longest that one step may wait while other commands wait for the lock. */
#define LOCKED_WAIT_MS 1000

struct change {
	const struct side *side;
	/* The caller may set these. */
	enum plan_mode mode; /* PLAN_CHANGE, or PLAN_APPLY */
	bool force;
	uint32_t timeout_ms; /* 0 leaves what is in progress to rbdmad at once */
	bool if_loaded; /* it leaves a module that is not loaded alone */
	const char *candidate; /* for a dry run: read this file as NAME.conf */
	void *intent; /* goes to the plan and the hooks */
	/*
	 * For other files, such as keys: @store runs just before the config is
	 * stored, and @unstore just after it has been taken back.
	 */
	int (*store)(struct change *change);
	int (*unstore)(struct change *change);

	int lock;
	struct netlink nl;
	struct stored old;
	struct stored next; /* at first a copy of @old */
	/* Sections that differ are added by change_plan(). Add any others. */
	struct scope scope;
	struct plan plan;
	bool overtaken; /* an object has left the scope while it waited */
};

#define DECLARE_CHANGE(name, which)                                   \
	struct change name __cleanup(change_end) = { .side = (which), \
						     .lock = -1 }

/* Locks and reads the config, and loads it into a module that is fresh. */
int change_begin(struct change *change);
/* These three follow each other. change_commit() does them all. */
int change_plan(struct change *change);
int change_store(struct change *change);
/* Fails with EAGAIN or EINTR if rbdmad has to finish the change. */
int change_run(struct change *change);
int change_commit(struct change *change);
void change_end(struct change *change);

/* Whether the module that @nl speaks to has been given the config. */
bool side_is_loaded(const struct side *side, const struct netlink *nl);
/*
 * For rbdmad, on each tick. Loads the config if nobody has since the module was
 * loaded, or if @starting. Sets *@loaded if it has done so.
 */
int side_load(const struct side *side, const struct netlink *nl, bool starting,
	      bool *loaded);
/* Finishes what commands have left. It costs nothing if there is none. */
int side_finish(const struct side *side);
/* For "status": adds a sentence for each difference that lasts. */
void side_differences(const struct side *side, struct words *sentences);

#endif /* RBDMA_LIB_CHANGE_H */
