/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_LOG_H
#define RBDMA_CLIENT_LOG_H

#include <linux/list.h>
#include <linux/rbtree.h>
#include <linux/types.h>

struct page;

/* A write's data. The pieces of an extent that was split share it. */
struct rbdma_copy {
	unsigned int users;
	unsigned int nr_pages;
	struct page *pages[];
};

/* A range that was acknowledged and is not yet durable. */
struct rbdma_extent {
	struct rb_node by_offset;
	struct list_head by_age;
	u64 offset;
	u32 length;
	u32 skip; /* bytes at the copy's start that were trimmed away */
	struct rbdma_copy *copy; /* NULL for a discard or zeroes */
	u64 sequence; /* of its acknowledgment */
	unsigned long born;
	u8 type;
	u8 flags;
};

/*
 * Disjoint extents. The log allocates and frees nothing: what leaves it goes
 * on the caller's @dead list, with a copy only if it was the last user.
 */
struct rbdma_log {
	struct rb_root by_offset;
	struct list_head by_age;
	u64 bytes;
};

void rbdma_log_init(struct rbdma_log *log);
struct rbdma_extent *rbdma_log_from(const struct rbdma_log *log, u64 offset);
bool rbdma_log_overlaps(const struct rbdma_log *log, u64 offset, u32 length);
bool rbdma_log_would_split(const struct rbdma_log *log, u64 offset, u32 length);
void rbdma_log_trim(struct rbdma_log *log, u64 offset, u32 length,
		    struct rbdma_extent **spare, struct list_head *dead);
void rbdma_log_append(struct rbdma_log *log, struct rbdma_extent *extent);
bool rbdma_log_holds(const struct rbdma_log *log, u64 sequence);
void rbdma_log_expire(struct rbdma_log *log, u64 sequence, unsigned int count,
		      struct list_head *dead);

#endif
