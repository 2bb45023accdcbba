// SPDX-License-Identifier: GPL-2.0
/* The commands that change who may write. They leave the config alone. */
#include "lib/netlink.h"
#include "rbdma/command.h"

static int writer_request(const struct args *args, int cmd, const char *host,
			  const char *export)
{
	struct nl_msg *msg;
	DECLARE_NETLINK(nl);
	int err = host ? name_check(host) : 0;

	if (!err && export)
		err = name_check(export);
	if (!err)
		err = netlink_open(&nl, RBDMA_SERVER_GENL_NAME);
	if (err)
		return err;
	msg = netlink_message(&nl, cmd);
	if (host)
		put_string(msg, RBDMA_A_HOST, host);
	if (export)
		put_string(msg, RBDMA_A_EXPORT, export);
	put_timeout(msg, args->timeout_ms ?: CHANGE_TIMEOUT_MS);
	err = netlink_call(&nl, msg, NULL);
	if (err == -ENOENT)
		error_hint(
			"'rbdma status' lists the hosts, the exports and their writers.");
	else if (err == -ENOTCONN)
		error_hint("Start rbdmad, and try again.");
	else if (err == -EAGAIN)
		error_hint(
			"A backing device is slow or hung. Do not rely on it until this command succeeds.");
	return err;
}

static int export_grant(const struct args *args)
{
	int err = writer_request(args, RBDMA_SERVER_CMD_EXPORT_GRANT,
				 args->operand[1], args->operand[0]);

	if (err)
		error_prefix("cannot grant %s", args->operand[0]);
	return err;
}

static int host_fence(const struct args *args)
{
	int err = writer_request(args, RBDMA_SERVER_CMD_FENCE, args->operand[0],
				 args->operand[1]);

	if (err)
		error_prefix("cannot fence %s", args->operand[0]);
	return err;
}

const struct command writer_commands[] = {
	{
		.name = "export grant",
		.operands = "NAME [HOST]",
		.summary = "Let a writer whose record was lost go on",
		.details =
			"Do this only if no other host has written to the export since.",
		.options = OPT(TIMEOUT),
		.run = export_grant,
	},
	{
		.name = "fence",
		.operands = "HOST [EXPORT]",
		.summary = "End a host's writing, to one export or all",
		.details =
			"It returns once that is stored, and the host's writes have left the device.",
		.options = OPT(TIMEOUT),
		.run = host_fence,
	},
	{},
};
