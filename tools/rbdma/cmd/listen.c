// SPDX-License-Identifier: GPL-2.0
#include "lib/base/interface.h"
#include "rbdma/server_edit.h"
#include "rbdma/view.h"

const struct column listener_columns[] = {
	{ .title = "LISTENER", .key = "address" },
	{ .title = "STATE", .key = "state" },
	{ .title = "RDMA", .key = "rdma_device", .optional = true },
	{ .title = "REASON", .key = "reason", .optional = true },
	{},
};

static void listener_row(struct json_object *row, const union address *address,
			 const struct attrs *live)
{
	const char *state = has(live, RBDMA_A_UP) ? "up" : "down";

	row_string(row, "address", address_text(address).s);
	row_string(row, "state", live ? state : "unloaded");
	row_string(row, "reason", get_string(live, RBDMA_A_REASON));
	row_string(row, "rdma_device", get_string(live, RBDMA_A_RDMA_DEVICE));
}

struct json_object *listener_rows(const struct server_view *view)
{
	struct json_object *rows = rows_new();

	for (size_t i = 0; i < view->config.listener_count; i++) {
		const union address *address =
			&view->config.listener[i].address;

		listener_row(rows_add(rows), address,
			     replies_find_address(&view->listeners, address));
	}
	for (size_t i = 0; i < view->listeners.count; i++) {
		const struct attrs *live = &view->listeners.item[i];
		union address address = get_address(live, RBDMA_A_ADDR);

		if (!config_listens(&view->config, &address))
			listener_row(rows_add(rows), &address, live);
	}
	return rows;
}

/* Returns -1 for none. */
static int find_line(struct ini *ini, const union address *address,
		     struct listener *stored)
{
	int line = ini_section(ini, "server", "");

	while ((line = ini_find_key(ini, line, "listen")) >= 0)
		if (!listener_line_parse(ini->line[line].value, stored) &&
		    address_equal(&stored->address, address))
			break;
	return line;
}

static int take_listener(const struct args *args, struct listener *listener)
{
	int err = address_parse(args->operand[0], &listener->address) ?:
			  args_soft(args, &listener->soft);

	return err ?: listener_check(listener);
}

static int edit_add(struct server_change *edit, const struct args *args)
{
	char *value __autofree = NULL;
	struct listener listener = {}, stored;
	struct ini *ini = &edit->change.next.conf;
	int line, err = take_listener(args, &listener);

	if (err)
		return err;
	value = listener_line(&listener);
	line = find_line(ini, &listener.address, &stored);
	if (line < 0 && room_check(edit->old.listener_count,
				   RBDMA_MAX_LISTENERS, "addresses"))
		return -ERANGE;
	if (line < 0)
		ini_add(ini, ini_section(ini, "server", ""), "listen", value);
	else if (args->option[OPT_SOFT] && stored.soft != listener.soft)
		ini_replace(ini, line, value);
	/* A listener must not start under another id than its tokens have. */
	scope_add(&edit->change.scope, "id", "");
	scope_add(&edit->change.scope, "listener",
		  address_text(&listener.address).s);
	return 0;
}

static int edit_rm(struct server_change *edit, const struct args *args)
{
	struct listener stored;
	union address address;
	int line, err = address_parse(args->operand[0], &address);

	if (err)
		return err;
	line = find_line(&edit->change.next.conf, &address, &stored);
	if (line >= 0)
		ini_remove(&edit->change.next.conf, line);
	else
		note("listener %s was not in the config",
		     address_text(&address).s);
	scope_add(&edit->change.scope, "listener", address_text(&address).s);
	return 0;
}

static int listen_add(const struct args *args)
{
	struct listener listener = {};
	struct text interface;
	DECLARE_WORDS(made);
	int err = take_listener(args, &listener);

	/* A missing address is for the kernel to refuse, or to wait for. */
	if (!err && listener.soft &&
	    !interface_of_address(&listener.address, &interface))
		err = soft_add(interface.s, listener.soft, &made);
	if (!err)
		err = server_edit(args, edit_add);
	if (err && made.count)
		soft_remove(made.word[0]);
	return err;
}

static int listen_rm(const struct args *args)
{
	return server_edit(args, edit_rm);
}

static int listen_ls(const struct args *args)
{
	DECLARE_SERVER_VIEW(view);
	int err = server_view_take(&view);
	DECLARE_JSON(rows, listener_rows(&view));

	if (!err)
		print_rows(args, rows, listener_columns);
	return err;
}

const struct command listen_commands[] = {
	{
		.name = "listen add",
		.operands = "ADDR[:PORT]",
		.summary = "Accept hosts on an address",
		.details =
			"Write IPv6 with a port as [ADDR]:PORT. With --force, an address that cannot\n"
			"be bound is stored, and bound when it can be.",
		.options = OPT(SOFT) | OPT(FORCE),
		.run = listen_add,
	},
	{
		.name = "listen rm",
		.operands = "ADDR[:PORT]",
		.summary = "Stop accepting hosts on an address",
		.details = "Paths that are established stay.",
		.run = listen_rm,
	},
	{
		.name = "listen ls",
		.operands = "",
		.summary = "List the listeners",
		.options = OPT(JSON),
		.unprivileged = true,
		.run = listen_ls,
	},
	{},
};
