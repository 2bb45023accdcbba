// SPDX-License-Identifier: GPL-2.0
/*
 * Compares host.conf with the kernel, and has the steps that make them agree. A
 * disk that is not persistent, and has no section, is left alone.
 */
#include <stdatomic.h>

#include "lib/base/parallel.h"
#include "lib/reconcile/host.h"
#include "lib/reconcile/host_node.h"
#include "lib/reconcile/host_todo.h"

struct host_state {
	struct host_config config, todo;
	struct replies servers, disks;
	struct host_intent intent;
	/* Maps wait for their server, so they are gathered and made at once. */
	struct words maps;
	atomic_bool maps_wait;
};

static const struct map *find_map(const struct host_state *state,
				  const char *text)
{
	struct disk_name name;

	return disk_name_parse(text, &name) ? NULL :
					      config_map(&state->config, &name);
}

static bool covers_map(const struct plan *plan, const struct disk_name *name)
{
	return plan_covers(plan, "map", disk_name_text(name).s);
}

/* A server that follows its token gets the token's addresses as its paths. */
static int take_server(const struct host_state *state, const char *name,
		       struct server *server, struct token *token)
{
	int err = 0;

	*server = *config_server(&state->config, name);
	if (state->intent.token)
		*token = *state->intent.token;
	else
		err = server_token_load(name, token);
	if (!err)
		server_fill_paths(server, token);
	return err;
}

/* Whether it has left the config, or needs options that only a new disk can get. */
static bool must_unmap(const struct plan *plan, const struct attrs *disk)
{
	const struct host_state *state = plan->state;
	struct map live = get_map(disk);
	const struct map *map = config_map(&state->config, &live.name);

	if (plan_loads(plan) || !covers_map(plan, &live.name))
		return false;
	/* An edit by hand must not make another command than "unmap" unmap. */
	if (plan->mode == PLAN_CHANGE)
		return state->intent.unmapped;
	if (!map)
		return get_u32(disk, RBDMA_A_PERSISTENT);
	return !map_fits(map, &live) &&
	       plan_covers(plan, KIND_REMAP, disk_name_text(&live.name).s);
}

/* Once a change is stored it is past refusing, so a busy object is tried again. */
static int retry_if_stored(const struct plan *plan, int err)
{
	return err && err != -EINTR && plan->mode == PLAN_FINISH ?
		       -EINPROGRESS :
		       err;
}

/* Loading goes on after an error, so that one server keeps no other away. */
static int report_if_loading(const struct plan *plan, int err)
{
	if (!err || !plan_loads(plan))
		return err;
	error_print();
	return 0;
}

/*
 * This is the first step. rbdmad takes back a map that has left the file while
 * the kernel was making it, so none can appear behind the unmaps that follow.
 */
static int step_todo(struct plan *plan, const char *name __always_unused)
{
	const struct host_state *state = plan->state;
	const struct host_config *config = &state->config;
	const struct host_config *old = &state->todo;
	DECLARE_HOST_CONFIG(next);

	for (size_t i = 0; i < old->server_count; i++)
		if (!plan_covers(plan, "server", old->server[i].name))
			config_add_server(&next, &old->server[i]);
	for (size_t i = 0; i < config->server_count; i++)
		if (plan_covers(plan, "server", config->server[i].name))
			config_add_server(&next, &config->server[i]);
	for (size_t i = 0; i < old->map_count; i++)
		if (!covers_map(plan, &old->map[i].name))
			config_add_map(&next, &old->map[i]);
	for (size_t i = 0; i < config->map_count; i++) {
		const struct map *map = &config->map[i];
		const struct attrs *disk =
			replies_find_disk(&state->disks, &map->name);
		/* A command such as "set" must not undo an "unmap --all". */
		bool missing = plan->mode != PLAN_CHANGE &&
			       (!disk || must_unmap(plan, disk));

		/* rbdmad drops a map that it finds made, and needs it until then. */
		if (covers_map(plan, &map->name) &&
		    (missing || config_map(old, &map->name)))
			config_add_map(&next, map);
	}
	return todo_store(&next);
}

/*
 * The kernel leaves a disk as it was if an unmap times out or is interrupted. So
 * for the command both are refusals, and the map stays stored.
 */
