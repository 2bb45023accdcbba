// SPDX-License-Identifier: GPL-2.0
/* The host's "volume" commands that have all of a volume's data read or written. */
#include <unistd.h>

#include "lib/volume/order.h"
#include "rbdma/volume_request.h"

static int take_destination(struct volume_request *request, const char *pool)
{
	row_string(request->json, "to", pool);
	return pool ? name_check(pool) : 0;
}

static int volume_copy(const struct args *args)
{
	DECLARE_VOLUME_REQUEST(request);
	int err = request_for_volume(&request, args, "copy", SNAPSHOT_MAYBE) ?:
			  request_take_target(&request);

	if (!err)
		err = take_destination(&request, args->option[OPT_TO]);
	if (!err && !row_get(request.json, "snapshot"))
		err = local_disk_flush(&request.name);
	return err ?: request_send(&request);
}

static int volume_move(const struct args *args)
{
	DECLARE_VOLUME_REQUEST(request);
	int err = request_for_volume(&request, args, "move", SNAPSHOT_NEVER) ?:
			  take_destination(&request, args->operand[1]);

	return err ?: request_send(&request);
}

static int volume_flatten(const struct args *args)
{
	DECLARE_VOLUME_REQUEST(request);

	return request_for_volume(&request, args, "flatten", SNAPSHOT_NEVER) ?:
		       request_send(&request);
}

/* As for "zfs send -i", the base may be written with its volume, or with "@". */
static int take_base(struct volume_request *request, const char *text)
{
	char *own __autofree = format("%s@", request->name.export);
	const char *name = request_strip_server(request, text);

	name += starts_with(name, own) ? strlen(own) : *name == '@';
	row_string(request->json, "base", name);
	return snapshot_name_check(name);
}

static int volume_send(const struct args *args)
{
	const char *base = args->option[OPT_FROM];
	DECLARE_VOLUME_REQUEST(request);
	int err = request_for_volume(&request, args, "send", SNAPSHOT_ALWAYS);

	if (!err && base)
		err = take_base(&request, base);
	if (!err && isatty(STDOUT_FILENO))
		err = fail(EINVAL,
			   "a stream needs a file or a pipe, as in '>FILE'");
	if (!err)
		err = request_send(&request);
	/* A backup counts only once it is stored. A pipe has nothing to store. */
	if (!err && (fflush(stdout) || (fsync(STDOUT_FILENO) &&
					errno != EINVAL && errno != EROFS)))
		err = fail_errno("cannot write the stream");
	return err;
}

static int volume_receive(const struct args *args)
{
	DECLARE_VOLUME_REQUEST(request);
	int err = request_for_volume(&request, args, "receive", SNAPSHOT_NEVER);

	if (!err && isatty(STDIN_FILENO))
		err = fail(
			EINVAL,
			"a stream comes from a file or a pipe, as in '<FILE'");
	return err ?: request_send(&request);
}

const struct command volume_transfer_commands[] = {
	{
		.name = "volume copy",
		.operands = "SERVER/NAME[@SNAPSHOT] NEW",
		.example = "nas/vm100 vm101",
		.summary = "Make an independent copy, on the server",
		.details =
			"The source may be in use. The copy has no snapshots, and gets its name only\n"
			"once it is complete.",
		.options = VOLUME_CALL | OPT(TO) | VOLUME_TUNING,
		.run = volume_copy,
	},
	{
		.name = "volume move",
		.operands = "SERVER/NAME POOL",
		.example = "nas/vm100 disk",
		.summary =
			"Move a volume to another pool, even while it is in use",
		.details =
			"Its snapshots go along. Its disks stay mapped, and pause for the last increment.",
		.options = VOLUME_CALL,
		.run = volume_move,
	},
	{
		.name = "volume flatten",
		.operands = "SERVER/NAME",
		.example = "nas/vm101",
		.summary = "Make a clone independent of its origin",
		.details =
			"It works as a move within the pool, so the clone may be in use.",
		.options = VOLUME_CALL,
		.run = volume_flatten,
	},
	{
		.name = "volume send",
		.operands = "SERVER/NAME@SNAPSHOT",
		.example = "nas/vm100@monday >vm100.zfs",
		.summary =
			"Write a snapshot to standard output, as a ZFS stream",
		.options = VOLUME_CALL | OPT(FROM),
		.run = volume_send,
	},
	{
		.name = "volume receive",
		.operands = "SERVER/NAME",
		.example = "nas/vm100 <vm100.zfs",
		.summary =
			"Make or update a volume from a ZFS stream on standard input",
		.details =
			"An incremental stream needs a volume that is not mapped, and is still as in the\n"
			"stream's base. With --force it is rolled back to that first.",
		.options = VOLUME_CALL | VOLUME_TUNING | OPT(BLOCK_SIZE) |
			   OPT(FORCE),
		.run = volume_receive,
	},
	{},
};
