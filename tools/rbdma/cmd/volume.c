// SPDX-License-Identifier: GPL-2.0
/* The host's "volume" commands, but for those in volume_transfer.c. */
#include <ctype.h>

#include "lib/volume/order.h"
#include "rbdma/output.h"
#include "rbdma/volume_request.h"

/* No disk is smaller than the smallest store of EFI variables. */
#define MIN_PLAIN_SIZE (UINT64_C(128) << 10)

static const struct column volume_columns[] = {
	{ .title = "VOLUME", .key = "name" },
	{ .title = "POOL", .key = "pool" },
	{ .title = "SIZE", .key = "size", .unit = UNIT_BYTES },
	{ .title = "USED", .key = "used", .unit = UNIT_BYTES },
	{ .title = "READ-ONLY", .key = "read_only", .optional = true },
	{ .title = "RESERVED", .key = "reserved", .optional = true },
	{ .title = "PROTECTED", .key = "protected", .optional = true },
	{ .title = "SHARED", .key = "shared", .optional = true },
	{ .title = "IOPS", .key = "iops", .optional = true },
	{ .title = "BANDWIDTH",
	  .key = "bandwidth",
	  .unit = UNIT_BYTE_RATE,
	  .optional = true },
	{ .title = "ORIGIN", .key = "origin", .optional = true },
	{ .title = "SNAPSHOTS", .key = "snapshots", .optional = true },
	{},
};

static const struct column space_columns[] = {
	{ .title = "POOL", .key = "name" },
	{ .title = "USED", .key = "used", .unit = UNIT_BYTES },
	{ .title = "AVAILABLE", .key = "available", .unit = UNIT_BYTES },
	{ .title = "PROMISED", .key = "promised", .unit = UNIT_BYTES },
	{},
};

/* Fails if the operand names a volume that does not exist. */
static int list_volumes(struct volume_request *request, const struct args *args)
{
	bool one = strchr(args->operand[0], '/');
	int err =
		one ? request_for_volume(request, args, "ls", SNAPSHOT_NEVER) :
		      request_for_server(request, args, "ls");

	if (!err)
		err = request_send(request);
	if (err || !one || rows_at(request->rows, 0))
		return err;
	error_set("there is no volume %s", args->operand[0]);
	return request_explain_missing(request);
}

/*
 * The server is always sent the whole size. So a request that is sent again
 * after a broken connection cannot add twice.
 */
static int take_size(struct volume_request *request, bool may_add)
{
	const char *text = request->args->operand[1];
	bool adds = *text == '+' && may_add;
	DECLARE_VOLUME_REQUEST(present);
	uint64_t size = 0;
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
	err = adds ? list_volumes(&present, request->args) : 0;
	if (adds && !err)
		size += row_u64(rows_at(present.rows, 0), "size");
	row_number(request->json, "size", size);
	return err;
}

static int change_volume(const struct args *args, const char *op,
			 enum snapshot_use use)
{
	DECLARE_VOLUME_REQUEST(request);
	int err = request_for_volume(&request, args, op, use);

	if (!err && args->operand[1])
		err = request_take_target(&request);
	return err ?: request_send(&request);
}

static int volume_create(const struct args *args)
{
	DECLARE_VOLUME_REQUEST(request);
	int err =
		request_for_volume(&request, args, "create", SNAPSHOT_NEVER) ?:
			take_size(&request, false);

	return err ?: request_send(&request);
}

static int volume_rm(const struct args *args)
{
	DECLARE_VOLUME_REQUEST(request);
	int err = request_for_volume(&request, args, "rm", SNAPSHOT_MAYBE) ?:
			  request_send(&request);

	if (err || !row_get(rows_at(request.rows, 0), "missing"))
		return err;
	error_set("there is no %s %s",
		  row_get(request.json, "snapshot") ? "snapshot" : "volume",
		  args->operand[0]);
	return request_explain_missing(&request);
}

