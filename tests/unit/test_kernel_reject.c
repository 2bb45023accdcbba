// SPDX-License-Identifier: GPL-2.0
/* The reason that comes with a rejected connect. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "proto/reject.c"

static char text[RBDMA_REJECT_TEXT_SIZE];

static void a_reason_has_these_bytes(void **state)
{
	static const char bytes[148] = "RDMAout of memory";
	struct rbdma_wire_reject wire;

	memset(&wire, 0xff, sizeof(wire));
	rbdma_reject_encode(&wire, "out of memory");
	assert_int_equal(sizeof(wire), sizeof(bytes));
	assert_memory_equal(&wire, bytes, sizeof(bytes));
	assert_true(rbdma_reject_decode(text, bytes, sizeof(bytes)));
	assert_string_equal(text, "out of memory");
}

static void other_private_data_is_no_reason(void **state)
{
	static const char zeroes[148], empty[148] = "RDMA";
	static const char foreign[148] = "NVMEbusy", cut[147] = "RDMAbusy";

	assert_false(rbdma_reject_decode(text, NULL, 0));
	assert_false(rbdma_reject_decode(text, zeroes, sizeof(zeroes)));
	assert_false(rbdma_reject_decode(text, empty, sizeof(empty)));
	assert_false(rbdma_reject_decode(text, foreign, sizeof(foreign)));
	assert_false(rbdma_reject_decode(text, cut, sizeof(cut)));
}

static void a_reason_is_one_printable_line(void **state)
{
	char bytes[255] = "RDMAa\nb\033[2J\377";

	assert_true(rbdma_reject_decode(text, bytes, sizeof(bytes)));
	assert_string_equal(text, "a?b?[2J?");

	memset(bytes + 4, 'x', sizeof(bytes) - 4);
	assert_true(rbdma_reject_decode(text, bytes, sizeof(bytes)));
	assert_int_equal(strlen(text), RBDMA_REJECT_TEXT_SIZE - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reason_has_these_bytes),
		cmocka_unit_test(other_private_data_is_no_reason),
		cmocka_unit_test(a_reason_is_one_printable_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
