// SPDX-License-Identifier: GPL-2.0
#include "lib/reconcile/host_trial.h"
#include "rbdma/connection.h"
#include "rbdma/transport.h"

const struct column path_columns[] = {
	{ .title = "SERVER", .key = "server" },
	{ .title = "SOURCE", .key = "source", .optional = true },
	{ .title = "DESTINATION", .key = "destination" },
	{ .title = "ON", .key = "machine", .optional = true },
	{ .title = "STATE", .key = "state" },
	{ .title = "PRIORITY", .key = "priority" },
	{ .title = "QUEUES", .key = "queues" },
	{ .title = "TRANSPORT", .key = "transport" },
	{ .title = "RDMA", .key = "rdma_device", .optional = true },
	{ .title = "REASON", .key = "reason", .optional = true },
	{},
};

/* @needless is whether it is no fault if the path is down. */
static const char *path_state(const struct attrs *live, bool needless)
{
	if (!live)
		return "unloaded";
	if (!has(live, RBDMA_A_UP))
		return needless ? "unused" : "down";
	return has(live, RBDMA_A_ACTIVE) ? "active" : "standby";
}

static void path_row(struct json_object *row, const char *server,
		     const struct path *path, const struct attrs *live,
		     bool needless)
{
	row_string(row, "server", server);
	row_attr_number(row, "index", live, RBDMA_A_INDEX);
	row_string(row, "source",
		   path->source.any.sa_family ? address_text(&path->source).s :
						NULL);
	row_string(row, "destination", endpoint_text(&path->destination).s);
	row_string(row, "transport",
		   transport_name(path->destination.transport));
	row_string(row, "state", path_state(live, needless));
	row_string(row, "machine", path->machine.name);
	row_string(row, "reason", get_string(live, RBDMA_A_REASON));
	row_number(row, "priority", path->priority);
	row_number(row, "queues", get_u32(live, RBDMA_A_QUEUES));
	row_string(row, "rdma_device", get_string(live, RBDMA_A_RDMA_DEVICE));
}

bool leads_to_standby(const struct server *server, const struct attrs *live,
		      const struct path *path)
{
	bool another_is_up = false;
	struct attrs nest;
	struct path each;

	for (int i = 0; get_path(live, i, &nest, &each); i++) {
		const struct path *stored = server_path(server, &each);

		if (!stored || !has(&nest, RBDMA_A_UP))
			continue;
		if (machine_equal(&stored->machine, &path->machine))
			return false;
		another_is_up = true;
	}
	return another_is_up;
}

void path_rows(const struct host_view *view, const char *server,
	       struct json_object *rows)
{
	const struct attrs *live =
		replies_find(&view->servers, RBDMA_A_SERVER, server);
	const struct server *stored = config_server(&view->config, server);
	/*
	 * A token may list addresses that this host cannot reach, which is no
	 * fault.
	 */
	bool spare = stored && !stored->own_paths && server_is_up(live);
	struct server shown = get_paths(live), known = {};
	struct attrs nest;
	struct path path;

	if (stored)
		known = server_with_token_paths(stored);
	for (int i = 0; get_path(live, i, &nest, &path); i++) {
		if (server_path(&known, &path))
			path.machine = server_path(&known, &path)->machine;
		path_row(rows_add(rows), server, &path, &nest,
			 (spare && !has(&nest, RBDMA_A_WAS_UP)) ||
				 leads_to_standby(&known, live, &path));
	}
	for (size_t i = 0; stored && i < stored->path_count; i++)
		if (!server_path(&shown, &stored->path[i]))
			path_row(rows_add(rows), server, &stored->path[i], NULL,
				 false);
}

static void remove_path(struct server *server, const struct path *path)
{
	size_t kept = 0;

	for (size_t i = 0; i < server->path_count; i++)
		if (!path_equal(&server->path[i], path))
			server->path[kept++] = server->path[i];
	if (kept == server->path_count)
		note("path %s was not in the config", path_text(path).s);
	server->path_count = kept;
}