static int volume_resize(const struct args *args)
{
	DECLARE_VOLUME_REQUEST(request);
	int err =
		request_for_volume(&request, args, "resize", SNAPSHOT_NEVER) ?:
			take_size(&request, true);

	if (!err)
		err = request_send(&request);
	return err ?: local_disk_rescan(&request.name);
}

static int volume_thin(const struct args *args)
{
	return change_volume(args, "thin", SNAPSHOT_NEVER);
}

static int volume_set(const struct args *args)
{
	for (int i = 0; i < VOLUME_OPTIONS; i++)
		if (args_volume_option(args, i))
			return change_volume(args, "set", SNAPSHOT_NEVER);
	error_set("there is nothing to set");
	error_hint("See 'rbdma volume set --help'.");
	return -EINVAL;
}

static int volume_protect(const struct args *args)
{
	return change_volume(args, "protect", SNAPSHOT_NEVER);
}

static int volume_unprotect(const struct args *args)
{
	return change_volume(args, "unprotect", SNAPSHOT_NEVER);
}

/* A further volume may repeat the server and the snapshot's name, or not. */
static int take_other(struct volume_request *request, const char *operand)
{
	char *name __autofree =
		format("%s", request_strip_server(request, operand));
	char *at = strchr(name, '@');

	if (at)
		*at++ = '\0';
	if (strchr(name, '/') ||
	    (at && !streq(at, row_text(request->json, "snapshot"))))
		return fail(EINVAL,
			    "'%s' has another server or snapshot than %s",
			    operand, request->args->operand[0]);
	rows_add_string(row_get(request->json, "others"), name);
	return name_check(name);
}

static int flush_group(const struct volume_request *request)
{
	struct disk_name name = request->name;
	struct json_object *other;
	int err = local_disk_flush(&name);

	for_each_row(other, row_get(request->json, "others")) {
		snprintf(name.export, sizeof(name.export), "%s",
			 json_object_get_string(other));
		err = err ?: local_disk_flush(&name);
	}
	return err;
}

static int volume_snapshot(const struct args *args)
{
	DECLARE_VOLUME_REQUEST(request);
	int err =
		request_for_volume(&request, args, "snapshot", SNAPSHOT_ALWAYS);

	row_set(request.json, "others", rows_new());
	for (size_t i = 1; !err && i < args->operands.count; i++)
		err = room_check(i, MAX_SNAPSHOT_VOLUMES, "volumes in one snapshot") ?:
			      take_other(&request, args->operands.word[i]);
	if (!err && !args->option[OPT_FORCE])
		err = flush_group(&request);
	return err ?: request_send(&request);
}

static int volume_rollback(const struct args *args)
{
	return change_volume(args, "rollback", SNAPSHOT_ALWAYS);
}

static int volume_clone(const struct args *args)
{
	return change_volume(args, "clone", SNAPSHOT_ALWAYS);
}

static int volume_rename(const struct args *args)
{
	return change_volume(args, "rename", SNAPSHOT_NEVER);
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
	DECLARE_VOLUME_REQUEST(request);
	int err = list_volumes(&request, args);

	if (err)
		return err;
	if (!args->option[OPT_JSON])
		keep_snapshot_names(request.rows);
	print_rows(args, request.rows, volume_columns);
	return 0;
}

static int volume_pools(const struct args *args)
{
	DECLARE_VOLUME_REQUEST(request);
	int err = request_for_server(&request, args, "pools") ?:
			  request_send(&request);

	if (!err)
		print_rows(args, request.rows, space_columns);
	return err;
}

