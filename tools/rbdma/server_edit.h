/* SPDX-License-Identifier: GPL-2.0 */
/* What the commands that change a server share. */
#ifndef RBDMA_SERVER_EDIT_H
#define RBDMA_SERVER_EDIT_H

#include "lib/reconcile/server_change.h"
#include "rbdma/command.h"

/*
 * Begins a change with the command's --force and --timeout, calls @make to edit
 * it, and commits it. The change's hooks find @args in its ->arg.
 */
int server_edit(const struct args *args, int (*make)(struct server_change *edit,
						     const struct args *args));

int no_such_host(const char *name);
int check_hosts_exist(const struct server_config *config,
		      const struct access_list *list);
int no_such_export(const char *name);
/* For a removal that finds no section [@type @name], which may be a typing mistake. */
void note_absent(const struct ini *ini, const char *type, const char *name);

#endif /* RBDMA_SERVER_EDIT_H */
