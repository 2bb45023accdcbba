// SPDX-License-Identifier: GPL-2.0
/* The host's "volume" commands. */
#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/reconcile/host_node.h"
#include "lib/reconcile/host_request.h"
#include "lib/volume/call.h"
#include "lib/volume/order.h"
#include "rbdma/connection.h"
#include "rbdma/view.h"

#define CHANGE (OPT(POOL) | OPT(TIMEOUT))
/* No disk is smaller than the smallest store of EFI variables. */
#define MIN_PLAIN_SIZE (UINT64_C(128) << 10)

static const struct column volume_columns[] = {
	{ .title = "VOLUME", .key = "name" },
	{ .title = "POOL", .key = "pool" },
	{ .title = "SIZE", .key = "size", .unit = UNIT_BYTES },
	{ .title = "USED", .key = "used", .unit = UNIT_BYTES },
	{ .title = "READ-ONLY", .key = "read_only", .optional = true },
	{ .title = "RESERVED", .key = "reserved", .optional = true },
	{ .title = "ORIGIN", .key = "origin", .optional = true },
	{ .title = "SNAPSHOTS", .key = "snapshots", .optional = true },
	{},
};

static const struct column space_columns[] = {
	{ .title = "POOL", .key = "name" },
	{ .title = "USED", .key = "used", .unit = UNIT_BYTES },
	{ .title = "AVAILABLE", .key = "available", .unit = UNIT_BYTES },
	{},
};

static int volume_call(const char *name, struct json_object *request,
		       uint32_t timeout_ms, struct json_object **rows)
{
	const struct server *server;
	DECLARE_JSON(reply, NULL);
	DECLARE_HOST_VIEW(view);
	int err = name_check(name) ?: host_view_take(&view);

	server = config_server(&view.config, name);
	if (err || !server)
		return err ?: no_such_server(name);
	err = call_server(server,
			  replies_find(&view.servers, RBDMA_A_SERVER, name),
			  request, timeout_ms, &reply);
	if (err)
		return err;
	*rows = json_object_get(row_get(reply, "rows"));
	error_set("%s: %s", name, row_text(reply, "error"));
	error_hint("%s", row_text(reply, "hint"));
	return exit_status_error(json_object_get_int(row_get(reply, "status")));
}

static struct json_object *request_new(const struct args *args, const char *op)
{
	struct json_object *request = row_new();

	row_string(request, "op", op);
	row_string(request, "pool", args->option[OPT_POOL]);
	row_bool(request, "read_only", args->option[OPT_RO]);
	row_bool(request, "force", args->option[OPT_FORCE]);
	row_bool(request, "sparse", args->option[OPT_SPARSE]);
	return request;
}

/* @snapshot is 1 if the operand has to name one, 0 if it may not, or else -1. */
static int take_volume(const char *operand, int snapshot,
		       struct json_object *request, struct disk_name *name)
{
	char *text __autofree = format("%s", operand);
	char *at = strchr(text, '@');

	if (snapshot > 0 && !at)
		return fail(EINVAL, "give a snapshot, as in %s@NAME", operand);
	if (at && snapshot) {
		*at++ = '\0';
		if (snapshot_name_check(at))
			return -EINVAL;
		row_string(request, "snapshot", at);
	}
	if (disk_name_parse(text, name))
		return -EINVAL;
	row_string(request, "name", name->export);
	return 0;
}

/* Fails if @request names a volume that does not exist. */
static int list_volumes(const struct args *args, const char *server,
			struct json_object *request, struct json_object **rows)
{
	int err = volume_call(server, request, args->timeout_ms, rows);

	if (!err && row_get(request, "name") && !rows_at(*rows, 0))
		return fail(ENOENT, "there is no volume %s", args->operand[0]);
	return err;
}

static int present_size(const struct args *args, const struct disk_name *name,
			uint64_t *size)
{
	DECLARE_JSON(request, request_new(args, "ls"));
	DECLARE_JSON(rows, NULL);
	int err;

	row_string(request, "name", name->export);
	err = list_volumes(args, name->server, request, &rows);
	if (!err)
		*size = json_object_get_uint64(
			row_get(rows_at(rows, 0), "size"));
	return err;
}

