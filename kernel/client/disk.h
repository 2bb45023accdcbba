/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_DISK_H
#define RBDMA_CLIENT_DISK_H

#include <linux/kref.h>

#include "common/event.h"
#include "common/watch.h"
#include "handover.h"
#include "replay.h"
#include "tag_table.h"

/* How far the commands are with it. Its state tells how I/O fares. */
enum rbdma_phase {
	RBDMA_MAPPING,
	RBDMA_MAPPED,
	RBDMA_UNMAPPING,
	RBDMA_UNMAPPED,
};

/* What a map asks for. */
struct rbdma_map {
	const char *export;
	bool read_only;
	bool handover;
	bool failover;
	bool host_use;
	bool if_absent;
	u32 fail_after;
};

struct rbdma_disk_stats {
	u64 retries;
	u64 attaches;
	u64 replayed_writes;
	u64 replayed_bytes;
	u64 unlogged_writes;
	u64 background_flushes;
};

/*
 * The connection's table holds a reference until the server has taken the
 * detach, and the gendisk holds one until its last user has closed it.
 */
struct rbdma_disk {
	struct kref ref;
	struct rbdma_connection *conn;
	char export[RBDMA_NAME_SIZE];
	u32 number; /* on the wire */
	u64 map_id;
	bool read_only;
	bool handover;
	bool failover;
	bool host_use;
	unsigned int nr_queues; /* hardware queues that are not polled */
	unsigned int nr_tables;
	struct rbdma_io_stats __percpu *io_stats;
	struct rbdma_watch watch; /* of the requests that are out */
	struct rcu_work free_work;

	/* The phase changes under rbdma_lock; who moved it owns the rest. */
	enum rbdma_phase phase;
	int index;
	struct blk_mq_tag_set tag_set;

	/* Tunables. */
	u32 inline_size;
	u32 fail_after;
	bool persistent;

	/* The work's: attach.c. */
	struct delayed_work work;
	struct rbdma_admin_cmd *admin;
	struct rbdma_admin_cmd *stop; /* the last that was sent */
	bool claimed;
	bool claim_unsure; /* it may have taken effect without our knowing */
	bool stalled;
	bool waits; /* the operator has been told so */
	unsigned long stalled_since;
	unsigned long called_at;
	u64 shown_size;
	struct ratelimit_state events, resizes;
	bool gone;

	/*
	 * Written under the lock, and seldom: every request reads them. The
	 * last two change only while the disk is not live and has nothing out.
	 */
	enum rbdma_disk_state state ____cacheline_aligned_in_smp;
	bool dirty; /* it has unflushed writes */
	u64 cut_at; /* the export has shrunk to this; U64_MAX if it has not */
	unsigned int closers; /* unmaps that keep it from being opened */
	u64 generation;
	struct rbdma_attach_rsp attach_rsp;

	/* Guards the rest. Taken with bottom halves off, before a window's. */
	spinlock_t lock ____cacheline_aligned_in_smp;
	const struct rbdma_reason *reason; /* NULL: see the connection */
	bool failing; /* I/O is refused rather than kept waiting */
	bool again; /* the attach that is out will not do */
	bool takeover;
	unsigned long retry_at;
	struct gendisk *gendisk;
	struct list_head waiting;
	struct rb_root_cached writes; /* those in the common window */
	struct rbdma_replay replay;
	struct rbdma_handover pending;
	struct rbdma_disk_stats stats;

	/* One for each hardware queue, and then the common one. */
	struct rbdma_tag_table tables[];
};

static inline struct rbdma_tag_table *rbdma_disk_common(struct rbdma_disk *disk)
{
	return &disk->tables[disk->nr_tables - 1];
}

static inline bool rbdma_disk_cut(const struct rbdma_disk *disk)
{
	return READ_ONCE(disk->cut_at) != U64_MAX;
}

/* disk.c */
struct rbdma_disk *rbdma_disk_create(struct rbdma_connection *conn,
				     const struct rbdma_map *map);
struct rbdma_disk *rbdma_disk_get_next(struct rbdma_connection *conn,
				       unsigned long *number);
struct rbdma_disk *rbdma_disk_get(struct rbdma_connection *conn,
				  const char *export);
void rbdma_disk_put(struct rbdma_disk *disk);
__printf(3, 4) void rbdma_disk_event(const struct rbdma_disk *disk,
				     const struct rbdma_event *event,
				     const char *fmt, ...);
void rbdma_disk_schedule(struct rbdma_disk *disk);
int rbdma_disk_add(struct rbdma_disk *disk);
struct gendisk *rbdma_disk_get_gendisk(struct rbdma_disk *disk);
void rbdma_disk_del(struct rbdma_disk *disk);

/* attach.c */
void rbdma_attach_work(struct work_struct *work);
void rbdma_attach_again(struct rbdma_disk *disk) __must_hold(&disk->lock);
void rbdma_attach_notice(struct rbdma_disk *disk, u64 generation);
void rbdma_attach_abandon(struct rbdma_disk *disk);
void rbdma_attach_detach(struct rbdma_disk *disk);
struct rbdma_reason rbdma_attach_reason(struct rbdma_disk *disk);

#endif
