/* SPDX-License-Identifier: GPL-2.0 */
/* ZFS, by way of its commands, since libzfs has no stable interface. */
#ifndef RBDMA_LIB_ZFS_H
#define RBDMA_LIB_ZFS_H

#include "lib/base/program.h"
#include "lib/volume/driver.h"

/* How long a command waits for an answer, before it takes the pool for hung. */
#define ZFS_TIMEOUT_MS 60000

/*
 * For work that others wait for. Until it is lifted with 0, this thread's commands
 * fail once @total_ms have passed, and wait only briefly for a zvol that is busy.
 */
void zfs_limit(uint32_t total_ms);
/* Fails with ETIMEDOUT once that time has passed. */
int zfs_check_limit(void);

/* Fails if the dataset's pool is absent, or suspended so that commands hang. */
int zfs_check_pool(const char *dataset);
/* Runs a command, and turns its usual complaints into errno values. */
int zfs_read(struct program *zfs, const char *const argv[]);
/* Runs a command that changes something, and retries while a zvol is busy. */
int zfs_run(const char *const argv[]);
/* As zfs_read(), for a command that has been started. */
int zfs_wait(struct program *zfs);
/* Waits for the end of the transaction group, in the pool of @dataset. */
int zfs_sync(const char *dataset);

/* Gives "" for a property that is inherited or received. The caller frees it. */
int zfs_get_local(const char *dataset, const char *name, char **value);
int zfs_get_guid(const char *dataset, uint64_t *guid);
/*
 * Lists the properties that a zvol does not inherit, or those of its snapshots.
 * Each adds three words: the dataset, the key and the value.
 */
int zfs_own_properties(struct words *fields, const char *dataset,
		       bool of_snapshots);

/* The snapshots of one dataset, oldest first. */
struct snapshots {
	struct words names, guids;
};

#define DECLARE_SNAPSHOTS(name) \
	struct snapshots name __cleanup(snapshots_free) = {}

int snapshots_list(struct snapshots *snapshots, const char *dataset);
void snapshots_free(struct snapshots *snapshots);

#endif /* RBDMA_LIB_ZFS_H */
