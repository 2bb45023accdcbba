// SPDX-License-Identifier: GPL-2.0
/* Which objects a change is about, and when an edit by hand drops one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail

#include "lib/reconcile/scope.h"

#define DECLARE_STORED(name, conf, volumes) \
	struct stored name __cleanup(stored_free) = parse(conf, volumes)

static struct stored parse(const char *conf, const char *volumes)
{
	struct stored stored = {};

	assert_int_equal(ini_parse(&stored.conf, "conf", conf), 0);
	assert_int_equal(ini_parse(&stored.volumes, "volumes", volumes), 0);
	return stored;
}

static void stored_free(struct stored *stored)
{
	ini_free(&stored->conf);
	ini_free(&stored->volumes);
}

static void scope_has_the_sections_that_differ(void **state)
{
	struct scope scope __cleanup(scope_free) = {};

	DECLARE_STORED(old,
		       "[export same]\niops = 1\n[export set]\niops = 1\n"
		       "[host gone]\n[export moved]\niops = 1\n"
		       "[export both]\niops = 1\n",
		       "[export both]\niops = 1\n");
	DECLARE_STORED(
		next,
		"[export same]\n# a note\nIOPS=1\n[export set]\niops = 2\n"
		"[host new]\n[export both]\niops = 1\n",
		"[export moved]\niops = 1\n[export both]\niops = 2\n");
	scope_add_changed(&scope, &old, &next);
	assert_int_equal(scope.count, 4);
	assert_true(scope_has(&scope, "export", "set"));
	assert_true(scope_has(&scope, "export", "both"));
	assert_true(scope_has(&scope, "host", "gone"));
	assert_true(scope_has(&scope, "host", "new"));
}

static void edit_drops_only_its_own_section(void **state)
{
	struct scope scope __cleanup(scope_free) = {};

	DECLARE_STORED(stored, "[export a]\niops = 1\n[export b]\niops = 1\n",
		       "");
	DECLARE_STORED(
		edited,
		"[export a]\niops = 1\n[export b]\niops = 2\n[host back]\n",
		"");
	scope_add(&scope, "export", "a");
	scope_add(&scope, "export", "b");
	scope_add(&scope, "host", "back");
	scope_add(&scope, "host", "gone");
	scope_take_digests(&scope, &stored);
	scope_drop_overtaken(&scope, &edited);
	assert_int_equal(scope.count, 2);
	assert_true(scope_has(&scope, "export", "a"));
	assert_true(scope_has(&scope, "host", "gone"));
}

static void edit_of_a_group_ends_the_force(void **state)
{
	struct scope scope __cleanup(scope_free) = { .force = true };
	DECLARE_STORED(stored, "[host a]\ngroups = g\n[export x]\n", "");
	DECLARE_STORED(other, "[host a]\ngroups = g\n[export x]\n[pool p]", "");
	DECLARE_STORED(edited, "[host a]\n[export x]\n", "");

	scope_add(&scope, "export", "x");
	scope_take_digests(&scope, &stored);
	scope_drop_overtaken(&scope, &other);
	assert_true(scope.force);
	scope_drop_overtaken(&scope, &edited);
	assert_false(scope.force);
	assert_true(scope_has(&scope, "export", "x"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(scope_has_the_sections_that_differ),
		cmocka_unit_test(edit_drops_only_its_own_section),
		cmocka_unit_test(edit_of_a_group_ends_the_force),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
