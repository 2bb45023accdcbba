/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_TAG_TABLE_H
#define RBDMA_CLIENT_TAG_TABLE_H

#include "request.h"

#define RBDMA_TAG_TABLE_SLOTS 256

struct rbdma_tag_table_stats {
	u64 inline_requests;
	u64 rdma_requests;
};

/*
 * A part of what the server lets one disk have out. Each hardware queue has
 * one to itself, for requests that need no order among the disk's others. All
 * the rest go through the disk's lock, and into its common window.
 */
struct rbdma_tag_table {
	/* Guards the rest. Taken with bottom halves off, after the disk's. */
	spinlock_t lock;
	unsigned int nr_in_flight, max_in_flight;
	unsigned int nr_registered, max_registered;
	u32 inline_bytes, max_inline_bytes;
	u32 next_tag;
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
rbdma_tag_table_match(struct rbdma_disk *disk, struct rbdma_client_queue *queue,
		      const struct rbdma_capsule *cap);

#endif
