// SPDX-License-Identifier: GPL-2.0
#include <net/if.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/interface.h"
#include "lib/config/token.h"
#include "rbdma/server_edit.h"
#include "rbdma/view.h"

const struct column host_columns[] = {
	{ .title = "HOST", .key = "name" },
	{ .title = "STATE", .key = "state" },
	{ .title = "QUEUES", .key = "queues" },
	{ .title = "TRANSPORT", .key = "transport" },
	{ .title = "SILENT", .key = "silent_ms", .unit = UNIT_MS },
	{ .title = "GROUPS", .key = "groups", .optional = true },
	{ .title = "REKEYING", .key = "rekeying", .optional = true },
	{},
};

static void host_row(struct json_object *row, const struct server_view *view,
		     const char *name)
{
	const struct attrs *live =
		replies_find(&view->hosts, RBDMA_A_HOST, name);
	const char *state = get_u32(live, RBDMA_A_QUEUES) ? "connected" :
							    "disconnected";
	const struct host *stored = config_host(&view->config, name);
	struct json_object *groups;

	row_string(row, "name", name);
	row_string(row, "state", live ? state : "unloaded");
	row_number(row, "queues", get_u32(live, RBDMA_A_QUEUES));
	row_string(row, "transport",
		   get_u32(live, RBDMA_A_QUEUES) ?
			   transport_name(get_u32(live, RBDMA_A_TRANSPORT)) :
			   NULL);
	row_attr_number(row, "silent_ms", live, RBDMA_A_SILENT_MS);
	row_string(row, "version", get_string(live, RBDMA_A_PEER_VERSION));
	row_bool(row, "rekeying", has(live, RBDMA_A_REKEYING));
	groups = row_set(row, "groups", rows_new());
	for (size_t i = 0; stored && i < stored->groups.count; i++)
		rows_add_string(groups, stored->groups.word[i]);
}

struct json_object *host_rows(const struct server_view *view)
{
	struct json_object *rows = rows_new();
	DECLARE_WORDS(names);

	for (size_t i = 0; i < view->config.host_count; i++)
		words_add(&names, view->config.host[i].name);
	add_names(&names, &view->hosts, RBDMA_A_HOST);
	for (size_t i = 0; i < names.count; i++)
		host_row(rows_add(rows), view, names.word[i]);
	return rows;
}

static void set_groups(struct ini *ini, const char *name,
		       const struct words *groups)
{
	char *text __autofree = words_join(groups, ", ");

	ini_set(ini, ini_section(ini, "host", name), "groups", text);
}

static bool same_groups(const struct words *a, const struct words *b)
{
	for (size_t i = 0; i < a->count; i++)
		if (!words_have(b, a->word[i]))
			return false;
	return a->count == b->count;
}

static const char *changed_host(const struct change *change)
{
	const struct server_change *edit = change->intent;
	const struct args *args = edit->arg;

	return args->operand[0];
}

static int store_new_key(struct change *change)
{
	const char *name = changed_host(change);

	return host_key_remove(name, KEY_OLD) ?: host_key_draw(name);
}

static int store_rotation(struct change *change)
{
	const char *name = changed_host(change);
	struct key old;
	bool pending;
	int err = host_end_rotation(&change->nl, name, &pending);

	if (err || pending)
		return err;
	/* In this order, the key that the host has is stored at every moment. */
	err = host_key_load(name, KEY_PRESENT, &old) ?:
		      host_key_store(name, KEY_OLD, &old);
	return err ?: host_key_draw(name);
}

static int edit_add(struct server_change *edit, const struct args *args)
{
	const char *name = args->operand[0];
	const char *wanted = args->option[OPT_GROUP];
	const struct host *old = config_host(&edit->old, name);
	DECLARE_WORDS(groups);
	struct key key;
	int err = name_check(name) ?: groups_parse(&groups, wanted);

	if (err)
		return err;
	if (old && wanted && !same_groups(&groups, &old->groups)) {
		error_set("host %s exists, in other groups", name);
		error_hint("Change them with 'rbdma host set %s --group LIST'.",
			   name);
		return -EEXIST;
	}
	scope_add(&edit->change.scope, KIND_KEY, name);
	if (old)
		return host_key_exists(name, KEY_PRESENT) ?
			       host_key_load(name, KEY_PRESENT, &key) :
			       0;
	if (room_check(edit->old.host_count, RBDMA_MAX_HOSTS, "hosts"))
		return -ERANGE;
	set_groups(&edit->change.next.conf, name, &groups);
	/* Its key is stored first, and has to go if its section never follows. */
	leftover_add_host(&edit->change.scope, name);
	edit->change.store = store_new_key;
	return 0;
}

static int edit_set(struct server_change *edit, const struct args *args)
{
	const char *name = args->operand[0];
	DECLARE_WORDS(groups);
	int err = name_check(name) ?:
			  groups_parse(&groups, args->option[OPT_GROUP]);

	if (err)
		return err;
	if (!config_host(&edit->old, name))
		return no_such_host(name);
	set_groups(&edit->change.next.conf, name, &groups);
	return 0;
}

static int edit_rm(struct server_change *edit, const struct args *args)
{
	const char *name = args->operand[0];
	int err = name_check(name);

	if (err)
		return err;
	if (!config_host(&edit->old, name))
		note_absent(&edit->old.ini, "host", name);
	host_edit_remove(edit, name);
	return 0;
}

