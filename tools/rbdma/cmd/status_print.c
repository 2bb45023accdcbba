// SPDX-License-Identifier: GPL-2.0
/* The status on one screen. */
#include "rbdma/view.h"

#define MAX_ROWS 10
#define WIDTH 80
#define INDENT "    "

static const struct column space_columns[] = {
	{ .title = "POOL", .key = "name" },
	{ .title = "STATE", .key = "state" },
	{ .title = "USED", .key = "used", .unit = UNIT_BYTES },
	{ .title = "AVAILABLE", .key = "available", .unit = UNIT_BYTES },
	{ .title = "PROMISED", .key = "promised", .unit = UNIT_BYTES },
	{ .title = "DATASET", .key = "dataset" },
	{},
};

static bool print_section(struct json_object *rows,
			  const struct column *columns)
{
	if (!rows_at(rows, 0))
		return false;
	print_table(rows, columns);
	putchar('\n');
	return true;
}

/* These two name the group that a row goes into, unless it needs a line. */
static char *export_group(struct json_object *row)
{
	struct json_object *writers = row_get(row, "writers");

	if (!row_in_state(row, "ready") || row_get(row, "reason") ||
	    row_get(row, "successor") ||
	    rows_at(row_get(row, "record_lost"), 0) || rows_at(writers, 1))
		return NULL;
	if (!rows_at(writers, 0))
		return format("Exports with no writer");
	return format("Exports that %s writes",
		      json_object_get_string(rows_at(writers, 0)));
}

static char *disk_group(struct json_object *row)
{
	const char *role = row_text(row, "role");

	if (!row_in_state(row, "live") || row_get(row, "reason") ||
	    streq(role, "successor"))
		return NULL;
	return format("Disks that this host %s on %s",
		      streq(role, "writer") ? "writes" : "reads",
		      row_text(row, "server"));
}

static void print_group(const char *title, struct json_object *names)
{
	struct json_object *name;
	size_t column = WIDTH;

	printf("%s (%zu):", title, json_object_array_length(names));
	for_each_row(name, names) {
		const char *text = json_object_get_string(name);

		if (column + 1 + strlen(text) > WIDTH)
			column = printf("\n" INDENT "%s", text) - 1;
		else
			column += printf(" %s", text);
	}
	putchar('\n');
}

static bool print_many(const struct args *args, struct json_object *rows,
		       const struct column *columns, const char *key,
		       char *(*group_of)(struct json_object *row))
{
	DECLARE_JSON(groups, row_new());
	DECLARE_JSON(rest, rows_new());
	struct json_object *row;

	if (args->option[OPT_ALL] || !rows_at(rows, MAX_ROWS))
		return print_section(rows, columns);
	for_each_row(row, rows) {
		char *title __autofree = group_of(row);

		if (!title)
			json_object_array_add(rest, json_object_get(row));
		else
			rows_add_string(row_get(groups, title) ?:
						row_set(groups, title,
							rows_new()),
					row_text(row, key));
	}
	json_object_object_foreach(groups, title, names)
		print_group(title, names);
	if (json_object_object_length(groups))
		putchar('\n');
	print_section(rest, columns);
	return true;
}

static void print_list(const char *title, struct json_object *sentences)
{
	struct json_object *sentence;

	if (rows_at(sentences, 0))
		puts(title);
	for_each_row(sentence, sentences)
		printf("  %s\n", json_object_get_string(sentence));
}

static void print_status(const struct args *args, struct json_object *status)
{
	struct json_object *servers = row_get(status, "servers"), *row, *path;
	struct json_object *problems = row_get(status, "problems");
	DECLARE_JSON(paths, rows_new());
	bool any = row_get(status, "pair");

	for_each_row(row, servers)
		for_each_row(path, row_get(row, "paths"))
			json_object_array_add(paths, json_object_get(path));
	any |= print_section(row_get(status, "listeners"), listener_columns);
	any |= print_section(row_get(status, "hosts"), host_columns);
	any |= print_section(row_get(status, "pools"), space_columns);
	any |= print_many(args, row_get(status, "exports"), export_columns,
			  "name", export_group);
	any |= print_section(servers, server_columns);
	any |= print_section(paths, path_columns);
	any |= print_many(args, row_get(status, "disks"), disk_columns,
			  "export", disk_group);
	print_list("Note:", row_get(status, "notices"));
	print_list("Degraded:", problems);
	if (!rows_at(problems, 0))
		puts(any ? "All is well." :
			   "Nothing is set up. See 'rbdma --help'.");
}

static int show_status(const struct args *args)
{
	DECLARE_JSON(status, status_take());

	if (args->option[OPT_JSON])
		print_json(status);
	else
		print_status(args, status);
	return rows_at(row_get(status, "problems"), 0) ? DEGRADED : 0;
}

const struct command status_commands[] = {
	{
		.name = "status",
		.operands = "",
		.example = "--all",
		.summary = "Show who writes what, and whether all is well",
		.details =
			"The exit status is 7 if something is not. Where there are many exports or\n"
			"disks, only --all gives a line to those that are well.",
		.options = OPT(ALL) | OPT(JSON),
		.unprivileged = true,
		.run = show_status,
	},
	{},
};
