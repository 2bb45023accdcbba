/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The host's half of the reconciler, which brings host.conf and the tokens into
 * the kernel, and the changes that commands make to them.
 */
#ifndef RBDMA_LIB_HOST_H
#define RBDMA_LIB_HOST_H

#include "lib/reconcile/change.h"
#include "lib/reconcile/host_request.h"

extern const struct side host_side;

/* The kind of an object in a scope that says: unmap this disk by force. */
#define KIND_FORCED_UNMAP "forced-unmap"

/* What a command's plan has to know, and cannot read in host.conf. */
struct host_intent {
	/* The token that is about to be stored for the server in the scope. */
	const char *server;
	const struct token *token;
	char *old_token; /* the text that it replaces, or NULL */
	/* If set, the map in the scope is unmapped, and this gets the reply. */
	struct replies *unmapped;
	uint32_t timeout_ms; /* of that unmap */
};

/* As change_begin(), and it parses what is stored into @config. */
int host_begin(struct change *change, struct host_config *config);
/* Each of these makes its edit to a change that has begun, and commits it. */
int host_load_server(struct change *change, const char *name);
/* A @token that is NULL keeps the stored one. */
int host_store_server(struct change *change, const struct server *server,
		      const struct token *token);
int host_remove_server(struct change *change, const char *name);
int host_store_map(struct change *change, const struct map *map);
/* It unmaps the disk too. @reply stays empty if there was none. */
int host_remove_map(struct change *change, const struct disk_name *name,
		    struct replies *reply);

/*
 * Only a server can tell whether it accepts a token or a map. So the check of
 * such a change is a trial, which puts the object into the kernel before it is
 * stored. A guard is a pending file that says what is stored meanwhile: if the
 * command dies before it has stored the object, rbdmad takes the object out.
 */
#define DECLARE_GUARD(name) struct scope name __cleanup(scope_free) = {}

/* These two need the lock of a change that has begun. */
int guard_server(struct scope *guard, const struct change *change,
		 const char *name);
/* It also fails if @map could not be stored. It leaves @change edited. */
int guard_map(struct scope *guard, struct change *change,
	      const struct map *map);
/* Does at once what rbdmad would do, and keeps the pending error. No lock. */
void guard_undo(struct scope *guard);

#endif /* RBDMA_LIB_HOST_H */
