// SPDX-License-Identifier: GPL-2.0
/* Values as people write them mean what they think, or are refused. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail

#include "lib/base/address.h"
#include "lib/base/spelling.h"
#include "lib/base/value.h"

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define REFUSED UINT64_MAX

#define assert_parses(type, text, expected, parse, ...)            \
	do {                                                       \
		type value = 0;                                    \
		int err = parse(text, ##__VA_ARGS__, &value);      \
		assert_int_equal(err ? REFUSED : value, expected); \
	} while (0)

#define assert_size(text, n) assert_parses(uint64_t, text, n, size_parse)
#define assert_rate(text, n) assert_parses(uint64_t, text, n, bandwidth_parse)
#define assert_iops(text, n) assert_parses(uint32_t, text, n, iops_parse)
#define assert_block(text, n) assert_parses(uint32_t, text, n, block_size_parse)
#define assert_cache(text, n) assert_parses(uint32_t, text, n, cache_parse)
#define assert_tos(text, n) assert_parses(uint32_t, text, n, tos_parse)
#define assert_time(text, n) \
	assert_parses(uint32_t, text, n, seconds_parse, 7200)

static void test_sizes(void **state)
{
	assert_size("1G", GIB);
	assert_size("1GB", GIB);
	assert_size("1GiB", GIB);
	assert_size("1Gi", GIB);
	assert_size("1 gb", GIB);
	assert_size("1.5G", 1536 * MIB);
	assert_size("0.1K", 103);
	assert_size("4096B", 4096);
	assert_size("1024T", 1024 * (1024 * GIB));
	assert_size("1024.1T", REFUSED);
	assert_size("99999999999999999999999K", REFUSED);
	assert_size("0G", REFUSED);
	assert_size("1,5G", REFUSED);
	assert_size("1.000", REFUSED);
	assert_size("1.G", REFUSED);
	assert_size("1e3", REFUSED);
	assert_size("1iB", REFUSED);
	assert_size("-1G", REFUSED);
	assert_size("G", REFUSED);
}

static void test_limits(void **state)
{
	assert_rate("200MB/s", 200 * MIB);
	assert_rate("1.5G", 1536 * MIB);
	assert_rate("unlimited", 0);
	assert_rate("10Gb", REFUSED);
	assert_rate("10Gbit/s", REFUSED);
	assert_rate("200M/h", REFUSED);
	assert_iops("10k", 10000);
	assert_iops("1.1K", 1100);
	assert_iops("5.000", REFUSED);
	assert_iops("5,000", REFUSED);
	assert_iops("4294968k", REFUSED);
}

static void test_settings(void **state)
{
	assert_block("4k", 4096);
	assert_block("4 KiB", 4096);
	assert_block("512B", 512);
	assert_block("3k", REFUSED);
	assert_block("16k", REFUSED);
	assert_cache("writethrough", RBDMA_CACHE_WRITE_THROUGH);
	assert_cache("Write_Through", RBDMA_CACHE_WRITE_THROUGH);
	assert_cache("writeback", REFUSED);
	assert_cache("none", REFUSED);
	assert_tos("0x68", 104);
	assert_tos("068", 68);
	assert_tos("0x100", REFUSED);
	assert_tos("0x", REFUSED);
}

static void test_times(void **state)
{
	assert_time("90", 90);
	assert_time("30s", 30);
	assert_time("5 min", 300);
	assert_time("1.5h", 5400);
	assert_time("3h", REFUSED);
	assert_time("0.5", REFUSED);
	assert_time("500ms", REFUSED);
}

static void assert_path(const char *text, const char *expected)
{
	struct path path = {};

	assert_string_equal(path_parse(text, &path) ? error_text() :
						      path_text(&path).s,
			    expected);
}

static void test_prefix_lengths(void **state)
{
	assert_path("192.0.2.1/24", "192.0.2.1:7471");
	assert_path("192.0.2.2/24,192.0.2.1/24:9", "192.0.2.2,192.0.2.1:9");
	assert_path("2001:db8::1/64", "[2001:db8::1]:7471");
	assert_path("192.0.2.0/31", "192.0.2.0:7471");
	assert_path("192.0.2.16/28",
		    "192.0.2.16/28 is a network, not an address");
	assert_path("2001:db8::/64",
		    "2001:db8::/64 is a network, not an address");
	assert_path("192.0.2.1/33",
		    "the prefix length of 192.0.2.1/33 is not from 0 to 32");
}

static void test_ids(void **state)
{
	struct id id, other;

	assert_int_equal(id_parse("7D1F0C5293B14C0E8A550F6F2B7C9E14", &id), 0);
	assert_string_equal(id_text(&id).s,
			    "7d1f0c52-93b1-4c0e-8a55-0f6f2b7c9e14");
	assert_int_equal(id_parse("7d1f0c52-93b1-4c0e-8a55", &id), -EINVAL);

	id_draw(&id);
	assert_int_equal(id_parse(id_text(&id).s, &other), 0);
	assert_true(id_equal(&id, &other));
	id_draw(&other);
	assert_false(id_equal(&id, &other));
}

static void test_spelling(void **state)
{
	DECLARE_WORDS(known);

	words_split(&known, "nas a vm100 vm101 cluster", " ");
	assert_string_equal(spelling_closest("nsa", &known), "nas");
	assert_string_equal(spelling_closest("VM101", &known), "vm101");
	assert_string_equal(spelling_closest("clsuters", &known), "cluster");
	assert_null(spelling_closest("b", &known));
	assert_null(spelling_closest("backup", &known));
	assert_null(spelling_closest("", &known));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_sizes),
		cmocka_unit_test(test_limits),
		cmocka_unit_test(test_settings),
		cmocka_unit_test(test_times),
		cmocka_unit_test(test_prefix_lengths),
		cmocka_unit_test(test_ids),
		cmocka_unit_test(test_spelling),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