/*
 * The server is always sent the whole size. So a request that is sent again
 * after a broken connection cannot add twice.
 */
static int take_size(const struct args *args, const struct disk_name *name,
		     struct json_object *request)
{
	const char *text = args->operand[1];
	bool adds = *text == '+' && streq(row_text(request, "op"), "resize");
	uint64_t size = 0, present = 0;
	int err = size_parse(text + adds, &size);

	if (err)
		return err;
	if (size < MIN_PLAIN_SIZE &&
	    isdigit((unsigned char)text[strlen(text) - 1])) {
		error_set("'%s' has no unit, and would mean %ju bytes", text,
			  (uintmax_t)size);
		error_hint("Give one, as in %sM or %sG.", text, text);
		return -EINVAL;
	}
	err = adds ? present_size(args, name, &present) : 0;
	row_number(request, "size", present + size);
	return err;
}

/* The new name may repeat the server. */
static int take_target(const char *operand, const char *server,
		       struct json_object *request)
{
	if (starts_with(operand, server) && operand[strlen(server)] == '/')
		operand += strlen(server) + 1;
	row_string(request, "target", operand);
	return name_check(operand);
}

/* Returns the path of the volume's disk on this host, or "". */
static struct text local_disk(const struct disk_name *name)
{
	const struct attrs *disk;
	DECLARE_HOST_VIEW(view);

	host_view_take(&view);
	disk = replies_find_disk(&view.disks, name);
	if (!disk || get_u32(disk, RBDMA_A_DISK_STATE) != RBDMA_DISK_LIVE)
		return (struct text){ "" };
	return node_path(disk);
}

