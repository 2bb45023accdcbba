/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pool is on ZFS, LVM or Ceph, and a driver reads it. The rest of the code uses ZFS's
 * words for all: with LVM the pool's "dataset" is /dev/VG, a "zvol" is the thin
 * volume /dev/VG/NAME, and a "mark" is a tag and not a user property. With Ceph they
 * are rbd://POOL, the image rbd://POOL/NAME, and a field in rbdma-ceph's record of it.
 */
#ifndef RBDMA_LIB_DRIVER_H
#define RBDMA_LIB_DRIVER_H

#include "lib/config/server_config.h"
#include "lib/volume/listing.h"

/* The marks that volume commands put on volumes and snapshots. */
#define PROTECTION_MARK "rbdma:protected"
#define OWNER_MARK "rbdma:owner" /* the read-only host that took a snapshot */
#define CLONER_MARK "rbdma:cloned-by" /* the host that made a read-only clone */

/* In bytes. */
struct pool_space {
	uint64_t used, available;
	uint64_t promised; /* the sum of the sizes of its volumes */
};

/* The fields of a line that describes a volume or a snapshot, as ZFS has them. */
enum description {
	D_NAME,
	D_SIZE,
	D_USED,
	D_ORIGIN,
	D_READ_ONLY,
	D_CREATED,
	D_CLONES,
	D_GUID,
	D_VOLBLOCKSIZE,
	D_COMPRESSION,
	D_RESERVATION,
	D_HOLDS,
	D_RESERVED,
	D_PROTECTED,
	D_OWNER,
	DESCRIPTION_FIELDS
};

/* A @timeout_ms of 0 is none. */
struct driver {
	const char *name;
	/* Fails if the pool is absent, or if commands for it would hang. */
	int (*check)(const char *dataset);
	/* See listing_take(). */
	int (*list)(struct listing *listing, const char *dataset,
		    const struct words *names, uint32_t timeout_ms);
	/*
	 * Adds a line for the volume @name, or for each if that is "". With
	 * @snapshots those get lines too, oldest first.
	 */
	int (*describe)(struct words *lines, const struct pool *pool,
			const char *name, bool snapshots, uint32_t timeout_ms);
	int (*space)(const struct pool *pool, uint32_t timeout_ms,
		     struct pool_space *space);
	/* Returns "-" for none, and NULL after an error. "origin" is a mark too. */
	char *(*get_mark)(const char *dataset, const char *key);
	/* A @value of NULL removes it. */
	int (*set_mark)(const char *dataset, const char *key, const char *value,
			uint32_t timeout_ms);
	/*
	 * Finishes or undoes what a killed command has left as @scratch, whose name
	 * ends in "+NAME". It is NULL for ZFS, which has scratch.h.
	 */
	int (*settle)(const char *scratch);
};

extern const struct driver zfs_driver, lvm_driver, ceph_driver;

const struct driver *driver_of(const char *dataset);
/* Fails with EAGAIN if there has been no answer in time. */
int pool_space(const struct pool *pool, uint32_t timeout_ms,
	       struct pool_space *space);
bool mark_is(const char *dataset, const char *key, const char *value);

/* These two refuse by name what only ZFS can do. @what follows "cannot". */
int pool_need_zfs(const struct pool *pool, const char *what);
int pool_check_options(const struct pool *pool,
		       const struct volume_options *options);

#endif /* RBDMA_LIB_DRIVER_H */
