// SPDX-License-Identifier: GPL-2.0
#include "lib/config/server_config.h"

bool config_listens(const struct server_config *config,
		    const union address *address)
{
	for (size_t i = 0; i < config->listener_count; i++)
		if (address_equal(&config->listener[i].address, address))
			return true;
	return false;
}

const struct host *config_host(const struct server_config *config,
			       const char *name)
{
	for (size_t i = 0; i < config->host_count; i++)
		if (streq(config->host[i].name, name))
			return &config->host[i];
	return NULL;
}

const struct export_config *config_export(const struct server_config *config,
					  const char *name)
{
	for (size_t i = 0; i < config->export_count; i++)
		if (streq(config->export[i].name, name))
			return &config->export[i];
	return NULL;
}

const struct pool *config_pool(const struct server_config *config,
			       const char *name)
{
	for (size_t i = 0; i < config->pool_count; i++)
		if (streq(config->pool[i].name, name))
			return &config->pool[i];
	return NULL;
}

bool export_settings_equal(const struct export_config *a,
			   const struct export_config *b)
{
	return a->read_only == b->read_only && a->shared == b->shared &&
	       a->cache == b->cache && a->block_size == b->block_size &&
	       a->iops == b->iops && a->bandwidth == b->bandwidth &&
	       a->unsafe_sync == b->unsafe_sync;
}

bool export_equal(const struct export_config *a, const struct export_config *b)
{
	return id_equal(&a->id, &b->id) && streq(a->device, b->device) &&
	       access_equal(&a->hosts, &b->hosts) && a->stopped == b->stopped &&
	       export_settings_equal(a, b);
}

void export_settings_write(struct ini *ini, const struct export_config *export,
			   const struct access_list *allow)
{
	char *list __autofree = access_text(allow);
	int section = ini_section(ini, "export", export->name);

	ini_set(ini, section, "allow", list);
	ini_set_option(ini, section, "read-only", bool_text(export->read_only),
		       "no");
	ini_set_option(ini, section, "shared", bool_text(export->shared), "no");
	ini_set_option(ini, section, "unsafe-sync",
		       bool_text(export->unsafe_sync), "no");
	ini_set_option(ini, section, "cache", cache_name(export->cache),
		       "replay");
	ini_set_option(ini, section, "block-size",
		       block_size_text(export->block_size).s, "auto");
	ini_set_option(ini, section, "iops", iops_text(export->iops).s, "none");
	ini_set_option(ini, section, "bandwidth",
		       bandwidth_text(export->bandwidth).s, "none");
}

static int parse_server_line(struct server_config *config,
			     const struct ini_line *line)
{
	struct listener listener;
	int err;

	if (line->kind == INI_SECTION)
		return *line->value ?
			       fail(EINVAL,
				    "[server] takes no name in this file") :
			       0;
	if (streq(line->key, "id")) {
		config->has_id = true;
		return id_parse(line->value, &config->id);
	}
	if (!streq(line->key, "listen"))
		return ini_unknown(line);
	err = room_check(config->listener_count, RBDMA_MAX_LISTENERS, "addresses") ?:
		      listener_line_parse(line->value, &listener);
	if (err)
		return err;
	if (config_listens(config, &listener.address))
		return fail(EINVAL, "%s is listed twice", line->value);
	config->listener = grow(config->listener, config->listener_count,
				sizeof(listener));
	config->listener[config->listener_count++] = listener;
	return 0;
}

static int parse_host_line(struct server_config *config,
			   const struct ini_line *line)
{
	if (line->kind == INI_SECTION) {
		if (room_check(config->host_count, RBDMA_MAX_HOSTS, "hosts"))
			return -ERANGE;
		config->host = grow(config->host, config->host_count,
				    sizeof(*config->host));
		config->host[config->host_count++].name = line->value;
		return name_check(line->value);
	}
	if (!streq(line->key, "groups"))
		return ini_unknown(line);
	return groups_parse(&config->host[config->host_count - 1].groups,
			    line->value);
}

