/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_EXPORT_H
#define RBDMA_SERVER_EXPORT_H

#include <linux/percpu-refcount.h>
#include <linux/ratelimit.h>
#include <linux/xarray.h>

#include "backing.h"
#include "commit.h"
#include "memory.h"
#include "throttle.h"
#include "writer.h"
#include "zvol.h"

struct rbdma_export;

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

/* An export has one worker for each CPU, which submits that CPU's requests. */
struct rbdma_worker {
	struct rbdma_export *export;
	struct llist_head requests; /* New ones are added here, with no lock. */
	/* Those that come before @requests, oldest first. Under @lock. */
	struct llist_node *batch;
	spinlock_t lock; /* Spares take requests too. See zvol.c. */
	struct work_struct work;
	bool running; /* @work has started, so it may be asleep. */
	atomic_t spare_called; /* A spare is queued, and has not started. */
	struct rbdma_budget budget;
	u64 counters[RBDMA_EXPORT_COUNTERS];
	/*
	 * The offsets of the latest writes, as a ring. The programs sample the
	 * device there, because an older copy that is put in its place is most
	 * likely to differ where it was written last.
	 */
	u64 last_writes[RBDMA_LAST_WRITES];
	unsigned int nr_writes;
};

/*
 * export_state.c has the table of allowed moves, and alone makes them. Netlink
 * and the wire carry these values, so they are those of enum
 * rbdma_export_state. The last is never reported, since nobody can find a
 * removed export.
 */
enum rbdma_server_export_state {
	/* The device is open, and hosts may attach. */
	RBDMA_SERVER_EXPORT_READY = RBDMA_EXPORT_READY,
	/* The export should serve, but has not been given a device. */
	RBDMA_SERVER_EXPORT_WAITING = RBDMA_EXPORT_WAITING,
	/* The export has no device, and should have none. */
	RBDMA_SERVER_EXPORT_STOPPED = RBDMA_EXPORT_STOPPED,
	/* No request is admitted. The device is drained, flushed and closed. */
	RBDMA_SERVER_EXPORT_CLOSING = RBDMA_EXPORT_CLOSING,
	/* The export is in no table, and waits for its last reference. */
	RBDMA_SERVER_EXPORT_REMOVED,
};

/* What the operator has asked for. The state follows as soon as it can. */
enum rbdma_desired_state {
	RBDMA_DESIRED_SERVING,
	RBDMA_DESIRED_STOPPED,
	RBDMA_DESIRED_REMOVED, /* This cannot be taken back. */
};

/* How the export last closed its device. */
enum rbdma_close_result {
	RBDMA_CLOSE_NONE, /* It never has, or it has opened a device since. */
	RBDMA_CLOSE_FLUSHED,
	RBDMA_CLOSE_FLUSH_FAILED,
};

/* record.c has the table of allowed moves, and alone makes them. */
enum rbdma_change_step {
	RBDMA_CHANGE_NONE,
	/*
	 * The I/O of the writers that are removed has yet to end and be
	 * flushed.
	 */
	RBDMA_CHANGE_DRAINING,
	/* rbdmad has yet to confirm that the next record is stored. */
	RBDMA_CHANGE_STORING,
};

/* A change of the writer record. An export makes one at a time. */
struct rbdma_record_change {
	enum rbdma_change_step step;
	/* The change takes the export from a holder that may be alive. */
	bool handover;
	/* The record that takes effect once it is stored. */
	struct rbdma_writers next;
	/* When to ask again for it to be stored, in jiffies. */
	unsigned long resend_at;
};

/**
 * struct rbdma_export_ops - how an export reaches user space
 * @publish: shows a new export. An error keeps the export from being created.
 * @unpublish: undoes @publish, when the export is removed.
 * @can_store_record: returns whether anybody is there to store writer records.
 * @store_record: asks for the export's next record to be stored, and does not
 *	wait. The request may get lost, and is repeated until the answer comes
 *	through rbdma_record_stored().
 * @can_commit: returns whether anybody is there to report ZFS's commits.
 * @commit: asks to be told, through rbdma_commit_answer(), of the commit for
 *	the export's last ticket. If it is urgent, that commit is to be started
 *	now. This does not wait, and the request may get lost.
 *
 * All but the last two are called with rbdma_server_lock held.
 */
struct rbdma_export_ops {
	int (*publish)(struct rbdma_export *export);
	void (*unpublish)(struct rbdma_export *export);
	bool (*can_store_record)(void);
	void (*store_record)(struct rbdma_export *export);
	bool (*can_commit)(void);
	void (*commit)(struct rbdma_export *export, bool urgent);
};

struct rbdma_export {
	/*
	 * The table of exports, waiting commands and large I/O hold references.
	 */
	struct percpu_ref ref;
	char name[RBDMA_NAME_SIZE];
	u8 id[RBDMA_ID_SIZE];
	u32 handle; /* The index in rbdma_exports, by which I/O names it. */
	const struct rbdma_export_ops *ops;
	struct device *sysfs;
	struct delayed_work work;
	struct rcu_work free_work;

	/*
	 * I/O uses these with no lock. That is safe for the device and the
	 * contents tag, because they change only while every nexus is drained.
	 */
	struct rbdma_backing *backing;
	u32 contents; /* The tag that is part of each of its cache ids. */
	atomic64_t cache_id;
	struct rbdma_worker __percpu *workers;
	struct llist_head flushes;
	struct work_struct flush_work;
	bool flushing; /* A flush is in the device. */
	struct ratelimit_state flush_events;
	struct rbdma_commits commits;
	struct rbdma_throttle throttle;
	struct rbdma_zvol zvol;

	/* rbdma_server_lock guards all the rest. */
	char device_path[RBDMA_DEVICE_PATH_SIZE];
	bool read_only;
	bool shared;
	enum rbdma_cache cache;
	u32 block_size; /* With 0, the device's own block size is used. */
	u64 exact_size; /* See rbdma_backing_size(). */
	enum rbdma_desired_state desired;
	enum rbdma_server_export_state state;
	enum rbdma_close_result last_close;
	struct hlist_node name_node;
	struct list_head nexuses;

	/* The writer record that is in force. */
	struct rbdma_writers record;
	/*
	 * The record came from user space, and no claim, fence or grant has
	 * changed it since. So it may be an old one from a backup.
	 */
	bool record_loaded;
	/*
	 * The last time at which a writer could not have resumed, in jiffies.
	 */
	unsigned long last_unavailable;
	unsigned long created; /* in jiffies */
	/*
	 * The last cache id under which the device is known to have had every
	 * write that was acknowledged to the holder.
	 */
	u64 replayed_id;
	struct rbdma_record_change change;
};

/* All exports, by handle. It changes under rbdma_server_lock. */
extern struct xarray rbdma_exports;

/* These may be called from any context. */
void rbdma_export_put(struct rbdma_export *export);
void rbdma_export_schedule(struct rbdma_export *export);
void rbdma_export_queue_request(struct rbdma_export *export, int cpu,
				struct llist_node *request);
void rbdma_export_new_cache_id(struct rbdma_export *export);
void rbdma_export_count(struct rbdma_export *export, enum rbdma_opcode type,
			u32 bytes, enum rbdma_status status);

/* These need rbdma_server_lock. */
struct rbdma_export *rbdma_export_find(const char *name);
int rbdma_export_register(struct rbdma_export *export);
void rbdma_export_unregister(struct rbdma_export *export);
bool rbdma_export_replaced(const struct rbdma_export *export, u64 cache_id);
void rbdma_export_describe(const struct rbdma_export *export,
			   struct rbdma_attach_rsp *attach_rsp);

#endif
