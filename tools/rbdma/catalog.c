// SPDX-License-Identifier: GPL-2.0
#include "rbdma/catalog.h"

#define TABLES(...) ((const struct command *const[]){ __VA_ARGS__, NULL })

static const struct group {
	const char *title, *example;
	const struct command *const *tables;
} groups[] = {
	{ "On a server, which has the storage",
	  "export add vm100 /dev/zvol/flash/vm100 --allow pve1",
	  TABLES(listen_commands, host_commands, export_commands,
		 export_list_commands, writer_commands, pool_commands,
		 state_commands, pair_commands) },
	{ "On a host, which runs the VMs", "map nas/vm100",
	  TABLES(server_commands, path_commands, discover_commands,
		 map_commands, disk_commands, flush_commands, unmap_commands,
		 wait_commands, volume_commands, volume_transfer_commands) },
	{ "On both", "status",
	  TABLES(status_commands, top_commands, events_commands,
		 metrics_commands, doctor_commands, selftest_commands,
		 report_commands, apply_commands, unload_commands) },
	{},
};

/* Returns command number @n of those in @group that start with @prefix, or NULL. */
static const struct command *nth(const struct group *group, const char *prefix,
				 size_t n)
{
	for (const struct command *const *table = group->tables; *table;
	     table++)
		for (const struct command *c = *table; c->name; c++)
			if (starts_with(c->name, prefix) && !n--)
				return c;
	return NULL;
}

const struct command *catalog_find(const char *name)
{
	const struct command *c;

	for (const struct group *group = groups; group->title; group++)
		for (size_t n = 0; (c = nth(group, name, n)); n++)
			if (streq(c->name, name))
				return c;
	return NULL;
}

bool catalog_has(const char *prefix)
{
	for (const struct group *group = groups; group->title; group++)
		if (nth(group, prefix, 0))
			return true;
	return false;
}

void catalog_next_words(struct words *words, const char *prefix)
{
	const struct command *c;

	for (const struct group *group = groups; group->title; group++) {
		for (size_t n = 0; (c = nth(group, prefix, n)); n++) {
			char *next __autofree =
				format("%s", c->name + strlen(prefix));

			next[strcspn(next, " ")] = '\0';
			words_add_once(words, next);
		}
	}
}

/* The list of one noun is short enough for all its examples. */
static void print_group(FILE *out, const struct group *group,
			const char *prefix)
{
	const struct command *c;

	fprintf(out, "\n%s:\n", group->title);
	for (size_t n = 0; (c = nth(group, prefix, n)); n++) {
		char *usage __autofree = format("%s %s", c->name, c->operands);

		fprintf(out, "  %-27s %s\n", usage, c->summary);
		if (*prefix && c->example)
			fprintf(out, "      # rbdma %s %s\n", c->name,
				c->example);
	}
	if (!*prefix)
		fprintf(out, "Example: rbdma %s\n", group->example);
}

int catalog_print(const char *prefix, bool asked)
{
	FILE *out = asked ? stdout : stderr;

	fputs("Usage: rbdma COMMAND [OPTIONS]\n", out);
	for (const struct group *group = groups; group->title; group++)
		if (nth(group, prefix, 0))
			print_group(out, group, prefix);
	fputs("\nA host with one server may leave SERVER out, as in 'rbdma map vm100'.\n"
	      "'rbdma COMMAND --help' has the options and an example. See 'rbdma --version' too.\n",
	      out);
	return asked ? STATUS_OK : STATUS_USAGE;
}
