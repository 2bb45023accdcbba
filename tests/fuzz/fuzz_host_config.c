// SPDX-License-Identifier: GPL-2.0
/*
 * The input is two of host.conf, with a zero byte between them. The second,
 * which may be empty, is edited to say what the first does, and has to.
 */
#include "harness.h"
#include "lib/config/host_config.h"

static void check_server(const struct server *server)
{
	expect(!name_check(server->name) && server->tos <= UINT8_MAX);
	expect(server->path_count <= RBDMA_MAX_PATHS);
	for (size_t i = 0; i < server->path_count; i++) {
		const struct path *path = &server->path[i];
		sa_family_t source = path->source.any.sa_family;

		expect(server_path(server, path) == path);
		expect(!address_is_wildcard(&path->destination.address));
		expect(path->destination.address.v4.sin_port);
		expect(!source ||
		       source == path->destination.address.any.sa_family);
	}
}

static bool load(struct host_config *config, const char *text)
{
	char *path __autofree = host_config_path();
	int err;

	put_text(path, text);
	err = host_config_load(config);
	if (err)
		expect_blame(err, path, text);
	for (size_t i = 0; i < config->server_count; i++) {
		const struct server *server = &config->server[i];

		expect(config_server(config, server->name) == server);
		check_server(server);
	}
	for (size_t i = 0; i < config->map_count; i++) {
		const struct map *map = &config->map[i];

		expect(config_map(config, &map->name) == map);
		expect(config_server(config, map->name.server));
		expect(!name_check(map->name.export));
		expect(map->fail_after <= UINT32_MAX / 1000);
	}
	return !err;
}

static void edit(struct ini *ini, const struct host_config *old,
		 const struct host_config *goal)
{
	for (size_t i = 0; i < old->map_count; i++)
		if (!config_map(goal, &old->map[i].name))
			map_erase(ini, &old->map[i].name);
	for (size_t i = 0; i < old->server_count; i++) {
		const struct server *server = &old->server[i];
		const struct server *next = config_server(goal, server->name);

		/* No edit takes a server back to the paths of its token. */
		if (!next || (server->own_paths && !next->own_paths))
			ini_remove_section(ini, "server", server->name);
	}
	for (size_t i = 0; i < goal->server_count; i++)
		server_write(ini, &goal->server[i]);
	for (size_t i = 0; i < goal->map_count; i++)
		map_write(ini, &goal->map[i]);
}

static void check_same_server(const struct server *a, const struct server *b)
{
	expect(b && a->tos == b->tos && a->own_paths == b->own_paths);
	expect(a->path_count == b->path_count);
	for (size_t i = 0; i < a->path_count; i++) {
		const struct path *other = server_path(b, &a->path[i]);

		expect(other && same(other, &a->path[i], sizeof(*other)));
	}
}

static void check_same(const struct host_config *a, const struct host_config *b)
{
	expect(a->server_count == b->server_count &&
	       a->map_count == b->map_count);
	for (size_t i = 0; i < a->server_count; i++)
		check_same_server(&a->server[i],
				  config_server(b, a->server[i].name));
	for (size_t i = 0; i < a->map_count; i++) {
		const struct map *map = &a->map[i];
		const struct map *other = config_map(b, &map->name);

		expect(other && other->fail_after == map->fail_after &&
		       other->read_only == map->read_only &&
		       other->host_use == map->host_use);
	}
}

void fuzz_one(const char *data, size_t size)
{
	char *goal_text __autofree = take_text(&data, &size);
	char *old_text __autofree = take_text(&data, &size);
	DECLARE_HOST_CONFIG(edited);
	DECLARE_HOST_CONFIG(goal);
	DECLARE_HOST_CONFIG(old);
	DECLARE_INI(ini);

	if (!load(&goal, goal_text) || !load(&old, old_text))
		return;
	ini_copy(&ini, &old.ini);
	edit(&ini, &old, &goal);
	put_ini(&ini);
	expect(!host_config_load(&edited));
	check_same(&goal, &edited);
}

void fuzz_seeds(void)
{
	SEED("[server a]\ntos = 106\npath = 192.0.2.1:9\n"
	     "path = 192.0.2.3 , 192.0.2.2 priority 1 soft roce\n");
	SEED("[server a]\npath = 2001:db8::1 priority 2\n\0"
	     "[server a]\npath = [2001:db8::1] # card\npath = ::2,::3\n");
	SEED("[server a]\nssh = nas.example\nssh-port = 2222\n");
	SEED("[server a]\npath = tcp://192.0.2.1\npath = ::2,tcp-plain://[::3]:9\n");
	SEED("[server a]\npath = none\n[map a/b]\nhost-use = yes\n\0"
	     "[server a]\n[map a/b]\nread-only = on\nfail-after = 60\n[map a/c]");
}
