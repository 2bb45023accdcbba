// SPDX-License-Identifier: GPL-2.0
/* What fits in one registration, also with page sizes that the lab lacks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static unsigned int page_size;
#define PAGE_SIZE page_size

#include "transport/rdma/mr_limits.h"

#define KIB 1024UL
#define MIB (1024 * KIB)

#define ANY_SIZE (~0xfffULL)
#define E810_SIZES (4 * KIB | 2 * MIB | 1024 * MIB)

static void expect(u64 sizes, u32 card_pages, struct rbdma_region_limits wanted)
{
	struct rbdma_region_limits limits;

	assert_true(rbdma_mr_limits_init(&limits, sizes, card_pages));
	assert_memory_equal(&limits, &wanted, sizeof(limits));
}

static void small_pages_are_one_segment_each(void **state)
{
	page_size = 4 * KIB;
	expect(ANY_SIZE, 511,
	       (struct rbdma_region_limits){ 4 * KIB, 256, 256, MIB });
	expect(ANY_SIZE, 32,
	       (struct rbdma_region_limits){ 4 * KIB, 32, 32, 128 * KIB });
}

static void large_pages_leave_room_for_an_unaligned_start(void **state)
{
	page_size = 64 * KIB;
	expect(ANY_SIZE, 511,
	       (struct rbdma_region_limits){ 4 * KIB, 257, 256, MIB });
	expect(E810_SIZES, 262144,
	       (struct rbdma_region_limits){ 4 * KIB, 257, 256, MIB });
	expect(ANY_SIZE, 32,
	       (struct rbdma_region_limits){ 4 * KIB, 32, 31, 124 * KIB });
}

static void a_device_without_small_pages_uses_the_kernels(void **state)
{
	page_size = 64 * KIB;
	expect(64 * KIB, 256,
	       (struct rbdma_region_limits){ 64 * KIB, 256, 256, MIB });
}

static void a_card_has_to_register_one_of_the_kernels_pages(void **state)
{
	struct rbdma_region_limits limits;

	page_size = 64 * KIB;
	assert_false(rbdma_mr_limits_init(&limits, 2 * MIB, 256));
	assert_false(rbdma_mr_limits_init(&limits, ANY_SIZE, 16));
	assert_true(rbdma_mr_limits_init(&limits, ANY_SIZE, 17));
	page_size = 4 * KIB;
	assert_false(rbdma_mr_limits_init(&limits, ANY_SIZE, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(small_pages_are_one_segment_each),
		cmocka_unit_test(large_pages_leave_room_for_an_unaligned_start),
		cmocka_unit_test(a_device_without_small_pages_uses_the_kernels),
		cmocka_unit_test(
			a_card_has_to_register_one_of_the_kernels_pages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