static int step_unmap_for_command(struct plan *plan, const char *text)
{
	const struct host_state *state = plan->state;
	struct disk_name name;
	int err;

	/* The flush may wait for a server, and other commands must not. */
	close_fd(plan->lock);
	err = disk_name_parse(text, &name) ?:
		      disk_unmap(plan->nl, &name, plan->force,
				 state->intent.timeout_ms,
				 state->intent.unmapped);
	return err == -EINTR ? -ECANCELED : err;
}

static int step_unmap(struct plan *plan, const char *text)
{
	const struct host_state *state = plan->state;
	bool force = !find_map(state, text) &&
		     scope_has(plan->scope, KIND_FORCED_UNMAP, text);
	struct disk_name name;
	int err = disk_name_parse(text, &name);

	/* rbdmad comes back each second, and must not hold the lock for longer. */
	if (!err && plan->mode == PLAN_FINISH && !force &&
	    get_u32(replies_find_disk(&state->disks, &name), RBDMA_A_OPENERS))
		err = fail(EBUSY, "the disk is open");
	if (!err)
		err = disk_unmap(plan->nl, &name, force, plan->wait_ms, NULL);
	if (err)
		error_prefix("cannot unmap %s", text);
	return retry_if_stored(plan, err);
}

static int step_remove_server(struct plan *plan, const char *name)
{
	return retry_if_stored(plan, server_delete(plan->nl, name));
}

static int step_server(struct plan *plan, const char *name)
{
	struct server server;
	struct token token;

	return report_if_loading(
		plan, take_server(plan->state, name, &server, &token) ?:
			      server_send(plan->nl, &server, &token));
}