/* A server that followed its token gets those addresses as its own paths. */
static int take_server(const struct host_config *config, const char *name,
		       struct server *server, struct token *token)
{
	const struct server *stored = config_server(config, name);
	int err;

	if (!stored)
		return no_such_server(name);
	err = server_token_load(name, token);
	if (err)
		return err;
	*server = *stored;
	server_fill_paths(server, token);
	server->own_paths = true;
	return 0;
}

static int add_path(const struct args *args, struct server *server,
		    struct path *path)
{
	const struct path *known = server_path(server, path);
	int err;

	if (known)
		*path = *known;
	err = args_number(args, OPT_PRIORITY, UINT32_MAX, &path->priority) ?:
		      args_soft(args, &path->soft)			   ?:
		      args_machine(args, &path->machine);
	if (!err)
		err = path_check(path);
	return err ?: server_set_path(server, path);
}

static int path_change(const struct args *args, bool adding)
{
	const char *text = args->operand[1];
	struct server server = {};
	struct path path = {};
	struct token token;
	DECLARE_CHANGE(change, &host_side);
	DECLARE_HOST_CONFIG(config);
	DECLARE_WORDS(made);
	int err = path_parse(text, &path);

	change.force = args->option[OPT_FORCE];
	if (!err)
		err = host_begin(&change, &config) ?:
			      take_server(&config, args->operand[0], &server,
					  &token);
	if (!err && adding)
		err = path_parse_to_add(args, &server, &token, text, &path);
	else if (!err)
		err = path_parse_to_remove(&server, text, &path);
	if (err)
		return err;
	if (adding)
		err = add_path(args, &server, &path) ?:
			      soft_add_for(&server, &made);
	else
		remove_path(&server, &path);
	if (!err)
		err = host_store_server(&change, &server, NULL);
	if (err)
		soft_remove_unused(&(struct server){}, &made);
	return err;
}

static int path_add(const struct args *args)
{
	return path_change(args, true);
}

static int path_rm(const struct args *args)
{
	return path_change(args, false);
}

static int path_ls(const struct args *args)
{
	const char *name = args->operand[0];
	DECLARE_JSON(rows, rows_new());
	DECLARE_HOST_VIEW(view);
	DECLARE_WORDS(names);
	int err = host_view_take(&view);

	if (err)
		return err;
	server_names(&view, &names);
	if (name && !words_have(&names, name))
		return no_such_server(name);
	for (size_t i = 0; i < names.count; i++)
		if (!name || streq(name, names.word[i]))
			path_rows(&view, names.word[i], rows);
	print_rows(args, rows, path_columns);
	return 0;
}

const struct command path_commands[] = {
	{
		.name = "path add",
		.operands = "SERVER [SRC,]DST",
		.example = "nas tcp://198.51.100.1",
		.summary = "Add a path, or set its options",
		.details =
			"It connects in the background. The working paths of the best priority carry I/O,\n"
			"and among those RDMA comes before TCP. To choose the transport, write rdma://,\n"
			"tcp:// or tcp-plain:// (not encrypted) ahead of DST. Give --on for the second\n"
			"machine of a pair: it is then no problem that one of the two does not answer.",
		.options = OPT(PRIORITY) | OPT(SOFT) | OPT(ON),
		.run = path_add,
	},
	{
		.name = "path rm",
		.operands = "SERVER [SRC,]DST",
		.example = "nas tcp://198.51.100.1",
		.summary = "Remove a path",
		.details =
			"The last path of a server with disks needs --force. Their I/O then waits.",
		.options = OPT(FORCE),
		.run = path_rm,
	},
	{
		.name = "path ls",
		.operands = "[SERVER]",
		.summary = "List the paths",
		.options = OPT(JSON),
		.unprivileged = true,
		.run = path_ls,
	},
	{},
};
