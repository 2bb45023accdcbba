// SPDX-License-Identifier: GPL-2.0
#include <strings.h>

#include "lib/config/host_config.h"

void config_add_server(struct host_config *config, const struct server *server)
{
	config->server =
		grow(config->server, config->server_count, sizeof(*server));
	config->server[config->server_count++] = *server;
}

void config_add_map(struct host_config *config, const struct map *map)
{
	lookup_add(&config->map_index, disk_name_text(&map->name).s,
		   (int64_t)config->map_count);
	config->map = grow(config->map, config->map_count, sizeof(*map));
	config->map[config->map_count++] = *map;
}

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
	int64_t at = lookup_find(&config->map_index, disk_name_text(name).s);

	return at < 0 ? NULL : &config->map[at];
}

bool map_fits(const struct map *a, const struct map *b)
{
	return a->read_only == b->read_only && a->host_use == b->host_use;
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

void server_fill_paths(struct server *server, const struct token *token)
{
	for (size_t i = 0; !server->own_paths && i < token->endpoint_count; i++)
		server_set_path(server,
				&(struct path){ .destination =
							token->endpoint[i],
						.machine = token->machine[i] });
}

struct server server_with_token_paths(const struct server *server)
{
	struct server copy = *server;
	struct token token;

	if (!server->own_paths && !server_token_load(server->name, &token))
		server_fill_paths(&copy, &token);
	return copy;
}

static int parse_server_line(struct host_config *config,
			     const struct ini_line *line)
{
	struct server *server;
	struct path path;
	int err;

	if (line->kind == INI_SECTION) {
		if (room_check(config->server_count, RBDMA_MAX_SERVERS,
			       "servers"))
			return -ERANGE;
		config_add_server(config,
				  &(struct server){ .name = line->value });
		return name_check(line->value);
	}
	server = &config->server[config->server_count - 1];
	if (streq(line->key, "tos"))
		return tos_parse(line->value, &server->tos);
	/* Files from release 0.1 may have these two, which no longer mean anything. */
	if (streq(line->key, "ssh") || streq(line->key, "ssh-port"))
		return 0;
	if (!streq(line->key, "path"))
		return ini_unknown(line);
	server->own_paths = true;
	if (!strcasecmp(line->value, "none"))
		return 0;
	err = path_line_parse(line->value, &path);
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
		struct map added = {};
		int err =
			room_check(config->map_count, MAX_MAPS, "persistent maps") ?:
				disk_name_parse(line->value, &added.name);

		if (!err)
			config_add_map(config, &added);
		return err;
	}
	map = &config->map[config->map_count - 1];
	if (streq(line->key, "read-only"))
		return bool_parse(line->value, &map->read_only);
	if (streq(line->key, "host-use"))
		return bool_parse(line->value, &map->host_use);
	if (streq(line->key, "fail-after"))
		return seconds_parse(line->value, MAX_SECONDS,
				     &map->fail_after);
	return ini_unknown(line);
}

static int parse_host_config_line(void *config, const struct ini_line *section,
				  const struct ini_line *line)
{
	if (streq(section->key, "server"))
		return parse_server_line(config, line);
	if (streq(section->key, "map"))
		return parse_map_line(config, line);
	return ini_unknown(line);
}

int host_sections_parse(struct host_config *config)
{
	return ini_walk(&config->ini, "path", parse_host_config_line, config);
}

static int host_config_parse(struct host_config *config)
{
	const struct ini *ini = &config->ini;
	int err = host_sections_parse(config);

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
	return format("%s/host.conf", host_config_dir);
}

int host_config_load(struct host_config *config)
{
	char *path __autofree = host_config_path();
	int err = ini_load(&config->ini, path) ?: host_config_parse(config);

	if (err)
		host_config_free(config);
	return err;
}

int host_config_read(struct host_config *config, const struct ini *ini)
{
	ini_copy(&config->ini, ini);
	return host_config_parse(config);
}

void host_config_free(struct host_config *config)
{
	lookup_free(&config->map_index);
	free(config->server);
	free(config->map);
	ini_free(&config->ini);
	*config = (struct host_config){};
}

/*
 * The line of a path that stays is edited in place, so that it keeps its
 * comment.
 */
static void paths_write(struct ini *ini, int section,
			const struct server *server)
{
	struct server kept = {};
	int line = section;

	while ((line = ini_find_key(ini, line, "path")) >= 0) {
		char *value __autofree = NULL;
		const struct path *path = NULL;
		struct path old;

		if (!path_line_parse(ini->line[line].value, &old))
			path = server_path(server, &old);
		if (!path) {
			ini_remove(ini, line--);
			continue;
		}
		value = path_line(path);
		if (path->priority != old.priority || path->soft != old.soft ||
		    !machine_equal(&path->machine, &old.machine))
			ini_replace(ini, line, value);
		server_set_path(&kept, path);
	}
	for (size_t i = 0; i < server->path_count; i++) {
		char *value __autofree = path_line(&server->path[i]);

		if (!server_path(&kept, &server->path[i]))
			ini_add(ini, section, "path", value);
	}
	if (!server->path_count)
		ini_add(ini, section, "path", "none");
}

void server_write(struct ini *ini, const struct server *server)
{
	int section = ini_section(ini, "server", server->name);

	if (server->own_paths)
		paths_write(ini, section, server);
	ini_set_option(ini, section, "tos", number_text(server->tos).s, "0");
}

void map_write(struct ini *ini, const struct map *map)
{
	int section = ini_section(ini, "map", disk_name_text(&map->name).s);

	ini_set_option(ini, section, "read-only", bool_text(map->read_only),
		       "no");
	ini_set_option(ini, section, "host-use", bool_text(map->host_use),
		       "no");
	ini_set_option(ini, section, "fail-after",
		       number_text(map->fail_after).s, "0");
}

void map_erase(struct ini *ini, const struct disk_name *name)
{
	ini_remove_section(ini, "map", disk_name_text(name).s);
}

char *server_token_path(const char *server)
{
	return format("%s/servers/%s.token", host_config_dir, server);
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

int server_token_remove(const char *server)
{
	char *path __autofree = server_token_path(server);

	/* A filesystem that is read-only would refuse even an absent file. */
	return file_exists(path) ? file_remove(path) : 0;
}
