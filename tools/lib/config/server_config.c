// SPDX-License-Identifier: GPL-2.0
#include "lib/config/server_config.h"

const struct listener *config_listener(const struct server_config *config,
				       const struct endpoint *endpoint)
{
	for (size_t i = 0; i < config_all_listeners(config); i++)
		if (endpoint_equal(&config->listener[i].endpoint, endpoint))
			return &config->listener[i];
	return NULL;
}

bool config_listens(const struct server_config *config,
		    const struct endpoint *endpoint)
{
	const struct listener *listener = config_listener(config, endpoint);

	return listener && listener < config->listener + config->listener_count;
}

bool config_names_this_machine(const struct server_config *config)
{
	struct machine here = this_machine();

	for (size_t i = 0; *here.name && i < config_all_listeners(config); i++)
		if (machine_equal(&config->listener[i].machine, &here))
			return true;
	return false;
}

/*
 * Moves the listeners of other machines to the end. Those that name no machine are
 * for any machine that is not named, so a server that is installed anew gets them
 * whatever it is called.
 */
static void set_remote_apart(struct server_config *config)
{
	struct machine here = config_names_this_machine(config) ?
				      this_machine() :
				      (struct machine){};
	size_t all = config->listener_count;

	for (size_t i = 0; i < config->listener_count;) {
		struct listener each = config->listener[i];

		if (machine_equal(&each.machine, &here) ||
		    address_is_wildcard(&each.endpoint.address)) {
			i++;
			continue;
		}
		memmove(&config->listener[i], &config->listener[i + 1],
			(all - i - 1) * sizeof(each));
		config->listener[all - 1] = each;
		config->listener_count--;
		config->remote_count++;
	}
}

const struct host *config_host(const struct server_config *config,
			       const char *name)
{
	for (size_t i = 0; i < config->host_count; i++)
		if (streq(config->host[i].name, name))
			return &config->host[i];
	return NULL;
}

static struct export_config *find_export(const struct server_config *config,
					 const struct lookup *lookup,
					 const char *key)
{
	int64_t at = lookup_find(lookup, key);

	return at < 0 ? NULL : &config->export[at];
}

const struct export_config *config_export(const struct server_config *config,
					  const char *name)
{
	return find_export(config, &config->export_names, name);
}

const struct export_config *
config_export_by_id(const struct server_config *config, const struct id *id)
{
	return find_export(config, &config->export_ids, id_text(id).s);
}

const struct pool *config_pool(const struct server_config *config,
			       const char *name)
{
	for (size_t i = 0; i < config->pool_count; i++)
		if (streq(config->pool[i].name, name))
			return &config->pool[i];
	return NULL;
}

