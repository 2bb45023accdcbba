// SPDX-License-Identifier: GPL-2.0
/* Writer records, on disk and in netlink messages. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#include <cmocka.h>
#include <netlink/genl/genl.h>
#undef fail

#include "lib/base/file.h"
#include "lib/config/record.c"

static char *dir;
static const struct id export_id = { { 1 } }, other_id = { { 2 } };
static const struct record sample = {
	.epoch = UINT64_MAX - 1,
	.writer = { { "pve1", UINT64_MAX, 1, RBDMA_ROLE_HOLDER },
		    { "pve2", 2, 1ULL << 63, RBDMA_ROLE_SUCCESSOR } },
	.count = 2,
};

static void assert_is_sample(const struct record *record)
{
	assert_int_equal(record->epoch, sample.epoch);
	assert_int_equal(record->count, sample.count);
	for (int i = 0; i < sample.count; i++) {
		assert_string_equal(record->writer[i].host,
				    sample.writer[i].host);
		assert_int_equal(record->writer[i].instance,
				 sample.writer[i].instance);
		assert_int_equal(record->writer[i].map_id,
				 sample.writer[i].map_id);
		assert_int_equal(record->writer[i].role, sample.writer[i].role);
	}
}

static void test_record_comes_back_from_disk(void **state)
{
	struct record record = {};

	assert_int_equal(record_store(&export_id, &sample), 0);
	assert_int_equal(record_load(&export_id, &record), 0);
	assert_is_sample(&record);
	record_remove(&export_id);
	assert_int_equal(record_load(&export_id, &record), -ENOENT);
}

static void test_record_comes_back_from_a_message(void **state)
{
	struct nl_msg *msg = nlmsg_alloc();
	DECLARE_REPLIES(replies);
	struct record record;

	assert_non_null(genlmsg_put(msg, 0, 0, 0, 0, 0, 0, 0));
	record_put(msg, &sample);
	replies_add(&replies, nlmsg_hdr(msg));
	nlmsg_free(msg);
	record_get(replies.item, RBDMA_A_RECORD, &record);
	assert_is_sample(&record);
}

static void test_loss_comes_back_from_disk(void **state)
{
	struct record lost = sample, record = {};

	lost.lost = true;
	lost.known_epoch = 7;
	add_fenced(&lost, "pve3");
	assert_int_equal(record_store(&export_id, &lost), 0);
	assert_int_equal(record_load(&export_id, &record), 0);
	assert_is_sample(&record);
	assert_true(record.lost);
	assert_int_equal(record.known_epoch, 7);
	assert_int_equal(record.fenced_count, 1);
	assert_string_equal(record.fenced[0], "pve3");
}

static void test_only_a_lone_writer_fits_any_sharing(void **state)
{
	struct record record = sample;

	assert_true(record_fits(&record, false));
	assert_false(record_fits(&record, true));
	record.writer[1].role = RBDMA_ROLE_HOLDER;
	assert_false(record_fits(&record, false));
	assert_true(record_fits(&record, true));
	record.count = 1;
	assert_true(record_fits(&record, false));
	assert_true(record_fits(&record, true));
}

static void assert_corrupt(const char *text, size_t length)
{
	char *path __autofree = record_path(&export_id);
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	struct record record;

	assert_int_equal(write(fd, text, length), length);
	close(fd);
	assert_int_equal(record_load(&export_id, &record), -EBADMSG);
}

static void test_any_damage_is_noticed(void **state)
{
	char *text __autofree = record_text(&export_id, &sample);
	char *foreign __autofree = record_text(&other_id, &sample);
	size_t length = strlen(text);

	assert_int_equal(record_store(&export_id, &sample), 0);
	assert_corrupt(foreign, strlen(foreign));
	for (size_t i = 0; i < length; i++) {
		assert_corrupt(text, i);
		text[i] ^= 1;
		assert_corrupt(text, length);
		text[i] ^= 1;
	}
}

static int make_dir(void **state)
{
	dir = format("/tmp/rbdma-record-XXXXXX");
	dirs_set(mkdtemp(dir));
	return !state_dir;
}

static int remove_dir(void **state)
{
	char *records __autofree = format("%s/records", dir);

	record_remove(&export_id);
	return rmdir(records) ?: rmdir(dir);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_record_comes_back_from_disk),
		cmocka_unit_test(test_record_comes_back_from_a_message),
		cmocka_unit_test(test_loss_comes_back_from_disk),
		cmocka_unit_test(test_only_a_lone_writer_fits_any_sharing),
		cmocka_unit_test(test_any_damage_is_noticed),
	};

	return cmocka_run_group_tests(tests, make_dir, remove_dir);
}
