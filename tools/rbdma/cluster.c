// SPDX-License-Identifier: GPL-2.0
#include "lib/base/program.h"
#include "rbdma/cluster.h"

/* Each line is like: name="rbdma-role" host="nas1" value="active" */
int cluster_roles(struct words *roles)
{
	DECLARE_PROGRAM(query);
	DECLARE_WORDS(parts);
	int err;

	query.timeout_ms = CLUSTER_TIMEOUT_MS;
	err = program_run(&query, ARGV("attrd_updater", "--query", "--all",
				       "--name", "rbdma-role"));
	if (!err)
		err = program_check(&query, "attrd_updater");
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
