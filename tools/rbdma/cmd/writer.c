// SPDX-License-Identifier: GPL-2.0
/* The commands that change who may write. They leave the config alone. */
#include "lib/config/state.h"
#include "rbdma/command.h"

/* The kernel cannot tell a slow backing device from a record that is stuck. */
static void explain_delay(void)
{
	struct error cause;

	error_save(&cause);
	if (state_recent_error()) {
		error_hint(
			"rbdmad keeps trying. Do not rely on the change until this command succeeds.");
		return;
	}
	error_restore(&cause);
	error_hint(
		"A backing device is slow or hung. Do not rely on it until this command succeeds.");
}

static void explain_refused_grant(struct netlink *nl, const char *name)
{
	char *hosts __autofree = NULL;
	const struct attrs *export;
	struct record record;
	struct error cause;
	DECLARE_REPLIES(exports);

	error_save(&cause);
	netlink_dump(nl, RBDMA_SERVER_CMD_EXPORT_GET, &exports);
	error_restore(&cause);
	export = replies_find(&exports, RBDMA_A_EXPORT, name);
	record_get(export, RBDMA_A_RECORD, &record);
	for (int i = 0; i < record.count; i++)
		append(&hosts, "%s%s", hosts ? " or " : "",
		       record.writer[i].host);
	if (record.lost && hosts)
		error_hint(
			"The last writer was %s. Grant it to that host, or rule a host out with 'rbdma fence HOST %s'.",
			hosts, name);
	else
		error_hint(
			"Its record is not lost, so it needs no grant. A disk that has failed has to be mapped again.");
}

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
		explain_delay();
	else if (err == -EBUSY && cmd == RBDMA_SERVER_CMD_EXPORT_GRANT)
		explain_refused_grant(&nl, export);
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
		.example = "vm100 pve1",
		.summary = "Let a writer whose record was lost go on",
		.details =
			"It goes to the last writer. With HOST, it is refused if that is another.",
		.options = OPT(TIMEOUT),
		.run = export_grant,
	},
	{
		.name = "fence",
		.operands = "HOST [EXPORT]",
		.example = "pve1 vm100",
		.summary = "End a host's writing, to one export or all",
		.details =
			"It returns once that is stored, and the host's writes have left the device.",
		.options = OPT(TIMEOUT),
		.run = host_fence,
	},
	{},
};
