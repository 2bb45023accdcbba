// SPDX-License-Identifier: GPL-2.0
#include "lib/base/interface.h"
#include "rbdma/server_edit.h"
#include "rbdma/view.h"

const struct column listener_columns[] = {
	{ .title = "LISTENER", .key = "address" },
	{ .title = "ON", .key = "machine", .optional = true },
	{ .title = "STATE", .key = "state" },
	{ .title = "TRANSPORT", .key = "transport" },
	{ .title = "RDMA", .key = "rdma_device", .optional = true },
	{ .title = "REASON", .key = "reason", .optional = true },
	{},
};

static void listener_row(struct json_object *row,
			 const struct listener *listener,
			 const struct attrs *live, bool remote)
{
	const char *state = has(live, RBDMA_A_UP) ? "up" : "down";
	const struct endpoint *endpoint = &listener->endpoint;

	row_string(row, "address", endpoint_text(endpoint).s);
	row_string(row, "transport", transport_name(endpoint->transport));
	row_string(row, "state",
		   live	  ? state :
		   remote ? "standby" :
			    "unloaded");
	row_string(row, "machine", listener->machine.name);
	row_string(row, "reason", get_string(live, RBDMA_A_REASON));
	row_string(row, "rdma_device", get_string(live, RBDMA_A_RDMA_DEVICE));
}

struct json_object *listener_rows(const struct server_view *view)
{
	struct json_object *rows = rows_new();

	for (size_t i = 0; i < config_all_listeners(&view->config); i++) {
		const struct listener *listener = &view->config.listener[i];

		listener_row(rows_add(rows), listener,
			     replies_find_endpoint(&view->listeners,
						   &listener->endpoint),
			     i >= view->config.listener_count);
	}
	for (size_t i = 0; i < view->listeners.count; i++) {
		const struct attrs *live = &view->listeners.item[i];
		struct listener listener = { .endpoint = get_endpoint(live) };

		if (!config_listener(&view->config, &listener.endpoint))
			listener_row(rows_add(rows), &listener, live, false);
	}
	return rows;
}

/* Returns -1 for none. */
static int find_line(struct ini *ini, const struct endpoint *endpoint,
		     struct listener *stored)
{
	int line = ini_section(ini, "server", "");

	while ((line = ini_find_key(ini, line, "listen")) >= 0)
		if (!listener_line_parse(ini->line[line].value, stored) &&
		    endpoint_equal(&stored->endpoint, endpoint))
			break;
	return line;
}

static int take_listener(const struct args *args, struct listener *listener)
{
	int err = endpoint_parse(args->operand[0], &listener->endpoint) ?:
			  args_soft(args, &listener->soft)		?:
			  args_machine(args, &listener->machine);

	return err ?: listener_check(listener);
}

static bool is_stored(const void *config, const struct endpoint *endpoint)
{
	return config_listener(config, endpoint);
}

static bool is_remote(const struct listener *listener)
{
	struct machine here = this_machine();

	return *listener->machine.name &&
	       !machine_equal(&listener->machine, &here);
}

/* The other machine cannot be asked for its cards, so it is taken to be like this one. */
static int infer_remote(const struct server_config *config, const char *text,
			struct endpoint *endpoint)
{
	if (endpoint_infer(text, endpoint, is_stored, config))
		return 0;
	for (size_t i = 0; i < config->listener_count; i++)
		if (endpoint_is_rdma(&config->listener[i].endpoint))
			return 0;
	if (!config->listener_count)
		return 0;
	return endpoint_parse_as(text, RBDMA_TRANSPORT_TCP, endpoint);
}

static bool is_unnamed(const struct listener *listener)
{
	return !*listener->machine.name &&
	       !address_is_wildcard(&listener->endpoint.address);
}

