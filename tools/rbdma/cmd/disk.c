// SPDX-License-Identifier: GPL-2.0
/* Mapped disks: their rows, and the commands that adjust one. */
#include "lib/reconcile/host_node.h"
#include "rbdma/connection.h"
#include "rbdma/view.h"

const struct column disk_columns[] = {
	{ .title = "DISK", .key = "name" },
	{ .title = "DEVICE", .key = "device" },
	{ .title = "STATE", .key = "state" },
	{ .title = "ROLE", .key = "role" },
	{ .title = "SIZE", .key = "size", .unit = UNIT_BYTES },
	{ .title = "CACHE", .key = "cache" },
	{ .title = "UNFLUSHED", .key = "unflushed_bytes", .unit = UNIT_BYTES },
	{ .title = "LOG", .key = "log_bytes", .unit = UNIT_BYTES },
	{ .title = "PERSIST", .key = "persistent", .optional = true },
	{ .title = "REASON", .key = "reason", .optional = true },
	{},
};

static const char *disk_state_name(const struct attrs *disk)
{
	static const char *const names[] = {
		[RBDMA_DISK_ATTACHING] = "attaching",
		[RBDMA_DISK_REPLAYING] = "replaying",
		[RBDMA_DISK_LIVE] = "live",
		[RBDMA_DISK_FAILED] = "failed",
	};
	uint32_t state = get_u32(disk, RBDMA_A_DISK_STATE);

	return state <= RBDMA_DISK_FAILED ? names[state] : "unknown";
}

static const char *role_name(const struct attrs *disk)
{
	static const char *const names[] = {
		[RBDMA_ROLE_READER] = "reader",
		[RBDMA_ROLE_HOLDER] = "writer",
		[RBDMA_ROLE_SUCCESSOR] = "successor",
	};
	uint32_t role = get_u32(disk, RBDMA_A_ROLE);

	return role <= RBDMA_ROLE_SUCCESSOR ? names[role] : "unknown";
}

void disk_row(struct json_object *row, const struct attrs *live,
	      const struct map *stored)
{
	struct map map = live ? get_map(live) : *stored;

	row_string(row, "name", disk_name_text(&map.name).s);
	row_string(row, "server", map.name.server);
	row_string(row, "export", map.name.export);
	row_attr_id(row, "id", live, RBDMA_A_EXPORT_ID);
	row_string(row, "device", live ? node_path(live).s : NULL);
	row_string(row, "state", live ? disk_state_name(live) : "unloaded");
	row_string(row, "reason", get_string(live, RBDMA_A_REASON));
	row_string(row, "role", live ? role_name(live) : NULL);
	row_attr_number(row, "size", live, RBDMA_A_SIZE);
	row_attr_number(row, "block_size", live, RBDMA_A_BLOCK_SIZE);
	row_bool(row, "read_only", map.read_only);
	row_bool(row, "shared", has(live, RBDMA_A_SHARED));
	row_bool(row, "host_use", map.host_use);
	row_bool(row, "persistent", stored);
	row_string(row, "cache",
		   live ? cache_name(get_u32(live, RBDMA_A_CACHE)) : NULL);
	row_number(row, "fail_after", map.fail_after);
	row_attr_number(row, "openers", live, RBDMA_A_OPENERS);
	row_attr_number(row, "unflushed_bytes", live, RBDMA_A_UNFLUSHED);
	row_attr_number(row, "log_bytes", live, RBDMA_A_LOG_BYTES);
}

struct json_object *disk_rows(const struct host_view *view)
{
	struct json_object *rows = rows_new();

	for (size_t i = 0; i < view->disks.count; i++) {
		const struct attrs *live = &view->disks.item[i];
		struct disk_name name = node_disk_name(live);

		disk_row(rows_add(rows), live,
			 config_map(&view->config, &name));
	}
	for (size_t i = 0; i < view->config.map_count; i++)
		if (!replies_find_disk(&view->disks, &view->config.map[i].name))
			disk_row(rows_add(rows), NULL, &view->config.map[i]);
	return rows;
}

