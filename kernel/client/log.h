/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_LOG_H
#define RBDMA_CLIENT_LOG_H

#include <linux/list.h>
#include <linux/rbtree.h>
#include <linux/types.h>

struct page;

/*
 * A copy of a write's data. If its extent is split, the pieces share the copy.
 */
struct rbdma_copy {
	unsigned int users;
	unsigned int nr_pages;
	struct page *pages[];
};

/* A range of the disk whose write was acknowledged, and is not yet durable. */
struct rbdma_extent {
	struct rb_node by_offset;
	struct list_head by_age;
	u64 offset;
	u32 length;
	u32 skip; /* bytes at the copy's start that were trimmed away */
	struct rbdma_copy *copy; /* NULL for a discard or zeroes */
	u64 sequence; /* its place among the disk's acknowledgments */
	unsigned long acked_at; /* in jiffies */
	u8 type;
	u8 flags;
};

/*
 * The unflushed writes of one disk, as extents that never overlap. The log
 * itself allocates and frees nothing. An extent that leaves it goes on the
 * caller's @dead list, and keeps its copy only if it was that copy's last user.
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
