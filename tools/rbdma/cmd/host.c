// SPDX-License-Identifier: GPL-2.0
#include "rbdma/change.h"
#include "rbdma/view.h"

const struct column host_columns[] = {
	{ .title = "HOST", .key = "name" },
	{ .title = "STATE", .key = "state" },
	{ .title = "QUEUES", .key = "queues" },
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
		if (room_check(change->old.host_count, RBDMA_MAX_HOSTS,
			       "hosts"))
			return -ERANGE;
		set_groups(change->ini, name, &groups);
		return host_key_remove(name, KEY_OLD) ?: host_key_draw(name);
	}
	if (wanted && !same_groups(&groups, &old->groups)) {
		error_set("host %s exists, in other groups", name);
		error_hint("Change them with 'rbdma host set %s --group LIST'.",
			   name);
		return -EEXIST;
	}
	err = host_key_load(name, KEY_PRESENT, &key);
	if (err == -ENOENT) {
		note("host %s had lost its key file, and gets a new key", name);
		err = host_key_draw(name);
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

static void take_off_list(struct ini *ini, int section,
			  const struct access_list *allow, const char *name)
{
	char *text __autofree = NULL;
	DECLARE_ACCESS_LIST(list);

	access_copy(&list, allow);
	if (!access_remove(&list, name))
		return;
	text = access_text(&list);
	ini_set(ini, section, "allow", text);
}

static int edit_rm(struct change *change)
{
	const char *name = change->args->operand[0];
	const struct server_config *old = &change->old;
	struct ini *ini = change->ini;
	int err = name_check(name);

	if (err)
		return err;
	if (!config_host(old, name)) {
		note("host %s was not in the config", name);
		return apply_host_removal(&change->apply, name) ?:
			       host_key_forget(name);
	}
	ini_remove_section(ini, "host", name);
	for (size_t i = 0; i < old->export_count; i++)
		take_off_list(ini,
			      ini_section(ini, "export", old->export[i].name),
			      &old->export[i].allow, name);
	for (size_t i = 0; i < old->pool_count; i++)
		take_off_list(ini, ini_section(ini, "pool", old->pool[i].name),
			      &old->pool[i].allow, name);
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
	{},
};
