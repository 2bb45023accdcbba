/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The server's side of the reconciler. Two rules hold for every plan: an export
 * comes with its stored writer record, and listeners come after all else, since
 * a host takes an export that is missing for removed.
 */
#ifndef RBDMA_LIB_SERVER_H
#define RBDMA_LIB_SERVER_H

#include "lib/config/keys.h"
#include "lib/reconcile/change.h"
#include "lib/reconcile/server_view.h"

/* Written to make rbdmad look for exports that wait for their device. */
#define WAITING_STAMP RUN_DIR "/waiting"

/* Has a stamp for each pool that is in force. */
#define POOLS_DIR RUN_DIR "/pools"

/* Set anew under the server's lock, before the module's listeners are changed. */
#define LISTENERS_STAMP RUN_DIR "/listeners"

/*
 * A FIFO that rbdmad reads. A command that stops the server opens it first. When it is
 * closed, by the command or by its death, rbdmad starts anew and makes another.
 */
#define RESTART_FIFO RUN_DIR "/restart"

/* In a scope: the host's key is to be sent, and drawn if it has none. */
#define KIND_KEY "key"

extern const struct side server_side;

/* These have the files deleted, once neither the config nor the kernel has it. */
void leftover_add_host(struct scope *scope, const char *name);
void leftover_add_export(struct scope *scope, const struct id *id);

/*
 * These tell what has been applied from an edit that waits for "apply". The second
 * names the exports in server.conf that the kernel lacks, or has in another way.
 */
bool pool_is_in_force(const struct pool *pool);
void exports_not_in_force(struct lookup *names,
			  const struct server_config *config);

bool any_pool_is_in_force(void);

/*
 * Fails if the pool is such an edit. It is none if the module has yet to get the
 * config, as after a boot without rbdmad. With @load, the module then gets it.
 */
int pool_check_applied(const struct pool *pool, bool load);

/* Removes the host's old key, unless it has yet to use the new one. */
int host_end_rotation(struct netlink *nl, const char *name, bool *pending);

#endif /* RBDMA_LIB_SERVER_H */
