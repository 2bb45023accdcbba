// SPDX-License-Identifier: GPL-2.0
#include <strings.h>

#include "lib/host_config.h"

const struct server *config_server(const struct host_config *config,
				   const char *name)
{
	for (size_t i = 0; i < config->server_count; i++)
		if (streq(config->server[i].name, name))
			return &config->server[i];
	return NULL;
}

const struct map *config_map(const struct host_config *config,
			     const struct disk_name *name)
{
	for (size_t i = 0; i < config->map_count; i++)
		if (streq(config->map[i].name.server, name->server) &&
		    streq(config->map[i].name.export, name->export))
			return &config->map[i];
	return NULL;
}

const struct path *server_path(const struct server *server,
			       const struct path *path)
{
	for (size_t i = 0; i < server->path_count; i++)
		if (path_equal(&server->path[i], path))
			return &server->path[i];
	return NULL;
}

int server_set_path(struct server *server, const struct path *path)
{
	const struct path *old = server_path(server, path);

	if (old)
		server->path[old - server->path] = *path;
	else if (server->path_count < RBDMA_MAX_PATHS)
		server->path[server->path_count++] = *path;
	else
		return fail(ERANGE, "a server has at most %d paths",
			    RBDMA_MAX_PATHS);
	return 0;
}

/* [SRC,]DST [priority N] */
static int parse_path_value(const char *value, struct path *path)
{
	char *addresses __autofree = NULL;
	size_t count;
	DECLARE_WORDS(words);

	words_split(&words, value, " \t=");
	count = words.count;
	path->priority = 0;
	if (count > 2 && !strcasecmp(words.word[count - 2], "priority")) {
		int err = number_parse(words.word[count - 1], UINT32_MAX,
				       &path->priority);

		if (err)
			return err;
		count -= 2;
	}
	for (size_t i = 0; i < count; i++) {
		bool apart = i && *words.word[i] != ',' &&
			     addresses[strlen(addresses) - 1] != ',';

		append(&addresses, "%s%s", apart ? " " : "", words.word[i]);
	}
	return path_parse(addresses ?: "", path);
}

static int parse_remote_line(struct host_config *config,
			     const struct ini_line *line)
{
	struct server *server;
	struct path path;
	int err;

	if (line->kind == INI_SECTION) {
		config->server = grow(config->server, config->server_count,
				      sizeof(*server));
		config->server[config->server_count++].name = line->value;
		return name_check(line->value);
	}
	if (!streq(line->key, "path"))
		return ini_unknown(line);
	server = &config->server[config->server_count - 1];
	err = parse_path_value(line->value, &path);
	if (err)
		return err;
	if (server_path(server, &path))
		return fail(EINVAL, "%s is listed twice", path_text(&path).s);
	return server_set_path(server, &path);
}

static int parse_map_line(struct host_config *config,
			  const struct ini_line *line)
{
	struct map *map;

	if (line->kind == INI_SECTION) {
		config->map =
			grow(config->map, config->map_count, sizeof(*map));
		return disk_name_parse(line->value,
				       &config->map[config->map_count++].name);
	}
	map = &config->map[config->map_count - 1];
	if (streq(line->key, "read-only"))
		return bool_parse(line->value, &map->read_only);
	if (streq(line->key, "host-use"))
		return bool_parse(line->value, &map->host_use);
	if (streq(line->key, "fail-after"))
		return number_parse(line->value, MAX_SECONDS, &map->fail_after);
	return ini_unknown(line);
}

static int parse_host_config_line(void *config, const struct ini_line *section,
				  const struct ini_line *line)
{
	if (streq(section->key, "server"))
		return parse_remote_line(config, line);
	if (streq(section->key, "map"))
		return parse_map_line(config, line);
	return ini_unknown(line);
}

static int host_config_parse(struct host_config *config)
{
	const struct ini *ini = &config->ini;
	int err = ini_walk(ini, "path", parse_host_config_line, config);

	for (size_t i = 0; !err && i < config->map_count; i++) {
		const struct disk_name *name = &config->map[i].name;

		if (!config_server(config, name->server)) {
			error_set("there is no [server %s]", name->server);
			err = ini_blame(
				ini, ini_find_section(ini, "map",
						      disk_name_text(name).s));
		}
	}
	return err;
}

char *host_config_path(void)
{
	return format("%s/host.conf", config_dir);
}

int host_config_load(struct host_config *config)
{
	char *path __autofree = host_config_path();
	int err = ini_load(&config->ini, path) ?: host_config_parse(config);

	if (err)
		host_config_free(config);
	return err;
}

void host_config_free(struct host_config *config)
{
	free(config->server);
	free(config->map);
	ini_free(&config->ini);
	*config = (struct host_config){};
}

static char *path_value(const struct path *path)
{
	if (!path->priority)
		return format("%s", path_text(path).s);
	return format("%s priority %u", path_text(path).s, path->priority);
}

/* The lines of paths that stay are kept, with their comments. */
void server_write(struct ini *ini, const struct server *server)
{
	int section = ini_section(ini, "server", server->name);
	struct server kept = {};
	int line = section;

	while ((line = ini_find_key(ini, line, "path")) >= 0) {
		char *value __autofree = NULL;
		const struct path *path = NULL;
		struct path old;

		if (!parse_path_value(ini->line[line].value, &old))
			path = server_path(server, &old);
		if (!path) {
			ini_remove(ini, line--);
			continue;
		}
		value = path_value(path);
		if (path->priority != old.priority)
			ini_replace(ini, line, value);
		server_set_path(&kept, path);
	}
	for (size_t i = 0; i < server->path_count; i++) {
		char *value __autofree = path_value(&server->path[i]);

		if (!server_path(&kept, &server->path[i]))
			ini_add(ini, section, "path", value);
	}
}

void map_write(struct ini *ini, const struct map *map)
{
	char *seconds __autofree = format("%u", map->fail_after);
	int section = ini_section(ini, "map", disk_name_text(&map->name).s);

	ini_set_option(ini, section, "read-only", map->read_only ? "yes" : "no",
		       "no");
	ini_set_option(ini, section, "host-use", map->host_use ? "yes" : "no",
		       "no");
	ini_set_option(ini, section, "fail-after", seconds, "0");
}

void map_erase(struct ini *ini, const struct disk_name *name)
{
	ini_remove_section(ini, "map", disk_name_text(name).s);
}

char *server_token_path(const char *server)
{
	return format("%s/servers/%s.token", config_dir, server);
}

int server_token_load(const char *server, struct token *token)
{
	char *path __autofree = server_token_path(server);
	int err = token_read(path, token);

	if (err == -ENOENT)
		error_hint(
			"Store it again with 'rbdma server set %s --token-file FILE'.",
			server);
	return err;
}
