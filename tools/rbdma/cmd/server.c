// SPDX-License-Identifier: GPL-2.0
#include "lib/base/interface.h"
#include "lib/reconcile/host_trial.h"
#include "rbdma/connection.h"
#include "rbdma/transport.h"

const struct column server_columns[] = {
	{ .title = "SERVER", .key = "name" },
	{ .title = "STATE", .key = "state" },
	{ .title = "AS-HOST", .key = "host" },
	{ .title = "ID", .key = "id" },
	{},
};

static void server_row(struct json_object *row, const struct host_view *view,
		       const char *name)
{
	const struct attrs *live =
		replies_find(&view->servers, RBDMA_A_SERVER, name);
	const char *state = server_is_up(live) ? "up" : "down";

	row_string(row, "name", name);
	row_attr_id(row, "id", live, RBDMA_A_SERVER_ID);
	row_string(row, "state", live ? state : "unloaded");
	row_string(row, "host", get_string(live, RBDMA_A_HOST));
	row_string(row, "version", get_string(live, RBDMA_A_PEER_VERSION));
	row_attr_number(row, "tos", live, RBDMA_A_TOS);
	path_rows(view, name, row_set(row, "paths", rows_new()));
}

struct json_object *server_rows(const struct host_view *view)
{
	struct json_object *rows = rows_new();
	DECLARE_WORDS(names);

	server_names(view, &names);
	for (size_t i = 0; i < names.count; i++)
		server_row(rows_add(rows), view, names.word[i]);
	return rows;
}

static int read_token(const char *file, struct token *token)
{
	if (token_lookalike(file))
		return fail(
			EINVAL,
			"--token-file takes a file that holds the token, or -");
	return token_read(file, token);
}

/* Takes the paths of --path. One that @old has already keeps its options. */
static int take_paths(const struct args *args, const struct server *old,
		      const struct token *token, struct server *server)
{
	DECLARE_WORDS(words);
	int err = 0;

	words_split(&words, args->option[OPT_PATH], " ");
	if (args->option[OPT_PATH] && !words.count)
		return fail(EINVAL, "--path is empty");
	for (size_t i = 0; !err && i < words.count; i++) {
		const struct path *known;
		struct path path = {};

		err = path_parse_to_add(args, old, token, words.word[i], &path);
		for (size_t n = 0; n < token->endpoint_count; n++)
			if (endpoint_equal(&token->endpoint[n],
					   &path.destination))
				path.machine = token->machine[n];
		known = old ? server_path(old, &path) : NULL;
		if (!err)
			err = server_set_path(server, known ?: &path);
	}
	return err;
}

static int check_same(const struct server *old, const struct server *server,
		      const struct token *token)
{
	struct token stored;
	bool same = old->tos == server->tos;

	/* One host.conf may serve a cluster, with each token added later. */
	if (same && !server_token_load(old->name, &stored))
		same = streq(stored.host, token->host) &&
		       id_equal(&stored.server_id, &token->server_id) &&
		       !memcmp(&stored.key, &token->key, sizeof(stored.key));
	for (size_t i = 0; same && i < server->path_count; i++)
		same = server_path(old, &server->path[i]);
	if (same)
		return 0;
	error_set("server %s exists, with another token or other settings",
		  old->name);
	error_hint("Change it with 'rbdma server set %s'.", old->name);
	return -EEXIST;
}

/*
 * A path over a real card gets no soft device, which would take the card's
 * place after a boot in which the card's driver is late.
 */
static int take_soft(const struct args *args, struct server *server)
{
	enum soft soft = SOFT_NONE;
	int err = args_soft(args, &soft);
	bool any = false;

	if (err || !args->option[OPT_SOFT])
		return err;
	for (size_t i = 0; i < server->path_count; i++) {
		struct path *path = &server->path[i];

		if (!endpoint_is_rdma(&path->destination))
			continue;
		path->soft = soft_is_needless(path) ? SOFT_NONE : soft;
		any = true;
	}
	if (soft && !any)
		return fail(EINVAL,
			    "--soft is for RDMA, and all paths are TCP");
	return 0;
}

/* Works out what the server is to be, from the options and what is stored. */
static int describe(const struct args *args, const struct host_config *config,
		    bool adding, struct server_trial *trial)
{
	struct server *server = &trial->server;
	const struct server *old = config_server(config, args->operand[0]);
	int err;

	*server = (struct server){ .tos = old ? old->tos : 0 };
	err = take_paths(args, old, &trial->token, server) ?:
		      args_number(args, OPT_TOS, UINT8_MAX, &server->tos);
	if (!err && !old)
		err = room_check(config->server_count, RBDMA_MAX_SERVERS,
				 "servers");
	if (!err && old && adding)
		err = check_same(old, server, &trial->token);
	if (err)
		return err;
	server->name = args->operand[0];
	server->own_paths = server->path_count;
	if (old && old->path_count && (adding || !server->own_paths)) {
		memcpy(server->path, old->path, sizeof(old->path));
		server->path_count = old->path_count;
		server->own_paths = true;
	}
	if (old && old->own_paths && !server->own_paths &&
	    !args->option[OPT_TOKEN_FILE]) {
		error_set("server %s has no path", old->name);
		error_hint("Give one with --path.");
		return -EINVAL;
	}
	/*
	 * A section that names no path may be shared by a cluster, and so gets
	 * none.
	 */
	trial->pick = !server->own_paths &&
		      (!old || old->own_paths || args->option[OPT_SOFT]);
	server_fill_paths(server, &trial->token);
	server->own_paths |= trial->pick;
	if (server->path_count)
		return take_soft(args, server);
	error_set("the token holds no address");
	error_hint(
		"Give one with --path, or run 'rbdma listen add' and 'rbdma host token' on the server.");
	return -EINVAL;
}

