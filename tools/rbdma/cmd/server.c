// SPDX-License-Identifier: GPL-2.0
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
