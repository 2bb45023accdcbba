/* SPDX-License-Identifier: GPL-2.0 */
/* server.conf: what this machine serves, and to whom. */
#ifndef RBDMA_LIB_SERVER_CONFIG_H
#define RBDMA_LIB_SERVER_CONFIG_H

#include "lib/base/address.h"
#include "lib/base/lookup.h"
#include "lib/config/volume_options.h"

struct host {
	const char *name;
	struct words groups;
};

/* A ZFS dataset, or an LVM thin pool, whose volumes hosts may manage. */
struct pool {
	const char *name;
	const char *dataset; /* with LVM, /dev/VG */
	const char *thin_pool; /* NULL unless it is on LVM */
	struct access_list allow, hosts; /* as of an export */
	struct volume_options defaults; /* for its new volumes */
};

/* The strings belong to the two files, which must not be edited once parsed. */
struct server_config {
	struct ini ini;
	struct ini volumes; /* the exports that the pools describe */
	bool borrowed; /* somebody else frees those two */
	bool has_id;
	struct id id;
	/* Those of this machine, and then those of the pair's other machines. */
	struct listener *listener;
	size_t listener_count, remote_count;
	struct host *host;
	size_t host_count;
	struct export_config *export;
	size_t export_count;
	struct lookup export_names, export_ids;
	struct pool *pool;
	size_t pool_count;
};

#define DECLARE_SERVER_CONFIG(name) \
	struct server_config name __cleanup(server_config_free) = {}

char *server_config_path(void);
char *volume_index_path(void);
/* Fills in the rest from @config->ini and @config->volumes. */
int server_config_parse(struct server_config *config);
/* The same for files that stay the caller's. */
int server_config_borrow(struct server_config *config, const struct ini *ini,
			 const struct ini *volumes);
int server_config_load(struct server_config *config);
void server_config_free(struct server_config *config);

/* Whether a listener is marked as on this machine. */
bool config_names_this_machine(const struct server_config *config);
/* The first counts the listeners of every machine, and the second this one's. */
const struct listener *config_listener(const struct server_config *config,
				       const struct endpoint *endpoint);
bool config_listens(const struct server_config *config,
		    const struct endpoint *endpoint);
const struct host *config_host(const struct server_config *config,
			       const char *name);
const struct export_config *config_export(const struct server_config *config,
					  const char *name);
const struct pool *config_pool(const struct server_config *config,
			       const char *name);
const struct export_config *
config_export_by_id(const struct server_config *config, const struct id *id);
/* The pool of which @device is the zvol named @name, or NULL. */
const struct pool *config_pool_of(const struct server_config *config,
				  const char *name, const char *device);

static inline size_t config_all_listeners(const struct server_config *config)
{
	return config->listener_count + config->remote_count;
}

/* Adds to @hosts each host that @allow lets in, by its name or by a group. */
void config_resolve_access(const struct server_config *config,
			   const struct access_list *allow,
			   struct access_list *hosts);

/* A group with no members is allowed, but more often a typing mistake. */
void note_empty_groups(const struct server_config *config,
		       const struct export_config *export);

#endif /* RBDMA_LIB_SERVER_CONFIG_H */
