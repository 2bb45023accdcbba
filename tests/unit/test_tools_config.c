// SPDX-License-Identifier: GPL-2.0
/* server.conf and host.conf: reading them as people save them, and editing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#include <cmocka.h>
#undef fail

#include "lib/base/file.h"
#include "lib/config/host_config.c"
#include "lib/config/ini.h"
#include "lib/config/server_config.h"
#include "lib/config/token.h"

#define ID_1 "11111111-1111-4111-8111-111111111111"
#define ID_2 "22222222-2222-4222-8222-22222222abcd"
#define SERVER "[server]\nid = " ID_1 "\n"
#define NAS "[server nas]\n"
#define EXPORT_A "[export a]\nid = " ID_2 "\ndevice = /dev/a\n"

static bool export_equal(const struct export_config *a,
			 const struct export_config *b)
{
	return id_equal(&a->id, &b->id) && streq(a->device, b->device) &&
	       access_equal(&a->hosts, &b->hosts) && a->stopped == b->stopped &&
	       export_settings_equal(a, b);
}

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
	char *text = ini_text(ini);

	assert_string_equal(text, expected);
	free(text);
}

static void assert_refused(const char *text, const char *message)
{
	DECLARE_SERVER_CONFIG(config);

	assert_int_equal(parse_server(&config, text), -EBADMSG);
	assert_string_equal(error_text(), message);
}

static void assert_host_refused(const char *text, const char *message)
{
	DECLARE_HOST_CONFIG(config);

	assert_int_equal(parse_host(&config, text), -EBADMSG);
	assert_string_equal(error_text(), message);
}

static void assert_path(const struct path *path, const char *expected)
{
	char *text __autofree = path_line(path);

	assert_string_equal(text, expected);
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
					     "1,5M",
					     "1.5",
					     "1Mb",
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

static void assert_replaced(const char *line, const char *value,
			    const char *expected)
{
	DECLARE_INI(ini);

	assert_true(ini_can_hold(value));
	assert_int_equal(ini_parse(&ini, "f", line), 0);
	ini_replace(&ini, 0, value);
	assert_string_equal(ini.line->text, expected);
	assert_string_equal(ini.line->value, value);
}

static void test_values_read_back_as_they_were_set(void **state)
{
	assert_replaced("k = [::1]#why", "::2", "k = ::2 #why");
	assert_replaced("k = v", "/dev/a ", "k = \"/dev/a \"");
	assert_replaced("k = v", " a", "k = \" a\"");
	assert_replaced("k = v", "'a'", "k = \"'a'\"");
	assert_false(ini_can_hold("/dev/a" NO_BREAK_SPACE "b"));
	assert_false(ini_can_hold("/dev/a\nshared = yes"));
	assert_false(ini_can_hold("/dev/\"a"));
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

static void test_soft_listeners_are_read(void **state)
{
	static const char *const expected[] = {
		"192.0.2.1:7471",
		"192.0.2.2:7471 soft roce",
		"[2001:db8::1]:9 soft iwarp",
		"192.0.2.3:7471 soft roce",
		"192.0.2.4:7471 soft iwarp",
		"0.0.0.0:9",
	};
	DECLARE_SERVER_CONFIG(config);

	assert_int_equal(
		parse_server(&config, SERVER
			     "listen = 192.0.2.1\n"
			     "listen = 192.0.2.2 soft roce\n"
			     "LISTEN=[2001:db8::1]:9\tSoft = iWARP ; x\r\n"
			     "listen = \"192.0.2.3 soft=rxe\"\n"
			     "listen = 192.0.2.4 soft SIW\n"
			     "listen = 0.0.0.0:9 soft none\n"),
		0);
	assert_int_equal(config.listener_count, 6);
	for (size_t i = 0; i < 6; i++) {
		char *text __autofree = listener_line(&config.listener[i]);

		assert_string_equal(text, expected[i]);
	}
}

static void assert_own_listeners(const char *second, const char *expected)
{
	char *text __autofree = format(SERVER
				       "listen = 192.0.2.1\n"
				       "listen = 192.0.2.2 ON %s\n"
				       "listen = 192.0.2.3 on third.invalid\n"
				       "listen = 0.0.0.0:9\n",
				       second);
	char *own __autofree = NULL;
	DECLARE_SERVER_CONFIG(config);

	assert_int_equal(parse_server(&config, text), 0);
	assert_int_equal(config.remote_count, 2);
	for (size_t i = 0; i < config.listener_count; i++)
		append(&own, "%s ",
		       endpoint_text(&config.listener[i].endpoint).s);
	assert_string_equal(own, expected);
}

static void
test_machine_has_its_named_listeners_or_else_the_unnamed(void **state)
{
	char *here __autofree = format("%s.invalid", this_machine().name);

	assert_own_listeners("not-this-one", "192.0.2.1:7471 0.0.0.0:9 ");
	assert_own_listeners(here, "192.0.2.2:7471 0.0.0.0:9 ");
	assert_refused(SERVER "listen = :: on nas2\n",
		       "s.conf:3: a wildcard address is on every machine");
	assert_refused(
		SERVER "listen = 192.0.2.1 on 192.0.2.1\n",
		"s.conf:3: '192.0.2.1' is not the host name of a machine");
}

static void test_bad_listeners_are_named_by_line(void **state)
{
	assert_refused(SERVER "listen = 192.0.2.1 soft ib\n",
		       "s.conf:3: soft 'ib' is not roce, iwarp or none");
	assert_refused(
		SERVER "listen = :: soft roce\n",
		"s.conf:3: soft RDMA needs the address of one interface");
	assert_refused(SERVER
		       "listen = 192.0.2.1 soft roce\nlisten = 192.0.2.1\n",
		       "s.conf:4: 192.0.2.1 is listed twice");
	assert_refused(SERVER "tos = 106\n", "s.conf:3: unknown key 'tos'");
}

/* From a real file, since the byte order mark goes when that is read. */
static void assert_sample_host(const char *text)
{
	char *path __autofree = NULL;
	char dir[] = "/tmp/rbdma-config-XXXXXX";
	DECLARE_HOST_CONFIG(config);
	int err;

	assert_non_null(mkdtemp(dir));
	dirs_set(dir);
	path = host_config_path();
	err = file_write(path, text, 0644) ?: host_config_load(&config);
	unlink(path);
	rmdir(dir);
	dirs_set("/nonexistent");
	assert_int_equal(err, 0);

	assert_int_equal(config.server_count, 3);
	assert_int_equal(config.map_count, 1);
	/* clang-tidy does not know that a failed assertion ends the test. */
	if (!config.server || !config.map)
		abort();
	assert_string_equal(config.server[0].name, "nas");
	assert_int_equal(config.server[0].tos, 106);
	assert_int_equal(config.server[0].path_count, 2);
	assert_path(&config.server[0].path[0], "192.0.2.1:7471");
	assert_path(&config.server[0].path[1],
		    "198.51.100.2,198.51.100.1:7471 priority 1 soft roce");
	assert_false(config.server[1].own_paths);
	assert_int_equal(config.server[1].tos, 0);
	assert_true(config.server[2].own_paths);
	assert_int_equal(config.server[2].path_count, 0);
	assert_string_equal(disk_name_text(&config.map->name).s, "nas/data");
	assert_true(config.map->host_use);
	assert_int_equal(config.map->fail_after, 60);
}

