// SPDX-License-Identifier: GPL-2.0
/* Clears away what a transfer, or a change on LVM or Ceph, has left when it was killed. */
#include "lib/volume/claim.h"
#include "lib/volume/driver.h"
#include "lib/volume/scratch.h"
#include "lib/volume/sync.h"
#include "lib/volume/zfs.h"

/*
 * Until a move or a rollback has been finished, its volume may have no zvol under
 * its name. So that name is left alone, or the volume would seem to have gone.
 */
static int leave_hidden(struct sync *sync, const char *dataset,
			const char *name, int err)
{
	claims_add(&sync->busy, name);
	sync->has_hidden = true;
	if (sync->names) {
		error_prefix("%s", dataset);
		return -EAGAIN;
	}
	sync_add_problem(sync, dataset, err);
	return 0;
}

static int finish_move(struct sync *sync, const char *moved, const char *name)
{
	int err = scratch_switch(moved);

	if (err && err != -ENODATA)
		return leave_hidden(sync, moved, name, err);
	sync_add_problem(sync, moved, err ?: scratch_retire(moved));
	return 1;
}

static int settle(struct sync *sync, const char *dataset)
{
	const char *name = strrchr(dataset, '+') + 1;
	int err;

	if (claims_have(&sync->busy, name)) {
		sync->has_hidden = true;
		return 0;
	}
	err = driver_of(dataset)->settle(dataset);
	return err ? leave_hidden(sync, dataset, name, err) : 1;
}

/* Returns 1 if a move may have given a zvol of this pool its name. */
static int sweep_zvol(struct sync *sync, const char *dataset)
{
	char *name __autofree = format("%s", strrchr(dataset, '/') + 1);
	bool moved = ends_with(dataset, MOVED_SUFFIX);

	*strchrnul(name, ':') = '\0';
	if (claims_have(&sync->busy, name)) {
		sync->has_hidden |= moved;
		return 0;
	}
	if (moved)
		return finish_move(sync, dataset, name);
	sync_add_problem(sync, dataset, scratch_destroy(dataset));
	return 0;
}

static int list(struct sync *sync)
{
	listing_free(&sync->listing);
	return listing_take(&sync->listing, sync->dataset, sync->names,
			    sync->timeout_ms);
}

/* Returns 1 if the listing is out of date. */
static int sweep(struct sync *sync)
{
	const struct listing *listing = &sync->listing;
	int outdated = 0;

	for (size_t i = 0; i < listing->scratch.count; i++) {
		const char *dataset = listing->scratch.word[i];
		int result = driver_of(dataset)->settle ?
				     settle(sync, dataset) :
				     sweep_zvol(sync, dataset);

		if (result < 0)
			return result;
		outdated |= result;
	}
	for (size_t i = 0; i < listing->count; i++) {
		const struct zvol_info *zvol = &listing->zvol[i];

		if (zvol->marked && !claims_have(&sync->busy, zvol->name))
			sync_add_problem(sync, zvol->dataset,
					 scratch_undo(zvol->dataset));
	}
	return outdated;
}

/* Other commands wait for the pool's lock, and the next sync can try again. */
int sync_list(struct sync *sync)
{
	int result = list(sync);

	if (result || sync->keeps_scratch)
		return result;
	zfs_limit(ZFS_TIMEOUT_MS);
	result = sweep(sync);
	zfs_limit(0);
	return result > 0 ? list(sync) : result;
}
