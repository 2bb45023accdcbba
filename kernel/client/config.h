/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of a disk that the administrator chooses. */
#ifndef RBDMA_CLIENT_CONFIG_H
#define RBDMA_CLIENT_CONFIG_H

#include "proto/wire.h"

/* Whether a map writes, and what it does if another host is the writer. */
enum rbdma_map_mode {
	/* It only reads, and so never conflicts with a writer. */
	RBDMA_MAP_READ_ONLY,
	/* It is refused if the export has another writer. */
	RBDMA_MAP_WRITE,
	/* It replaces a writer that has been silent for its lease. */
	RBDMA_MAP_FAILOVER,
	/* It also replaces a live writer, but only at its own first write. */
	RBDMA_MAP_HANDOVER,
};

/* The arguments of a map command. */
struct rbdma_map_options {
	const char *export;
	enum rbdma_map_mode mode;
	bool host_use;
	bool if_absent; /* fail if the export has a disk already */
	u32 fail_after;
};

/*
 * What is fixed when a disk is made. rbdma_disk_alloc() writes it before anyone
 * else can find the disk, so everyone may read it without a lock.
 */
struct rbdma_disk_config {
	char export[RBDMA_NAME_SIZE];
	u32 number; /* names the disk in capsules */
	u64 map_id; /* tells this map of the export from earlier ones */
	enum rbdma_map_mode mode;
	bool host_use; /* the host itself uses the contents, and not a guest */
	unsigned int nr_queues; /* hardware queues, without the polled ones */
	unsigned int first_index; /* the queue index of the first of those */
	unsigned int nr_tables; /* tag tables */
};

/*
 * What netlink and sysfs may change at any time. No lock guards these, so they
 * are accessed with READ_ONCE() and WRITE_ONCE().
 */
struct rbdma_disk_settings {
	u32 inline_size; /* the largest I/O whose data travels in a frame */
	u32 fail_after; /* seconds of a stall until I/O fails; 0 for never */
	bool persistent; /* the kernel only keeps this for the tools */
};

#endif