static int edit_rekey(struct server_change *edit, const struct args *args)
{
	const char *name = args->operand[0];
	bool force = args->option[OPT_FORCE];
	struct key key;

	if (!config_host(&edit->old, name))
		return name_check(name) ?: no_such_host(name);
	scope_add(&edit->change.scope, KIND_KEY, name);
	edit->change.store = force ? store_new_key : store_rotation;
	return force ? 0 : host_key_load(name, KEY_PRESENT, &key);
}

static int add_local_addresses(struct token *token,
			       const struct endpoint *wildcard)
{
	struct ifaddrs *all;
	int err = interfaces_list(&all);

	if (err)
		return err;
	for (const struct ifaddrs *i = all; i; i = i->ifa_next) {
		union address address = interface_address(i);

		if (address.any.sa_family != wildcard->address.any.sa_family ||
		    (i->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
			continue;
		address.v4.sin_port = wildcard->address.v4.sin_port;
		if (!address_is_link_local(&address))
			token_add_endpoint(
				token, &(struct endpoint){ wildcard->transport,
							   address });
	}
	freeifaddrs(all);
	return 0;
}

static int make_token(const char *name, struct token *token)
{
	DECLARE_SERVER_CONFIG(config);
	int err = server_config_load(&config);

	if (err)
		return err;
	if (!config_host(&config, name))
		return no_such_host(name);
	snprintf(token->host, sizeof(token->host), "%s", name);
	token->server_id = config.id;
	err = host_key_load(name, KEY_PRESENT, &token->key);
	for (size_t i = 0; !err && i < config_all_listeners(&config); i++) {
		const struct endpoint *endpoint = &config.listener[i].endpoint;

		if (address_is_wildcard(&endpoint->address))
			err = add_local_addresses(token, endpoint);
		else
			token_add_endpoint(token, endpoint);
		token_set_machine(token, &endpoint->address,
				  &config.listener[i].machine);
	}
	return err;
}

/* The shell creates the file of a redirection, and lets every user read it. */
static void make_output_private(void)
{
	struct stat st;

	if (!fstat(STDOUT_FILENO, &st) && S_ISREG(st.st_mode) &&
	    fchmod(STDOUT_FILENO, st.st_mode & 0700))
		note("other users may be able to read the file with the token");
}

static int host_token(const struct args *args)
{
	char *text __autofree = NULL;
	struct token token = {};
	DECLARE_JSON(row, row_new());
	int err = name_check(args->operand[0]) ?:
			  make_token(args->operand[0], &token);

	if (err)
		return err;
	if (!token.endpoint_count)
		note("the token holds no address: nothing listens for RDMA or encrypted TCP");
	make_output_private();
	text = token_text(&token);
	row_string(row, "host", token.host);
	row_string(row, "token", text);
	if (args->option[OPT_JSON])
		print_json(row);
	else
		puts(text);
	return 0;
}

static int host_rekey(const struct args *args)
{
	return server_edit(args, edit_rekey) ?: host_token(args);
}

static int host_add(const struct args *args)
{
	return server_edit(args, edit_add) ?: host_token(args);
}

static int host_set(const struct args *args)
{
	if (!args->option[OPT_GROUP])
		return fail(EINVAL, "nothing to set: give --group");
	return server_edit(args, edit_set);
}

static int host_rm(const struct args *args)
{
	return server_edit(args, edit_rm);
}

static int host_ls(const struct args *args)
{
	DECLARE_SERVER_VIEW(view);
	int err = server_view_take(&view);
	DECLARE_JSON(rows, host_rows(&view));

	if (!err)
		print_rows(args, rows, host_columns);
	return err;
}

const struct command host_commands[] = {
	{
		.name = "host add",
		.operands = "NAME",
		.example = "pve1 --group cluster >pve1.token",
		.summary = "Give a host a key, and print its token",
		.details =
			"The token is a secret. On the host, pass it to 'rbdma server add'.",
		.options = OPT(GROUP) | OPT(JSON),
		.run = host_add,
	},
	{
		.name = "host set",
		.operands = "NAME",
		.example = "pve1 --group cluster",
		.summary = "Change a host's groups",
		.details =
			"Taking a writer's access needs --force, and fences it.",
		.options = OPT(GROUP) | OPT(FORCE) | OPT(TIMEOUT),
		.run = host_set,
	},
	{
		.name = "host rm",
		.operands = "NAME",
		.example = "pve1",
		.summary = "Remove a host, its key and its access",
		.details = "Removing a writer needs --force, and fences it.",
		.options = OPT(FORCE) | OPT(TIMEOUT),
		.run = host_rm,
	},
	{
		.name = "host ls",
		.operands = "",
		.summary = "List the hosts",
		.options = OPT(JSON),
		.unprivileged = true,
		.run = host_ls,
	},
	{
		.name = "host token",
		.operands = "NAME",
		.example = "pve1 >pve1.token",
		.summary = "Print a host's token again",
		.options = OPT(JSON),
		.run = host_token,
	},
	{
		.name = "host rekey",
		.operands = "NAME",
		.example = "pve1 >pve1.token",
		.summary = "Give a host a new key, and print its token",
		.details =
			"The old key works until the host uses the new one ('rbdma server set').\n"
			"For a key that has leaked, --force ends it now and closes all that it opened.\n"
			"The host's I/O then waits for the new token.",
		.options = OPT(FORCE) | OPT(JSON),
		.run = host_rekey,
	},
	{},
};
