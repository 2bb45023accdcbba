// SPDX-License-Identifier: GPL-2.0
#include "lib/base/interface.h"
#include "lib/reconcile/host_trial.h"

int soft_add_for(const struct server *server, struct words *made)
{
	struct text interface;
	int err = 0;

	for (size_t i = 0; !err && i < server->path_count; i++) {
		if (!server->path[i].soft)
			continue;
		if (interface_of_soft_path(&server->path[i], &interface))
			error_print();
		else
			err = soft_add(interface.s, server->path[i].soft, made);
	}
	return err;
}

void soft_remove_unused(const struct server *server, const struct words *made)
{
	struct text interface;
	DECLARE_WORDS(needed);

	for (size_t i = 0; i < server->path_count; i++)
		if (!interface_of_path(&server->path[i], &interface))
			words_add(&needed, interface.s);
	for (size_t i = 0; i < made->count; i++)
		if (!words_have(&needed, made->word[i]))
			soft_remove(made->word[i]);
}

static int guard_save(struct scope *guard, const struct change *change,
		      const char *kind, const char *name)
{
	scope_add(guard, kind, name);
	scope_take_digests(guard, &change->old);
	return scope_save(guard, host_side.name);
}

/* A map may fence another host, so it must not be tried if storing it would fail. */
int map_trial_guard(struct scope *guard, struct change *change,
		    const struct map *map)
{
	DECLARE_STAGED(file);

	scope_add(guard, KIND_REMAP, disk_name_text(&map->name).s);
	map_write(&change->next.conf, map);
	return ini_stage(&change->next.conf, &change->old.conf, &file) ?:
		       guard_save(guard, change, "map",
				  disk_name_text(&map->name).s);
}

/* Does at once what rbdmad would do, and keeps the pending error. */
static void guard_undo(struct scope *guard)
{
	DECLARE_CHANGE(change, &host_side);
	struct error cause;

	error_save(&cause);
	for (size_t i = 0; i < guard->count; i++)
		scope_add(&change.scope, guard->object[i].kind,
			  guard->object[i].name);
	if (change_begin(&change) || change_commit(&change))
		note("not all could be undone: %s", error_text());
	else
		scope_remove_file(guard);
	error_restore(&cause);
}

/* A server that the kernel has already is not touched until the change is stored. */
static int prepare(struct server_trial *trial, const struct attrs *live)
{
	const struct server *server = &trial->server;
	struct server old = get_paths(live);
	bool same_key;
	int err;

	trial->fresh = !live;
	if (!live)
		return server_send(&trial->nl, server, &trial->token);
	if (!server_has_identity(live, &trial->token))
		return fail(EEXIST,
			    "server %s: that name is in use with another token",
			    server->name);
	trial->new_paths = old.path_count != server->path_count;
	for (size_t i = 0; i < old.path_count; i++)
		trial->new_paths |= !server_path(server, &old.path[i]);
	err = server_has_key(&trial->nl, server->name, &trial->token.key,
			     &same_key);
	trial->new_key = !same_key;
	return err;
}

int server_trial_begin(struct server_trial *trial, const struct change *change)
{
	char *token __autofree = server_token_path(trial->server.name);
	const char *name = trial->server.name;
	DECLARE_REPLIES(servers);
	int err = netlink_open(&trial->nl, RBDMA_GENL_NAME) ?:
			  netlink_dump(&trial->nl, RBDMA_CMD_SERVER_GET,
				       &servers);

	/*
	 * The token is stored just before the section. So a command that dies in
	 * between leaves a token, which has to go unless the admin had put it there.
	 */
	if (!file_exists(token))
		scope_add(&trial->guard, KIND_LEFTOVER, name);
	if (!err)
		err = soft_add_for(&trial->server, &trial->soft) ?:
			      guard_save(&trial->guard, change, "server", name);
	if (!err)
		err = prepare(trial,
			      replies_find(&servers, RBDMA_A_SERVER, name));
	if (err == -EEXIST)
		error_hint(
			"See 'rbdma server ls'. To give a name another server or host, remove it first.");
	return err;
}

/* The standby of a pair does not answer, so a route to it has to be enough. */
static bool is_route_to_standby(const struct path *path,
				const struct server *working)
{
	struct text interface;

	for (size_t i = 0; i < working->path_count; i++)
		if (machine_equal(&working->path[i].machine, &path->machine))
			return false;
	return !interface_of_path(path, &interface);
}

static int try_each_path(struct server_trial *trial)
{
	struct server *server = &trial->server, kept = *server, working;
	struct trial trials[RBDMA_MAX_PATHS];
	int err = server_try_paths(server, &trial->token.key, trial->timeout_ms,
				   trials);

	if (err)
		return err;
	kept.path_count = 0;
	for (size_t i = 0; i < server->path_count; i++) {
		if (!trials[i].err) {
			server_set_path(&kept, &server->path[i]);
		} else if (!err || err == -EHOSTUNREACH) {
			err = trials[i].err;
			error_restore(&trials[i].cause);
		}
	}
	if (!kept.path_count)
		return err;
	working = kept;
	for (size_t i = 0; trial->pick && i < server->path_count; i++) {
		const struct path *path = &server->path[i];

		if (is_route_to_standby(path, &working))
			server_set_path(&kept, path);
		else if (trials[i].err)
			note("%s is left out: %s", path_text(path).s,
			     trials[i].cause.text);
	}
	if (trial->pick)
		*server = kept;
	return 0;
}

/*
 * If the kernel has the key and the paths already, a path that comes up is proof
 * enough. Others are tried beside those in force. The old key has to stay in
 * force until the new one is stored, since the new one's first real use voids it.
 */
int server_trial_run(struct server_trial *trial)
{
	bool differs = trial->new_key || trial->new_paths;
	int err = 0;

	if (!differs)
		err = server_wait(&trial->nl, trial->server.name,
				  trial->timeout_ms);
	if (!err && (differs || (trial->pick && trial->server.path_count > 1)))
		err = try_each_path(trial);
	trial->passed = !err;
	return err;
}

void server_trial_end(struct server_trial *trial, bool stored)
{
	struct trial trials[RBDMA_MAX_PATHS];

	if (!stored && trial->fresh)
		guard_undo(&trial->guard);
	else
		scope_remove_file(&trial->guard);
	soft_remove_unused(stored ? &trial->server : &(struct server){},
			   &trial->soft);
	/* This use makes the server forget the old key. Else the next reconnect does. */
	if (stored && trial->passed && trial->new_key)
		server_try_paths(&trial->server, NULL, trial->timeout_ms,
				 trials);
	if (stored && trial->passed && trial->new_paths)
		server_wait(&trial->nl, trial->server.name, trial->timeout_ms);
	scope_free(&trial->guard);
	words_free(&trial->soft);
	netlink_close(&trial->nl);
}
