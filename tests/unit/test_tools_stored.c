// SPDX-License-Identifier: GPL-2.0
/* The files of format 1, which every release has to open whole. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail

#include "lib/base/file.h"
#include "lib/config/host_config.h"
#include "lib/config/keys.h"
#include "lib/config/record.h"
#include "lib/config/server_config.h"
#include "lib/config/token.h"

#define SERVER_ID "7d1f0c52-93b1-4c0e-8a55-0f6f2b7c9e14"
#define VM100_ID "c2a4e6b8-1357-4f9a-b2d4-6e8f0a1c3e57"
#define SHARED_ID "0b9e3f1a-2468-4c5d-9e7f-1a2b3c4d5e6f"
#define ISOS_ID "5f5f5f5f-0000-4000-8000-000000000001"

/* Frees @text. */
static void assert_says(char *text, const char *expected)
{
	assert_string_equal(text, expected);
	free(text);
}

static void assert_key(const struct key *key, int first)
{
	for (int i = 0; i < RBDMA_KEY_SIZE; i++)
		assert_int_equal(key->bytes[i], first + i);
}

/* Frees @line. */
static void add_line(char **text, char *line)
{
	append(text, "%s\n", line);
	free(line);
}

static char *describe_host(const struct host *host)
{
	char *groups __autofree = words_join(&host->groups, " ");

	return format("%s <%s>", host->name, groups ?: "");
}

static char *describe_export(const struct export_config *e)
{
	char *hosts __autofree = access_text(&e->hosts);

	return format(
		"%s %s <%s> <%s> <%s> cache %u block %u iops %u rate %ju ro %d shared %d stopped %d",
		e->name, id_text(&e->id).s, e->device, e->identity, hosts,
		e->cache, e->block_size, e->iops, (uintmax_t)e->bandwidth,
		e->read_only, e->shared, e->stopped);
}

static void test_server_conf(void **state)
{
	DECLARE_SERVER_CONFIG(config);
	char *text = NULL;

	assert_int_equal(server_config_load(&config), 0);
	assert_string_equal(id_text(&config.id).s, SERVER_ID);
	for (size_t i = 0; i < config.listener_count; i++)
		add_line(&text, listener_line(&config.listener[i]));
	for (size_t i = 0; i < config.host_count; i++)
		add_line(&text, describe_host(&config.host[i]));
	for (size_t i = 0; i < config.export_count; i++)
		add_line(&text, describe_export(&config.export[i]));
	assert_says(
		text,
		"192.0.2.1:7471\n"
		"192.0.2.17:7472 soft roce\n"
		"[2001:db8:1::1]:7473 soft iwarp\n"
		"pve1 <cluster all>\n"
		"pve2 <cluster>\n"
		"backup <>\n"
		"vm100 " VM100_ID
		" </dev/zvol/flash/vm100> <zvol:9203817465520391187> <pve1, pve2, backup:ro> cache 2 block 4096 iops 5000 rate 209715200 ro 0 shared 0 stopped 0\n"
		"Shared_lvm-1.0 " SHARED_ID
		" </dev/mapper/a #1> <> <pve1, pve2> cache 1 block 0 iops 0 rate 0 ro 0 shared 1 stopped 0\n"
		"isos " ISOS_ID
		" </dev/mapper/isos> <> <pve1> cache 0 block 0 iops 0 rate 0 ro 1 shared 0 stopped 1\n");
}

static void test_host_conf(void **state)
{
	DECLARE_HOST_CONFIG(config);
	char *text = NULL;

	assert_int_equal(host_config_load(&config), 0);
	for (size_t i = 0; i < config.server_count; i++) {
		const struct server *server = &config.server[i];

		append(&text, "%s tos %u own paths %d\n", server->name,
		       server->tos, server->own_paths);
		for (size_t n = 0; n < server->path_count; n++)
			add_line(&text, path_line(&server->path[n]));
	}
	for (size_t i = 0; i < config.map_count; i++) {
		const struct map *map = &config.map[i];

		append(&text, "%s ro %d host-use %d fail-after %u\n",
		       disk_name_text(&map->name).s, map->read_only,
		       map->host_use, map->fail_after);
	}
	assert_says(text, "nas tos 106 own paths 1\n"
			  "192.0.2.1:7471\n"
			  "192.0.2.18,192.0.2.17:7472 priority 1 soft roce\n"
			  "[2001:db8:1::1]:7473 priority 2\n"
			  "later tos 0 own paths 0\n"
			  "spare tos 0 own paths 1\n"
			  "nas/vm100 ro 0 host-use 1 fail-after 600\n"
			  "nas/isos ro 1 host-use 0 fail-after 0\n");
}

static void test_keys(void **state)
{
	struct key key = {};

	assert_int_equal(host_key_load("pve1", KEY_PRESENT, &key), 0);
	assert_key(&key, 0);
	assert_int_equal(host_key_load("pve1", KEY_OLD, &key), 0);
	assert_key(&key, 0x20);
}

/* Older hosts read the tokens of a newer server, so the text is pinned too. */
static void test_tokens(void **state)
{
	char *path __autofree = server_token_path("nas");
	char *text __autofree = NULL;
	struct token token = {};

	assert_int_equal(server_token_load("nas", &token), 0);
	assert_string_equal(token.host, "pve1");
	assert_string_equal(id_text(&token.server_id).s, SERVER_ID);
	assert_key(&token.key, 0);
	assert_int_equal(token.endpoint_count, 2);
	assert_string_equal(endpoint_text(&token.endpoint[0]).s,
			    "192.0.2.1:7471");
	assert_string_equal(endpoint_text(&token.endpoint[1]).s,
			    "[2001:db8:1::1]:7473");
	assert_int_equal(file_read_word(path, &text), 0);
	assert_says(token_text(&token), text);

	assert_int_equal(server_token_load("spare", &token), 0);
	assert_key(&token.key, 0x80);
	assert_int_equal(token.endpoint_count, 0);
	assert_int_equal(server_token_load("later", &token), 0);
	assert_key(&token.key, 0xa0);
	assert_int_equal(token.endpoint_count, 1);
}

static char *describe_record(const char *export)
{
	struct record record = {};
	struct id id;
	char *text;

	assert_int_equal(id_parse(export, &id) ?: record_load(&id, &record), 0);
	text = format("%ju", (uintmax_t)record.epoch);
	for (int i = 0; i < record.count; i++)
		append(&text, ", %s role %u %jx %jx", record.writer[i].host,
		       record.writer[i].role,
		       (uintmax_t)record.writer[i].instance,
		       (uintmax_t)record.writer[i].map_id);
	return text;
}

static void test_records(void **state)
{
	assert_says(
		describe_record(VM100_ID),
		"41, pve2 role 1 123456789abcdef fedcba9876543211, pve1 role 2 3 5");
	assert_says(
		describe_record(SHARED_ID),
		"5000000000, pve1 role 1 3 7, pve2 role 1 123456789abcdef 9");
	assert_says(describe_record(ISOS_ID), "2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_server_conf),
		cmocka_unit_test(test_host_conf),
		cmocka_unit_test(test_keys),
		cmocka_unit_test(test_tokens),
		cmocka_unit_test(test_records),
	};

	dirs_set("../interfaces/v1/stored");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
