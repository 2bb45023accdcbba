// SPDX-License-Identifier: GPL-2.0
/* The changes that commands make to host.conf and the tokens. */
#include "lib/reconcile/host.h"

int host_begin(struct change *change, struct host_config *config)
{
	host_config_free(config);
	return change_begin(change) ?:
				      host_config_read(config, &change->old.conf);
}

/* The object is named, since the kernel may differ even if its section stays. */
static int commit(struct change *change, const char *kind, const char *name,
		  struct host_intent *intent)
{
	int err;

	scope_add(&change->scope, kind, name);
	change->intent = intent;
	err = change_commit(change);
	change->intent = NULL;
	return err;
}

int host_load_server(struct change *change, const char *name)
{
	return commit(change, "server", name, NULL);
}

static int store_token(struct change *change)
{
	struct host_intent *intent = change->intent;
	char *path __autofree = server_token_path(intent->server);
	char *text __autofree = token_text(intent->token);

	/* A token that cannot be read is as good as none. */
	file_read(path, &intent->old_token);
	append(&text, "\n");
	return file_write(path, text, 0600);
}

static int unstore_token(struct change *change)
{
	const struct host_intent *intent = change->intent;
	char *path __autofree = server_token_path(intent->server);

	return intent->old_token ? file_write(path, intent->old_token, 0600) :
				   file_remove(path);
}

int host_store_server(struct change *change, const struct server *server,
		      const struct token *token)
{
	struct host_intent intent = { .server = server->name, .token = token };
	int err;

	if (token) {
		change->store = store_token;
		change->unstore = unstore_token;
	}
	server_write(&change->next.conf, server);
	err = commit(change, "server", server->name, &intent);
	free(intent.old_token);
	return err;
}

int host_remove_server(struct change *change, const char *name)
{
	ini_remove_section(&change->next.conf, "server", name);
	scope_add(&change->scope, KIND_LEFTOVER, name);
	return commit(change, "server", name, NULL);
}

int host_store_map(struct change *change, const struct map *map)
{
	map_write(&change->next.conf, map);
	return commit(change, "map", disk_name_text(&map->name).s, NULL);
}

int host_remove_map(struct change *change, const struct disk_name *name,
		    struct replies *reply)
{
	struct host_intent intent = { .unmapped = reply,
				      .timeout_ms = change->timeout_ms };
	struct text text = disk_name_text(name);

	map_erase(&change->next.conf, name);
	if (change->force)
		scope_add(&change->scope, KIND_FORCED_UNMAP, text.s);
	return commit(change, "map", text.s, &intent);
}

static int guard_save(struct scope *guard, const struct change *change,
		      const char *kind, const char *name)
{
	scope_add(guard, kind, name);
	scope_take_digests(guard, &change->old);
	return scope_save(guard, host_side.name);
}

/*
 * The token is stored just before the section. So a command that dies between
 * the two leaves a token, which has to go unless the admin had put it there.
 */
int guard_server(struct scope *guard, const struct change *change,
		 const char *name)
{
	char *token __autofree = server_token_path(name);

	if (!file_exists(token))
		scope_add(guard, KIND_LEFTOVER, name);
	return guard_save(guard, change, "server", name);
}

/* A map may fence another host, so it must not be tried if storing it would fail. */
int guard_map(struct scope *guard, struct change *change, const struct map *map)
{
	DECLARE_STAGED(file);

	map_write(&change->next.conf, map);
	return ini_stage(&change->next.conf, &change->old.conf, &file) ?:
		       guard_save(guard, change, "map",
				  disk_name_text(&map->name).s);
}

void guard_undo(struct scope *guard)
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
