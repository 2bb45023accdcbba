/* SPDX-License-Identifier: GPL-2.0 */
/* Single requests to a host's module, and what its dumps say. */
#ifndef RBDMA_LIB_HOST_REQUEST_H
#define RBDMA_LIB_HOST_REQUEST_H

#include "lib/config/host_config.h"
#include "lib/netlink/netlink.h"

/* These take a server from a dump, which may be NULL. */
bool get_path(const struct attrs *server, int n, struct attrs *nest,
	      struct path *path);
/* Returns the server with only its paths filled in. */
struct server get_paths(const struct attrs *server);
bool server_is_up(const struct attrs *server);
/* Whether @token names the same server and host, whatever its key is. */
bool server_has_identity(const struct attrs *server, const struct token *token);

/* Gives the kernel's server this token, and exactly the paths of @server. */
int server_send(struct netlink *nl, const struct server *server,
		const struct token *token);
int server_delete(struct netlink *nl, const char *name);
int server_has_key(struct netlink *nl, const char *name, const struct key *key,
		   bool *same);
/* Fails with EHOSTUNREACH if no path comes up in time. */
int server_wait(struct netlink *nl, const char *name, uint32_t timeout_ms);
/* Appends a reply for each export that this host may see. */
int server_discover(struct netlink *nl, const char *server, uint32_t timeout_ms,
		    struct replies *exports);

struct trial {
	int err;
	struct error cause;
};

/*
 * Connects over each path of @server at once, without touching the paths that
 * carry I/O, and fills in one of @trials for each. If @candidate is NULL it uses
 * the key in force, which makes the server forget this host's old key.
 */
int server_try_paths(const struct server *server, const struct key *candidate,
		     uint32_t timeout_ms, struct trial *trials);

/* Returns the name and the options of a disk from a dump. */
struct map get_map(const struct attrs *disk);
/* A MAP request that has only what cannot change once the disk exists. */
struct nl_msg *map_message(const struct netlink *nl, const struct map *map);
/* Succeeds if there is a disk, even a failed one. @reply is then empty. */
int map_persistent(const struct map *map, uint32_t timeout_ms,
		   struct replies *reply);
int disk_set(struct netlink *nl, const struct map *map, bool persistent);
int disk_rescan(struct netlink *nl, const struct disk_name *name, bool force,
		uint32_t timeout_ms);
/* Tries again for a moment while the disk is open. @reply may be NULL. */
int disk_unmap(struct netlink *nl, const struct disk_name *name, bool force,
	       uint32_t timeout_ms, struct replies *reply);

#endif /* RBDMA_LIB_HOST_REQUEST_H */
