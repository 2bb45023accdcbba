/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_HOST_H
#define RBDMA_SERVER_HOST_H

#include <linux/kref.h>
#include <linux/percpu_counter.h>
#include <linux/ratelimit.h>
#include <linux/xarray.h>

#include "proto/wire.h"

struct rbdma_queue;

/* A client machine. Each of its queues and nexuses holds a reference. */
struct rbdma_host {
	struct kref ref;
	char name[RBDMA_NAME_SIZE];
	u32 index; /* Its place in rbdma_hosts. */
	/* Its nexuses, by the export's handle. I/O looks them up under RCU. */
	struct xarray nexuses;
	/* The time of its last frame. Its queues write this with no lock. */
	unsigned long last_heard;
	/* The bytes of memory that its requests may pin, on all its queues. */
	struct percpu_counter pinned;
	struct ratelimit_state queue_events;

	/*
	 * rbdma_server_lock guards the rest. Queues read the first two without.
	 */
	bool removed;
	unsigned int nr_nexuses;
	struct hlist_node name_node;
	/*
	 * While any of its nexuses has a fence pending, fence.c lists the host.
	 */
	unsigned int nr_fences;
	struct list_head fence_node;
	u8 key[RBDMA_KEY_SIZE];
	u8 old_key[RBDMA_KEY_SIZE];
	/*
	 * The old key still works, because the new one has not been used yet.
	 */
	bool rekeying;
	char release[RBDMA_RELEASE_SIZE];
	/*
	 * An instance is one run of the host's module. Until one is admitted,
	 * @session is 0, and @instance is 0 or is taken from a writer record.
	 */
	u64 instance;
	u64 session;
	bool said_goodbye;
	struct list_head queues;
	unsigned int nr_queues;

	/* Its queues that have closed, but are not freed yet. This needs no lock. */
	atomic_t nr_closed_queues;
};

/* All hosts that have not been removed. It changes under rbdma_server_lock. */
extern struct xarray rbdma_hosts;

void rbdma_host_put(struct rbdma_host *host);
void rbdma_host_del_all(void);

/* These need rbdma_server_lock. */
struct rbdma_host *rbdma_host_find(const char *name);
int rbdma_host_add(const char *name, const u8 *key, const u8 *old_key);
void rbdma_host_del(struct rbdma_host *host);
bool rbdma_host_change_keys(struct rbdma_host *host, const u8 *key,
			    const u8 *old_key);
const u8 *rbdma_host_verify(struct rbdma_host *host, struct rbdma_queue *base,
			    u32 length);
void rbdma_host_used_key(struct rbdma_host *host, const u8 *key);

#endif