const struct pool *config_pool_of(const struct server_config *config,
				  const char *name, const char *device)
{
	for (size_t i = 0; i < config->pool_count; i++) {
		char *zvol __autofree = NULL;
		const char *dataset = config->pool[i].dataset ?: "";

		zvol = format("%s%s/%s",
			      dataset_is_zfs(dataset) ? ZVOL_DIR : "", dataset,
			      name);
		if (streq(zvol, device))
			return &config->pool[i];
	}
	return NULL;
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
	if (config_listens(config, &listener.endpoint))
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

static int parse_export_line(struct server_config *config,
			     const struct ini_line *line, bool volume)
{
	const struct ini *ini = volume ? &config->volumes : &config->ini;

	if (line->kind != INI_SECTION)
		return export_parse_value(
			&config->export[config->export_count - 1], line);
	config->export = grow(config->export, config->export_count,
			      sizeof(*config->export));
	config->export[config->export_count++] = (struct export_config){
		.name = line->value,
		.identity = "",
		.volume = volume,
		.section = (int)(line - ini->line),
	};
	return name_check(line->value);
}

/* The other sections of that file belong to lib/volume. */
static int parse_volume_line(void *config, const struct ini_line *section,
			     const struct ini_line *line)
{
	return streq(section->key, "export") ?
		       parse_export_line(config, line, true) :
		       0;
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
	if (volume_option_find(line->key) >= 0)
		return volume_option_parse(&pool->defaults,
					   volume_option_find(line->key),
					   line->value);
	if (streq(line->key, "thin-pool")) {
		pool->thin_pool = line->value;
		return name_check(line->value);
	}
	if (!streq(line->key, "dataset"))
		return ini_unknown(line);
	pool->dataset = line->value;
	if (is_on_ceph(line->value))
		return ceph_pool_check(line->value);
	return dataset_is_lvm(line->value) ? volume_group_check(line->value) :
					     dataset_check(line->value);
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
		return parse_export_line(config, line, false);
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

static int check_hosts(const struct server_config *config, int section,
		       const struct access_list *allow)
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
	return 0;
}

void config_resolve_access(const struct server_config *config,
			   const struct access_list *allow,
			   struct access_list *hosts)
{
	for (size_t i = 0; i < config->host_count; i++)
		resolve_host(allow, hosts, &config->host[i]);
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

static const struct ini *file_of(const struct server_config *config,
				 const struct export_config *export)
{
	return export->volume ? &config->volumes : &config->ini;
}

/* A volume may come from another server, and so may name hosts unknown here. */
static int check_export(const struct server_config *config,
			const struct export_config *export)
{
	const struct ini *ini = file_of(config, export);

	if (ini_find_key(ini, export->section, "id") < 0)
		return lacks_id(ini, export->section, "this export");
	if (!export->device) {
		error_set("this export has no device");
		return ini_blame(ini, export->section);
	}
	return export->volume ?
		       0 :
		       check_hosts(config, export->section, &export->allow);
}

/*
 * Release 1 kept volumes in server.conf, and a template may still have them. Such
 * a section counts while it has the volume's name and id, until it is migrated.
 * If it has only the id, or only the name and a pool's zvol, it is out of date.
 * The export that gives way loses its name.
 */
static int settle_clashes(struct server_config *config)
{
	DECLARE_LOOKUP(names);
	DECLARE_LOOKUP(ids);

	for (size_t i = config->export_count; i--;) {
		struct export_config *export = &config->export[i], *namesake;

		if (export->volume) {
			lookup_add(&names, export->name, (int64_t)i);
			lookup_add(&ids, id_text(&export->id).s, (int64_t)i);
			continue;
		}
		namesake = find_export(config, &names, export->name);
		if (namesake && id_equal(&namesake->id, &export->id)) {
			namesake->name = NULL;
		} else if (lookup_find(&ids, id_text(&export->id).s) >= 0 ||
			   (namesake &&
			    (streq(namesake->device, export->device) ||
			     config_pool_of(config, export->name,
					    export->device)))) {
			export->name = NULL;
		} else if (namesake) {
			error_set("export %s: a volume has that name",
				  export->name);
			return ini_blame(&config->ini, export->section);
		}
	}
	return 0;
}

static void drop_nameless(struct server_config *config)
{
	size_t kept = 0;

	for (size_t i = 0; i < config->export_count; i++) {
		if (config->export[i].name)
			config->export[kept++] = config->export[i];
		else
			access_free(&config->export[i].allow);
	}
	config->export_count = kept;
}

static int finish_export(struct server_config *config, int64_t at)
{
	struct export_config *export = &config->export[at];
	const struct ini *ini = file_of(config, export);
	int64_t first =
		lookup_add(&config->export_ids, id_text(&export->id).s, at);

	if (room_check(at, RBDMA_MAX_EXPORTS, "exports"))
		return ini_blame(ini, export->section);
	if (first != at) {
		error_set("export %s has the same id",
			  config->export[first].name);
		return ini_blame(ini, ini_find_key(ini, export->section, "id"));
	}
	lookup_add(&config->export_names, export->name, at);
	config_resolve_access(config, &export->allow, &export->hosts);
	return 0;
}

static int finish_exports(struct server_config *config)
{
	int err = 0;

	for (size_t i = 0; !err && i < config->export_count; i++)
		err = check_export(config, &config->export[i]);
	if (!err)
		err = settle_clashes(config);
	drop_nameless(config);
	for (size_t i = 0; !err && i < config->export_count; i++)
		err = finish_export(config, (int64_t)i);
	return err;
}

static int finish_pool(const struct server_config *config, struct pool *pool)
{
	const struct ini *ini = &config->ini;
	int section = ini_find_section(ini, "pool", pool->name);

	if (!pool->dataset) {
		error_set("this pool has no dataset");
		return ini_blame(ini, section);
	}
	if (dataset_is_lvm(pool->dataset) != !!pool->thin_pool) {
		error_set(
			"a pool on LVM has both dataset = /dev/VG and a thin-pool");
		return ini_blame(ini, section);
	}
	for (const struct pool *other = config->pool; other < pool; other++) {
		if (streq(other->dataset, pool->dataset)) {
			error_set("pool %s has the same dataset", other->name);
			return ini_blame(ini, section);
		}
	}
	config_resolve_access(config, &pool->allow, &pool->hosts);
	return check_hosts(config, section, &pool->allow);
}

int server_config_parse(struct server_config *config)
{
	const struct ini *ini = &config->ini;
	int err = ini_walk(ini, "listen", parse_server_config_line, config);
	int section = ini_find_section(ini, "server", "");

	if (!err)
		err = ini_walk(&config->volumes, "", parse_volume_line, config) ?:
			      finish_exports(config);
	for (size_t i = 0; !err && i < config->pool_count; i++)
		err = finish_pool(config, &config->pool[i]);
	if (!err && !config->has_id &&
	    (config->listener_count || config->host_count ||
	     (config->export_count && !config->export->volume)))
		return lacks_id(ini, section < 0 ? 0 : section, "[server]");
	set_remote_apart(config);
	return err;
}

int server_config_borrow(struct server_config *config, const struct ini *ini,
			 const struct ini *volumes)
{
	config->ini = *ini;
	config->volumes = *volumes;
	config->borrowed = true;
	return server_config_parse(config);
}

char *server_config_path(void)
{
	return format("%s/server.conf", config_dir);
}

char *volume_index_path(void)
{
	return format("%s/volumes.conf", state_dir);
}

int server_config_load(struct server_config *config)
{
	char *volumes __autofree = volume_index_path();
	char *path __autofree = server_config_path();
	int err = ini_load(&config->ini, path)		      ?:
			  ini_load(&config->volumes, volumes) ?:
			  server_config_parse(config);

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
	lookup_free(&config->export_names);
	lookup_free(&config->export_ids);
	if (!config->borrowed) {
		ini_free(&config->ini);
		ini_free(&config->volumes);
	}
	*config = (struct server_config){};
}
