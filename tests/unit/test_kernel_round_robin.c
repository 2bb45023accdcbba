// SPDX-License-Identifier: GPL-2.0
/* The round robin that shares a queue's bandwidth between disks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "transport/round_robin.c"

#define KIB 1024

struct entry {
	struct list_head link;
	u32 disk, bytes, number;
};

static struct rbdma_rr rr;
static struct entry entries[4096];
static u32 nr_entries;

static int setup(void **state)
{
	rbdma_rr_init(&rr);
	nr_entries = 0;
	return 0;
}

static void add(u32 disk, u32 bytes, u32 count)
{
	for (; count; count--) {
		struct entry *entry = &entries[nr_entries];

		entry->disk = disk;
		entry->bytes = bytes;
		entry->number = nr_entries++;
		rbdma_rr_add(&rr, &entry->link, disk);
	}
}

static const struct entry *take(void)
{
	const struct entry *entry = (void *)rbdma_rr_next(&rr);

	assert_non_null(entry);
	rbdma_rr_take(&rr, entry->bytes);
	return entry;
}

static void one_disk_keeps_its_order(void **state)
{
	add(7, 1024 * KIB, 3);
	add(7, 512, 100);
	for (u32 i = 0; i < nr_entries; i++)
		assert_int_equal(take()->number, i);
	assert_true(rbdma_rr_empty(&rr));
	assert_null(rbdma_rr_next(&rr));
}

static void bytes_are_even_whatever_the_size_and_depth(void **state)
{
	u32 bytes[3] = {};

	add(0, 1024 * KIB, 1000);
	add(1, 128 * KIB, 100);
	add(2, 4 * KIB, 2500);
	while (bytes[2] < 8192 * KIB) {
		const struct entry *entry = take();

		bytes[entry->disk] += entry->bytes;
	}
	assert_in_range(bytes[0], 8192 * KIB, (8192 + 1024) * KIB);
	assert_in_range(bytes[1], 8192 * KIB, (8192 + 128) * KIB);
}

static void new_disk_waits_for_one_turn_of_a_busy_one(void **state)
{
	add(0, 1024 * KIB, 1000);
	take();
	add(1, 4 * KIB, 1);
	assert_int_equal(take()->disk, 0);
	assert_int_equal(take()->disk, 1);
}

static void disks_that_share_a_flow_are_all_served(void **state)
{
	add(1, 64 * KIB, 5);
	add(1 + RBDMA_FLOWS, 0, 5);
	add(UINT32_MAX, 4 * KIB, 5);
	for (u32 i = 0; i < nr_entries; i++)
		take();
	assert_true(rbdma_rr_empty(&rr));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(one_disk_keeps_its_order, setup),
		cmocka_unit_test_setup(
			bytes_are_even_whatever_the_size_and_depth, setup),
		cmocka_unit_test_setup(
			new_disk_waits_for_one_turn_of_a_busy_one, setup),
		cmocka_unit_test_setup(disks_that_share_a_flow_are_all_served,
				       setup),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
