// SPDX-License-Identifier: GPL-2.0
#include "rbdma/connection.h"
#include "rbdma/view.h"

static const struct column offer_columns[] = {
	{ .title = "EXPORT", .key = "name" },
	{ .title = "STATE", .key = "state" },
	{ .title = "SIZE", .key = "size", .unit = UNIT_BYTES },
	{ .title = "RO", .key = "read_only", .optional = true },
	{ .title = "SHARED", .key = "shared", .optional = true },
	{ .title = "WRITER", .key = "writer" },
	{ .title = "SILENT",
	  .key = "writer_silent_ms",
	  .unit = UNIT_MS,
	  .optional = true },
	{},
};

static void offer_row(struct json_object *row, const char *server,
		      const struct attrs *export)
{
	char *name __autofree =
		format("%s/%s", server, get_string(export, RBDMA_A_EXPORT));
	struct attrs writer;

	get_nest(export, RBDMA_A_WRITER, 0, &writer);
	row_string(row, "name", name);
	row_string(row, "server", server);
	row_string(row, "export", get_string(export, RBDMA_A_EXPORT));
	row_attr_id(row, "id", export, RBDMA_A_EXPORT_ID);
	row_string(row, "state", export_state_name(export));
	row_attr_number(row, "size", export, RBDMA_A_SIZE);
	row_bool(row, "read_only", has(export, RBDMA_A_READ_ONLY));
	row_bool(row, "shared", has(export, RBDMA_A_SHARED));
	row_string(row, "writer", get_string(&writer, RBDMA_A_HOST));
	row_attr_number(row, "writer_silent_ms", &writer, RBDMA_A_SILENT_MS);
}

static int discover_server(const struct args *args, const char *server,
			   struct json_object *rows)
{
	DECLARE_REPLIES(exports);
	DECLARE_NETLINK(nl);
	int err = name_check(server) ?: connection_open(&nl, server);

	if (err)
		return err;
	err = server_discover(&nl, server, args->timeout_ms, &exports);
	if (err) {
		connection_explain(&nl, server, err);
		error_prefix("cannot list the exports of %s", server);
		return err;
	}
	for (size_t i = 0; i < exports.count; i++)
		offer_row(rows_add(rows), server, &exports.item[i]);
	return 0;
}

static int discover(const struct args *args)
{
	DECLARE_JSON(rows, rows_new());
	struct failures failures = {};
	DECLARE_HOST_VIEW(view);
	DECLARE_WORDS(names);

	if (args->operand[0]) {
		words_add(&names, args->operand[0]);
	} else {
		int err = host_view_take(&view);

		if (err)
			return err;
		server_names(&view, &names);
	}
	for (size_t i = 0; i < names.count && failures.err != -EINTR; i++)
		failures_add(&failures,
			     discover_server(args, names.word[i], rows));
	if (!failures.err || names.count > 1)
		print_rows(args, rows, offer_columns);
	return failures_end(&failures);
}

const struct command discover_commands[] = {
	{
		.name = "discover",
		.operands = "[SERVER]",
		.example = "nas",
		.summary = "List the exports that this host may map",
		.options = OPT(TIMEOUT) | OPT(JSON),
		.run = discover,
	},
	{},
};