const struct command volume_commands[] = {
	{
		.name = "volume pools",
		.operands = "SERVER",
		.example = "nas",
		.summary = "List this host's pools, and their free space",
		.options = VOLUME_CALL | OPT(JSON),
		.run = volume_pools,
	},
	{
		.name = "volume ls",
		.operands = "SERVER[/NAME]",
		.example = "nas",
		.summary = "List volumes, and their snapshots",
		.options = VOLUME_CALL | OPT(JSON),
		.run = volume_ls,
	},
	{
		.name = "volume create",
		.operands = "SERVER/NAME SIZE",
		.example = "nas/vm100 32G",
		.summary = "Make a volume, and export it",
		.details =
			"SIZE is as in 32G or 1.5T, and is rounded up to whole sectors. By default that\n"
			"much space is reserved until the volume has been written and unmapped. Then it\n"
			"is thin. The pool may have other defaults.",
		.options = VOLUME_CALL | OPT(SPARSE) | VOLUME_TUNING |
			   VOLUME_LAYOUT,
		.run = volume_create,
	},
	{
		.name = "volume rm",
		.operands = "SERVER/NAME[@SNAPSHOT]",
		.example = "nas/vm100@monday",
		.summary = "Destroy a volume that is not mapped, or a snapshot",
		.details =
			"With --force a volume's snapshots go with it, unless they have clones.",
		.options = VOLUME_CALL | OPT(FORCE),
		.run = volume_rm,
	},
	{
		.name = "volume resize",
		.operands = "SERVER/NAME SIZE",
		.example = "nas/vm100 +8G",
		.summary = "Grow a volume, even while it is in use",
		.details = "A SIZE that starts with + is added to its size.",
		.options = VOLUME_CALL,
		.run = volume_resize,
	},
	{
		.name = "volume thin",
		.operands = "SERVER/NAME",
		.example = "nas/vm100",
		.summary = "Give up the space that is reserved for a volume",
		.options = VOLUME_CALL,
		.run = volume_thin,
	},
	{
		.name = "volume set",
		.operands = "SERVER/NAME",
		.example = "nas/vm100 --iops 5000",
		.summary =
			"Change a volume's limits, sharing, compression or provisioning",
		.options = VOLUME_CALL | VOLUME_TUNING,
		.run = volume_set,
	},
	{
		.name = "volume protect",
		.operands = "SERVER/NAME",
		.example = "nas/vm100",
		.summary = "Refuse to remove a volume, or to roll it back",
		.options = VOLUME_CALL,
		.run = volume_protect,
	},
	{
		.name = "volume unprotect",
		.operands = "SERVER/NAME",
		.example = "nas/vm100",
		.summary = "Lift that protection",
		.options = VOLUME_CALL,
		.run = volume_unprotect,
	},
	{
		.name = "volume snapshot",
		.operands = "SERVER/NAME@SNAPSHOT [OTHER...]",
		.example = "nas/vm100@monday",
		.summary = "Keep all that has been written so far",
		.details =
			"Each OTHER volume of that server gets the same snapshot, at the same moment.\n"
			"With --force it does not wait for a writer to replay what the server has lost.",
		.options = VOLUME_CALL | OPT(FORCE),
		.run = volume_snapshot,
	},
	{
		.name = "volume rollback",
		.operands = "SERVER/NAME@SNAPSHOT",
		.example = "nas/vm100@monday",
		.summary = "Return a volume that is not mapped to a snapshot",
		.details =
			"With --force later snapshots are destroyed, unless they have clones.",
		.options = VOLUME_CALL | OPT(FORCE),
		.run = volume_rollback,
	},
	{
		.name = "volume clone",
		.operands = "SERVER/NAME@SNAPSHOT NEW",
		.example = "nas/vm100@monday vm101",
		.summary = "Make a volume from a snapshot, and export it",
		.details =
			"With --ro it stays as the snapshot is, for a backup to read.",
		.options = VOLUME_CALL | OPT(RO),
		.run = volume_clone,
	},
	{
		.name = "volume rename",
		.operands = "SERVER/NAME NEW",
		.example = "nas/vm100 vm200",
		.summary = "Rename a volume that is not mapped",
		.options = VOLUME_CALL,
		.run = volume_rename,
	},
	{},
};
