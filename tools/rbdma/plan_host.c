// SPDX-License-Identifier: GPL-2.0
/* The plan for host.conf. A disk that was never persistent is not its business. */
#include <stdatomic.h>

#include "lib/base/parallel.h"
#include "lib/reconcile/host_todo.h"
#include "lib/reconcile/host_node.h"
#include "rbdma/plan.h"

static const struct map *find_map(const struct plan *plan, const char *text)
{
	struct disk_name name;

	return disk_name_parse(text, &name) ?
		       NULL :
		       config_map(&plan->host.config, &name);
}

static int step_unmap(struct plan *plan, const char *text)
{
	struct disk_name name;
	int err = disk_name_parse(text, &name) ?:
			  disk_unmap(&plan->host_nl, &name, false,
				     plan->args->timeout_ms, NULL);

	if (err)
		error_prefix("cannot unmap %s", text);
	return err;
}

static int step_map(struct plan *plan, const char *text)
{
	words_add(&plan->maps, text);
	return 0;
}

static int step_set_map(struct plan *plan, const char *text)
{
	const struct map *map = find_map(plan, text);

	return disk_set(&plan->host_nl, map, true);
}

static int step_remove_server(struct plan *plan, const char *name)
{
	return server_delete(&plan->host_nl, name);
}

static int step_server(struct plan *plan, const char *name)
{
	struct server server = *config_server(&plan->host.config, name);
	struct token token;
	int err = server_token_load(name, &token);

	if (err)
		return err;
	server_fill_paths(&server, &token);
	return server_send(&plan->host_nl, &server, &token);
}

/* Its first use ends the server's rotation, and shows whether it is right. */
static int step_server_key(struct plan *plan, const char *name)
{
	struct server server = *config_server(&plan->host.config, name);
	struct trial trials[RBDMA_MAX_PATHS];
	struct token token;
	int err = step_server(plan, name) ?: server_token_load(name, &token);

	if (err)
		return err;
	server_fill_paths(&server, &token);
	err = server_try_paths(&server, NULL, plan->args->timeout_ms, trials);
	for (size_t i = 0; !err && i < server.path_count; i++)
		if (!trials[i].err)
			return 0;
	if (!err && server.path_count) {
		note("%s has not taken the new key: %s", name,
		     trials[0].cause.text);
		plan->unfinished = true;
	}
	return err;
}

/* Whether it has left the config, or needs options that only a new disk can get. */
static bool must_go(const struct plan *plan, const struct attrs *disk)
{
	struct disk_name name = node_disk_name(disk);
	const struct map *map = config_map(&plan->host.config, &name);

	if (!map)
		return get_u32(disk, RBDMA_A_PERSISTENT);
	return map->read_only != has(disk, RBDMA_A_READ_ONLY) ||
	       map->host_use != has(disk, RBDMA_A_HOST_USE);
}

static int plan_unmaps(struct plan *plan)
{
	for (size_t i = 0; i < plan->host.disks.count; i++) {
		const struct attrs *disk = &plan->host.disks.item[i];
		struct disk_name name = node_disk_name(disk);
		struct text text = disk_name_text(&name);

		if (!must_go(plan, disk))
			continue;
		if (get_u32(disk, RBDMA_A_OPENERS)) {
			error_set("%s would have to be unmapped, and is open",
				  text.s);
			error_hint("Stop what uses it (a VM, a mount, LVM).");
			plan_blame(&plan->host.config.ini, "map", text.s, "");
			return -EBUSY;
		}
		plan_add(plan, "remove", "map", text.s, NULL, step_unmap);
	}
	return 0;
}

static int check_no_disks(const struct plan *plan, const char *server,
			  const char *what)
{
	for (size_t i = 0; i < plan->host.disks.count; i++) {
		const struct attrs *disk = &plan->host.disks.item[i];

		if (!streq(get_string(disk, RBDMA_A_SERVER), server) ||
		    must_go(plan, disk))
			continue;
		error_set("server %s %s, and %s/%s is mapped", server, what,
			  server, get_string(disk, RBDMA_A_EXPORT));
		error_hint("Unmap its disks first.");
		plan_blame(&plan->host.config.ini, "server", server, "");
		return -EBUSY;
	}
	return 0;
}

static bool same_server(const struct attrs *live, const struct token *token)
{
	struct id id = get_id(live, RBDMA_A_SERVER_ID);

	return id_equal(&id, &token->server_id) &&
	       streq(get_string(live, RBDMA_A_HOST), token->host);
}

