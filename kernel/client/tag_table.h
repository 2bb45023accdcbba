/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_TAG_TABLE_H
#define RBDMA_CLIENT_TAG_TABLE_H

#include "request.h"

#define RBDMA_TAG_TABLE_SLOTS 256

/* How many requests had their data in a frame, and how many used RDMA. */
struct rbdma_tag_table_stats {
	u64 inline_requests;
	u64 rdma_requests;
};

/*
 * A tag table holds requests that are in flight, and finds each again by the
 * tag in its reply.
 *
 * The attach response gives a disk a window: the number of requests, and of
 * inline bytes, that it may have in flight over all queues together. One count
 * for the whole disk would be shared by all CPUs. So the window is divided
 * among several tables, each of which keeps to its own share. Each hardware
 * queue has a table to itself, for unordered requests (see request.c). The last
 * table is the ordered one. It has half of the window, and requests enter it
 * only under the disk's lock.
 */
struct rbdma_tag_table {
	/*
	 * Guards the rest. It is taken with bottom halves off, and may nest
	 * inside the disk's lock. The max_ fields change only while the disk is
	 * not live and has nothing in flight.
	 */
	spinlock_t lock;
	unsigned int nr_in_flight, max_in_flight;
	unsigned int nr_registered, max_registered; /* those that use RDMA */
	u32 inline_bytes, max_inline_bytes;
	u32 next_tag; /* the serial of the next tag */
	struct rbdma_tag_table_stats stats;
	DECLARE_BITMAP(busy, RBDMA_TAG_TABLE_SLOTS);
	struct rbdma_client_request *slots[RBDMA_TAG_TABLE_SLOTS];
} ____cacheline_aligned_in_smp;

void rbdma_tag_table_init_all(struct rbdma_disk *disk);
void rbdma_tag_table_set_limits(struct rbdma_disk *disk);
bool rbdma_tag_table_all_empty(struct rbdma_disk *disk);
void rbdma_tag_table_collect(struct rbdma_disk *disk, struct rbdma_path *path,
			     struct list_head *lost);
void rbdma_tag_table_fail_queues(struct rbdma_disk *disk);

bool rbdma_tag_table_enter(struct rbdma_tag_table *table,
			   struct rbdma_client_request *req)
	__must_hold(&table->lock);
bool rbdma_tag_table_leave(struct rbdma_client_request *req);
struct rbdma_client_request *
rbdma_tag_table_find(struct rbdma_disk *disk, struct rbdma_client_queue *queue,
		     u32 tag);
struct rbdma_client_request *
rbdma_tag_table_match(struct rbdma_disk *disk, struct rbdma_client_queue *queue,
		      const struct rbdma_capsule *cap);

#endif
