/* SPDX-License-Identifier: GPL-2.0 */
/* What the commands of a host share: a server's config, and its errors. */
#ifndef RBDMA_CONNECTION_H
#define RBDMA_CONNECTION_H

#include "lib/reconcile/host_apply.h"
#include "rbdma/command.h"

/* host.conf, locked, with a copy to edit. */
struct host_edit {
	int lock;
	struct host_config config;
	struct ini ini;
	struct staged file;
};

#define DECLARE_HOST_EDIT(name) \
	struct host_edit name __cleanup(host_edit_end) = { .lock = -1 }

int host_edit_begin(struct host_edit *edit);
int host_edit_stage(struct host_edit *edit);
void host_edit_end(struct host_edit *edit);

/* The soft devices that a command has made, until it knows which it needs. */
int connection_soften(const struct server *server, struct words *made);
/* Removes those that no path of @server leaves by. That may be NULL. */
void connection_unsoften(const struct server *server, const struct words *made);

int no_such_server(const char *name);
/* Makes sure that the kernel has the stored server. */
int connection_open(struct netlink *nl, const char *server);
/* Stores the server and gives it to the kernel. A NULL @token keeps the old. */
int connection_store(struct netlink *nl, struct host_edit *edit,
		     const struct server *server, const struct token *token,
		     bool force);
/* Puts the kernel back to what is stored, and keeps the pending error. */
void connection_undo(struct netlink *nl, const struct host_config *config,
		     const char *server);
/* Adds the paths' reasons and a hint to an error about the connection. */
void connection_explain(struct netlink *nl, const char *server, int err);
/* Tries again for a moment while the disk is open. @reply may be NULL. */
int disk_unmap(struct netlink *nl, const struct disk_name *name, bool force,
	       uint32_t timeout_ms, struct replies *reply);

#endif /* RBDMA_CONNECTION_H */
