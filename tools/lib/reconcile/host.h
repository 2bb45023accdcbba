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
/* This kind says: if the disk has other options than its section, map it anew. */
#define KIND_REMAP "remap"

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

#endif /* RBDMA_LIB_HOST_H */