static void name_the_unnamed(struct ini *ini,
			     const struct server_config *config,
			     const struct machine *machine)
{
	for (size_t i = 0; i < config_all_listeners(config); i++) {
		char *value __autofree = NULL;
		struct listener listener;
		int line = find_line(ini, &config->listener[i].endpoint,
				     &listener);

		if (line < 0 || !is_unnamed(&listener))
			continue;
		listener.machine = *machine;
		value = listener_line(&listener);
		ini_replace(ini, line, value);
	}
}

/*
 * A machine that gets its first named listener loses those that name no machine. So
 * they get that name too if they are its own, which is clear only in two cases: they
 * are in use here, or the listener is one of them.
 */
static int keep_unnamed(struct ini *ini, const struct server_config *config,
			const struct listener *listener)
{
	const struct listener *stored =
		config_listener(config, &listener->endpoint);
	const struct listener *unnamed = NULL;
	bool are_here = !config_names_this_machine(config);

	for (size_t i = 0; i < config_all_listeners(config); i++) {
		if (machine_equal(&config->listener[i].machine,
				  &listener->machine))
			return 0;
		if (is_unnamed(&config->listener[i]))
			unnamed = &config->listener[i];
	}
	if (!unnamed || (are_here && is_remote(listener)))
		return 0;
	if (are_here || (stored && is_unnamed(stored))) {
		name_the_unnamed(ini, config, &listener->machine);
		return 0;
	}
	error_set("it is not known whether %s is the machine that has %s",
		  listener->machine.name, endpoint_text(&unnamed->endpoint).s);
	error_hint("Name that machine first: rbdma listen add %s --on MACHINE",
		   endpoint_text(&unnamed->endpoint).s);
	return -EINVAL;
}

static int edit_add(struct server_change *edit, const struct args *args)
{
	char *value __autofree = NULL;
	struct listener listener = {}, stored;
	struct ini *ini = &edit->change.next.conf;
	int line, err = take_listener(args, &listener);

	if (err)
		return err;
	/* With --force the kernel refuses nothing, so the config has to tell. */
	if (args->option[OPT_FORCE] && !listener.soft)
		endpoint_infer(args->operand[0], &listener.endpoint, is_stored,
			       &edit->old);
	if (is_remote(&listener) && !listener.soft)
		err = infer_remote(&edit->old, args->operand[0],
				   &listener.endpoint);
	if (!err && args->option[OPT_ON])
		err = keep_unnamed(ini, &edit->old, &listener);
	if (err)
		return err;
	line = find_line(ini, &listener.endpoint, &stored);
	if (line < 0 && room_check(config_all_listeners(&edit->old),
				   RBDMA_MAX_LISTENERS, "addresses"))
		return -ERANGE;
	if (line >= 0 && !args->option[OPT_SOFT])
		listener.soft = stored.soft;
	if (line >= 0 && !args->option[OPT_ON])
		listener.machine = stored.machine;
	else if (!args->option[OPT_ON] &&
		 config_names_this_machine(&edit->old) &&
		 !address_is_wildcard(&listener.endpoint.address))
		listener.machine = this_machine();
	value = listener_line(&listener);
	if (line < 0)
		ini_add(ini, ini_section(ini, "server", ""), "listen", value);
	else if (stored.soft != listener.soft ||
		 !machine_equal(&stored.machine, &listener.machine))
		ini_replace(ini, line, value);
	/* A listener must not start under another id than its tokens have. */
	scope_add(&edit->change.scope, "id", "");
	scope_add(&edit->change.scope, "listener",
		  endpoint_text(&listener.endpoint).s);
	return 0;
}

/* A line may have been deleted by hand while its listener is still there. */
static bool is_stored_or_loaded(const void *arg,
				const struct endpoint *endpoint)
{
	const struct server_change *edit = arg;
	DECLARE_REPLIES(listeners);
	DECLARE_NETLINK(nl);

	if (!netlink_open_if_loaded(&nl, RBDMA_SERVER_GENL_NAME))
		netlink_dump(&nl, RBDMA_SERVER_CMD_LISTEN_GET, &listeners);
	return config_listener(&edit->old, endpoint) ||
	       replies_find_endpoint(&listeners, endpoint);
}