/* The key's first use makes the server forget the old one, and shows whether it is right. */
static int step_server_and_try_key(struct plan *plan, const char *name)
{
	struct trial trials[RBDMA_MAX_PATHS];
	struct server server;
	struct token token;
	int err = take_server(plan->state, name, &server, &token) ?:
			  server_send(plan->nl, &server, &token);

	if (!err)
		err = server_try_paths(&server, NULL, plan->wait_ms, trials);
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

static int step_set_map(struct plan *plan, const char *text)
{
	return report_if_loading(
		plan, disk_set(plan->nl, find_map(plan->state, text), true));
}

static int step_gather_map(struct plan *plan, const char *text)
{
	struct host_state *state = plan->state;

	words_add(&state->maps, text);
	return 0;
}

static void make_map(void *arg, size_t i)
{
	const struct plan *plan = arg;
	struct host_state *state = plan->state;
	const char *name = state->maps.word[i];
	DECLARE_REPLIES(disk);

	if (map_persistent(find_map(state, name), plan->wait_ms, &disk)) {
		note("%s waits, and rbdmad keeps trying: %s", name,
		     error_text());
		state->maps_wait = true;
	} else if (disk.count) {
		node_wait(disk.item);
	}
}

/* Only "apply" waits for its maps. Other plans leave them to rbdmad. */
static int step_make_maps(struct plan *plan, const char *name __always_unused)
{
	const struct host_state *state = plan->state;
	int err = run_parallel(state->maps.count, make_map, plan);

	plan->unfinished |= state->maps_wait;
	return err;
}

/* For a step that only has to be shown, or to be named in the pending file. */
static int step_nothing(struct plan *plan __always_unused,
			const char *name __always_unused)
{
	return 0;
}

static int step_remove_secrets(struct plan *plan __always_unused,
			       const char *name)
{
	return server_token_remove(name);
}

static int plan_unmap(struct plan *plan, const struct attrs *disk)
{
	const struct host_state *state = plan->state;
	bool command = plan->mode == PLAN_CHANGE;
	struct disk_name name = node_disk_name(disk);
	struct text text = disk_name_text(&name);

	if (!must_unmap(plan, disk))
		return 0;
	if (plan->mode == PLAN_APPLY && get_u32(disk, RBDMA_A_OPENERS)) {
		error_set("%s would have to be unmapped, and is open", text.s);
		error_hint("Stop what uses it (a VM, a mount, LVM).");
		plan_blame(plan, "map", text.s, "");
		return -EBUSY;
	}
	if (plan->mode == PLAN_APPLY)
		plan_add(plan, NULL, KIND_REMAP, text.s, NULL, step_nothing);
	if (plan->mode == PLAN_COMPARE && config_map(&state->config, &name))
		plan_add(plan, "change", "map", text.s,
			 "read-only or host-use differs", NULL);
	else
		plan_add(plan, "remove", "map", text.s, NULL,
			 command ? step_unmap_for_command : step_unmap);
	return 0;
}

/* A map that waits has no disk. step_todo() removes it, and this shows that. */
static void plan_waiting_removal(struct plan *plan,
				 const struct disk_name *name)
{
	const struct host_state *state = plan->state;

	if (covers_map(plan, name) && !config_map(&state->config, name) &&
	    !replies_find_disk(&state->disks, name))
		plan_add(plan, "remove", "map", disk_name_text(name).s, NULL,
			 step_nothing);
}

static int check_no_disks(const struct plan *plan, const char *server,
			  const char *what, const char *hint)
{
	const struct host_state *state = plan->state;

	for (size_t i = 0; plan_checks(plan) && i < state->disks.count; i++) {
		const struct attrs *disk = &state->disks.item[i];

		if (!streq(get_string(disk, RBDMA_A_SERVER), server) ||
		    must_unmap(plan, disk))
			continue;
		error_set("server %s %s, and %s/%s is mapped", server, what,
			  server, get_string(disk, RBDMA_A_EXPORT));
		error_hint("%s", hint);
		plan_blame(plan, "server", server, "");
		return -EBUSY;
	}
	return 0;
}

/*
 * A cluster's host.conf has the section before this host has the token. So after
 * a trial that has stored no token, the server is not stored either.
 */
static bool is_stored(const struct plan *plan, const char *name)
{
	char *token __autofree = server_token_path(name);
	const struct host_state *state = plan->state;

	return config_server(&state->config, name) &&
	       (!scope_has(plan->scope, KIND_LEFTOVER, name) ||
		file_exists(token));
}

static int plan_server_removal(struct plan *plan, const struct attrs *live)
{
	const char *name = get_string(live, RBDMA_A_SERVER);
	const char *why = "would be removed";
	struct server server;
	struct token token;
	int err;

	if (plan_loads(plan) || !plan_covers(plan, "server", name))
		return 0;
	if (is_stored(plan, name)) {
		/* plan_server() reports a bad token. */
		if (take_server(plan->state, name, &server, &token) ||
		    server_has_identity(live, &token))
			return 0;
		why = "has the token of another server or host";
		if (plan->mode == PLAN_COMPARE) {
			plan_add(plan, "change", "server", name, why, NULL);
			return 0;
		}
	}
	err = check_no_disks(
		plan, name, why,
		"Unmap its disks first; 'rbdma status' lists them.");
	if (!err)
		plan_add(plan, "remove", "server", name, NULL,
			 step_remove_server);
	return err;
}

static void compare_paths(char **detail, const struct server *old,
			  const struct server *server)
{
	for (size_t i = 0; i < old->path_count; i++)
		if (!server_path(server, &old->path[i]))
			plan_compare(detail, "path", path_text(&old->path[i]).s,
				     "");
	for (size_t i = 0; i < server->path_count; i++) {
		char *key __autofree = NULL;
		const struct path *next = &server->path[i];
		const struct path *before = server_path(old, next);

		key = format("priority of %s", path_text(next).s);
		if (before)
			plan_compare(detail, key,
				     number_text(before->priority).s,
				     number_text(next->priority).s);
		else
			plan_compare(detail, "path", "", path_text(next).s);
	}
}

/* @token is NULL if "status" may not read it. */
static int plan_server_change(struct plan *plan, const struct attrs *live,
			      const struct server *server,
			      const struct token *token)
{
	char *detail __autofree = NULL;
	struct server old = get_paths(live);
	bool same_key = true;
	int err = token ? server_has_key(plan->nl, server->name, &token->key,
					 &same_key) :
			  0;

	plan_compare(&detail, "key", "old", same_key ? "old" : "new");
	plan_compare(&detail, "tos", number_text(get_u32(live, RBDMA_A_TOS)).s,
		     number_text(server->tos).s);
	if (token || server->own_paths)
		compare_paths(&detail, &old, server);
	if (!err && old.path_count && !server->path_count && !plan->force)
		err = check_no_disks(
			plan, server->name, "would lose its last path",
			"Add another path first, or use --force to make the disks wait.");
	if (!err && detail)
		plan_add(plan, "change", "server", server->name, detail,
			 !same_key && plan->mode == PLAN_APPLY ?
				 step_server_and_try_key :
				 step_server);
	return err;
}

static int plan_server(struct plan *plan, const char *name)
{
	const struct host_state *state = plan->state;
	const struct attrs *live =
		replies_find(&state->servers, RBDMA_A_SERVER, name);
	struct server server;
	struct token token;
	int err;

	if (!plan_covers(plan, "server", name) || !is_stored(plan, name) ||
	    (live && plan->mode == PLAN_LOAD))
		return 0;
	err = take_server(state, name, &server, &token);
	if (err && plan->mode == PLAN_COMPARE)
		return live ? plan_server_change(plan, live, &server, NULL) : 0;
	/* A command is about something else, or is about to store this token. */
	if (err && plan->mode == PLAN_LOAD)
		return 0;
	if (err) {
		plan_blame(plan, "server", name, "");
		return report_if_loading(plan, err);
	}
	if (live && server_has_identity(live, &token))
		return plan_server_change(plan, live, &server, &token);
	plan_add(plan, "add", "server", name, NULL, step_server);
	return 0;
}

static void plan_map(struct plan *plan, const struct map *map)
{
	char *detail __autofree = NULL;
	const struct host_state *state = plan->state;
	const struct attrs *disk = replies_find_disk(&state->disks, &map->name);
	struct text name = disk_name_text(&map->name);

	if (!covers_map(plan, &map->name) || plan->mode == PLAN_LOAD)
		return;
	if (!disk || must_unmap(plan, disk)) {
		plan_add(plan, "add", "map", name.s, NULL, step_gather_map);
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

/* Removals come first, since they free names and tokens that additions may need. */
static int plan_kernel(struct plan *plan)
{
	const struct host_state *state = plan->state;
	const struct host_config *config = &state->config;
	int err = 0;

	for (size_t i = 0; i < state->todo.map_count; i++)
		plan_waiting_removal(plan, &state->todo.map[i].name);
	for (size_t i = 0; !err && i < state->disks.count; i++)
		err = plan_unmap(plan, &state->disks.item[i]);
	for (size_t i = 0; !err && i < state->servers.count; i++)
		err = plan_server_removal(plan, &state->servers.item[i]);
	for (size_t i = 0; !err && i < config->server_count; i++)
		err = plan_server(plan, config->server[i].name);
	for (size_t i = 0; !err && i < config->map_count; i++)
		plan_map(plan, &config->map[i]);
	if (plan->mode == PLAN_APPLY)
		plan_add(plan, NULL, "maps", "all", NULL, step_make_maps);
	return err;
}

static void plan_leftovers(struct plan *plan)
{
	const struct host_state *state = plan->state;

	for (size_t i = 0; plan_is_scoped(plan) && i < plan->scope->count;
	     i++) {
		const struct scope_object *object = &plan->scope->object[i];

		if (streq(object->kind, KIND_LEFTOVER) &&
		    !config_server(&state->config, object->name))
			plan_add(plan, NULL, KIND_LEFTOVER, object->name, NULL,
				 step_remove_secrets);
	}
}

static int host_plan(struct plan *plan)
{
	struct host_state *state = must(calloc(1, sizeof(*state)));
	int err;

	plan->state = state;
	if (plan->intent)
		state->intent = *(const struct host_intent *)plan->intent;
	err = host_config_read(&state->config, &plan->stored->conf) ?:
		      netlink_dump(plan->nl, RBDMA_CMD_SERVER_GET,
				   &state->servers);
	if (!err)
		err = netlink_dump(plan->nl, RBDMA_CMD_DISK_GET, &state->disks) ?:
			      plan_check_file(plan, state->servers.count);
	if (err)
		return err;
	if (todo_load(&state->todo))
		host_config_free(&state->todo);
	plan_add(plan, NULL, "todo", "all", NULL, step_todo);
	/* A module that is not loaded gets the change with the rest of the config. */
	if (plan->nl->socket || !plan_is_scoped(plan))
		err = plan_kernel(plan);
	plan_leftovers(plan);
	return err;
}

static void host_state_free(void *arg)
{
	struct host_state *state = arg;

	host_config_free(&state->config);
	host_config_free(&state->todo);
	replies_free(&state->servers);
	replies_free(&state->disks);
	words_free(&state->maps);
	free(state);
}

const struct side host_side = {
	.name = "host",
	.family = RBDMA_GENL_NAME,
	.plan = host_plan,
	.free_state = host_state_free,
};
