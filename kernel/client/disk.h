/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_DISK_H
#define RBDMA_CLIENT_DISK_H

#include <linux/kref.h>

#include "common/event.h"
#include "common/watch.h"
#include "attach.h"
#include "block.h"
#include "config.h"
#include "handover.h"
#include "replay.h"
#include "state.h"
#include "tag_table.h"

struct rbdma_connection;

/*
 * How far the map and unmap commands have come with a disk. This is independent
 * of its state, which tells what happens to I/O. The phase changes under
 * rbdma_lock, and disk.c has the table of allowed moves. The command that has
 * put a disk in MAPPING or UNMAPPING owns it, and alone moves it on.
 */
enum rbdma_phase {
	RBDMA_PHASE_MAPPING,
	RBDMA_PHASE_MAPPED,
	RBDMA_PHASE_UNMAPPING,
	RBDMA_PHASE_UNMAPPED,
};

/* The counters that sysfs shows. They are written under the disk's lock. */
struct rbdma_disk_stats {
	u64 retries;
	u64 attaches;
	u64 replayed_writes;
	u64 replayed_bytes;
	u64 unlogged_writes;
	u64 background_flushes;
};

/*
 * One map of one export. Each part is described in its own header, which says
 * who may touch it.
 *
 * The connection's table of disks holds a reference until the disk is detached,
 * and the gendisk holds one until its last user has closed it. The memory lasts
 * for an RCU grace period after the last reference, so a reply needs none.
 */
struct rbdma_disk {
	struct kref ref;
	struct rcu_work free_work;
	struct rbdma_connection *conn;
	struct rbdma_disk_config config;
	struct rbdma_disk_settings settings;

	/* Requests update these without a lock. */
	struct rbdma_io_stats __percpu *io_stats;
	struct rbdma_watch watch;

	enum rbdma_phase phase;
	struct rbdma_block block;

	struct delayed_work work; /* see work.c */
	struct rbdma_attach_state attach;

	struct rbdma_io_state io ____cacheline_aligned_in_smp;

	/*
	 * The lock guards @io and the four parts that follow it. It is taken
	 * with bottom halves off, and before the lock of a tag table.
	 */
	spinlock_t lock ____cacheline_aligned_in_smp;
	struct rbdma_ordered_requests ordered;
	struct rbdma_replay replay;
	struct rbdma_handover handover;
	struct rbdma_disk_stats stats;

	/* There is one for each hardware queue, and then the ordered one. */
	struct rbdma_tag_table tables[];
};

static inline struct rbdma_tag_table *
rbdma_disk_ordered_table(struct rbdma_disk *disk)
{
	return &disk->tables[disk->config.nr_tables - 1];
}

static inline bool rbdma_disk_read_only(const struct rbdma_disk *disk)
{
	return disk->config.mode == RBDMA_MAP_READ_ONLY;
}

struct rbdma_disk *rbdma_disk_alloc(struct rbdma_connection *conn,
				    const struct rbdma_map_options *options);
void rbdma_disk_publish(struct rbdma_disk *disk);
void rbdma_disk_unpublish(struct rbdma_disk *disk);
struct rbdma_disk *rbdma_disk_get_next(struct rbdma_connection *conn,
				       unsigned long *number);
struct rbdma_disk *rbdma_disk_get(struct rbdma_connection *conn,
				  const char *export);
void rbdma_disk_put(struct rbdma_disk *disk);

void rbdma_disk_set_phase(struct rbdma_disk *disk, enum rbdma_phase to);
bool rbdma_disk_begin_unmap(struct rbdma_disk *disk);

void rbdma_disk_schedule(struct rbdma_disk *disk);
__printf(3, 4) void rbdma_disk_event(const struct rbdma_disk *disk,
				     const struct rbdma_event *event,
				     const char *fmt, ...);

#endif