/* A snapshot is to include what programs here have left in the page cache. */
static int flush_local_disk(const struct disk_name *name)
{
	int fd __autoclose = -1;
	struct text path = local_disk(name);

	if (*path.s)
		fd = open(path.s, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && fsync(fd) ? fail_errno("cannot flush %s", path.s) : 0;
}

/* Other hosts hear of the new size within a second or two. */
static int rescan_local_disk(const struct disk_name *name)
{
	DECLARE_NETLINK(nl);
	int err;

	if (!*local_disk(name).s)
		return 0;
	err = netlink_open(&nl, RBDMA_GENL_NAME) ?:
		      disk_rescan(&nl, name, false, 0);
	if (err)
		error_prefix("cannot rescan %s", disk_name_text(name).s);
	return err;
}

static int change_volume(const struct args *args, const char *op, int snapshot)
{
	bool sized = streq(op, "create") || streq(op, "resize");
	DECLARE_JSON(request, request_new(args, op));
	DECLARE_JSON(rows, NULL);
	struct disk_name name;
	int err = take_volume(args->operand[0], snapshot, request, &name);

	if (!err && args->operand[1])
		err = sized ? take_size(args, &name, request) :
			      take_target(args->operand[1], name.server,
					  request);
	if (!err && streq(op, "snapshot") && !args->option[OPT_FORCE])
		err = flush_local_disk(&name);
	if (!err)
		err = volume_call(name.server, request, args->timeout_ms,
				  &rows);
	if (!err && row_get(rows_at(rows, 0), "missing"))
		return fail(ENOENT, "there is no %s %s",
			    row_get(request, "snapshot") ? "snapshot" :
							   "volume",
			    args->operand[0]);
	if (err || !streq(op, "resize"))
		return err;
	return rescan_local_disk(&name);
}

static int volume_create(const struct args *args)
{
	return change_volume(args, "create", 0);
}

static int volume_rm(const struct args *args)
{
	return change_volume(args, "rm", -1);
}

static int volume_resize(const struct args *args)
{
	return change_volume(args, "resize", 0);
}

static int volume_thin(const struct args *args)
{
	return change_volume(args, "thin", 0);
}

static int volume_snapshot(const struct args *args)
{
	return change_volume(args, "snapshot", 1);
}

static int volume_rollback(const struct args *args)
{
	return change_volume(args, "rollback", 1);
}

static int volume_clone(const struct args *args)
{
	return change_volume(args, "clone", 1);
}

static int volume_rename(const struct args *args)
{
	return change_volume(args, "rename", 0);
}

static void keep_snapshot_names(struct json_object *rows)
{
	struct json_object *row, *snapshot;

	for_each_row(row, rows) {
		struct json_object *names = rows_new();

		for_each_row(snapshot, row_get(row, "snapshots"))
			rows_add_string(names, row_text(snapshot, "name"));
		row_set(row, "snapshots", names);
	}
}

static int volume_ls(const struct args *args)
{
	DECLARE_JSON(request, request_new(args, "ls"));
	bool one = strchr(args->operand[0], '/');
	struct disk_name name;
	DECLARE_JSON(rows, NULL);
	int err = one ? take_volume(args->operand[0], 0, request, &name) : 0;

	if (!err)
		err = list_volumes(args, one ? name.server : args->operand[0],
				   request, &rows);
	if (err)
		return err;
	if (!args->option[OPT_JSON])
		keep_snapshot_names(rows);
	print_rows(args, rows, volume_columns);
	return 0;
}

static int volume_pools(const struct args *args)
{
	DECLARE_JSON(request, request_new(args, "pools"));
	DECLARE_JSON(rows, NULL);
	int err =
		volume_call(args->operand[0], request, args->timeout_ms, &rows);

	if (!err)
		print_rows(args, rows, space_columns);
	return err;
}

const struct command volume_commands[] = {
	{
		.name = "volume pools",
		.operands = "SERVER",
		.summary = "List this host's pools, and their free space",
		.options = CHANGE | OPT(JSON),
		.run = volume_pools,
	},
	{
		.name = "volume ls",
		.operands = "SERVER[/NAME]",
		.summary = "List volumes, and their snapshots",
		.options = CHANGE | OPT(JSON),
		.run = volume_ls,
	},
	{
		.name = "volume create",
		.operands = "SERVER/NAME SIZE",
		.summary = "Make a volume, and export it",
		.details =
			"SIZE is as in 32G or 1.5T, and is rounded up to 16 KiB. That much space is\n"
			"reserved until the volume has been written and unmapped. Then it is thin.",
		.options = CHANGE | OPT(SPARSE),
		.run = volume_create,
	},
	{
		.name = "volume rm",
		.operands = "SERVER/NAME[@SNAPSHOT]",
		.summary = "Destroy a volume that is not mapped, or a snapshot",
		.details =
			"With --force a volume's snapshots go with it, unless they have clones.",
		.options = CHANGE | OPT(FORCE),
		.run = volume_rm,
	},
	{
		.name = "volume resize",
		.operands = "SERVER/NAME SIZE",
		.summary = "Grow a volume, even while it is in use",
		.details = "A SIZE that starts with + is added to its size.",
		.options = CHANGE,
		.run = volume_resize,
	},
	{
		.name = "volume thin",
		.operands = "SERVER/NAME",
		.summary =
			"Give up the space that is reserved for a new volume",
		.options = CHANGE,
		.run = volume_thin,
	},
	{
		.name = "volume snapshot",
		.operands = "SERVER/NAME@SNAPSHOT",
		.summary = "Keep all that has been written so far",
		.details =
			"With --force it does not wait for a writer to replay what the server has lost.",
		.options = CHANGE | OPT(FORCE),
		.run = volume_snapshot,
	},
	{
		.name = "volume rollback",
		.operands = "SERVER/NAME@SNAPSHOT",
		.summary = "Return a volume that is not mapped to a snapshot",
		.details =
			"With --force later snapshots are destroyed, unless they have clones.",
		.options = CHANGE | OPT(FORCE),
		.run = volume_rollback,
	},
	{
		.name = "volume clone",
		.operands = "SERVER/NAME@SNAPSHOT NEW",
		.summary = "Make a volume from a snapshot, and export it",
		.details =
			"With --ro it stays as the snapshot is, for a backup to read.",
		.options = CHANGE | OPT(RO),
		.run = volume_clone,
	},
	{
		.name = "volume rename",
		.operands = "SERVER/NAME NEW",
		.summary = "Rename a volume that is not mapped",
		.options = CHANGE,
		.run = volume_rename,
	},
	{},
};
