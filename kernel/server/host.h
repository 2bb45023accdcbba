/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_HOST_H
#define RBDMA_SERVER_HOST_H

#include <linux/kref.h>
#include <linux/percpu_counter.h>
#include <linux/ratelimit.h>
#include <linux/xarray.h>

#include "writer.h"

struct rbdma_server_queue;
struct rbdma_queue;

/* A client machine. Its links and seats each hold a reference. */
struct rbdma_host {
	struct kref ref;
	char name[RBDMA_NAME_SIZE];
	u32 index;
	struct xarray nexuses; /* by export handle; RCU */
	unsigned long last_heard; /* written by its links, with no lock */
	struct percpu_counter held; /* the weight of its links' requests */
	struct ratelimit_state queue_events;

	/* Under rbdma_server_lock; links read the first two without. */
	bool removed;
	unsigned int nr_nexuses;
	u8 key[RBDMA_KEY_SIZE];
	u8 old_key[RBDMA_KEY_SIZE];
	bool rekeying; /* the old key works, as the new one has yet to be used */
	char release[RBDMA_RELEASE_SIZE];
	u64 instance; /* 0, or a guess from a writer record, until it is met */
	u64 session; /* 0 until it is met */
	bool left; /* the instance has said goodbye */
	struct list_head queues;
	unsigned int nr_queues;
};

extern struct xarray rbdma_hosts;

/* All but _put() and _del_all() need rbdma_server_lock. */
struct rbdma_host *rbdma_host_find(const char *name);
int rbdma_host_set(const char *name, const u8 *key, const u8 *old_key);
const u8 *rbdma_host_verify(struct rbdma_host *host, struct rbdma_queue *base,
			    u32 length);
void rbdma_host_used_key(struct rbdma_host *host, const u8 *key);
void rbdma_host_del(struct rbdma_host *host);
void rbdma_host_del_all(void);
void rbdma_host_put(struct rbdma_host *host);
void rbdma_host_expect(struct rbdma_host *host, u64 instance);
enum rbdma_status rbdma_host_meet(struct rbdma_host *host, u64 instance);
void rbdma_host_add_queue(struct rbdma_host *host,
			  struct rbdma_server_queue *queue);
void rbdma_host_del_queue(struct rbdma_server_queue *queue);
void rbdma_host_restart_leases(void);
bool rbdma_host_all_back(unsigned long since);
void rbdma_host_leave(struct rbdma_host *host);
bool rbdma_host_outlived(const struct rbdma_host *host, u64 instance);
u32 rbdma_host_silent_ms(const struct rbdma_host *host);
enum rbdma_presence rbdma_host_presence(const struct rbdma_writer *writer);

#endif