static int find_disk(struct netlink *nl, const char *text,
		     struct replies *disks, struct disk_name *name)
{
	int err = netlink_open_if_loaded(nl, RBDMA_GENL_NAME) ?:
			  netlink_dump(nl, RBDMA_CMD_DISK_GET, disks);

	return err ?: node_resolve(text, disks, name);
}

static int not_mapped(const struct disk_name *name)
{
	error_set("%s/%s is not mapped", name->server, name->export);
	error_hint("'rbdma status' lists the disks.");
	return -ENOENT;
}

static int set_options(const struct args *args)
{
	const struct map *stored;
	struct map map = {};
	DECLARE_CHANGE(change, &host_side);
	DECLARE_HOST_CONFIG(config);
	DECLARE_REPLIES(disks);
	DECLARE_NETLINK(nl);
	int err;

	if (!args->option[OPT_FAIL_AFTER])
		return fail(EINVAL, "nothing to set: give --fail-after");
	change.if_loaded = true;
	err = find_disk(&nl, args->operand[0], &disks, &map.name) ?:
		      host_begin(&change, &config);
	if (err)
		return err;
	stored = config_map(&config, &map.name);
	if (stored)
		map = *stored;
	err = args_number(args, OPT_FAIL_AFTER, MAX_SECONDS, &map.fail_after);
	if (err || stored)
		return err ?: host_store_map(&change, &map);
	if (!replies_find_disk(&disks, &map.name))
		return not_mapped(&map.name);
	return disk_set(&nl, &map, false);
}

static int rescan_disk(struct netlink *nl, const struct disk_name *name,
		       const struct args *args)
{
	int err = disk_rescan(nl, name, args->option[OPT_FORCE],
			      args->timeout_ms);

	if (err) {
		connection_explain(nl, name->server, err);
		error_prefix("cannot rescan %s/%s", name->server, name->export);
	}
	return err;
}

static int rescan_all(const struct args *args)
{
	struct failures failures = {};
	DECLARE_REPLIES(disks);
	DECLARE_NETLINK(nl);
	int err = netlink_open_if_loaded(&nl, RBDMA_GENL_NAME) ?:
			  netlink_dump(&nl, RBDMA_CMD_DISK_GET, &disks);

	if (err)
		return err;
	for (size_t i = 0; i < disks.count && failures.err != -EINTR; i++) {
		struct disk_name name = node_disk_name(&disks.item[i]);

		failures_add(&failures, rescan_disk(&nl, &name, args));
	}
	return failures_end(&failures);
}

static int rescan(const struct args *args)
{
	struct disk_name name;
	DECLARE_REPLIES(disks);
	DECLARE_NETLINK(nl);
	int err;

	if (!args->operand[0] && args->option[OPT_FORCE])
		return fail(EINVAL, "--force needs a DISK");
	if (!args->operand[0])
		return rescan_all(args);
	err = find_disk(&nl, args->operand[0], &disks, &name);
	if (err)
		return err;
	if (!replies_find_disk(&disks, &name))
		return not_mapped(&name);
	return rescan_disk(&nl, &name, args);
}

const struct command disk_commands[] = {
	{
		.name = "set",
		.operands = "DISK",
		.example = "nas/vm100 --fail-after 10m",
		.summary = "Change a mapped disk, even while its I/O waits",
		.details =
			"DISK is SERVER/EXPORT, a device node or a link to one.",
		.options = OPT(FAIL_AFTER),
		.run = set_options,
	},
	{
		.name = "rescan",
		.operands = "[DISK]",
		.example = "nas/vm100",
		.summary = "Give a disk, or all, the export's present size",
		.details =
			"If the export has shrunk, this needs --force. What was cut off is gone then, and\n"
			"a VM that has the disk open reads zeros there.",
		.options = OPT(FORCE) | OPT(TIMEOUT),
		.run = rescan,
	},
	{},
};
