/* SPDX-License-Identifier: GPL-2.0 */
/* ZFS, by way of its commands, since libzfs has no stable interface. */
#ifndef RBDMA_LIB_ZFS_H
#define RBDMA_LIB_ZFS_H

#include "lib/base/program.h"
#include "lib/config/server_config.h"

/* In bytes. */
struct pool_space {
	uint64_t used, available;
};

/* Runs a command, and turns its usual complaints into errno values. */
int zfs_read(struct program *zfs, const char *const argv[]);
/* Runs a command that changes something, and retries while a zvol is busy. */
int zfs_run(const char *const argv[]);

int pool_space(const struct pool *pool, struct pool_space *space);
/* Adds a sentence for each pool that is full, or cannot be read. */
void pool_problems(struct words *problems, const struct server_config *config);

#endif /* RBDMA_LIB_ZFS_H */
