// SPDX-License-Identifier: GPL-2.0
#include "rbdma/doctor/doctor.h"

static void __printf(3, 0) found(struct doctor *doctor, const char *level,
				 const char *fmt, va_list ap)
{
	char *text __autofree = vformat(fmt, ap);
	struct json_object *row = rows_add(doctor->findings);

	row_string(row, "check", doctor->check);
	row_string(row, "level", level);
	row_string(row, "text", text);
}

void found_problem(struct doctor *doctor, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	found(doctor, "problem", fmt, ap);
	va_end(ap);
}

void found_warning(struct doctor *doctor, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	found(doctor, "warning", fmt, ap);
	va_end(ap);
}

void found_fix(struct doctor *doctor, const char *fmt, ...)
{
	char *text __autofree = NULL;
	size_t last = json_object_array_length(doctor->findings) - 1;
	va_list ap;

	va_start(ap, fmt);
	text = vformat(fmt, ap);
	va_end(ap);
	row_string(rows_at(doctor->findings, last), "fix", text);
}

void found_error(struct doctor *doctor, const char *otherwise)
{
	struct error error;

	error_save(&error);
	found_problem(doctor, "%s", error.text);
	found_fix(doctor, "%s", *error.hint ? error.hint : otherwise);
}

static void check_config(struct doctor *doctor)
{
	int lock __autoclose = lock_take("rbdmad", false);
	static const char fix[] = "Mend that line, and run 'rbdma apply'.";

	if (lock >= 0) {
		close_fd(&lock);
		found_problem(doctor, "rbdmad is not running");
		found_fix(doctor, "systemctl enable --now rbdmad");
	}
	if (server_view_take(&doctor->server))
		found_error(doctor, fix);
	if (host_view_take(&doctor->host))
		found_error(doctor, fix);
}

/*
 * The order matters: the first check reads the config, "addresses" finds the
 * interfaces and devices that later checks look at, and "backing" the datasets.
 */
static const struct {
	const char *name;
	void (*run)(struct doctor *doctor);
} checks[] = {
	{ "config", check_config },
	{ "modules", check_modules },
	{ "signing", check_signing },
	{ "next-kernel", check_next_kernel },
	{ "versions", check_versions },
	{ "keys", check_keys },
	{ "cards", check_cards },
	{ "addresses", check_addresses },
	{ "ports", check_ports },
	{ "pcie", check_pcie },
	{ "roce", check_roce },
	{ "arp", check_arp },
	{ "loss", check_loss },
	{ "paths", check_paths },
	{ "transport", check_transport },
	{ "backing", check_backing },
	{ "zfs", check_zfs },
	{ "pair", check_pair },
	{},
};

static void print_check(struct doctor *doctor, size_t first)
{
	struct json_object *row;

	if (!rows_at(doctor->findings, first))
		printf("ok       %s%s%s\n", doctor->check,
		       doctor->summary ? ": " : "", doctor->summary ?: "");
	for (size_t i = first; (row = rows_at(doctor->findings, i)); i++)
		printf("%-8s %s: %s\n%8s fix: %s\n", row_text(row, "level"),
		       doctor->check, row_text(row, "text"), "",
		       row_text(row, "fix"));
	fflush(stdout);
}

static void doctor_free(struct doctor *doctor)
{
	server_view_free(&doctor->server);
	host_view_free(&doctor->host);
	words_free(&doctor->interfaces);
	words_free(&doctor->devices);
	words_free(&doctor->tcp_interfaces);
	free(doctor->summary);
	words_free(&doctor->datasets);
	json_object_put(doctor->findings);
}

static int run_doctor(const struct args *args)
{
	struct doctor doctor __cleanup(
		doctor_free) = { .args = args, .findings = rows_new() };
	struct json_object *row;

	for (size_t i = 0; checks[i].name; i++) {
		size_t first = json_object_array_length(doctor.findings);

		doctor.check = checks[i].name;
		free(doctor.summary);
		doctor.summary = NULL;
		checks[i].run(&doctor);
		if (interrupted())
			return fail(EINTR, "interrupted");
		if (!args->option[OPT_JSON])
			print_check(&doctor, first);
	}
	if (args->option[OPT_JSON])
		print_json(doctor.findings);
	for_each_row(row, doctor.findings)
		if (streq(row_text(row, "level"), "problem"))
			return DEGRADED;
	return 0;
}

const struct command doctor_commands[] = {
	{
		.name = "doctor",
		.operands = "",
		.summary =
			"Check this machine and its fabric, and say what to fix",
		.details =
			"Run it on both ends. The exit status is 7 for a problem, but not for a warning.",
		.options = OPT(TIMEOUT) | OPT(JSON),
		.run = run_doctor,
	},
	{},
};
