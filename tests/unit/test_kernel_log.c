// SPDX-License-Identifier: GPL-2.0
/* The extent log, by examples and against an array of bytes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include <string.h>

#include "client/log.c"
#include "draw.h"

#define SPACE 96
#define WRITES 4000
#define BATCH 3
/* Beyond 32 bits, to catch an offset that is cut short. */
#define BASE ((1ULL << 40) - SPACE / 2)

static struct rbdma_log unflushed;
static u64 sequence;

/* By sequence. A copy is NULL for zeroes, and once it is freed. */
static struct {
	struct rbdma_copy *copy;
	u32 offset;
	bool has_data;
} writes[WRITES + 1];

/* For each byte, the write that the log must hold there, or 0. */
static u64 model[SPACE];

/* Returns how many extents it has freed. */
static unsigned int bury(struct list_head *dead)
{
	struct rbdma_extent *extent, *next;
	unsigned int count = 0;

	list_for_each_entry_safe(extent, next, dead, by_age) {
		if (extent->copy) {
			assert_ptr_equal(extent->copy,
					 writes[extent->sequence].copy);
			assert_int_equal(extent->copy->users, 0);
			writes[extent->sequence].copy = NULL;
			test_free(extent->copy);
		}
		test_free(extent);
		count++;
	}
	return count;
}

/* Checks the extents in order of age, and that each is in the tree. */
static void check_extents(u64 *held, unsigned int *users)
{
	struct rbdma_extent *extent, *next;
	u64 last = 0, bytes = 0;

	list_for_each_entry_safe(extent, next, &unflushed.by_age, by_age) {
		u64 n = extent->sequence, start = extent->offset - BASE;

		assert_in_range(n, last, sequence);
		assert_in_range(extent->length, 1, SPACE - start);
		assert_ptr_equal(extent->copy, writes[n].copy);
		assert_int_equal(!!extent->copy, writes[n].has_data);
		assert_int_equal(extent->skip, start - writes[n].offset);
		for (u64 at = start; at < start + extent->length; at++) {
			assert_int_equal(held[at], 0);
			assert_ptr_equal(rbdma_log_from(&unflushed, BASE + at),
					 extent);
			held[at] = n;
		}
		users[n]++;
		bytes += extent->length;
		last = n;
	}
	assert_int_equal(unflushed.bytes, bytes);
}

static void check(void)
{
	unsigned int users[WRITES + 1] = {};
	struct rbdma_extent *ahead = NULL;
	u64 held[SPACE] = {};

	check_extents(held, users);
	assert_memory_equal(held, model, sizeof(model));
	for (u64 n = 1; n <= sequence; n++) {
		if (writes[n].copy) {
			assert_int_not_equal(users[n], 0);
			assert_int_equal(writes[n].copy->users, users[n]);
		}
	}
	for (int at = SPACE - 1; at >= 0; at--) {
		struct rbdma_extent *found =
			rbdma_log_from(&unflushed, BASE + at);

		if (model[at])
			ahead = found;
		assert_ptr_equal(found, ahead);
	}
}

/* A pointer, since clang-tidy cannot see that a trim splits only once. */
static typeof(rbdma_log_trim) *log_trim = rbdma_log_trim;

/* Returns whether that split an extent. */
static bool trim(u32 offset, u32 length)
{
	u32 end = offset + length;
	bool overlaps = false, splits = offset && end < SPACE && model[end] &&
					model[offset - 1] == model[end];
	struct rbdma_extent *spare = test_malloc(sizeof(*spare));
	struct list_head dead;

	for (u32 at = offset; at < end; at++) {
		overlaps = overlaps || model[at];
		splits = splits && model[at] == model[end];
		model[at] = 0;
	}
	assert_int_equal(rbdma_log_overlaps(&unflushed, BASE + offset, length),
			 overlaps);
	assert_int_equal(rbdma_log_would_split(&unflushed, BASE + offset,
					       length),
			 splits);

	INIT_LIST_HEAD(&dead);
	log_trim(&unflushed, BASE + offset, length, &spare, &dead);
	assert_int_equal(!spare, splits);
	test_free(spare);
	bury(&dead);
	check();
	return splits;
}