static void test_host_file_reads_as_people_save_it(void **state)
{
	assert_sample_host(
		"[server nas]\ntos = 106\npath = 192.0.2.1\n"
		"path = 198.51.100.2,198.51.100.1 priority 1 soft roce\n"
		"[server tank]\n[server old]\npath = none\n"
		"[map nas/data]\nhost-use = yes\nfail-after = 60\n");
	assert_sample_host(
		"\xef\xbb\xbf[ SERVER  nas ] ; fast\r\n"
		"\tToS\xc2\xa0=\xc2\xa0\"106\"  # DSCP 26\r\n"
		"Path=192.0.2.1:7471 SOFT none \r\n\r\n"
		"PATH = 198.51.100.2 , 198.51.100.1\tSoft=RoCE Priority = 1\r\n"
		"[Server tank]\r\n# path = 192.0.2.7\r\n"
		"[server old]\r\n  path = None ; for now\r\n"
		"[Map nas/data]\r\nHost_Use = On\r\nFAIL-AFTER=60");
}

static void test_host_mistakes_are_named_by_line(void **state)
{
	assert_host_refused(
		NAS "tos = 256\n",
		"h.conf:2: '256' is not a whole number from 0 to 255");
	assert_host_refused(
		NAS "\r\n# x\r\ntos = 0x1ff\r\n",
		"h.conf:4: '0x1ff' is not a whole number from 0 to 255");
	assert_host_refused(NAS "tos = 1\nTOS = 2\n",
			    "h.conf:3: this repeats line 2");
	assert_host_refused(NAS "soft = roce\n",
			    "h.conf:2: unknown key 'soft'");
	assert_host_refused(NAS "path = 192.0.2.1 soft yes\n",
			    "h.conf:2: soft 'yes' is not roce, iwarp or none");
	assert_host_refused(
		NAS "path = 192.0.2.1 priority -1\n",
		"h.conf:2: '-1' is not a whole number from 0 to 4294967295");
	assert_host_refused(NAS "path =\n",
			    "h.conf:2: '' is not an IP address");
	assert_host_refused(NAS
			    "path = 192.0.2.1\npath = 192.0.2.1 soft roce\n",
			    "h.conf:3: 192.0.2.1:7471 is listed twice");
	assert_host_refused("[server]\n", "h.conf:1: '' is not a valid name");
}

