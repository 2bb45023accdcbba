/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Makes a replica of a server's state describe the replicas of its zvols.
 *
 * Those are older than what the hosts have written. So each becomes a new export,
 * under the old name and with the old settings. A disk that was mapped before finds
 * its export gone: it fails, and replays nothing.
 */
#ifndef RBDMA_LIB_PROMOTE_H
#define RBDMA_LIB_PROMOTE_H

#include "lib/base/row.h"

struct promotion {
	/* Pairs of words: a dataset's old name, and that of its replica. */
	struct words names;
	/* The replicas of other datasets have this ahead of their names, unless it is NULL. */
	char *prefix;
	/* The devices have gone back in time, though they are the same ones. */
	bool all;
	/* The state has been promoted, and only some missing exports are left. */
	bool again;
	bool dry_run;
	/* It gets a row for each export. */
	struct json_object *rows;
};

/* Learns how the replicas are named from the two names of one dataset. */
void promotion_learn(struct promotion *promotion, const char *old,
		     const char *replica);
/* Edits the files in the server's directories. It can be run again after a kill. */
int promotion_run(struct promotion *promotion);
void promotion_free(struct promotion *promotion);

#endif /* RBDMA_LIB_PROMOTE_H */