static bool acknowledge(u32 offset, u32 length, bool has_data)
{
	struct rbdma_extent *extent = test_calloc(1, sizeof(*extent));
	bool split = trim(offset, length);

	if (has_data) {
		extent->copy = test_calloc(1, sizeof(*extent->copy));
		extent->copy->users = 1;
	}
	extent->offset = BASE + offset;
	extent->length = length;
	extent->sequence = ++sequence;
	writes[sequence].offset = offset;
	writes[sequence].copy = extent->copy;
	writes[sequence].has_data = has_data;
	for (u32 at = offset; at < offset + length; at++)
		model[at] = sequence;
	rbdma_log_append(&unflushed, extent);
	check();
	return split;
}

static void flush(u64 covered)
{
	struct list_head dead;

	for (int at = 0; at < SPACE; at++)
		if (model[at] <= covered)
			model[at] = 0;
	while (rbdma_log_holds(&unflushed, covered)) {
		INIT_LIST_HEAD(&dead);
		rbdma_log_expire(&unflushed, covered, BATCH, &dead);
		assert_in_range(bury(&dead), 1, BATCH);
	}
	INIT_LIST_HEAD(&dead);
	rbdma_log_expire(&unflushed, covered, BATCH, &dead);
	assert_int_equal(bury(&dead), 0);
	check();
}

/* cmocka fails a test that leaves an extent or a copy unfreed. */
static void finish(void)
{
	flush(UINT64_MAX);
	assert_null(unflushed.by_offset.rb_node);
}

static void begin(void)
{
	rbdma_log_init(&unflushed);
	memset(model, 0, sizeof(model));
	sequence = 0;
}

static void assert_extent(u32 offset, u32 length, u32 skip, u64 n)
{
	struct rbdma_extent none = {};
	struct rbdma_extent *extent =
		rbdma_log_from(&unflushed, BASE + offset) ?: &none;

	assert_int_equal(extent->offset, BASE + offset);
	assert_int_equal(extent->length, length);
	assert_int_equal(extent->skip, skip);
	assert_int_equal(extent->sequence, n);
}

static void test_neighbours_are_left_alone(void **state)
{
	begin();
	acknowledge(10, 10, true);
	acknowledge(20, 10, true);
	acknowledge(0, 10, false);
	assert_extent(0, 10, 0, 3);
	assert_extent(10, 10, 0, 1);
	assert_extent(20, 10, 0, 2);
	finish();
}

static void test_write_cuts_a_tail_a_whole_and_a_head(void **state)
{
	begin();
	acknowledge(0, 10, true);
	acknowledge(10, 10, true);
	acknowledge(20, 10, true);
	acknowledge(7, 15, true);
	assert_extent(0, 7, 0, 1);
	assert_extent(7, 15, 0, 4);
	assert_extent(22, 8, 2, 3);
	assert_null(writes[2].copy);
	finish();
}

static void test_pieces_share_a_copy_until_the_last_goes(void **state)
{
	begin();
	acknowledge(0, 50, true);
	assert_true(trim(10, 10));
	assert_true(trim(30, 10));
	assert_extent(0, 10, 0, 1);
	assert_extent(20, 10, 20, 1);
	assert_extent(40, 10, 40, 1);
	trim(0, 30);
	assert_non_null(writes[1].copy);
	trim(40, 10);
	assert_null(writes[1].copy);
	finish();
}

static void test_flush_takes_old_pieces_and_keeps_newer_writes(void **state)
{
	begin();
	acknowledge(0, 30, true);
	acknowledge(50, 10, true);
	acknowledge(10, 10, false);
	flush(1);
	assert_extent(10, 10, 0, 3);
	assert_extent(50, 10, 0, 2);
	assert_int_equal(unflushed.bytes, 20);
	finish();
}

static void test_random_histories(void **state)
{
	for (u64 first = 1; first <= 4; first++) {
		unsigned int splits = 0;
		u64 seed = first;

		begin();
		while (sequence < WRITES) {
			u32 length =
				1 + draw(&seed, draw(&seed, 4) ? 8 : SPACE);
			u32 offset = draw(&seed, SPACE - length + 1);
			u32 kind = draw(&seed, 16), back = draw(&seed, 20);

			if (!kind)
				flush(sequence > back ? sequence - back : 0);
			else if (kind < 4)
				splits += trim(offset, length);
			else
				splits += acknowledge(offset, length, kind > 6);
		}
		assert_true(splits > WRITES / 10);
		finish();
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_neighbours_are_left_alone),
		cmocka_unit_test(test_write_cuts_a_tail_a_whole_and_a_head),
		cmocka_unit_test(test_pieces_share_a_copy_until_the_last_goes),
		cmocka_unit_test(
			test_flush_takes_old_pieces_and_keeps_newer_writes),
		cmocka_unit_test(test_random_histories),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
