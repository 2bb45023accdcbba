// SPDX-License-Identifier: GPL-2.0
/* Gathers what a bug report needs into one file, with no secret in it. */
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/program.h"
#include "lib/config/host_config.h"
#include "lib/config/server_config.h"
#include "rbdma/command.h"

/* A part of the machine that hangs may be what the report is about. */
#define COMMAND_MS 60000
/* A key has 64, and may have been pasted with a line break in it. */
#define SECRET_DIGITS 24

static const char *const commands[] = {
	"rbdma --version",
	"uname -srvm",
	"rbdma status --all",
	"rbdma doctor",
	"rbdma apply --dry-run",
	"rbdma metrics",
	"ip -details address",
	"ip route",
	"rdma link",
	"lspci -nnk -d ::0200",
	"lspci -nnk -d ::0207",
	"lspci -nnk -d ::0c06",
	"lsblk -o NAME,SIZE,TYPE,RO,LOG-SEC,PHY-SEC",
	"zfs version",
	"zpool status",
	"crm_mon -1",
	"journalctl --no-pager -n 1000 -u rbdmad -u rbdma -u rbdma-maps",
	"journalctl --no-pager -n 200 -t rbdma-start",
	"dmesg",
	NULL,
};

static const char *const patterns[] = {
	"/etc/os-release",
	"/proc/meminfo",
	"/sys/module/rbdma*/parameters/*",
	"/sys/class/infiniband/*/fw_ver",
	"/sys/class/infiniband/*/board_id",
	"/sys/class/infiniband/*/ports/*/rate",
	NULL,
};

/* The kernel logs these, and one such as netroot= may hold a password. */
static struct words boot_parameters;

static size_t parameter_length(const char *text)
{
	for (size_t i = 0; i < boot_parameters.count; i++) {
		const char *word = boot_parameters.word[i];

		if (strchr(word, '=') && starts_with(text, word))
			return strlen(word);
	}
	return 0;
}

/*
 * No key or token is read. But one may have been pasted in the wrong place, and so
 * stand in a config file or a log.
 */
static void write_scrubbed(FILE *out, const char *text)
{
	while (*text) {
		size_t digits = strspn(text, "0123456789abcdefABCDEF");
		size_t parameter = parameter_length(text);

		if (digits >= SECRET_DIGITS) {
			fputs("[removed]", out);
			text += digits;
		} else if (parameter) {
			fprintf(out, "%.*s=[removed]", (int)strcspn(text, "="),
				text);
			text += parameter;
		} else {
			fputc(*text++, out);
		}
	}
}

static void add_command(FILE *out, const char *command)
{
	DECLARE_PROGRAM(program);
	DECLARE_WORDS(argv);
	int err;

	words_split(&argv, command, " ");
	program.timeout_ms = COMMAND_MS;
	err = program_run(&program, words_argv(&argv));
	fprintf(out, "\n===== %s\n", command);
	write_scrubbed(out, program.output ?: "");
	write_scrubbed(out, program.errors ?: "");
	if (err)
		fprintf(out, "(%s)\n", error_text());
	else if (program.status)
		fprintf(out, "(exit status %d)\n", program.status);
}

/* People note all kinds of things in comments, so those are left out. */
static void add_config(FILE *out, const char *path)
{
	char *text __autofree = NULL;
	DECLARE_WORDS(lines);

	if (!file_exists(path))
		return;
	fprintf(out, "\n===== %s\n", path);
	if (file_read(path, &text))
		fprintf(out, "(%s)\n", error_text());
	words_split(&lines, text, "\r\n");
	for (size_t i = 0; i < lines.count; i++) {
		char *line = lines.word[i];

		line[strcspn(line, "#;")] = '\0';
		write_scrubbed(out, line);
		fputs(*line ? "\n" : "", out);
	}
}

static void add_files(FILE *out, const char *pattern)
{
	DECLARE_WORDS(paths);

	fprintf(out, "\n===== %s\n", pattern);
	files_find(&paths, "%s", pattern);
	for (size_t i = 0; i < paths.count; i++) {
		char *text __autofree = NULL;

		if (file_read(paths.word[i], &text))
			continue;
		if (strchr(pattern, '*'))
			fprintf(out, "%s: ", paths.word[i]);
		write_scrubbed(out, text);
	}
}

static int gather(FILE *out)
{
	char *server __autofree = server_config_path();
	char *index __autofree = volume_index_path();
	char *host __autofree = host_config_path();
	char *boot __autofree = NULL;

	file_read("/proc/cmdline", &boot);
	words_split(&boot_parameters, boot, "\t\n ");
	for (const char *const *command = commands; *command; command++) {
		if (interrupted())
			return fail(EINTR, "interrupted");
		add_command(out, *command);
		fflush(out);
	}
	add_config(out, server);
	add_config(out, index);
	add_config(out, host);
	for (const char *const *pattern = patterns; *pattern; pattern++)
		add_files(out, *pattern);
	return fflush(out) || ferror(out) ?
		       fail_errno("cannot write the report") :
		       0;
}

static char *usual_path(void)
{
	char moment[sizeof("20000101-000000")];
	time_t now = time(NULL);

	strftime(moment, sizeof(moment), "%Y%m%d-%H%M%S", localtime(&now));
	return format("rbdma-report-%s-%s.txt", this_machine().name, moment);
}

static int report(const struct args *args)
{
	char *path __autofree = args->operand[0] ?
					format("%s", args->operand[0]) :
					usual_path();
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	FILE *out;
	int err;

	if (fd < 0)
		return fail_errno("cannot make %s", path);
	out = must(fdopen(fd, "w"));
	err = gather(out);
	fclose(out);
	if (err) {
		unlink(path);
		return err;
	}
	puts(path);
	note("it has no keys, but it has names, addresses and logs; read it before you post it");
	return 0;
}

const struct command report_commands[] = {
	{
		.name = "report",
		.operands = "[FILE]",
		.example = "/tmp/nas.txt",
		.summary = "Gather what a bug report needs into a file",
		.details =
			"It changes nothing, and prints the file's name. Keys and tokens are left out.\n"
			"Run it on the server and on the host.",
		.run = report,
	},
	{},
};
