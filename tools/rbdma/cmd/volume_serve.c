// SPDX-License-Identifier: GPL-2.0
/* The command that sshd runs on a server, for a host's volume commands. */
#include "lib/volume/order.h"
#include "rbdma/output.h"

static int serve(const struct args *args __always_unused)
{
	char *text __autofree = NULL;
	DECLARE_JSON(reply, row_new());
	struct json_object *rows = row_set(reply, "rows", rows_new());
	int err = file_read("-", &text) ?: volume_serve(text, rows);
	struct error cause = {};

	if (err)
		error_save(&cause);
	row_number(reply, "status", exit_status(err));
	row_string(reply, "error", cause.text);
	row_string(reply, "hint", cause.hint);
	print_json_line(reply);
	return 0;
}

const struct command serve_commands[] = {
	{
		.name = "volume serve",
		.operands = "",
		.summary = "For sshd: carry out one request of a host's",
		.run = serve,
	},
	{},
};
