/* SPDX-License-Identifier: GPL-2.0 */
/* Brings host.conf into the kernel. */
#ifndef RBDMA_LIB_HOST_APPLY_H
#define RBDMA_LIB_HOST_APPLY_H

#include "lib/config/host_config.h"
#include "lib/netlink/netlink.h"

/* Gives the kernel's server this token and exactly these paths. */
int apply_server(struct netlink *nl, const struct server *server,
		 const struct token *token, bool force);
/* The same, with the stored token. */
int apply_stored_server(struct netlink *nl, const struct server *server);
int apply_server_removal(struct netlink *nl, const char *name);
int server_has_key(struct netlink *nl, const struct server *server,
		   const struct token *token, bool *same);
/* Of a server in a dump, which may be NULL. */
bool server_is_up(const struct attrs *server);
/* Appends a reply for each export that this host may see. */
int server_discover(struct netlink *nl, const char *server, uint32_t timeout_ms,
		    struct replies *exports);

struct trial {
	int err;
	struct error cause;
};

/*
 * Tries all its paths at once, apart from the live ones. A trial for each.
 * Without a @candidate it uses the key in force, which ends a rotation.
 */
int server_try_paths(const struct server *server, const struct key *candidate,
		     uint32_t timeout_ms, struct trial *trials);

/* A request that names a disk. */
struct nl_msg *disk_message(const struct netlink *nl, int cmd,
			    const struct disk_name *name);
struct nl_msg *map_message(const struct netlink *nl, const struct map *map);
/* Succeeds if there is a disk, even a failed one. @reply is then empty. */
int map_persistent(const struct map *map, uint32_t timeout_ms,
		   struct replies *reply);
/* The @n-th path in a server's dump. */
bool get_path(const struct attrs *server, int n, struct attrs *nest,
	      struct path *path);

#endif /* RBDMA_LIB_HOST_APPLY_H */
