// SPDX-License-Identifier: GPL-2.0
#include <ifaddrs.h>
#include <net/if.h>

#include "rbdma/change.h"
#include "rbdma/view.h"

const struct column host_columns[] = {
	{ .title = "HOST", .key = "name" },
	{ .title = "STATE", .key = "state" },
	{ .title = "QUEUES", .key = "queues" },
	{ .title = "SILENT", .key = "silent_ms", .unit = UNIT_MS },
	{ .title = "GROUPS", .key = "groups", .optional = true },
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
	row_attr_number(row, "silent_ms", live, RBDMA_A_SILENT_MS);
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

static int add_local_addresses(struct token *token,
			       const union address *wildcard)
{
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return fail_errno("cannot list this machine's addresses");
	for (const struct ifaddrs *i = all; i; i = i->ifa_next) {
		union address address = {};

		if (!i->ifa_addr ||
		    i->ifa_addr->sa_family != wildcard->any.sa_family ||
		    (i->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
			continue;
		memcpy(&address, i->ifa_addr, address_size(wildcard));
		address.v4.sin_port = wildcard->v4.sin_port;
		if (!address_is_link_local(&address))
			token_add_address(token, &address);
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
	err = host_key_load(name, &token->key);
	for (size_t i = 0; !err && i < config.listener_count; i++) {
		if (address_is_wildcard(&config.listener[i]))
			err = add_local_addresses(token, &config.listener[i]);
		else
			token_add_address(token, &config.listener[i]);
	}
	return err;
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
	if (!token.address_count)
		note("this server has no listener, so the token holds no address");
	text = token_text(&token);
	row_string(row, "host", token.host);
	row_string(row, "token", text);
	if (args->option[OPT_JSON])
		print_json(row);
	else
		puts(text);
	return 0;
}

static void set_groups(struct ini *ini, const char *name,
		       const struct words *groups)
{
	char *text __autofree = words_join(groups, ", ");

	ini_set(ini, ini_section(ini, "host", name), "groups", text);
}

static int draw_key(const char *name)
{
	char *path __autofree = host_key_path(name);
	char *text __autofree = NULL;
	struct key key;

	random_fill(&key, sizeof(key));
	text = format("%s\n", key_text(&key).s);
	return file_write(path, text, 0600);
}

static bool same_groups(const struct words *a, const struct words *b)
{
	for (size_t i = 0; i < a->count; i++)
		if (!words_have(b, a->word[i]))
			return false;
	return a->count == b->count;
}

static int edit_add(struct change *change)
{
	const char *name = change->args->operand[0];
	const char *wanted = change->args->option[OPT_GROUP];
	const struct host *old = config_host(&change->old, name);
	struct key key;
	DECLARE_WORDS(groups);
	int err = name_check(name) ?: groups_parse(&groups, wanted);

	if (err)
		return err;
	if (!old) {
		set_groups(change->ini, name, &groups);
		return draw_key(name);
	}
	if (wanted && !same_groups(&groups, &old->groups)) {
		error_set("host %s exists, in other groups", name);
		error_hint("Change them with 'rbdma host set %s --group LIST'.",
			   name);
		return -EEXIST;
	}
	err = host_key_load(name, &key);
	if (err == -ENOENT) {
		note("host %s had lost its key file, and gets a new key", name);
		err = draw_key(name);
	}
	return err ?: apply_host(&change->apply, name);
}

static int edit_set(struct change *change)
{
	const char *name = change->args->operand[0];
	DECLARE_WORDS(groups);
	int err =
		name_check(name) ?:
			groups_parse(&groups, change->args->option[OPT_GROUP]);

	if (err)
		return err;
	if (!config_host(&change->old, name))
		return no_such_host(name);
	set_groups(change->ini, name, &groups);
	return 0;
}

static void take_off_list(struct ini *ini, const struct export_config *export,
			  const char *name)
{
	char *text __autofree = NULL;
	DECLARE_ACCESS_LIST(list);

	access_copy(&list, &export->allow);
	if (!access_remove(&list, name))
		return;
	text = access_text(&list);
	ini_set(ini, ini_section(ini, "export", export->name), "allow", text);
}

static int edit_rm(struct change *change)
{
	const char *name = change->args->operand[0];
	int err = name_check(name);

	if (err)
		return err;
	if (!config_host(&change->old, name)) {
		note("host %s was not in the config", name);
		return apply_host_removal(&change->apply, name);
	}
	ini_remove_section(change->ini, "host", name);
	for (size_t i = 0; i < change->old.export_count; i++)
		take_off_list(change->ini, &change->old.export[i], name);
	return 0;
}

static int host_add(const struct args *args)
{
	return change_run(args, edit_add) ?: host_token(args);
}

static int host_set(const struct args *args)
{
	if (!args->option[OPT_GROUP])
		return fail(EINVAL, "nothing to set: give --group");
	return change_run(args, edit_set);
}

static int host_rm(const struct args *args)
{
	return change_run(args, edit_rm);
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
		.summary = "Give a host a key, and print its token",
		.details =
			"The token is a secret. On the host, pass it to 'rbdma server add'.",
		.options = OPT(GROUP) | OPT(JSON),
		.run = host_add,
	},
	{
		.name = "host set",
		.operands = "NAME",
		.summary = "Change a host's groups",
		.details =
			"Taking a writer's access needs --force, and fences it.",
		.options = OPT(GROUP) | OPT(FORCE) | OPT(TIMEOUT),
		.run = host_set,
	},
	{
		.name = "host rm",
		.operands = "NAME",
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
		.summary = "Print a host's token again",
		.options = OPT(JSON),
		.run = host_token,
	},
	{},
};
