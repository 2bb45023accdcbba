/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Only a server can tell whether it accepts a token or a map. So the check of
 * such a change is a trial, which may put the object into the kernel before it
 * is stored. A guard is a pending file that names the object meanwhile: if the
 * command dies before it has stored the object, rbdmad takes the object out.
 */
#ifndef RBDMA_LIB_HOST_TRIAL_H
#define RBDMA_LIB_HOST_TRIAL_H

#include "lib/reconcile/host.h"

/* Needs the lock, and edits @change. It fails if @map could not be stored. */
int map_trial_guard(struct scope *guard, struct change *change,
		    const struct map *map);

struct server_trial {
	/* The caller sets these. */
	struct token token;
	struct server server;
	bool pick; /* the paths that fail are dropped from @server */
	uint32_t timeout_ms;

	struct netlink nl;
	struct scope guard;
	struct words soft; /* the interfaces that it has given a soft device */
	bool fresh; /* the kernel has the server only for this trial */
	bool new_key, new_paths; /* they differ from those in the kernel */
	bool passed;
};

/* This needs the lock, which should be released for the other two. */
int server_trial_begin(struct server_trial *trial, const struct change *change);
/* Fails unless a path works. */
int server_trial_run(struct server_trial *trial);
/* Unless the server has been @stored, this undoes the trial. */
void server_trial_end(struct server_trial *trial, bool stored);

/* Makes the soft devices that @server's paths ask for, and lists them in @made. */
int soft_add_for(const struct server *server, struct words *made);
/* Removes those that no path of @server leaves by. */
void soft_remove_unused(const struct server *server, const struct words *made);

#endif /* RBDMA_LIB_HOST_TRIAL_H */
