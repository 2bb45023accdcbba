/* SPDX-License-Identifier: GPL-2.0 */
/*
 * host.conf: the servers that this machine uses, and its persistent maps. What
 * differs between the hosts of a cluster is in the tokens beside it.
 */
#ifndef RBDMA_LIB_HOST_CONFIG_H
#define RBDMA_LIB_HOST_CONFIG_H

#include "lib/base/lookup.h"
#include "lib/config/ini.h"
#include "lib/config/token.h"

#define MAX_MAPS 4096

struct server {
	const char *name;
	struct path path[RBDMA_MAX_PATHS];
	size_t path_count;
	bool own_paths; /* if not, its token's addresses are its paths */
	uint32_t tos;
};

struct map {
	struct disk_name name;
	uint32_t fail_after;
	bool read_only;
	bool host_use;
};

/* The strings belong to @ini, which must not be edited once it is parsed. */
struct host_config {
	struct ini ini;
	struct server *server;
	size_t server_count;
	struct map *map;
	size_t map_count;
	struct lookup map_index; /* by SERVER/EXPORT */
};

#define DECLARE_HOST_CONFIG(name) \
	struct host_config name __cleanup(host_config_free) = {}

char *host_config_path(void);
int host_config_load(struct host_config *config);
/* Parses a copy of @ini. */
int host_config_read(struct host_config *config, const struct ini *ini);
/* Parses @config->ini, and does not ask that each map's server is in it. */
int host_sections_parse(struct host_config *config);
void host_config_free(struct host_config *config);

/* These two change only the struct, and not its @ini. */
void config_add_server(struct host_config *config, const struct server *server);
void config_add_map(struct host_config *config, const struct map *map);
const struct server *config_server(const struct host_config *config,
				   const char *name);
const struct map *config_map(const struct host_config *config,
			     const struct disk_name *name);

const struct path *server_path(const struct server *server,
			       const struct path *path);
/* Gives a server that has no paths of its own those of the token. */
void server_fill_paths(struct server *server, const struct token *token);
/* Returns such a copy, or the server as it is if its token cannot be read. */
struct server server_with_token_paths(const struct server *server);
/* Adds the path, or sets its options. */
int server_set_path(struct server *server, const struct path *path);

/* Whether the two have the same options, of those that a disk cannot change. */
bool map_fits(const struct map *a, const struct map *b);

void server_write(struct ini *ini, const struct server *server);
void map_write(struct ini *ini, const struct map *map);
void map_erase(struct ini *ini, const struct disk_name *name);

char *server_token_path(const char *server);
int server_token_load(const char *server, struct token *token);
int server_token_remove(const char *server);

#endif /* RBDMA_LIB_HOST_CONFIG_H */