/* The trial runs without the lock, so other commands may change the server meanwhile. */
static int try_unlocked(const struct args *args, bool adding,
			struct server_trial *trial, struct change *change)
{
	DECLARE_HOST_CONFIG(config);
	int err;

	change_end(change);
	err = server_trial_run(trial);
	if (err && !trial->new_key && !trial->new_paths)
		connection_explain(&trial->nl, trial->server.name, err);
	if (err)
		error_prefix("cannot connect to %s", trial->server.name);
	else
		err = host_begin(change, &config);
	return err || trial->pick ? err :
				    describe(args, &config, adding, trial);
}

static int server_put(const struct args *args, bool adding)
{
	struct server_trial trial = {
		.timeout_ms = args->timeout_ms ?: DEFAULT_TIMEOUT_MS
	};
	const char *name = args->operand[0];
	DECLARE_CHANGE(change, &host_side);
	DECLARE_HOST_CONFIG(config);
	int err = name_check(name);

	/* Standard input may take its time, so it comes before the lock. */
	if (!err && args->option[OPT_TOKEN_FILE])
		err = read_token(args->option[OPT_TOKEN_FILE], &trial.token);
	if (!err)
		err = host_begin(&change, &config);
	if (!err && !adding && !config_server(&config, name))
		err = no_such_server(name);
	if (!err && !args->option[OPT_TOKEN_FILE])
		err = server_token_load(name, &trial.token);
	if (!err)
		err = describe(args, &config, adding, &trial) ?:
			      server_trial_begin(&trial, &change);
	if (!err && !args->option[OPT_NO_WAIT])
		err = try_unlocked(args, adding, &trial, &change);
	if (!err)
		err = host_store_server(&change, &trial.server, &trial.token);
	change_end(&change);
	server_trial_end(&trial, !err);
	return err;
}

static int server_add(const struct args *args)
{
	if (!args->option[OPT_TOKEN_FILE])
		return fail(EINVAL, "--token-file is missing");
	return server_put(args, true);
}

static int server_set(const struct args *args)
{
	if (!args->option[OPT_TOKEN_FILE] && !args->option[OPT_PATH] &&
	    !args->option[OPT_SOFT] && !args->option[OPT_TOS])
		return fail(
			EINVAL,
			"nothing to set: give --token-file, --path, --soft or --tos");
	return server_put(args, false);
}

static int check_no_maps(const struct host_config *config, const char *name)
{
	for (size_t i = 0; i < config->map_count; i++) {
		if (streq(config->map[i].name.server, name)) {
			error_set("server %s has persistent maps", name);
			error_hint(
				"Remove them first, as with 'rbdma unmap %s/%s'.",
				name, config->map[i].name.export);
			return -EBUSY;
		}
	}
	return 0;
}

static int server_rm(const struct args *args)
{
	const char *name = args->operand[0];
	DECLARE_CHANGE(change, &host_side);
	DECLARE_HOST_CONFIG(config);
	int err = name_check(name);

	change.if_loaded = true;
	if (!err)
		err = host_begin(&change, &config) ?:
						     check_no_maps(&config, name);
	if (err)
		return err;
	if (!config_server(&config, name))
		note("server %s was not in the config", name);
	return host_remove_server(&change, name);
}

static int server_ls(const struct args *args)
{
	DECLARE_HOST_VIEW(view);
	int err = host_view_take(&view);
	DECLARE_JSON(rows, server_rows(&view));

	if (!err)
		print_rows(args, rows, server_columns);
	return err;
}

const struct command server_commands[] = {
	{
		.name = "server add",
		.operands = "NAME",
		.example = "nas --token-file pve1.token",
		.summary = "Connect this host to a server",
		.details =
			"Without --path it keeps those of the token's addresses that it can reach.\n"
			"It fails unless a path works.",
		.options = OPT(TOKEN_FILE) | OPT(PATH) | OPT(SOFT) | OPT(TOS) |
			   OPT(NO_WAIT) | OPT(TIMEOUT),
		.run = server_add,
	},
	{
		.name = "server set",
		.operands = "NAME",
		.example = "nas --token-file pve1.token",
		.summary = "Change a server's token, paths or ToS",
		.options = OPT(TOKEN_FILE) | OPT(PATH) | OPT(SOFT) | OPT(TOS) |
			   OPT(NO_WAIT) | OPT(TIMEOUT),
		.run = server_set,
	},
	{
		.name = "server rm",
		.operands = "NAME",
		.example = "nas",
		.summary = "Disconnect from a server, and forget it",
		.run = server_rm,
	},
	{
		.name = "server ls",
		.operands = "",
		.summary = "List the servers",
		.options = OPT(JSON),
		.unprivileged = true,
		.run = server_ls,
	},
	{},
};
