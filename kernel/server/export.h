/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_EXPORT_H
#define RBDMA_SERVER_EXPORT_H

#include <linux/percpu-refcount.h>

#include "backing.h"
#include "throttle.h"
#include "memory.h"
#include "writer.h"

enum rbdma_export_counter {
	RBDMA_EXPORT_READS,
	RBDMA_EXPORT_READ_BYTES,
	RBDMA_EXPORT_WRITES,
	RBDMA_EXPORT_WRITE_BYTES,
	RBDMA_EXPORT_FLUSHES,
	RBDMA_EXPORT_DISCARDS,
	RBDMA_EXPORT_WRITE_ZEROES,
	RBDMA_EXPORT_ERRORS,
	RBDMA_EXPORT_THROTTLED,
	RBDMA_EXPORT_COUNTERS
};

#define RBDMA_LAST_WRITES 4

/* One CPU's way into an export. */
struct rbdma_worker {
	struct llist_head requests;
	struct work_struct work;
	struct rbdma_share share;
	u64 counters[RBDMA_EXPORT_COUNTERS];
	/*
	 * The offsets of the latest writes, as a ring. If an older copy is put
	 * in the device's place, it is most likely to differ there.
	 */
	u64 last_writes[RBDMA_LAST_WRITES];
	unsigned int nr_writes;
};

/* How the export last let go of its device. */
enum rbdma_export_closed {
	RBDMA_CLOSED_NEVER, /* or it has opened a device since */
	RBDMA_CLOSED_FLUSHED,
	RBDMA_CLOSED_FLUSH_FAILED,
};

/* What the operator wants. The export's work moves its state there. */
enum rbdma_export_goal {
	RBDMA_GOAL_SERVE,
	RBDMA_GOAL_STOP,
	RBDMA_GOAL_REMOVE,
};

enum rbdma_change_step {
	RBDMA_CHANGE_NONE,
	RBDMA_CHANGE_DRAINING,
	RBDMA_CHANGE_STORING,
};

struct rbdma_export {
	struct percpu_ref ref; /* large I/O takes it */
	char name[RBDMA_NAME_SIZE];
	u8 id[RBDMA_ID_SIZE];
	u32 handle;
	struct device *sysfs;
	struct delayed_work work;
	struct rcu_work free_work;

	/* For I/O. The device changes only while every seat is drained. */
	struct rbdma_backing *backing;
	u32 contents; /* the tag in each of its cache ids */
	atomic64_t cache_id;
	struct rbdma_worker __percpu *workers;
	struct llist_head flushes;
	struct work_struct flush_work;
	bool flushing;
	struct ratelimit_state flush_events;
	struct rbdma_throttle throttle;

	/* Under rbdma_server_lock, as is the rest. */
	char device_path[RBDMA_DEVICE_PATH_SIZE];
	bool read_only;
	bool shared;
	enum rbdma_cache cache;
	u32 block_size; /* 0 follows the device */
	enum rbdma_export_goal goal;
	enum rbdma_export_state state;
	enum rbdma_export_closed closed;
	bool gone;
	struct list_head nexuses;

	struct rbdma_writers record;
	bool record_loaded; /* it may be from a backup: nobody has claimed since */
	unsigned long deaf_until; /* no resume could be heard before then */
	u64 replayed_id; /* the cache id under which the holder misses nothing */
	enum rbdma_change_step step;
	bool handover; /* the change takes the export from a living holder */
	struct rbdma_writers next;
	unsigned long next_store; /* when to remind rbdmad */
};

extern struct xarray rbdma_exports;

void rbdma_export_put(struct rbdma_export *export);
void rbdma_export_schedule(struct rbdma_export *export);
void rbdma_export_new_cache_id(struct rbdma_export *export);
void rbdma_export_count(struct rbdma_export *export, enum rbdma_type type,
			u32 bytes, enum rbdma_status status);
void rbdma_export_del_all(void);

/* These need rbdma_server_lock. */
struct rbdma_export *rbdma_export_find(const char *name);
struct rbdma_export *rbdma_export_create(const char *name, const u8 *id);
void rbdma_export_serve(struct rbdma_export *export,
			struct rbdma_backing *backing, u32 contents);
bool rbdma_export_replaced(const struct rbdma_export *export, u64 cache_id);
void rbdma_export_begin_close(struct rbdma_export *export);
void rbdma_export_set_goal(struct rbdma_export *export,
			   enum rbdma_export_goal goal);

/* change.c; these too. */
void rbdma_change_begin(struct rbdma_export *export, bool handover);
void rbdma_change_advance(struct rbdma_export *export);
int rbdma_change_stored(struct rbdma_export *export, u64 epoch);
const struct rbdma_refusal *rbdma_change_grant(struct rbdma_export *export,
					       const char *host);
bool rbdma_change_replayed(const struct rbdma_export *export);

#endif
