// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "rbdma/connection.h"
#include "rbdma/view.h"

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
	const char *state = live ? "down" : "unloaded";
	struct attrs path;

	for (int i = 0; get_nest(live, RBDMA_A_PATH, i, &path); i++)
		if (has(&path, RBDMA_A_UP))
			state = "up";
	row_string(row, "name", name);
	row_attr_id(row, "id", live, RBDMA_A_SERVER_ID);
	row_string(row, "state", state);
	row_string(row, "host", get_string(live, RBDMA_A_HOST));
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

static int take_token(const struct args *args, struct token *token)
{
	const char *file = args->option[OPT_TOKEN_FILE];

	if (!file)
		return server_token_load(args->operand[0], token);
	if (token_lookalike(file))
		return fail(
			EINVAL,
			"--token-file takes a file that holds the token, or -");
	return token_read(file, token);
}

/* A path that @old has keeps its priority. */
static int take_paths(const struct args *args, const struct server *old,
		      struct server *server)
{
	DECLARE_WORDS(words);
	int err = 0;

	words_split(&words, args->option[OPT_PATH], " ");
	if (args->option[OPT_PATH] && !words.count)
		return fail(EINVAL, "--path is empty");
	for (size_t i = 0; !err && i < words.count; i++) {
		const struct path *known;
		struct path path = {};

		err = path_parse(words.word[i], &path);
		known = old ? server_path(old, &path) : NULL;
		if (!err)
			err = server_set_path(server, known ?: &path);
	}
	return err;
}

static int use_token_paths(const struct token *token, struct server *server)
{
	for (size_t i = 0; i < token->address_count; i++)
		server_set_path(server,
				&(struct path){ .destination =
							token->address[i] });
	if (server->path_count)
		return 0;
	error_set("the token holds no address");
	error_hint(
		"Give one with --path, or run 'rbdma listen add' and 'rbdma host token' on the server.");
	return -EINVAL;
}

static int check_same(const struct server *old, const struct server *server,
		      const struct token *token)
{
	struct token stored;
	bool same = true;

	/* One host.conf may serve a cluster, with each token added later. */
	if (!server_token_load(old->name, &stored))
		same = streq(stored.host, token->host) &&
		       id_equal(&stored.server_id, &token->server_id) &&
		       !memcmp(&stored.key, &token->key, sizeof(stored.key));
	for (size_t i = 0; same && i < server->path_count; i++)
		same = server_path(old, &server->path[i]);
	if (same)
		return 0;
	error_set("server %s exists, with another token or other paths",
		  old->name);
	error_hint("Change it with 'rbdma server set %s'.", old->name);
	return -EEXIST;
}

/* Works out what the server is to be. */
static int plan(const struct args *args, const struct host_config *config,
		bool adding, const struct token *token, struct server *server)
{
	const struct server *old = config_server(config, args->operand[0]);
	int err;

	*server = (struct server){ .name = args->operand[0] };
	err = take_paths(args, old, server);
	if (!err && old && adding)
		err = check_same(old, server, token);
	if (err)
		return err;
	if (old && old->path_count && (adding || !server->path_count)) {
		*server = *old;
		server->name = args->operand[0];
	}
	return server->path_count ? 0 : use_token_paths(token, server);
}

static int wait_for_path(struct netlink *nl, const char *name,
			 uint32_t timeout_ms)
{
	struct nl_msg *msg = netlink_message(nl, RBDMA_CMD_SERVER_WAIT);
	int err;

	put_string(msg, RBDMA_A_SERVER, name);
	put_timeout(msg, timeout_ms ?: DEFAULT_TIMEOUT_MS);
	err = netlink_call(nl, msg, NULL);
	if (err == -EAGAIN)
		err = -EHOSTUNREACH;
	if (err) {
		connection_explain(nl, name, err);
		error_prefix("cannot connect to %s", name);
	}
	return err;
}

/* The kernel tries the server out, unlocked, before anything is stored. */
static int try_out(struct netlink *nl, const struct args *args,
		   struct host_edit *edit, const struct server *server,
		   const struct token *token)
{
	int err = apply_server(nl, server, token, false);
	struct error cause;
	int lock_err;

	if (err == -EEXIST)
		error_hint(
			"See 'rbdma server ls'. To give a name another server or host, remove it first.");
	host_edit_end(edit);
	if (!err)
		err = wait_for_path(nl, server->name, args->timeout_ms);
	error_save(&cause);
	lock_err = host_edit_begin(edit);
	if (lock_err)
		return lock_err;
	error_restore(&cause);
	if (err)
		connection_undo(nl, &edit->config, server->name);
	return err;
}

static int server_put(const struct args *args, bool adding)
{
	const char *name = args->operand[0];
	struct server server;
	struct token token;
	DECLARE_HOST_EDIT(edit);
	DECLARE_NETLINK(nl);
	int err = name_check(name);

	/* Standard input may take its time, so it comes before the lock. */
	if (!err && args->option[OPT_TOKEN_FILE])
		err = take_token(args, &token);
	if (!err)
		err = netlink_open_loading(&nl, RBDMA_GENL_NAME) ?:
			      host_edit_begin(&edit);
	if (!err && !adding && !config_server(&edit.config, name))
		err = no_such_server(name);
	if (!err && !args->option[OPT_TOKEN_FILE])
		err = take_token(args, &token);
	if (!err)
		err = plan(args, &edit.config, adding, &token, &server);
	if (!err && !args->option[OPT_NO_WAIT])
		err = try_out(&nl, args, &edit, &server, &token) ?:
			      plan(args, &edit.config, adding, &token, &server);
	return err ?: connection_store(&nl, &edit, &server, &token, false);
}

static int server_add(const struct args *args)
{
	if (!args->option[OPT_TOKEN_FILE])
		return fail(EINVAL, "--token-file is missing");
	return server_put(args, true);
}

static int server_set(const struct args *args)
{
	if (!args->option[OPT_TOKEN_FILE] && !args->option[OPT_PATH])
		return fail(EINVAL,
			    "nothing to set: give --token-file or --path");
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
	char *token __autofree = server_token_path(args->operand[0]);
	const char *name = args->operand[0];
	DECLARE_HOST_EDIT(edit);
	DECLARE_NETLINK(nl);
	int err = name_check(name) ?:
				     netlink_open_if_loaded(&nl, RBDMA_GENL_NAME);

	if (!err)
		err = host_edit_begin(&edit) ?:
					       check_no_maps(&edit.config, name);
	if (err)
		return err;
	if (!config_server(&edit.config, name))
		note("server %s was not in the config", name);
	ini_remove_section(&edit.ini, "server", name);
	err = host_edit_stage(&edit);
	if (!err && nl.socket)
		err = apply_server_removal(&nl, name);
	if (!err)
		err = file_commit(&edit.file);
	if (!err)
		unlink(token);
	return err;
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
		.summary = "Connect this host to a server",
		.details =
			"Without --path it uses the token's addresses. It fails unless a path works.",
		.options = OPT(TOKEN_FILE) | OPT(PATH) | OPT(NO_WAIT) |
			   OPT(TIMEOUT),
		.run = server_add,
	},
	{
		.name = "server set",
		.operands = "NAME",
		.summary = "Replace a server's token or all its paths",
		.options = OPT(TOKEN_FILE) | OPT(PATH) | OPT(NO_WAIT) |
			   OPT(TIMEOUT),
		.run = server_set,
	},
	{
		.name = "server rm",
		.operands = "NAME",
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
