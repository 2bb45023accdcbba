/* SPDX-License-Identifier: GPL-2.0 */
/* ZFS, by way of its commands, since libzfs has no stable interface. */
#ifndef RBDMA_LIB_ZFS_H
#define RBDMA_LIB_ZFS_H

#include "lib/base/program.h"
#include "lib/config/server_config.h"

/* How long a command waits for an answer, before it takes the pool for hung. */
#define ZFS_TIMEOUT_MS 60000

/* In bytes. */
struct pool_space {
	uint64_t used, available;
};

/* Fails if the dataset's pool is absent, or suspended so that commands hang. */
int zfs_check_pool(const char *dataset);
/* Runs a command, and turns its usual complaints into errno values. */
int zfs_read(struct program *zfs, const char *const argv[]);
/* Runs a command that changes something, and retries while a zvol is busy. */
int zfs_run(const char *const argv[]);

int pool_space(const struct pool *pool, struct pool_space *space);
/* Adds a sentence for each pool that is full, or cannot be read. */
void pool_problems(struct words *problems, const struct server_config *config);

#endif /* RBDMA_LIB_ZFS_H */
