// SPDX-License-Identifier: GPL-2.0
#include "lib/config/unread.h"
#include "lib/reconcile/ceph.h"
#include "lib/reconcile/host.h"
#include "lib/reconcile/server.h"
#include "lib/volume/sync.h"
#include "rbdma/output.h"

static const struct column step_columns[] = {
	{ .title = "ACTION", .key = "action" },
	{ .title = "KIND", .key = "kind" },
	{ .title = "NAME", .key = "name" },
	{ .title = "DETAIL", .key = "detail", .optional = true },
	{},
};

static void add_rows(struct json_object *rows, const struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct step *step = &plan->step[i];
		struct json_object *row;

		if (!step->action)
			continue;
		row = rows_add(rows);
		row_string(row, "action", step->action);
		row_string(row, "kind", step->kind);
		row_string(row, "name", step->name);
		row_string(row, "detail", step->detail);
	}
}

static void print_plans(const struct args *args, const struct plan *server,
			const struct plan *host)
{
	DECLARE_JSON(rows, rows_new());

	add_rows(rows, server);
	add_rows(rows, host);
	print_rows(args, rows, step_columns);
	if (!args->option[OPT_JSON] && !rows_at(rows, 0))
		puts("Nothing differs.");
	fflush(stdout);
}

/* With a candidate for one side, the other side's file is not looked at. */
static int plan_side(struct change *change, const struct args *args,
		     enum option_id candidate)
{
	change->mode = PLAN_APPLY;
	change->force = args->option[OPT_FORCE];
	change->if_loaded = args->option[OPT_DRY_RUN];
	change->candidate = args->option[candidate];
	if (!change->candidate &&
	    (args->option[OPT_SERVER_CONF] || args->option[OPT_HOST_CONF]))
		return 0;
	if (change->candidate && !args->option[OPT_DRY_RUN])
		return fail(
			EINVAL,
			"a file that is not in its place can only be checked; add --dry-run");
	if (change->candidate && !file_exists(change->candidate))
		return fail(ENOENT, "%s does not exist", change->candidate);
	return change_begin(change) ?: change_plan(change);
}

/* Both sides are noted as pending before either runs, for rbdmad to finish. */
static int run_both(struct change *server, struct change *host)
{
	int err = change_store(server) ?: change_store(host);

	if (err)
		scope_remove_file(&server->scope);
	else
		err = change_run(server);
	if (!err)
		err = change_run(host);
	else if (err != -EAGAIN && err != -EINTR)
		scope_remove_file(&host->scope);
	if (err)
		error_prefix("stopped after %zu of the changes",
			     server->plan.done + host->plan.done);
	return err;
}

/* The server's lock ranks before the host's. */
static int apply_files(const struct args *args)
{
	DECLARE_CHANGE(server, &server_side);
	DECLARE_CHANGE(host, &host_side);
	int err;

	server.timeout_ms = args->timeout_ms ?: CHANGE_TIMEOUT_MS;
	host.timeout_ms = args->timeout_ms;
	err = plan_side(&server, args, OPT_SERVER_CONF) ?:
		      plan_side(&host, args, OPT_HOST_CONF);
	if (err)
		return err;
	print_plans(args, &server.plan, &host.plan);
	if (!args->option[OPT_DRY_RUN])
		err = run_both(&server, &host);
	if (err)
		return err;
	return server.plan.unfinished || host.plan.unfinished ? DEGRADED : 0;
}

/* The listeners wait for these pools, and start once the last has been read. */
static bool read_pools(void)
{
	DECLARE_SERVER_CONFIG(config);

	server_config_load(&config);
	if (!config_check_pools_read(&config))
		return true;
	for (size_t i = 0; i < config.pool_count; i++)
		if (pool_is_unread(&config, &config.pool[i]) &&
		    sync_pool_now(config.pool[i].dataset))
			error_print();
	server_config_free(&config);
	if (!server_config_load(&config) && !config_check_pools_read(&config))
		return true;
	error_print();
	return false;
}

static int apply(const struct args *args)
{
	int result;

	if (args->option[OPT_DRY_RUN])
		return apply_files(args);
	/* An export whose image could not be mapped waits, and says why. */
	ceph_map_exports(NULL);
	result = apply_files(args);
	if (result < 0)
		return result;
	ceph_end_command();
	return read_pools() ? result : DEGRADED;
}

const struct command apply_commands[] = {
	{
		.name = "apply",
		.operands = "",
		.example = "--dry-run",
		.summary = "Make the kernel match the config files",
		.details =
			"It checks all before it changes anything, and leaves alone what does not differ.\n"
			"With --force it may fence writers, and an export may wait for its device.",
		.options = OPT(DRY_RUN) | OPT(SERVER_CONF) | OPT(HOST_CONF) |
			   OPT(FORCE) | OPT(TIMEOUT) | OPT(JSON),
		.run = apply,
	},
	{},
};
