// SPDX-License-Identifier: GPL-2.0
/* The server's commands: which datasets its hosts may make volumes in. */
#include "lib/config/unread.h"
#include "lib/volume/order.h"
#include "lib/volume/sync.h"
#include "lib/volume/zfs.h"
#include "rbdma/server_edit.h"
#include "rbdma/view.h"
#include "rbdma/volume_request.h"

static const struct column pool_columns[] = {
	{ .title = "POOL", .key = "name" },
	{ .title = "DATASET", .key = "dataset" },
	{ .title = "THIN-POOL", .key = "thin_pool", .optional = true },
	{ .title = "USED", .key = "used", .unit = UNIT_BYTES },
	{ .title = "AVAILABLE", .key = "available", .unit = UNIT_BYTES },
	{ .title = "PROMISED", .key = "promised", .unit = UNIT_BYTES },
	{ .title = "ALLOW", .key = "allow" },
	{ .title = "DEFAULTS", .key = "defaults", .optional = true },
	{},
};

/* An empty value takes a default away. */
static int set_defaults(struct ini *ini, int section, const struct pool *pool,
			const struct args *args)
{
	struct volume_options options = {};

	for (int i = 0; i < VOLUME_OPTIONS; i++) {
		const char *text = args_volume_option(args, i);

		if (text && *text && volume_option_parse(&options, i, text))
			return -EINVAL;
		if (text)
			ini_set(ini, section, volume_option_keys[i],
				volume_option(&options, i));
	}
	return pool_check_options(pool, &options);
}

/* For an operand such as /dev/vg0/thin, *@group is what @pool borrows from. */
static int take_place(struct pool *pool, char **group, const struct args *args)
{
	const char *operand = args->operand[1], *last = strrchr(operand, '/');

	*pool = (struct pool){ .name = args->operand[0], .dataset = operand };
	if (is_on_ceph(operand))
		return ceph_pool_check(operand);
	if (!dataset_is_lvm(operand))
		return dataset_check(operand);
	*group = format("%.*s", (int)(last - operand), operand);
	pool->dataset = *group;
	pool->thin_pool = last + 1;
	if (!volume_group_check(*group) && !name_check(pool->thin_pool))
		return 0;
	return fail(EINVAL,
		    "'%.80s' is not an LVM thin pool, such as /dev/vg0/thin",
		    operand);
}

static int edit_add(struct server_change *edit, const struct args *args)
{
	char *group __autofree = NULL;
	char *text __autofree = NULL;
	struct ini *ini = &edit->change.next.conf;
	const struct pool *old = config_pool(&edit->old, args->operand[0]);
	DECLARE_ACCESS_LIST(allow);
	struct pool pool;
	int section,
		err = take_place(&pool, &group, args) ?:
			      access_parse(&allow, args->option[OPT_ALLOW]);

	if (!err)
		err = check_hosts_exist(&edit->old, &allow);
	if (err)
		return err;
	if (old && (!streq(old->dataset, pool.dataset) ||
		    !streq(old->thin_pool ?: "", pool.thin_pool ?: "")))
		return fail(EEXIST, "pool %s exists, on %s", old->name,
			    old->dataset);
	if (!old && !allow.count)
		return fail(EINVAL, "--allow is missing");
	text = access_text(&allow);
	section = ini_section(ini, "pool", args->operand[0]);
	ini_set(ini, section, "dataset", pool.dataset);
	ini_set(ini, section, "thin-pool", pool.thin_pool);
	if (args->option[OPT_ALLOW])
		ini_set(ini, section, "allow", text);
	scope_add(&edit->change.scope, "pool", args->operand[0]);
	return set_defaults(ini, section, &pool, args);
}

static int pool_add(const struct args *args)
{
	char *group __autofree = NULL;
	DECLARE_JSON(row, row_new());
	struct pool pool;
	int err = name_check(args->operand[0]) ?:
						 take_place(&pool, &group, args);

	if (!err)
		err = pool_row(row, &pool) ?: server_edit(args, edit_add);
	if (err)
		return err;
	/* The pool is stored, so rbdmad does whatever this cannot. */
	if (sync_pool_now(pool.dataset))
		note("not every zvol is served: %s", error_text());
	if (args->option[OPT_JSON])
		print_json(row);
	return 0;
}

static int edit_rm(struct server_change *edit, const struct args *args)
{
	const char *name = args->operand[0];

	if (!config_pool(&edit->old, name))
		note_absent(&edit->old.ini, "pool", name);
	ini_remove_section(&edit->change.next.conf, "pool", name);
	scope_add(&edit->change.scope, "pool", name);
	/* The listeners may have been waiting for this pool. */
	edit->devices_may_wait = true;
	if (config_check_pools_read(&edit->old))
		scope_add_listeners(&edit->change.scope, &edit->old);
	return 0;
}

static int pool_rm(const struct args *args)
{
	return name_check(args->operand[0]) ?: server_edit(args, edit_rm);
}

static void row_defaults(struct json_object *row, const struct pool *pool)
{
	struct json_object *list = row_set(row, "defaults", rows_new());

	for (int i = 0; i < VOLUME_OPTIONS; i++) {
		char *text __autofree = format("%s=%s", volume_option_keys[i],
					       pool->defaults.value[i].s);

		if (volume_option(&pool->defaults, i))
			rows_add_string(list, text);
	}
}

static int pool_ls(const struct args *args)
{
	DECLARE_JSON(rows, rows_new());
	DECLARE_SERVER_CONFIG(config);
	int err = server_config_load(&config);

	for (size_t i = 0; i < config.pool_count; i++) {
		const struct pool *pool = &config.pool[i];
		struct json_object *row = rows_add(rows);

		if (pool_row(row, pool))
			error_print();
		row_string(row, "dataset", pool->dataset);
		row_string(row, "thin_pool", pool->thin_pool);
		row_access(row, "allow", &pool->allow);
		row_defaults(row, pool);
	}
	if (!err)
		print_rows(args, rows, pool_columns);
	return err;
}

const struct command pool_commands[] = {
	{
		.name = "pool add",
		.operands = "NAME DATASET",
		.example = "flash tank/vms --allow @cluster",
		.summary = "Let hosts manage a dataset's zvols",
		.details =
			"DATASET may also be an LVM thin pool, as in /dev/vg0/thin, or a pool of Ceph,\n"
			"as in rbd://vms. On Ceph, only the images that this server makes are served.\n"
			"Elsewhere, every zvol in the dataset is. Hosts send their volume commands to TCP\n"
			"port 7470 of the listeners' addresses. The options are the defaults for new\n"
			"volumes, and for zvols that are served for the first time. Running it again\n"
			"replaces those that are given, and volumes that exist keep their own.",
		.options = OPT(ALLOW) | VOLUME_TUNING | VOLUME_LAYOUT |
			   OPT(JSON),
		.run = pool_add,
	},
	{
		.name = "pool rm",
		.operands = "NAME",
		.example = "flash",
		.summary = "Take a dataset back from the hosts",
		.details = "Its zvols and their exports stay.",
		.run = pool_rm,
	},
	{
		.name = "pool ls",
		.operands = "",
		.summary = "List the pools",
		.options = OPT(JSON),
		.unprivileged = true,
		.run = pool_ls,
	},
	{},
};
