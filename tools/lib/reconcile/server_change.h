/* SPDX-License-Identifier: GPL-2.0 */
/* A change to a server, and the edits that it can make to exports. */
#ifndef RBDMA_LIB_SERVER_CHANGE_H
#define RBDMA_LIB_SERVER_CHANGE_H

#include "lib/reconcile/server.h"

struct server_change {
	struct change change;
	struct server_config old; /* as server_change_begin() has found it */
	/* A new or started export may wait for its device, a listener for its card. */
	bool devices_may_wait;
	const void *arg; /* for the caller's hooks, which find this in ->intent */
};

#define DECLARE_SERVER_CHANGE(name)                                \
	struct server_change name __cleanup(server_change_end) = { \
		.change = { .side = &server_side, .lock = -1 }     \
	}

int server_change_begin(struct server_change *edit);
int server_change_commit(struct server_change *edit);
void server_change_end(struct server_change *edit);

/* Adds it, or gives it these values. With another id it is another export. */
void export_edit_write(struct server_change *edit,
		       const struct export_config *export);
void export_edit_remove(struct server_change *edit, const char *name);
/*
 * @name is in @edit->old. NULL stops all that run, or starts all that were
 * stopped that way.
 */
void export_edit_stop(struct server_change *edit, const char *name);
void export_edit_start(struct server_change *edit, const char *name);
/* Also takes it off the list of every export and pool. */
void host_edit_remove(struct server_change *edit, const char *name);

#endif /* RBDMA_LIB_SERVER_CHANGE_H */