static int edit_rm(struct server_change *edit, const struct args *args)
{
	struct endpoint endpoint;
	struct listener stored;
	int line, err = endpoint_parse(args->operand[0], &endpoint);

	if (err)
		return err;
	if (endpoint_infer(args->operand[0], &endpoint, is_stored_or_loaded,
			   edit) > 1)
		return endpoint_is_ambiguous(args->operand[0]);
	line = find_line(&edit->change.next.conf, &endpoint, &stored);
	if (line >= 0)
		ini_remove(&edit->change.next.conf, line);
	else
		note("listener %s was not in the config",
		     endpoint_text(&endpoint).s);
	scope_add(&edit->change.scope, "listener", endpoint_text(&endpoint).s);
	return 0;
}

/*
 * Whether an address on which RDMA was refused should get TCP. A listener that is
 * stored already was meant for a card, whose driver may only be late.
 */
static bool suits_tcp(const struct args *args, const struct listener *listener)
{
	DECLARE_SERVER_CONFIG(config);
	struct text interface;
	struct error cause;
	bool suits;

	error_save(&cause);
	suits = !scheme_length(args->operand[0]) && !listener->soft &&
		!interface_of_address(&listener->endpoint.address,
				      &interface) &&
		!server_config_load(&config) &&
		!config_listens(&config, &listener->endpoint);
	error_restore(&cause);
	return suits;
}

static int add_on_tcp(const struct args *args)
{
	char *text __autofree = format("tcp://%s", args->operand[0]);
	struct args on_tcp = *args;
	int err;

	on_tcp.operand[0] = text;
	err = server_edit(&on_tcp, edit_add);
	if (!err)
		note("%s has no RDMA device, so hosts connect to it over TCP, encrypted",
		     args->operand[0]);
	return err;
}

static void note_idle_wildcard(const struct listener *listener)
{
	if (!machine_has_rdma_device() &&
	    endpoint_is_rdma(&listener->endpoint) &&
	    address_is_wildcard(&listener->endpoint.address))
		note("this listener waits for an RDMA device; for TCP, start it with tcp://");
}

static int listen_add(const struct args *args)
{
	struct listener listener = {};
	struct text interface;
	DECLARE_WORDS(made);
	int err = take_listener(args, &listener);

	if (!err && is_remote(&listener) &&
	    !interface_of_address(&listener.endpoint.address, &interface))
		return fail(EINVAL, "%s is an address of %s, and not of %s",
			    args->operand[0], this_machine().name,
			    listener.machine.name);
	/* A missing address is for the kernel to refuse, or to wait for. */
	if (!err && listener.soft &&
	    !interface_of_address(&listener.endpoint.address, &interface))
		err = soft_add(interface.s, listener.soft, &made);
	if (!err)
		err = server_edit(args, edit_add);
	if (err && made.count)
		soft_remove(made.word[0]);
	if (!err)
		note_idle_wildcard(&listener);
	/* Only the kernel knows for sure whether an address has an RDMA device. */
	if (err == -EADDRNOTAVAIL && suits_tcp(args, &listener))
		return add_on_tcp(args);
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
		.example = "192.0.2.1",
		.summary = "Accept hosts on an address",
		.details =
			"It uses RDMA, or encrypted TCP if the address has no RDMA device. To choose,\n"
			"write rdma://, tcp:// or tcp-plain:// (not encrypted) ahead of ADDR.\n"
			"Write IPv6 with a port as [ADDR]:PORT. With --force, an address that cannot\n"
			"be bound is stored, and bound when it can be. With --on, it is bound only\n"
			"while that machine is the server.",
		.options = OPT(SOFT) | OPT(ON) | OPT(FORCE),
		.run = listen_add,
	},
	{
		.name = "listen rm",
		.operands = "ADDR[:PORT]",
		.example = "192.0.2.1",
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
