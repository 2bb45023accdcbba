// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>

#include "rbdma/plan.h"
#include "volume/volume.h"

static const struct column step_columns[] = {
	{ .title = "ACTION", .key = "action" },
	{ .title = "KIND", .key = "kind" },
	{ .title = "NAME", .key = "name" },
	{ .title = "DETAIL", .key = "detail", .optional = true },
	{},
};

void plan_add(struct plan *plan, const char *action, const char *kind,
	      const char *name, const char *detail, step_fn *step)
{
	size_t count = json_object_array_length(plan->rows);
	struct json_object *row = rows_add(plan->rows);

	row_string(row, "action", action);
	row_string(row, "kind", kind);
	row_string(row, "name", name);
	row_string(row, "detail", detail);
	plan->steps = grow(plan->steps, count, sizeof(*plan->steps));
	plan->steps[count] = step;
}

void plan_compare(char **detail, const char *key, const char *old,
		  const char *next)
{
	if (!streq(old, next))
		append(detail, "%s%s %s -> %s", *detail ? "; " : "", key,
		       *old ? old : "none", *next ? next : "none");
}

void plan_blame(const struct ini *ini, const char *type, const char *name,
		const char *key)
{
	int section = ini_find_section(ini, type, name);
	int line = ini_find_key(ini, section, key);

	if (section < 0)
		error_prefix("%s", ini->path);
	else
		ini_blame(ini, line < 0 ? section : line);
}

static void plan_free(struct plan *plan)
{
	netlink_close(&plan->server_nl);
	netlink_close(&plan->host_nl);
	server_view_free(&plan->server);
	host_view_free(&plan->host);
	json_object_put(plan->rows);
	free(plan->steps);
	words_free(&plan->maps);
}

/* A pool that is not mounted must not pass for an empty config. */
static int open_side(struct plan *plan, struct netlink *nl, const char *family,
		     const char *path, size_t live)
{
	bool exists = file_exists(path);

	if (!exists && live) {
		error_set("%s does not exist", path);
		error_hint(
			"Restore it. To remove all that it held, leave it empty.");
		return -EBADMSG;
	}
	if (exists && !plan->args->option[OPT_DRY_RUN])
		return netlink_open_loading(nl, family);
	return netlink_open_if_loaded(nl, family);
}

static int make_plan(struct plan *plan)
{
	const struct server_view *server = &plan->server;
	int err = server_view_take(&plan->server) ?:
						    host_view_take(&plan->host);

	if (!err)
		err = open_side(plan, &plan->server_nl, RBDMA_SERVER_GENL_NAME,
				server->config.ini.path,
				server->listeners.count + server->hosts.count +
					server->exports.count);
	if (!err)
		err = open_side(plan, &plan->host_nl, RBDMA_GENL_NAME,
				plan->host.config.ini.path,
				plan->host.servers.count);
	return err ?: plan_server(plan) ?: plan_host(plan);
}

static int run_steps(struct plan *plan)
{
	struct json_object *row;

	for (size_t i = 0; (row = rows_at(plan->rows, i)); i++) {
		int err = plan->steps[i](plan, row_text(row, "name"));

		if (err) {
			error_prefix("stopped after %zu of the changes", i);
			return err;
		}
	}
	return plan_make_maps(plan);
}

static int apply_locked(const struct args *args)
{
	int lock __autoclose = config_lock("host");
	DECLARE_HISTORY(history);
	struct plan plan __cleanup(plan_free) = {
		.args = args,
		.rows = rows_new(),
		.apply.nl = &plan.server_nl,
		.apply.config = &plan.server.config,
		.apply.history = &history,
		.apply.force = args->option[OPT_FORCE],
		.apply.timeout_ms = args->timeout_ms ?: CHANGE_TIMEOUT_MS,
	};
	int err = lock < 0 ? lock : make_plan(&plan);

	if (err)
		return err;
	print_rows(args, plan.rows, step_columns);
	if (!args->option[OPT_JSON] && !rows_at(plan.rows, 0))
		puts("Nothing differs.");
	fflush(stdout);
	if (!args->option[OPT_DRY_RUN]) {
		err = run_steps(&plan);
		/* That makes rbdmad look for exports that wait. */
		utimensat(AT_FDCWD, config_dir, NULL, 0);
	}
	return err ?: plan.unfinished ? DEGRADED : 0;
}

static int apply_files(const struct args *args)
{
	int lock __autoclose = config_lock("server");

	return lock < 0 ? lock : apply_locked(args);
}

/* The last pool may have been edited out. The ticket's lock ranks first. */
static int apply(const struct args *args)
{
	int result = apply_files(args);

	if (result < 0 || args->option[OPT_DRY_RUN])
		return result;
	return ticket_withdraw() ?: result;
}

const struct command apply_commands[] = {
	{
		.name = "apply",
		.operands = "",
		.summary = "Make the kernel match the config files",
		.details =
			"It checks all before it changes anything, and leaves alone what does not differ.\n"
			"With --force it may fence writers, and an export may wait for its device.",
		.options = OPT(DRY_RUN) | OPT(FORCE) | OPT(TIMEOUT) | OPT(JSON),
		.run = apply,
	},
	{},
};
