/* SPDX-License-Identifier: GPL-2.0 */
/* server.conf: what this machine serves, and to whom. */
#ifndef RBDMA_LIB_SERVER_CONFIG_H
#define RBDMA_LIB_SERVER_CONFIG_H

#include "lib/config/access.h"
#include "lib/base/address.h"
#include "lib/config/ini.h"

struct host {
	const char *name;
	struct words groups;
};

struct export_config {
	const char *name;
	struct id id;
	const char *device;
	const char *identity;
	struct access_list allow; /* as written */
	struct access_list hosts; /* with the groups resolved */
	uint32_t cache;
	uint32_t block_size; /* 0 for the device's own */
	uint32_t iops; /* 0 for no limit, like the next */
	uint64_t bandwidth;
	bool read_only;
	bool shared;
	bool stopped;
	bool unsafe_sync; /* its device may ignore flushes */
};

/* A ZFS dataset whose zvols hosts may manage. */
struct pool {
	const char *name;
	const char *dataset;
	struct access_list allow, hosts; /* as of an export */
};

/* The strings belong to @ini, which must not be edited once it is parsed. */
struct server_config {
	struct ini ini;
	bool has_id;
	struct id id;
	struct listener *listener;
	size_t listener_count;
	struct host *host;
	size_t host_count;
	struct export_config *export;
	size_t export_count;
	struct pool *pool;
	size_t pool_count;
};

#define DECLARE_SERVER_CONFIG(name) \
	struct server_config name __cleanup(server_config_free) = {}

char *server_config_path(void);
/* Fills in the rest from @config->ini. */
int server_config_parse(struct server_config *config);
int server_config_load(struct server_config *config);
void server_config_free(struct server_config *config);

bool config_listens(const struct server_config *config,
		    const union address *address);
const struct host *config_host(const struct server_config *config,
			       const char *name);
const struct export_config *config_export(const struct server_config *config,
					  const char *name);
const struct pool *config_pool(const struct server_config *config,
			       const char *name);
/* Those that "export add" takes options for, but for the list of hosts. */
bool export_settings_equal(const struct export_config *a,
			   const struct export_config *b);
bool export_equal(const struct export_config *a, const struct export_config *b);
void export_settings_write(struct ini *ini, const struct export_config *export,
			   const struct access_list *allow);

/* A group with no members is allowed, but more often a typing mistake. */
void note_empty_groups(const struct server_config *config,
		       const struct export_config *export);

#endif /* RBDMA_LIB_SERVER_CONFIG_H */
