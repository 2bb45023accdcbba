/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_NEXUS_H
#define RBDMA_SERVER_NEXUS_H

#include "common/watch.h"
#include "writer.h"

struct rbdma_export;
struct rbdma_host;
struct rbdma_server_request;

/* What the export's access list allows a host. */
enum rbdma_access {
	RBDMA_ACCESS_NONE,
	RBDMA_ACCESS_READ,
	RBDMA_ACCESS_WRITE,
};

/*
 * Whether the host has a disk for this export, as far as its attaches and
 * detaches have told. Only attach.c changes it.
 */
enum rbdma_map_state {
	RBDMA_MAP_NONE, /* There is no disk, or it has been refused for good. */
	RBDMA_MAP_ATTACHING, /* The last attach has not been accepted. */
	RBDMA_MAP_ATTACHED,
};

/* The requests that have entered a nexus on one CPU, and have not yet left. */
struct rbdma_nexus_cpu {
	atomic_t busy;
	atomic_t inline_bytes;
};

/*
 * One host at one export. A nexus outlives the host's queues, its reboots and
 * even its removal, for as long as any of its requests may reach the device.
 */
struct rbdma_nexus {
	struct rbdma_export *export;
	struct rbdma_host *host;
	struct rcu_head rcu;

	/*
	 * The generation whose requests are admitted, or 0 while it is stopped.
	 */
	atomic64_t running;
	struct rbdma_nexus_cpu __percpu *cpus;
	/* This is NULL until the first attach is accepted. */
	struct rbdma_io_stats __percpu *io_stats;
	struct rbdma_watch watch;
	/*
	 * What the running generation's attach response has granted. I/O reads
	 * these with no lock, so they change only while the nexus is drained.
	 */
	u64 cache_id;
	u32 block_size;
	bool may_write;
	bool may_flush; /* A successor may, to make the holder's writes durable. */
	bool write_through;

	/* rbdma_server_lock guards the rest. */
	struct list_head node; /* In the export's list, oldest first. */
	enum rbdma_access access;
	/* The highest generation that the host's present instance has sent. */
	u64 generation;
	/* The attach or detach of that generation, until it is answered. */
	struct rbdma_server_request *admin_req;
	u64 map_id;
	u32 disk; /* The host's number for its disk, which a notice names. */
	/* The size and the cache mode that the host was last told. */
	u64 size;
	enum rbdma_cache cache;
	enum rbdma_map_state map_state;
	unsigned long next_notice;
	/*
	 * The host has been fenced, but the stored record does not show it yet.
	 */
	bool fence_pending;
	/*
	 * The host was fenced, and has not been a writer since. A lost record
	 * cannot tell this host's old maps from the true writer's, so it names
	 * the barred hosts. @bar_stored means that a record with this host's
	 * name is stored, or is in the change that is under way.
	 */
	bool barred;
	bool bar_stored;
	/*
	 * If the host waits for a grant, the epoch that it resumed with; else
	 * 0.
	 */
	u64 lost_epoch;
};

int rbdma_nexus_enter(struct rbdma_server_request *req, u32 handle);
void rbdma_nexus_leave(struct rbdma_server_request *req);

/* These need rbdma_server_lock. */
void rbdma_nexus_stop(struct rbdma_nexus *nexus);
bool rbdma_nexus_drained(struct rbdma_nexus *nexus);
struct rbdma_nexus *rbdma_nexus_find(struct rbdma_export *export,
				     const char *host);
struct rbdma_nexus *rbdma_nexus_get(struct rbdma_export *export,
				    struct rbdma_host *host);
void rbdma_nexus_destroy(struct rbdma_nexus *nexus);
void rbdma_nexus_writer(const struct rbdma_nexus *nexus,
			struct rbdma_writer *who);

#endif
