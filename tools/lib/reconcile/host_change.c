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
	char *path __autofree = NULL;
	char *text __autofree = NULL;
	struct host_intent *intent = change->intent;

	path = server_token_path(intent->server);
	text = token_text(intent->token);
	/* A token that cannot be read is as good as none. */
	file_read(path, &intent->old_token);
	append(&text, "\n");
	return file_write(path, text, 0600);
}

static int unstore_token(struct change *change)
{
	char *path __autofree = NULL;
	const struct host_intent *intent = change->intent;

	path = server_token_path(intent->server);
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
