// SPDX-License-Identifier: GPL-2.0
/*
 * Loads each input as a writer record twice: as it is, and with the right
 * checksum appended, so that the fuzzer gets past the checksum.
 */
#include <netlink/genl/genl.h>

#include "harness.h"
#include "lib/config/record.h"

static const struct id export = { { 1 } };

static char *path_of_record(void)
{
	return format("%s/records/%s", state_dir, id_text(&export).s);
}

/* Checks that a record survives its encoding as netlink attributes. */
static void check_sent(const struct record *record)
{
	struct nl_msg *msg = must(nlmsg_alloc());
	DECLARE_REPLIES(replies);
	struct record again;

	expect(genlmsg_put(msg, 0, 0, 0, 0, 0, 0, 0));
	record_put(msg, record);
	replies_add(&replies, nlmsg_hdr(msg));
	nlmsg_free(msg);
	record_get(replies.item, RBDMA_A_RECORD, &again);
	expect(same(record, &again, sizeof(again)));
}

static void check(const char *data, size_t size)
{
	char *path __autofree = path_of_record();
	char *before __autofree = NULL;
	char *after __autofree = NULL;
	struct record record;
	int err;

	put_file(path, data, size);
	err = record_load(&export, &record);
	if (err) {
		expect(err == -EBADMSG && starts_with(error_text(), path));
		return;
	}
	expect(record.count <= RBDMA_MAX_WRITERS);
	check_sent(&record);
	/*
	 * Storing the record has to give the same file. That shows that no part
	 * of the file was ignored or misread.
	 */
	expect(!file_read(path, &before) && !file_remove(path));
	expect(!record_store(&export, &record) && !file_read(path, &after));
	expect(streq(before, after));
}

void fuzz_one(const char *data, size_t size)
{
	char *records __autofree = format("%s/records", state_dir);
	char *text __autofree = must(strndup(data, size));

	expect(!dir_make(records));
	check(data, size);
	append(&text, "crc32 %08x\n", checksum(text, strlen(text)));
	check(text, strlen(text));
}

static void seed_record(int count, int name_length)
{
	char *path __autofree = path_of_record();
	char *text __autofree = NULL;
	struct record record = { .epoch = 9, .count = count };

	for (int i = 0; i < count; i++) {
		memset(record.writer[i].host, 'a' + i, name_length);
		record.writer[i].role = i == 1 ? RBDMA_ROLE_SUCCESSOR :
						 RBDMA_ROLE_HOLDER;
	}
	expect(!record_store(&export, &record) && !file_read(path, &text));
	seed(text, strlen(text) - strlen("crc32 12345678\n"));
}

void fuzz_seeds(void)
{
	seed_record(0, 0);
	seed_record(1, RBDMA_NAME_SIZE - 1);
	seed_record(2, 4);
	seed_record(RBDMA_MAX_WRITERS, 1);
}
