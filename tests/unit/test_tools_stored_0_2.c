// SPDX-License-Identifier: GPL-2.0
/* What release 0.2.0 has stored, which every later release has to open whole. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>

#include <cmocka.h>
#undef fail

/* A file in memory stands in for a sealed device, and has no direct I/O. */
#undef O_DIRECT
#define O_DIRECT 0
#include "lib/reconcile/seal.c"

#include "lib/config/host_config.h"
#include "lib/config/keys.h"
#include "lib/config/state.h"
#include "lib/config/state_dir.h"
#include "lib/config/term.h"
#include "lib/config/token.h"
#include "lib/reconcile/contents.h"
#include "lib/volume/index.h"
#include "lib/volume/property.h"
#include "lib/volume/scratch.h"
#include "lib/volume/zstream.h"

#define STORED "../interfaces/0.2.0/stored"
#define COMMITS_ID "9a393d74-888f-48ba-9718-0c56c628d3cd"
#define LOST_ID "87781ee8-7267-4cca-b62a-9460e826dba2"
#define SCRATCH_ID "7c0b030a-5cb2-41e9-ba23-a5e684f0d5e6"
#define DB_ID "b8ec8e54-a655-4aed-8f78-cb8cf9dad8f6"
#define LUN_ID "cfc3d9b2-6181-4af4-97f9-dd1d4f28a004"

/* Frees @text. */
static void assert_says(char *text, const char *expected)
{
	assert_string_equal(text, expected);
	free(text);
}

/* Frees @line. */
static void add_line(char **text, char *line)
{
	append(text, "%s\n", line);
	free(line);
}

static struct id id_of(const char *text)
{
	struct id id;

	assert_int_equal(id_parse(text, &id), 0);
	return id;
}

static char *describe_pool(const struct pool *pool)
{
	char *hosts __autofree = access_text(&pool->hosts);
	char *text = format("%s %s <%s> <%s>", pool->name, pool->dataset,
			    pool->thin_pool ?: "", hosts);

	for (int i = 0; i < VOLUME_OPTIONS; i++)
		if (volume_option(&pool->defaults, i))
			append(&text, " %s=%s", volume_option_keys[i],
			       volume_option(&pool->defaults, i));
	return text;
}

static char *describe_export(const struct export_config *e)
{
	return format("%s %s volume %d stopped %d unsafe %d size %ju", e->name,
		      e->device, e->volume, e->stopped, e->unsafe_sync,
		      (uintmax_t)e->exact_size);
}

static void test_server_conf(void **state)
{
	DECLARE_SERVER_CONFIG(config);
	char *text = NULL;

	assert_int_equal(state_dir_read(&config, STORED), 0);
	for (size_t i = 0; i < config_all_listeners(&config); i++)
		add_line(&text, listener_line(&config.listener[i]));
	for (size_t i = 0; i < config.pool_count; i++)
		add_line(&text, describe_pool(&config.pool[i]));
	for (size_t i = 0; i < config.export_count; i++)
		add_line(&text, describe_export(&config.export[i]));
	assert_says(
		text,
		"192.0.2.1:7471\n"
		"tcp://192.0.2.17:7472\n"
		"tcp-plain://192.0.2.17:7473\n"
		"tcp://192.0.2.33:7472\n"
		"192.0.2.14:7471 soft roce on nas2\n"
		"tcp://192.0.2.30:7472 on nas2\n"
		"flash tank/flash <> <pve1, pve2:ro> provisioning=thin volblocksize=65536 compression=zstd block-size=4096 shared=yes iops=900 bandwidth=100M\n"
		"raid /dev/raid-0 <thin> <pve1, pve2:ro>\n"
		"commits /dev/zvol/tank/commits volume 0 stopped 0 unsafe 0 size 0\n"
		"lost /dev/zvol/tank/lost volume 0 stopped 0 unsafe 0 size 0\n"
		"scratch /dev/zvol/tank/scratch volume 0 stopped 2 unsafe 1 size 0\n"
		"db /dev/zvol/tank/flash/db volume 1 stopped 0 unsafe 0 size 16781312\n"
		"view /dev/zvol/tank/flash/view volume 1 stopped 1 unsafe 0 size 8392704\n"
		"lun /dev/raid-0/lun volume 1 stopped 2 unsafe 0 size 0\n"
		"lvview /dev/raid-0/lvview volume 1 stopped 2 unsafe 0 size 0\n");
}