static void test_only_a_pathless_server_follows_its_token(void **state)
{
	struct token token = { .endpoint_count = 2 };
	DECLARE_HOST_CONFIG(config);

	assert_int_equal(endpoint_parse("192.0.2.1", &token.endpoint[0]), 0);
	assert_int_equal(endpoint_parse("192.0.2.2", &token.endpoint[1]), 0);
	assert_int_equal(parse_host(&config,
				    NAS "tos = 255\n"
					"[server own]\npath = 192.0.2.9\n"
					"[server off]\npath = none\n"),
			 0);
	for (size_t i = 0; i < config.server_count; i++)
		server_fill_paths(&config.server[i], &token);
	assert_int_equal(config.server[0].path_count, 2);
	assert_path(&config.server[0].path[1], "192.0.2.2:7471");
	assert_int_equal(config.server[1].path_count, 1);
	assert_path(&config.server[1].path[0], "192.0.2.9:7471");
	assert_int_equal(config.server[2].path_count, 0);
}

static void assert_written(const char *before, const struct server *server,
			   const char *after)
{
	DECLARE_INI(ini);

	assert_int_equal(ini_parse(&ini, "f", before), 0);
	server_write(&ini, server);
	assert_text(&ini, after);
}

static void test_server_settings_are_written_in_place(void **state)
{
	struct server server = { .name = "nas", .path_count = 1, .tos = 106 };

	/* The token's addresses stay out of a file that a cluster may share. */
	assert_int_equal(path_parse("192.0.2.1", server.path), 0);
	assert_written(NAS, &server, NAS "tos = 106\n");
	server.tos = 0;
	assert_written(NAS, &server, NAS);
	assert_written(NAS "ToS = 106 # x\n", &server, NAS "ToS = 0 # x\n");

	server.own_paths = true;
	assert_written(NAS "path = none\n", &server,
		       NAS "path = 192.0.2.1:7471\n");
	server.path->soft = SOFT_IWARP;
	assert_written(NAS "path = 192.0.2.1 # x\n", &server,
		       NAS "path = 192.0.2.1:7471 soft iwarp # x\n");
	assert_written(NAS "path = 192.0.2.1 Soft=siw\n", &server,
		       NAS "path = 192.0.2.1 Soft=siw\n");

	/* With no line at all, it would follow its token. */
	server.path_count = 0;
	assert_written(NAS "path = 192.0.2.1\n", &server, NAS "path = none\n");
	assert_written(NAS "path = none\n", &server, NAS "path = none\n");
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
		cmocka_unit_test(test_values_read_back_as_they_were_set),
		cmocka_unit_test(test_adding_and_removing_leaves_no_trace),
		cmocka_unit_test(test_paths_are_edited_in_place),
		cmocka_unit_test(test_map_needs_its_server),
		cmocka_unit_test(test_soft_listeners_are_read),
		cmocka_unit_test(
			test_machine_has_its_named_listeners_or_else_the_unnamed),
		cmocka_unit_test(test_bad_listeners_are_named_by_line),
		cmocka_unit_test(test_host_file_reads_as_people_save_it),
		cmocka_unit_test(test_host_mistakes_are_named_by_line),
		cmocka_unit_test(test_only_a_pathless_server_follows_its_token),
		cmocka_unit_test(test_server_settings_are_written_in_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
