// SPDX-License-Identifier: GPL-2.0
/* The replay log's data structure. This file also compiles in userspace. */
#include "log.h"

void rbdma_log_init(struct rbdma_log *log)
{
	log->by_offset = RB_ROOT;
	INIT_LIST_HEAD(&log->by_age);
	log->bytes = 0;
}

static u64 rbdma_extent_end(const struct rbdma_extent *extent)
{
	return extent->offset + extent->length;
}

/* Returns the first extent that has any byte at or after @offset, or NULL. */
struct rbdma_extent *rbdma_log_from(const struct rbdma_log *log, u64 offset)
{
	struct rb_node *node = log->by_offset.rb_node;
	struct rbdma_extent *found = NULL;

	while (node) {
		struct rbdma_extent *extent =
			rb_entry(node, struct rbdma_extent, by_offset);

		if (rbdma_extent_end(extent) > offset) {
			found = extent;
			node = node->rb_left;
		} else {
			node = node->rb_right;
		}
	}
	return found;
}

bool rbdma_log_overlaps(const struct rbdma_log *log, u64 offset, u32 length)
{
	const struct rbdma_extent *extent = rbdma_log_from(log, offset);

	return extent && extent->offset < offset + length;
}

static bool rbdma_extent_surrounds(const struct rbdma_extent *extent, u64 start,
				   u64 end)
{
	return extent->offset < start && rbdma_extent_end(extent) > end;
}

bool rbdma_log_would_split(const struct rbdma_log *log, u64 offset, u32 length)
{
	const struct rbdma_extent *extent = rbdma_log_from(log, offset);

	return extent &&
	       rbdma_extent_surrounds(extent, offset, offset + length);
}

static bool rbdma_extent_before(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct rbdma_extent, by_offset)->offset <
	       rb_entry(b, struct rbdma_extent, by_offset)->offset;
}

static void rbdma_log_link(struct rbdma_log *log, struct rbdma_extent *extent,
			   struct list_head *after)
{
	rb_add(&extent->by_offset, &log->by_offset, rbdma_extent_before);
	list_add(&extent->by_age, after);
	log->bytes += extent->length;
}

static void rbdma_log_kill(struct rbdma_log *log, struct rbdma_extent *extent,
			   struct list_head *dead)
{
	rb_erase(&extent->by_offset, &log->by_offset);
	list_move(&extent->by_age, dead);
	log->bytes -= extent->length;
	if (extent->copy && --extent->copy->users)
		extent->copy = NULL;
}

static void rbdma_extent_start_at(struct rbdma_extent *extent, u64 start)
{
	u32 cut = start - extent->offset;

	extent->offset += cut;
	extent->skip += cut;
	extent->length -= cut;
}

/*
 * Removes a range from the log. If the range lies strictly inside one extent,
 * that is split, and *@spare is used up for the second piece. The caller can
 * ask rbdma_log_would_split() in advance: the answer turns from false to true
 * only if an extent that overlaps the range is appended.
 */
void rbdma_log_trim(struct rbdma_log *log, u64 offset, u32 length,
		    struct rbdma_extent **spare, struct list_head *dead)
{
	const u64 end = offset + length;
	struct rbdma_extent *extent, *tail;

	while ((extent = rbdma_log_from(log, offset)) && extent->offset < end) {
		tail = NULL;
		if (rbdma_extent_surrounds(extent, offset, end)) {
			tail = *spare;
			*spare = NULL;
			*tail = *extent;
			rbdma_extent_start_at(tail, end);
			if (tail->copy)
				tail->copy->users++;
		}

		if (extent->offset < offset) {
			log->bytes -= rbdma_extent_end(extent) - offset;
			extent->length = offset - extent->offset;
		} else if (rbdma_extent_end(extent) > end) {
			log->bytes -= end - extent->offset;
			rbdma_extent_start_at(extent, end);
		} else {
			rbdma_log_kill(log, extent, dead);
		}
		if (tail)
			rbdma_log_link(log, tail, &extent->by_age);
	}
}

/*
 * Adds an extent. The caller has trimmed its range from the log, and has given
 * it a higher sequence than any other.
 */
void rbdma_log_append(struct rbdma_log *log, struct rbdma_extent *extent)
{
	rbdma_log_link(log, extent, log->by_age.prev);
}

/* Whether the log still has anything that was acknowledged up to @sequence. */
bool rbdma_log_holds(const struct rbdma_log *log, u64 sequence)
{
	return !list_empty(&log->by_age) &&
	       list_first_entry(&log->by_age, struct rbdma_extent, by_age)
			       ->sequence <= sequence;
}

/*
 * Removes the extents that were acknowledged up to @sequence, oldest first, but
 * no more than @count of them.
 */
void rbdma_log_expire(struct rbdma_log *log, u64 sequence, unsigned int count,
		      struct list_head *dead)
{
	struct rbdma_extent *extent, *next;

	list_for_each_entry_safe(extent, next, &log->by_age, by_age) {
		if (extent->sequence > sequence || !count--)
			break;
		rbdma_log_kill(log, extent, dead);
	}
}