static int plan_server_removal(struct plan *plan, const struct attrs *live)
{
	const char *name = get_string(live, RBDMA_A_SERVER);
	bool stored = config_server(&plan->host.config, name);
	struct token token;
	int err;

	/* A bad token is reported with its section. */
	if (stored &&
	    (server_token_load(name, &token) || same_server(live, &token)))
		return 0;
	err = check_no_disks(plan, name,
			     stored ?
				     "has the token of another server or host" :
				     "is gone from the file");
	if (!err)
		plan_add(plan, "remove", "server", name, NULL,
			 step_remove_server);
	return err;
}

static void compare_paths(char **detail, const struct server *server,
			  const struct attrs *live)
{
	struct server old = {};
	struct attrs nest;
	struct path path;

	for (int i = 0; get_path(live, i, &nest, &path); i++) {
		server_set_path(&old, &path);
		if (!server_path(server, &path))
			plan_compare(detail, "path", path_text(&path).s, "");
	}
	for (size_t i = 0; i < server->path_count; i++) {
		char *key __autofree = NULL;
		const struct path *next = &server->path[i];
		const struct path *before = server_path(&old, next);

		key = format("priority of %s", path_text(next).s);
		if (before)
			plan_compare(detail, key,
				     number_text(before->priority).s,
				     number_text(next->priority).s);
		else
			plan_compare(detail, "path", "", path_text(next).s);
	}
}

static int plan_one_server(struct plan *plan, struct server server)
{
	const struct attrs *live =
		replies_find(&plan->host.servers, RBDMA_A_SERVER, server.name);
	char *detail __autofree = NULL;
	struct token token;
	bool same_key;
	int err = server_token_load(server.name, &token);

	if (err) {
		plan_blame(&plan->host.config.ini, "server", server.name, "");
		return err;
	}
	if (!live || !same_server(live, &token)) {
		plan_add(plan, "add", "server", server.name, NULL, step_server);
		return 0;
	}
	server_fill_paths(&server, &token);
	err = server_has_key(&plan->host_nl, server.name, &token.key,
			     &same_key);
	plan_compare(&detail, "key", "old", same_key ? "old" : "new");
	plan_compare(&detail, "tos", number_text(get_u32(live, RBDMA_A_TOS)).s,
		     number_text(server.tos).s);
	compare_paths(&detail, &server, live);
	if (!err && !server.path_count && has(live, RBDMA_A_PATH) &&
	    !plan->apply.force)
		err = check_no_disks(plan, server.name, "would have no path");
	if (!err && detail)
		plan_add(plan, "change", "server", server.name, detail,
			 same_key ? step_server : step_server_key);
	return err;
}

static void plan_map(struct plan *plan, const struct map *map)
{
	char *detail __autofree = NULL;
	const struct attrs *disk =
		replies_find_disk(&plan->host.disks, &map->name);
	struct text name = disk_name_text(&map->name);

	if (!disk || must_go(plan, disk)) {
		plan_add(plan, "add", "map", name.s, NULL, step_map);
		return;
	}
	plan_compare(&detail, "persistent",
		     bool_text(get_u32(disk, RBDMA_A_PERSISTENT)), "yes");
	plan_compare(&detail, "fail-after",
		     number_text(get_u32(disk, RBDMA_A_FAIL_AFTER)).s,
		     number_text(map->fail_after).s);
	if (detail)
		plan_add(plan, "change", "map", name.s, detail, step_set_map);
}

int plan_host(struct plan *plan)
{
	const struct host_view *view = &plan->host;
	int err = plan_unmaps(plan);

	for (size_t i = 0; !err && i < view->servers.count; i++)
		err = plan_server_removal(plan, &view->servers.item[i]);
	for (size_t i = 0; !err && i < view->config.server_count; i++)
		err = plan_one_server(plan, view->config.server[i]);
	for (size_t i = 0; !err && i < view->config.map_count; i++)
		plan_map(plan, &view->config.map[i]);
	return err;
}

struct mapping {
	const struct plan *plan;
	atomic_bool failed;
};

static void make_map(void *arg, size_t i)
{
	struct mapping *job = arg;
	const char *name = job->plan->maps.word[i];
	DECLARE_REPLIES(disk);

	if (map_persistent(find_map(job->plan, name),
			   job->plan->args->timeout_ms, &disk)) {
		note("%s waits, and rbdmad keeps trying: %s", name,
		     error_text());
		job->failed = true;
	} else if (disk.count) {
		node_wait(disk.item);
	}
}

int plan_make_maps(struct plan *plan)
{
	struct mapping job = { plan, false };
	int err = run_parallel(plan->maps.count, make_map, &job);

	plan->unfinished |= job.failed;
	if (todo_store(&plan->host.config))
		error_print();
	return err;
}
