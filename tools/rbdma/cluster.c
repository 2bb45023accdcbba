// SPDX-License-Identifier: GPL-2.0
#include "rbdma/cluster.h"

#define CLUSTER_TIMEOUT_MS 10000

int cluster_ask(struct program *program, const char *const argv[])
{
	program->timeout_ms = CLUSTER_TIMEOUT_MS;
	return program_run(program, argv) ?: program_check(program, argv[0]);
}

/* Each line is like: name="rbdma-role" host="nas1" value="active" */
int cluster_roles(struct words *roles)
{
	DECLARE_PROGRAM(query);
	DECLARE_WORDS(parts);
	int err = cluster_ask(&query, ARGV("attrd_updater", "--query", "--all",
					   "--name", "rbdma-role"));

	if (err)
		return err;
	words_split(&parts, query.output, "\"");
	for (size_t i = 0; i + 3 < parts.count; i++) {
		if (!streq(parts.word[i], " host=") ||
		    !streq(parts.word[i + 2], " value=") ||
		    *parts.word[i + 3] == '\n')
			continue;
		words_add(roles, parts.word[i + 1]);
		words_add(roles, parts.word[i + 3]);
	}
	return 0;
}

const char *cluster_role_of(const struct words *roles, const char *node)
{
	for (size_t i = 0; i < roles->count; i += 2)
		if (streq(roles->word[i], node))
			return roles->word[i + 1];
	return NULL;
}
