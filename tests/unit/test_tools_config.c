// SPDX-License-Identifier: GPL-2.0
/* server.conf and host.conf: reading them as people save them, and editing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail

#include "lib/access.c"
#include "lib/address.c"
#include "lib/error.c"
#include "lib/file.c"
#include "lib/host_config.c"
#include "lib/ini.c"
#include "lib/ini_edit.c"
#include "lib/server_config.c"
#include "lib/token.c"
#include "lib/util.c"
#include "lib/value.c"

#define ID_1 "11111111-1111-4111-8111-111111111111"
#define ID_2 "22222222-2222-4222-8222-22222222abcd"
#define SERVER "[server]\nid = " ID_1 "\n"
#define EXPORT_A "[export a]\nid = " ID_2 "\ndevice = /dev/a\n"

static int parse_server(struct server_config *config, const char *text)
{
	return ini_parse(&config->ini, "s.conf", text) ?:
		       server_config_parse(config);
}

static int parse_host(struct host_config *config, const char *text)
{
	return ini_parse(&config->ini, "h.conf", text) ?:
		       host_config_parse(config);
}

static void assert_text(const struct ini *ini, const char *expected)
{
	char *text __autofree = ini_text(ini);

	assert_string_equal(text, expected);
}

static void assert_refused(const char *text, const char *message)
{
	DECLARE_SERVER_CONFIG(config);

	assert_int_equal(parse_server(&config, text), -EBADMSG);
	assert_string_equal(error_text(), message);
}

static void test_untidy_file_reads_as_a_clean_one(void **state)
{
	DECLARE_SERVER_CONFIG(clean);
	DECLARE_SERVER_CONFIG(untidy);

	assert_int_equal(
		parse_server(&clean, SERVER
			     "[host h]\n" EXPORT_A
			     "allow = h:ro\nread-only = yes\ncache = detect\n"),
		0);
	assert_int_equal(
		parse_server(
			&untidy,
			"; ours\r\n  [ Server ]  # here\r\n\tID=" ID_1 "\r\n"
			"[HOST h]\r\n\r\n[Export \"a\"];x\r\n"
			"id = 22222222-2222-4222-8222-22222222ABCD\r\n"
			"  Device  =  \"/dev/a\"  ; fast\r\nallow=h:RO,\r\n"
			"Read_Only = True \r\ncache = DETECT"),
		0);
	assert_true(export_equal(config_export(&clean, "a"),
				 config_export(&untidy, "a")));
}

static void test_mistakes_are_named_by_line(void **state)
{
	assert_refused("[rbdma]\nformat = 2\n",
		       "s.conf:2: this rbdma reads format 1, not '2'");
	assert_refused("id = 1\n", "s.conf:1: 'id' is outside any section");
	assert_refused("[exprot a]\n", "s.conf:1: unknown section 'exprot'");
	assert_refused("\n[host a\n",
		       "s.conf:2: a section heading must end with ']'");
	assert_refused("[host a]\n", "s.conf:1: [server] has no id");
	assert_refused(SERVER "lisen = x\n", "s.conf:3: unknown key 'lisen'");
	assert_refused(SERVER "listen = nas\n",
		       "s.conf:3: 'nas' is not an IP address");
	assert_refused(SERVER "[host ../a]\n",
		       "s.conf:3: '../a' is not a valid name");
	assert_refused(SERVER EXPORT_A EXPORT_A,
		       "s.conf:6: this repeats line 3");
	assert_refused(SERVER EXPORT_A "device = /b\n",
		       "s.conf:6: this repeats line 5");
	assert_refused(SERVER EXPORT_A "allow = x\n",
		       "s.conf:6: there is no [host x]");
	assert_refused(SERVER EXPORT_A "shared = maybe\n",
		       "s.conf:6: 'maybe' is neither yes nor no");
	assert_refused(SERVER "[export a]\ndevice = /a\n",
		       "s.conf:3: this export has no id");
	assert_refused(SERVER EXPORT_A "[export b]\ndevice = /b\nid = " ID_2,
		       "s.conf:8: export a has the same id");
}

static void test_limits_are_read(void **state)
{
	DECLARE_SERVER_CONFIG(limited);
	DECLARE_SERVER_CONFIG(lifted);
	DECLARE_SERVER_CONFIG(plain);

	assert_int_equal(parse_server(&limited, SERVER EXPORT_A
				      "iops = 500\nbandwidth = 5g\n"),
			 0);
	assert_int_equal(parse_server(&lifted, SERVER EXPORT_A
				      "iops = None\nbandwidth = 0\n"),
			 0);
	assert_int_equal(parse_server(&plain, SERVER EXPORT_A), 0);
	assert_int_equal(limited.export->iops, 500);
	assert_int_equal(limited.export->bandwidth, 5ULL << 30);
	assert_true(export_equal(lifted.export, plain.export));
	assert_false(export_equal(limited.export, plain.export));
}

static void test_bandwidth_is_written_exactly(void **state)
{
	static const char *const texts[] = { "none",  "1",	    "1025",
					     "1K",    "1536K",	    "200M",
					     "4096G", "8589934591G" };
	uint64_t bandwidth = 0;

	for (size_t i = 0; i < sizeof(texts) / sizeof(*texts); i++) {
		assert_int_equal(bandwidth_parse(texts[i], &bandwidth), 0);
		assert_string_equal(bandwidth_text(bandwidth).s, texts[i]);
	}
}

static void test_bad_limits_are_refused(void **state)
{
	static const char *const texts[] = { "",
					     "M",
					     "-1",
					     "+1",
					     "1.5M",
					     "1 M",
					     "1MB",
					     "1T",
					     "0x10",
					     "8589934592G",
					     "99999999999999999999" };
	uint64_t bandwidth;
	uint32_t iops;

	for (size_t i = 0; i < sizeof(texts) / sizeof(*texts); i++) {
		assert_int_equal(bandwidth_parse(texts[i], &bandwidth),
				 -EINVAL);
		assert_int_equal(iops_parse(texts[i], &iops), -EINVAL);
	}
	assert_int_equal(iops_parse("4294967296", &iops), -EINVAL);
	assert_refused(SERVER EXPORT_A "bandwidth = fast\n",
		       "s.conf:6: bandwidth 'fast' is not a rate");
}

static void test_groups_resolve_to_hosts(void **state)
{
	char *text __autofree = NULL;
	DECLARE_SERVER_CONFIG(config);

	assert_int_equal(parse_server(&config, SERVER
				      "[host both]\ngroups = r, w\n"
				      "[host named]\ngroups = w\n"
				      "[host reader]\ngroups = r\n"
				      "[host other]\ngroups = x\n" EXPORT_A
				      "allow = @r:ro, @w, named:ro, @empty\n"),
			 0);
	text = access_text(&config_export(&config, "a")->hosts);
	assert_string_equal(text, "both, named:ro, reader:ro");
}

static void test_edits_keep_comments_and_line_ends(void **state)
{
	DECLARE_INI(ini);
	int a;

	assert_int_equal(
		ini_parse(
			&ini, "f",
			"# top\r\n[export a]\r\n  Cache = detect  # why\r\n"
			"shared = no\r\n\r\n# about b\r\n[export b]\r\nx = 1\r\n\r\n# end\r\n"),
		0);
	a = ini_section(&ini, "export", "a");
	ini_set(&ini, a, "cache", "replay");
	ini_set(&ini, a, "device", "/dev/a #1");
	ini_set_option(&ini, a, "shared", "no", "no");
	ini_set_option(&ini, a, "read-only", "no", "no");
	ini_remove_section(&ini, "export", "b");
	assert_text(
		&ini,
		"# top\r\n[export a]\r\n  Cache = replay  # why\r\n"
		"shared = no\r\ndevice = \"/dev/a #1\"\r\n\r\n# about b\r\n\r\n# end\r\n");
	assert_string_equal(ini.line[ini_find_key(&ini, a, "device")].value,
			    "/dev/a #1");
}

static void test_adding_and_removing_leaves_no_trace(void **state)
{
	DECLARE_INI(ini);

	assert_int_equal(ini_parse(&ini, "f", ""), 0);
	ini_section(&ini, "host", "a");
	ini_set(&ini, ini_section(&ini, "host", "b"), "groups", "g");
	ini_remove_section(&ini, "host", "b");
	assert_text(&ini, "[rbdma]\nformat = 1\n\n[host a]\n");
}

static void test_paths_are_edited_in_place(void **state)
{
	struct path added = { .priority = 2 };
	DECLARE_HOST_CONFIG(config);
	struct server server;
	DECLARE_INI(ini);

	assert_int_equal(parse_host(&config,
				    "[server nas]\n"
				    "path = 192.0.2.9 , 192.0.2.1  # card\n"
				    "path = 192.0.2.2 Priority=1  # slow\n"
				    "path = 192.0.2.3\n"),
			 0);
	server = *config_server(&config, "nas");
	assert_int_equal(server.path[1].priority, 1);
	server.path[1].priority = 0;
	server.path_count--;
	assert_int_equal(path_parse("2001:db8::1", &added), 0);
	assert_int_equal(server_set_path(&server, &added), 0);
	ini_copy(&ini, &config.ini);
	server_write(&ini, &server);
	assert_text(&ini, "[server nas]\n"
			  "path = 192.0.2.9 , 192.0.2.1  # card\n"
			  "path = 192.0.2.2:7471  # slow\n"
			  "path = [2001:db8::1]:7471 priority 2\n");
}

static void test_map_needs_its_server(void **state)
{
	DECLARE_HOST_CONFIG(config);

	assert_int_equal(parse_host(&config, "[server a]\n[map b/vm]\n"),
			 -EBADMSG);
	assert_string_equal(error_text(), "h.conf:2: there is no [server b]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_untidy_file_reads_as_a_clean_one),
		cmocka_unit_test(test_mistakes_are_named_by_line),
		cmocka_unit_test(test_limits_are_read),
		cmocka_unit_test(test_bandwidth_is_written_exactly),
		cmocka_unit_test(test_bad_limits_are_refused),
		cmocka_unit_test(test_groups_resolve_to_hosts),
		cmocka_unit_test(test_edits_keep_comments_and_line_ends),
		cmocka_unit_test(test_adding_and_removing_leaves_no_trace),
		cmocka_unit_test(test_paths_are_edited_in_place),
		cmocka_unit_test(test_map_needs_its_server),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
