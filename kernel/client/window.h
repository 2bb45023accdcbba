/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_WINDOW_H
#define RBDMA_CLIENT_WINDOW_H

#include "request.h"

#define RBDMA_WINDOW_SLOTS 256

struct rbdma_window_stats {
	u64 inline_requests;
	u64 rdma_requests;
};

/*
 * A part of what the server lets one disk have out. Each hardware queue has
 * one to itself, for requests that need no order among the disk's others. All
 * the rest go through the disk's lock, and into its common window.
 */
struct rbdma_window {
	/* Guards the rest. Taken with bottom halves off, after the disk's. */
	spinlock_t lock;
	unsigned int nr_out, max_out;
	unsigned int nr_registered, max_registered;
	u32 inline_bytes, max_inline_bytes;
	u32 next_tag;
	struct rbdma_window_stats stats;
	DECLARE_BITMAP(busy, RBDMA_WINDOW_SLOTS);
	struct rbdma_request *slots[RBDMA_WINDOW_SLOTS];
} ____cacheline_aligned_in_smp;

void rbdma_window_init_all(struct rbdma_disk *disk);
void rbdma_window_divide(struct rbdma_disk *disk);
bool rbdma_window_all_empty(struct rbdma_disk *disk);
void rbdma_window_collect(struct rbdma_disk *disk, struct rbdma_path *path,
			  struct list_head *lost);
void rbdma_window_cut_off(struct rbdma_disk *disk);

bool rbdma_window_enter(struct rbdma_window *window, struct rbdma_request *req)
	__must_hold(&window->lock);
bool rbdma_window_leave(struct rbdma_request *req);
struct rbdma_request *rbdma_window_match(struct rbdma_disk *disk,
					 struct rbdma_channel *channel,
					 const struct rbdma_record *rec);

#endif
