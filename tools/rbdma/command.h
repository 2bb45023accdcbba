/* SPDX-License-Identifier: GPL-2.0 */
/* Commands, their options, and what a command line parses into. */
#ifndef RBDMA_COMMAND_H
#define RBDMA_COMMAND_H

#include <stdio.h>

#include "lib/base/address.h"
#include "lib/base/status.h"
#include "lib/config/export_settings.h"
#include "lib/reconcile/lock.h"

enum option_id {
	OPT_ALL,
	OPT_DEVICE,
	OPT_ALLOW,
	OPT_ALLOW_ADD,
	OPT_ALLOW_RM,
	OPT_GROUP,
	OPT_TOKEN_FILE,
	OPT_PATH,
	OPT_PRIORITY,
	OPT_NO_WAIT,
	OPT_RO,
	/* These three stand for the options of export settings: all, or some. */
	OPT_SETTINGS,
	OPT_BLOCK_SIZE,
	OPT_TUNING,
	OPT_HANDOVER,
	OPT_FAILOVER,
	OPT_PERSIST,
	OPT_HOST_USE,
	OPT_FAIL_AFTER,
	OPT_SOFT,
	OPT_ON,
	OPT_TOS,
	OPT_DRY_RUN,
	OPT_SERVER_CONF,
	OPT_HOST_CONF,
	OPT_BY_HOST,
	OPT_BY_PATH,
	OPT_INTERVAL,
	OPT_TIMES,
	OPT_POOL,
	OPT_TO,
	OPT_FROM,
	OPT_SPARSE,
	OPT_PROVISIONING,
	OPT_VOLBLOCKSIZE,
	OPT_COMPRESSION,
	OPT_REPLICA,
	OPT_TERM,
	OPT_FORCE,
	OPT_TIMEOUT,
	OPT_JSON,
	OPT_HELP,
	OPT_COUNT,
};

#define OPT(name) (1ULL << OPT_##name)
#define MAX_OPERANDS 2
#define DEFAULT_TIMEOUT_MS 10000
/* For changes on a server, which may wait for a flush of a slow device. */
#define CHANGE_TIMEOUT_MS 30000

struct args {
	const char *operand[MAX_OPERANDS];
	struct words
		operands; /* all of them, for a command that takes any number */
	char *resolved[MAX_OPERANDS]; /* owns an operand that was rewritten */
	/* NULL if not given. The values of a repeated one are joined by spaces. */
	char *option[OPT_COUNT];
	/* By the row of export_settings[]: the value, or "yes" or "no". */
	const char *setting[MAX_EXPORT_SETTINGS];
	uint32_t timeout_ms; /* 0 if not given */
};

struct command {
	const char *name; /* "export add" */
	/* For the help, and to count them: [OPTIONAL], and last [REPEATED...]. */
	const char *operands;
	const char *example; /* what follows the name; NULL for nothing */
	const char *summary;
	const char *details;
	uint64_t options;
	bool unprivileged;
	int (*run)(const struct args *args);
};

/* Each of these ends with an empty entry. */
extern const struct command listen_commands[], host_commands[],
	export_commands[], export_list_commands[], writer_commands[],
	server_commands[], path_commands[], discover_commands[], map_commands[],
	unmap_commands[], flush_commands[], disk_commands[], wait_commands[],
	apply_commands[], unload_commands[], status_commands[], top_commands[],
	events_commands[], metrics_commands[], doctor_commands[],
	state_commands[], pair_commands[], pool_commands[], volume_commands[],
	volume_transfer_commands[], report_commands[], selftest_commands[];

/* @argv[0] is the command's last word. */
int args_parse(struct args *args, const struct command *command, int argc,
	       char **argv);
/* Puts the host's only server into an operand that leaves the server out. */
int args_add_server(struct args *args, const struct command *command);
/* Replaces the host names among them with addresses. */
int args_resolve(struct args *args, const struct command *command);
/* Appends @text, a list of addresses or paths, with every name replaced. */
int resolve_names(const char *text, char **numeric);
void args_free(struct args *args);
/* Leaves @number alone if the option was not given. */
int args_number(const struct args *args, enum option_id id, uint32_t max,
		uint32_t *number);
/* Returns NULL if it was not given. */
const char *args_setting(const struct args *args,
			 const struct export_setting *setting);
int args_soft(const struct args *args, enum soft *soft);
/* Leaves @machine alone if --on was not given. */
int args_machine(const struct args *args, struct machine *machine);
void command_help(const struct command *command);

/* For a command that goes on after a failure. It prints all but the last. */
struct failures {
	int err;
	struct error last;
};

void failures_add(struct failures *failures, int err);
int failures_end(const struct failures *failures);

/* For work that has no wait for a signal to end. */
bool interrupted(void);

#endif /* RBDMA_COMMAND_H */
