/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_NEXUS_H
#define RBDMA_SERVER_NEXUS_H

#include "common/watch.h"
#include "request.h"
#include "writer.h"

enum rbdma_access {
	RBDMA_ACCESS_NONE,
	RBDMA_ACCESS_READ,
	RBDMA_ACCESS_WRITE,
};

/* What has entered a seat on one CPU, and has not yet left. */
struct rbdma_nexus_cpu {
	atomic_t busy;
	atomic_t inline_bytes;
};

/*
 * One host's place at one export. It outlives queues, the host's reboots and
 * even its access, for as long as any request of that host may yet land.
 */
struct rbdma_nexus {
	struct rbdma_export *export;
	struct rbdma_host *host;
	struct rcu_head rcu;

	atomic64_t running; /* the generation that is admitted, or 0 */
	struct rbdma_nexus_cpu __percpu *cpus;
	struct rbdma_io_stats __percpu *io_stats; /* from the first attach on */
	struct rbdma_watch watch;
	/* The terms of the running generation: set while it is drained. */
	u64 cache_id;
	u32 block_size;
	bool may_write;
	bool may_flush; /* a successor may, for its holder's writes */
	bool write_through;

	/* Under rbdma_server_lock. */
	struct list_head node;
	enum rbdma_access access;
	u64 generation; /* the highest that this instance has sent */
	struct rbdma_server_request
		*admin_req; /* that attach or detach, until answered */
	u64 map_id;
	u32 disk;
	u64 size; /* as last told to the host, like the next */
	enum rbdma_cache cache;
	bool attached; /* the host takes its disk to be attached */
	bool mapped; /* it has a disk, which may be waiting to attach */
	unsigned long next_notice;
	bool fence; /* the host is to leave the writer record */
	/*
	 * The host was fenced, and has not been a writer since. A lost record
	 * cannot tell its maps from the true writer's, so it stores this flag.
	 */
	bool barred;
	bool bar_stored; /* or it is in the change that is under way */
	u64 lost_epoch; /* of a holder that waits for a grant */
};

int rbdma_nexus_enter(struct rbdma_server_request *req, u32 handle);
void rbdma_nexus_leave(struct rbdma_server_request *req);

/* These need rbdma_server_lock. */
struct rbdma_nexus *rbdma_nexus_find(struct rbdma_export *export,
				     const char *host);
struct rbdma_nexus *rbdma_nexus_get(struct rbdma_export *export,
				    struct rbdma_host *host);
void rbdma_nexus_destroy(struct rbdma_nexus *nexus);
void rbdma_nexus_set_access(struct rbdma_nexus *nexus,
			    enum rbdma_access access);
void rbdma_nexus_fence(struct rbdma_nexus *nexus);
bool rbdma_nexus_fencing(struct rbdma_export *export, const char *host);
void rbdma_nexus_stop(struct rbdma_nexus *nexus);
bool rbdma_nexus_drained(struct rbdma_nexus *nexus);
void rbdma_nexus_vacate(struct rbdma_nexus *nexus);
void rbdma_nexus_set_admin(struct rbdma_nexus *nexus,
			   struct rbdma_server_request *req);
void rbdma_nexus_process(struct rbdma_nexus *nexus);
void rbdma_nexus_writer(const struct rbdma_nexus *nexus,
			struct rbdma_writer *who);

/* attach.c */
bool rbdma_attach_answer(struct rbdma_nexus *nexus, enum rbdma_status *status);

#endif