static int parse_export_value(struct export_config *export,
			      const struct ini_line *line)
{
	const char *key = line->key, *value = line->value;

	if (streq(key, "id"))
		return id_parse(value, &export->id);
	if (streq(key, "allow"))
		return access_parse(&export->allow, value);
	if (streq(key, "cache"))
		return cache_parse(value, &export->cache);
	if (streq(key, "block-size"))
		return block_size_parse(value, &export->block_size);
	if (streq(key, "iops"))
		return iops_parse(value, &export->iops);
	if (streq(key, "bandwidth"))
		return bandwidth_parse(value, &export->bandwidth);
	if (streq(key, "read-only"))
		return bool_parse(value, &export->read_only);
	if (streq(key, "shared"))
		return bool_parse(value, &export->shared);
	if (streq(key, "unsafe-sync"))
		return bool_parse(value, &export->unsafe_sync);
	if (streq(key, "stopped"))
		return bool_parse(value, &export->stopped);
	if (streq(key, "identity")) {
		export->identity = value;
		return 0;
	}
	if (!streq(key, "device"))
		return ini_unknown(line);
	if (*value != '/' || strlen(value) >= RBDMA_DEVICE_PATH_SIZE)
		return fail(
			EINVAL,
			"the device must be an absolute path of under %d bytes",
			RBDMA_DEVICE_PATH_SIZE);
	export->device = value;
	return 0;
}

static int parse_export_line(struct server_config *config,
			     const struct ini_line *line)
{
	if (line->kind != INI_SECTION)
		return parse_export_value(
			&config->export[config->export_count - 1], line);
	if (room_check(config->export_count, RBDMA_MAX_EXPORTS, "exports"))
		return -ERANGE;
	config->export = grow(config->export, config->export_count,
			      sizeof(*config->export));
	config->export[config->export_count++] =
		(struct export_config){ .name = line->value, .identity = "" };
	return name_check(line->value);
}

static int parse_pool_line(struct server_config *config,
			   const struct ini_line *line)
{
	struct pool *pool;

	if (line->kind == INI_SECTION) {
		config->pool =
			grow(config->pool, config->pool_count, sizeof(*pool));
		config->pool[config->pool_count++].name = line->value;
		return name_check(line->value);
	}
	pool = &config->pool[config->pool_count - 1];
	if (streq(line->key, "allow"))
		return access_parse(&pool->allow, line->value);
	if (!streq(line->key, "dataset"))
		return ini_unknown(line);
	pool->dataset = line->value;
	return dataset_check(line->value);
}

static int parse_server_config_line(void *config,
				    const struct ini_line *section,
				    const struct ini_line *line)
{
	if (streq(section->key, "server"))
		return parse_server_line(config, line);
	if (streq(section->key, "host"))
		return parse_host_line(config, line);
	if (streq(section->key, "export"))
		return parse_export_line(config, line);
	if (streq(section->key, "pool"))
		return parse_pool_line(config, line);
	return ini_unknown(line);
}

/* A host's own entry outranks its groups, and among those writing wins. */
static void resolve_host(const struct access_list *allow,
			 struct access_list *hosts, const struct host *host)
{
	const struct access *best = access_find(allow, host->name);
	bool named = best;

	for (size_t i = 0; !named && i < host->groups.count; i++) {
		char *group __autofree = format("@%s", host->groups.word[i]);
		const struct access *entry = access_find(allow, group);

		if (entry && (!best || best->read_only))
			best = entry;
	}
	if (best)
		access_set(hosts, host->name, best->read_only);
}

static bool is_group(const struct server_config *config, const char *name)
{
	for (size_t i = 0; i < config->host_count; i++)
		if (words_have(&config->host[i].groups, name))
			return true;
	return false;
}

