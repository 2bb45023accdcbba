/* SPDX-License-Identifier: GPL-2.0 */
/* A change to a server: in the kernel and in server.conf, or in neither. */
#ifndef RBDMA_CHANGE_H
#define RBDMA_CHANGE_H

#include "lib/reconcile/server_apply.h"
#include "rbdma/command.h"

/* Until its callers have moved to lib/reconcile/change.h. */
#define change_run old_change_run

struct change {
	const struct args *args;
	struct server_config old;
	struct server_config next;
	struct ini *ini; /* of @next, and at first a copy of @old's */
	struct apply apply;
	const char *export; /* is set in the kernel even if its config stays */
};

/* Runs @edit on @change->ini with the config locked, maybe more than once. */
int change_run(const struct args *args, int (*edit)(struct change *change));

int host_token(const struct args *args);
int no_such_host(const char *name);
int check_hosts_exist(const struct server_config *config,
		      const struct access_list *list);
int no_such_export(const char *name);

#endif /* RBDMA_CHANGE_H */
