/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Keeps the volume index and the zvols' properties equal. A change that a command
 * has stored in the index goes to the zvol. In every other case the zvol is right,
 * and the index follows it.
 *
 * Each pool has a lock, which is held from before ZFS is asked until the index
 * has the answer. It is taken before the server's lock, and ZFS is never called
 * under that one. A volume command holds it only for its own syncs. In between,
 * other syncs leave the names that it has claimed alone (see claim.h).
 */
#ifndef RBDMA_LIB_SYNC_H
#define RBDMA_LIB_SYNC_H

#include "lib/volume/index.h"
#include "lib/volume/listing.h"

struct sync {
	const char *dataset; /* of the pool */
	const struct words *names; /* of the zvols to look at; NULL for all */
	uint32_t timeout_ms; /* for each call of ZFS; 0 for none */
	/* For the sync of a volume command, the descriptor of its claims. */
	const int *claims;
	/* Its host may change the pool, and so may have a private zvol served. */
	bool named;
	/* It has begun its work, so the scratch under its names is its own. */
	bool keeps_scratch;
	/* It has asked for their exports, so the "off" of the pool does not count. */
	bool wanted;
	/* If this is set, only the zvols in it may get a new export. */
	const struct listing *earlier;

	struct lookup busy; /* the claims of other commands, when it began */
	struct listing listing;
	bool put_off; /* some zvol was too new for that, or was claimed */
	bool has_hidden; /* some volume is in the midst of a move, and has no zvol */
	/* The first zvol that could not be dealt with, while the others were. */
	int problem;
	struct error cause;
};

#define DECLARE_SYNC(name, ...) \
	struct sync name __cleanup(sync_free) = { __VA_ARGS__ }

/* Returns a descriptor that holds the lock. A @wait_ms of 0 has no limit. */
int pool_lock(const char *dataset, uint32_t wait_ms);
/* Whether anybody has got that lock since the last call with @seen. */
bool pool_lock_was_taken(const char *dataset, struct stat *seen);
/* The caller holds the pool's lock. */
int sync_run(struct sync *sync);
/* Takes that lock, and syncs the whole pool. It fails if any zvol does. */
int sync_pool_now(const char *dataset);
/* If @err is set and there is no problem yet, the pending error becomes that. */
void sync_add_problem(struct sync *sync, const char *dataset, int err);
/*
 * sweep.c. Takes the listing, after it has undone or finished the transfers of
 * commands that were killed.
 */
int sync_list(struct sync *sync);
/* Makes @sync->cause the pending error, and returns @sync->problem. */
int sync_problem(const struct sync *sync);
void sync_free(struct sync *sync);

#endif /* RBDMA_LIB_SYNC_H */
