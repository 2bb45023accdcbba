// SPDX-License-Identifier: GPL-2.0
/* Running the system's programs. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail

#include "lib/base/program.h"

/* rbdmad blocks SIGTERM, which systemd also sends to its children. */
static void test_blocked_signals_are_not_inherited(void **state)
{
	char *line __autofree = NULL;
	sigset_t blocked, old;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGTERM);
	sigprocmask(SIG_BLOCK, &blocked, &old);
	line = program_line(ARGV("grep", "SigBlk", "/proc/self/status"));
	sigprocmask(SIG_SETMASK, &old, NULL);
	assert_string_equal(line ?: "", "SigBlk:\t0000000000000000");
}

static void test_timeout_ends_a_program(void **state)
{
	DECLARE_PROGRAM(program);

	program.timeout_ms = 1;
	assert_int_equal(program_run(&program, ARGV("sleep", "60")), -EAGAIN);
}

static void test_long_timeout_does_not_wrap(void **state)
{
	DECLARE_PROGRAM(program);

	program.timeout_ms = 1U << 31;
	assert_int_equal(program_run(&program, ARGV("sleep", "0.1")), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_blocked_signals_are_not_inherited),
		cmocka_unit_test(test_timeout_ends_a_program),
		cmocka_unit_test(test_long_timeout_does_not_wrap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
