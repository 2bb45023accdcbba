// SPDX-License-Identifier: GPL-2.0
/* The command, and the host's half of it. */
#include <fcntl.h>
#include <signal.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "lib/base/program.h"
#include "rbdma/connection.h"
#include "rbdma/selftest/selftest.h"
#include "rbdma/transport.h"

#define SERVE_MS (3600 * 1000)
#define BLOCK_BYTES 4096

static const struct column result_columns[] = {
	{ .title = "OPERATION", .key = "operation" },
	{ .title = "SIZE", .key = "size", .unit = UNIT_BYTES },
	{ .title = "DEPTH", .key = "depth" },
	{ .title = "IOPS", .key = "iops" },
	{ .title = "BANDWIDTH", .key = "bandwidth", .unit = UNIT_BYTE_RATE },
	{ .title = "MEDIAN", .key = "median_us", .unit = UNIT_US },
	{ .title = "P99", .key = "p99_us", .unit = UNIT_US },
	{},
};

static const struct column machine_columns[] = {
	{ .title = "rbdma", .key = "version" },
	{ .title = "kernel", .key = "kernel" },
	{ .title = "cpus", .key = "cpus" },
	{ .title = "cards", .key = "cards" },
	{ .title = "transport", .key = "transport", .optional = true },
	{},
};

static sigset_t stop_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	return signals;
}

bool stop_is_asked(void)
{
	sigset_t signals = stop_signals(), pending;

	sigpending(&pending);
	sigandset(&pending, &pending, &signals);
	return !sigisemptyset(&pending);
}

int run_step(char **line, const char *const argv[])
{
	DECLARE_PROGRAM(program);
	int err = program_run(&program, argv);
	const char *output = program.output ?: "";

	if (line)
		*line = format("%.*s", (int)strcspn(output, "\n"), output);
	if (err || !program_check(&program, argv[0]))
		return err;
	return streq(argv[0], "rbdma") ? exit_status_error(program.status) :
					 -EIO;
}

static void describe_card(struct json_object *cards, const char *dir)
{
	static const char *const files[] = {
		"hca_type",	      "board_id",     "fw_ver",
		"ports/1/link_layer", "ports/1/rate", NULL
	};
	char *text __autofree = format("%s:", strrchr(dir, '/') + 1);

	for (const char *const *file = files; *file; file++) {
		char *value __autofree = file_line("%s/%s", dir, *file);

		if (value && *value)
			append(&text, " %s", value);
	}
	rows_add_string(cards, text);
}

void describe_machine(struct json_object *row)
{
	struct json_object *cards = row_set(row, "cards", rows_new());
	struct utsname system;
	DECLARE_WORDS(dirs);

	uname(&system);
	row_string(row, "version", RBDMA_VERSION);
	row_string(row, "kernel", system.release);
	row_number(row, "cpus", sysconf(_SC_NPROCESSORS_ONLN));
	files_find(&dirs, "/sys/class/infiniband/*");
	for (size_t i = 0; i < dirs.count; i++)
		describe_card(cards, dirs.word[i]);
}

void print_machine(struct json_object *row)
{
	print_fields(row, machine_columns);
}

static void add_transport(struct json_object *report, const char *name)
{
	DECLARE_JSON(servers, NULL);
	DECLARE_HOST_VIEW(view);
	struct json_object *server;

	host_view_take(&view);
	servers = server_rows(&view);
	for_each_row(server, servers)
		if (streq(row_text(server, "name"), name))
			row_string(report, "transport",
				   server_transport(server));
}

static int test_disk(const char *node, struct json_object *results)
{
	char *first __autofree = must(aligned_alloc(BLOCK_BYTES, BLOCK_BYTES));
	int fd __autoclose = -1;

	fd = open(node, O_RDWR | O_DIRECT | O_EXCL | O_CLOEXEC);
	if (fd < 0 || pread(fd, first, BLOCK_BYTES, 0) != BLOCK_BYTES)
		return fail_errno("cannot read %s", node);
	if (memcmp(first, SCRATCH_SIGNATURE, sizeof(SCRATCH_SIGNATURE)) != 0)
		return fail(EPERM,
			    "the export " SCRATCH_EXPORT
			    " is no scratch device, so nothing was written");
	return load_verify(fd) ?: load_measure(fd, results);
}

static int check_unmapped(const char *disk)
{
	struct disk_name name;
	DECLARE_HOST_VIEW(view);
	int err = disk_name_parse(disk, &name) ?: host_view_take(&view);

	if (err || (!replies_find_disk(&view.disks, &name) &&
		    !config_map(&view.config, &name)))
		return err;
	error_set("%s is mapped already", disk);
	error_hint("If an earlier test has left it, run 'rbdma unmap %s'.",
		   disk);
	return -EBUSY;
}

/* With no limit on an outage, a server that went away would hold the test for ever. */
static int test_server(const struct args *args, const char *server)
{
	char *disk __autofree = format("%s/" SCRATCH_EXPORT, server);
	char *node __autofree = NULL;
	DECLARE_JSON(report, row_new());
	struct json_object *results = row_set(report, "results", rows_new());
	struct failures failures = {};
	int err = check_unmapped(disk) ?:
			  run_step(&node, ARGV("rbdma", "map", disk,
					       "--fail-after", "30"));

	if (err == -ENOENT) {
		error_set("%s has no scratch device for this host", server);
		error_hint("Start 'rbdma selftest' there first.");
	}
	if (err)
		return err;
	failures_add(&failures, test_disk(node, results));
	describe_machine(report);
	add_transport(report, server);
	failures_add(&failures,
		     run_step(NULL,
			      ARGV("rbdma", "unmap", disk,
				   failures.err && failures.err != -EPERM ?
					   "--force" :
					   NULL)));
	if (failures.err == -EPERM || failures.err == -EINTR)
		return failures_end(&failures);
	row_bool(report, "verified", !failures.err);
	if (args->option[OPT_JSON]) {
		print_json(report);
	} else {
		print_machine(report);
		puts("");
		print_table(results, result_columns);
		puts(failures.err ?
			     "\nFAILED" :
			     "\nPassed: every read had the data that was written.");
	}
	return failures_end(&failures);
}

static int selftest(const struct args *args)
{
	char *conf __autofree = server_config_path();
	const char *server = args->operand[0];
	sigset_t signals = stop_signals();
	DECLARE_HOST_CONFIG(config);
	int err = host_config_load(&config);

	if (err)
		return err;
	if (!server && !file_exists(conf) && config.server_count != 1)
		return fail(
			EINVAL,
			"this machine is no server, and has %zu servers; name one",
			config.server_count);
	if (server && !config_server(&config, server))
		return no_such_server(server);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	if (!server && file_exists(conf))
		return scratch_serve(args->timeout_ms ?: SERVE_MS);
	return test_server(args, server ?: config.server[0].name);
}

const struct command selftest_commands[] = {
	{
		.name = "selftest",
		.operands = "[SERVER]",
		.summary = "Verify and time I/O to a scratch device",
		.details =
			"Start it on the server, which exports 256 MiB of its memory until Ctrl-C or the\n"
			"timeout. Then run it on a host. It touches no other export, but loads the fabric.",
		.options = OPT(TIMEOUT) | OPT(JSON),
		.run = selftest,
	},
	{},
};