static void test_server_conf_of_a_gateway(void **state)
{
	DECLARE_SERVER_CONFIG(config);

	assert_int_equal(ini_load(&config.ini, STORED "/gateway.conf"), 0);
	assert_int_equal(server_config_parse(&config), 0);
	assert_says(describe_pool(config_pool(&config, "ceph")),
		    "ceph rbd://vms <> <pve1>");
	assert_string_equal(config_export(&config, "data")->device,
			    "rbd://vms/tenant/data");
}

/* A checksum that differed would make each volume count as changed. */
static void test_volume_index(void **state)
{
	DECLARE_SERVER_CONFIG(config);
	struct volume *volume;
	DECLARE_INDEX(index);
	char *text = NULL;

	assert_int_equal(server_config_load(&config), 0);
	index_read(&index, &config);
	for_each_volume(volume, &index) {
		assert_false(volume_unsaved(volume));
		append(&text, "%s %ju in %ju\n", volume->dataset,
		       (uintmax_t)volume->guid, (uintmax_t)volume->parent);
	}
	assert_says(
		text,
		"tank/flash/db 8838211094650419845 in 13005861192078444649\n"
		"tank/flash/view 6952683277333056401 in 13005861192078444649\n"
		"/dev/raid-0/lun 1608313895230300568 in 17568114407488141864\n"
		"/dev/raid-0/lvview 17066098150819937586 in 17568114407488141864\n");
	assert_int_equal(index.unread.count, 0);
}

static void test_host_conf(void **state)
{
	DECLARE_HOST_CONFIG(config);
	char *text = NULL;

	assert_int_equal(host_config_load(&config), 0);
	for (size_t i = 0; i < config.server[0].path_count; i++)
		add_line(&text, path_line(&config.server[0].path[i]));
	assert_says(text,
		    "192.0.2.1:7471\n"
		    "tcp://192.0.2.17:7472\n"
		    "192.0.2.14:7471 on nas2\n"
		    "tcp://192.0.2.30:7472 on nas2\n"
		    "192.0.2.18,tcp-plain://192.0.2.17:7473 priority 1\n");
}

/* Older hosts read the tokens of a newer server, so the text is pinned too. */
static void test_token(void **state)
{
	char *path __autofree = server_token_path("nas");
	char *stored __autofree = NULL;
	struct token token = {};
	char *text = NULL;

	assert_int_equal(server_token_load("nas", &token), 0);
	for (size_t i = 0; i < token.endpoint_count; i++)
		append(&text, "%s <%s>\n", endpoint_text(&token.endpoint[i]).s,
		       token.machine[i].name);
	assert_says(text, "192.0.2.1:7471 <>\n"
			  "192.0.2.14:7471 <nas2>\n"
			  "tcp://192.0.2.17:7472 <>\n"
			  "tcp://192.0.2.33:7472 <>\n"
			  "tcp://192.0.2.30:7472 <nas2>\n");
	assert_int_equal(file_read_word(path, &stored), 0);
	assert_says(token_text(&token), stored);
}

static void test_term(void **state)
{
	DECLARE_TERM(term);

	assert_int_equal(term_load(&term, STORED), 0);
	assert_int_equal(term.number, 1798776125001);
	assert_string_equal(
		term.identity,
		"file:34:1798776122.951065832:zfs:7450416806571189379");
	assert_string_equal(term.dataset, "tank/rbdma");
}

static void test_lost_record_and_last_writers(void **state)
{
	struct id lost = id_of(LOST_ID), commits = id_of(COMMITS_ID);
	struct record record = {};

	assert_int_equal(record_load(&lost, &record), 0);
	assert_true(record.lost);
	assert_int_equal(record.epoch, 1798776122714);
	assert_int_equal(record.known_epoch, 1798776106836);
	assert_int_equal(record.fenced_count, 1);
	assert_string_equal(record.fenced[0], "pve2");
	assert_int_equal(record_load_copy(&lost, &record), 0);
	assert_true(record.lost);

	assert_int_equal(record_load_copy(&commits, &record), 0);
	assert_false(record.lost);
	assert_int_equal(record.epoch, 1798776107042);
	assert_int_equal(record.count, 1);
	assert_string_equal(record.writer[0].host, "pve1");
	assert_int_equal(record.writer[0].map_id, 0xd4c121f04548b307);
}