static int resolve(const struct server_config *config, int section,
		   const struct access_list *allow, struct access_list *hosts)
{
	for (size_t i = 0; i < allow->count; i++) {
		const char *name = allow->entry[i].name;

		if (*name != '@' && !config_host(config, name)) {
			error_set("there is no [host %s]", name);
			if (is_group(config, name))
				error_hint("That is a group: write @%s.", name);
			return ini_blame(&config->ini,
					 ini_find_key(&config->ini, section,
						      "allow"));
		}
	}
	for (size_t i = 0; i < config->host_count; i++)
		resolve_host(allow, hosts, &config->host[i]);
	return 0;
}

void note_empty_groups(const struct server_config *config,
		       const struct export_config *export)
{
	for (size_t i = 0; i < export->allow.count; i++) {
		const char *name = export->allow.entry[i].name;

		if (*name == '@' && !is_group(config, name + 1))
			note("export %s allows %s, which has no hosts",
			     export->name, name);
	}
}

static int lacks_id(const struct ini *ini, int line, const char *what)
{
	error_set("%s has no id", what);
	error_hint(
		"Restore it; or, for a new one, add 'id = ' and what uuidgen prints.");
	return ini_blame(ini, line);
}

static int finish_export(const struct server_config *config,
			 struct export_config *export)
{
	const struct ini *ini = &config->ini;
	int section = ini_find_section(ini, "export", export->name);
	int id_line = ini_find_key(ini, section, "id");

	if (id_line < 0)
		return lacks_id(ini, section, "this export");
	if (!export->device) {
		error_set("this export has no device");
		return ini_blame(ini, section);
	}
	for (const struct export_config *other = config->export; other < export;
	     other++) {
		if (id_equal(&other->id, &export->id)) {
			error_set("export %s has the same id", other->name);
			return ini_blame(ini, id_line);
		}
	}
	return resolve(config, section, &export->allow, &export->hosts);
}

static int finish_pool(const struct server_config *config, struct pool *pool)
{
	const struct ini *ini = &config->ini;
	int section = ini_find_section(ini, "pool", pool->name);

	if (!pool->dataset) {
		error_set("this pool has no dataset");
		return ini_blame(ini, section);
	}
	for (const struct pool *other = config->pool; other < pool; other++) {
		if (streq(other->dataset, pool->dataset)) {
			error_set("pool %s has the same dataset", other->name);
			return ini_blame(ini, section);
		}
	}
	return resolve(config, section, &pool->allow, &pool->hosts);
}

int server_config_parse(struct server_config *config)
{
	const struct ini *ini = &config->ini;
	int err = ini_walk(ini, "listen", parse_server_config_line, config);
	int section = ini_find_section(ini, "server", "");

	for (size_t i = 0; !err && i < config->export_count; i++)
		err = finish_export(config, &config->export[i]);
	for (size_t i = 0; !err && i < config->pool_count; i++)
		err = finish_pool(config, &config->pool[i]);
	if (!err && !config->has_id &&
	    (config->listener_count || config->host_count ||
	     config->export_count))
		return lacks_id(ini, section < 0 ? 0 : section, "[server]");
	return err;
}

char *server_config_path(void)
{
	return format("%s/server.conf", config_dir);
}

int server_config_load(struct server_config *config)
{
	char *path __autofree = server_config_path();
	int err = ini_load(&config->ini, path) ?: server_config_parse(config);

	if (err)
		server_config_free(config);
	return err;
}

void server_config_free(struct server_config *config)
{
	for (size_t i = 0; i < config->host_count; i++)
		words_free(&config->host[i].groups);
	for (size_t i = 0; i < config->export_count; i++) {
		access_free(&config->export[i].allow);
		access_free(&config->export[i].hosts);
	}
	for (size_t i = 0; i < config->pool_count; i++) {
		access_free(&config->pool[i].allow);
		access_free(&config->pool[i].hosts);
	}
	free(config->pool);
	free(config->listener);
	free(config->host);
	free(config->export);
	ini_free(&config->ini);
	*config = (struct server_config){};
}