static char *describe_contents(const char *export)
{
	struct id id = id_of(export);
	DECLARE_CONTENTS(contents);

	assert_int_equal(contents_load(&contents, &id), 0);
	return format("%s tag %u txg %ju risk %d unsettled %d",
		      contents.identity, contents.tag, (uintmax_t)contents.txg,
		      contents.at_risk, contents_unsettled(&id));
}

/* A file NAME.commits or NAME.seal settles the contents. */
static void test_contents(void **state)
{
	assert_says(
		describe_contents(DB_ID),
		"zvol:8838211094650419845 tag 11886063 txg 44 risk 0 unsettled 1");
	assert_says(
		describe_contents(COMMITS_ID),
		"zvol:15380335741261207891 tag 0 txg 13 risk 0 unsettled 0");
	assert_says(
		describe_contents(LUN_ID),
		"dm:LVM-LNXZLVRfipfMbfYHCAODSWjuOobhZqwwCxojOZnKH453ZP3vWgskUjklgLSMHSbV tag 0 txg 0 risk 0 unsettled 0");
}

static void test_seal(void **state)
{
	int fd __autoclose = memfd_create("device", 0);
	struct device device = { .fd = fd };
	struct id id = id_of(SCRATCH_ID);

	assert_int_equal(ftruncate(fd, 8 << 20), 0);
	assert_false(seal_shows_writes(&id, &device));
	assert_int_equal(pwrite(fd, "x", 1, 7 << 20), 1);
	assert_true(seal_shows_writes(&id, &device));
}

#define ACCESS \
	"allow=@cluster, pve2:ro; read-only=yes; shared=yes; unsafe-sync=yes"
#define TUNING \
	"cache=detect; block-size=4096; iops=5000; bandwidth=200M; exact-size=16781312"

/* Another machine with an older release may import the pool. */
static void test_export_property(void **state)
{
	const char *text = "guid=8838211094650419845; id=" DB_ID "; " ACCESS
			   "; " TUNING;
	char *settings __autofree = NULL;
	struct property property;
	DECLARE_SETTINGS(export);

	assert_int_equal(property_parse(&property, text), 0);
	assert_int_equal(settings_parse(&export, property.settings), 0);
	assert_true(export.read_only && export.shared && export.unsafe_sync);
	assert_int_equal(export.cache, RBDMA_CACHE_DETECT);
	assert_int_equal(export.bandwidth, 200 << 20);
	settings = settings_text(&export);
	assert_says(property_text(property.guid, &property.id, settings), text);
}

static void assert_trailer(const char *text, uint32_t block_size, uint64_t size)
{
	struct export_config export = { .block_size = 512, .exact_size = 512 };

	assert_int_equal(zstream_parse_trailer(&export, text, strlen(text)), 0);
	assert_int_equal(export.block_size, block_size);
	assert_int_equal(export.exact_size, size);
	assert_says(zstream_trailer(&export, true), text);
}

static void test_trailer_of_a_stream(void **state)
{
	assert_trailer("rbdma-volume block-size=4096 exact-size=8392704\n",
		       4096, 8392704);
	assert_trailer("rbdma-volume block-size=auto exact-size=0\n", 0, 0);
}

/* A later release has to finish or undo the transfer that an upgrade cut short. */
static void test_names_of_an_unfinished_transfer(void **state)
{
	assert_string_equal(TRANSFER_MARK, "rbdma:transfer");
	assert_string_equal(COPY_SUFFIX, ":rbdma-copy");
	assert_string_equal(MOVE_SUFFIX, ":rbdma-move");
	assert_string_equal(MOVED_SUFFIX, ":rbdma-moved");
	assert_string_equal(SCRATCH_SNAPSHOT, "rbdma-transfer-");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_server_conf),
		cmocka_unit_test(test_server_conf_of_a_gateway),
		cmocka_unit_test(test_volume_index),
		cmocka_unit_test(test_host_conf),
		cmocka_unit_test(test_token),
		cmocka_unit_test(test_term),
		cmocka_unit_test(test_lost_record_and_last_writers),
		cmocka_unit_test(test_contents),
		cmocka_unit_test(test_seal),
		cmocka_unit_test(test_export_property),
		cmocka_unit_test(test_trailer_of_a_stream),
		cmocka_unit_test(test_names_of_an_unfinished_transfer),
	};

	dirs_set(STORED);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
