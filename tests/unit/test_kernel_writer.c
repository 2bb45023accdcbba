// SPDX-License-Identifier: GPL-2.0
/* The rules for who may write. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include <linux/kernel.h>

#include "server/writer.c"

#define EPOCH 7
#define RESUME RBDMA_ATTACH_WRITE
#define CLAIM (RESUME | RBDMA_ATTACH_CLAIM)
#define HANDOVER (CLAIM | RBDMA_ATTACH_HANDOVER)
#define TAKEOVER (RESUME | RBDMA_ATTACH_HANDOVER | RBDMA_ATTACH_TAKEOVER)

/*
 * A host's name is one letter. A record is written as its hosts, holders in
 * capitals: "Ab" has the holder a and the successor b.
 */
static enum rbdma_presence presences[26];
static struct rbdma_writers record, next;
static struct rbdma_write_claim claim;

static enum rbdma_presence presence(const struct rbdma_writer *writer)
{
	return presences[writer->host[0] - 'a'];
}

static void host_is(char host, enum rbdma_presence now)
{
	presences[host - 'a'] = now;
}

static struct rbdma_writer map_of(char host)
{
	return (struct rbdma_writer){ { host }, 100 + host, 200 + host, 0 };
}

static void given(const char *text)
{
	record = (struct rbdma_writers){ .epoch = EPOCH };
	for (; *text; text++) {
		struct rbdma_writer who = map_of((char)(*text | 0x20));

		assert_true(rbdma_writers_add(&record, &who,
					      *text < 'a' ?
						      RBDMA_ROLE_HOLDER :
						      RBDMA_ROLE_SUCCESSOR));
	}
	memset(presences, 0, sizeof(presences));
	claim = (struct rbdma_write_claim){ .epoch = EPOCH,
					    .replayed = true,
					    .presence = presence };
}

static const char *text_of(const struct rbdma_writers *writers)
{
	static char text[RBDMA_MAX_WRITERS + 1];

	memset(text, 0, sizeof(text));
	for (unsigned int i = 0; i < writers->count; i++) {
		text[i] = writers->list[i].host[0];
		if (writers->list[i].role == RBDMA_ROLE_HOLDER)
			text[i] ^= 0x20;
	}
	return text;
}

static enum rbdma_status ask_as(struct rbdma_writer who, u32 flags)
{
	enum rbdma_status status;

	claim.who = who;
	claim.flags = flags;
	memset(&next, 0xff, sizeof(next));
	status = rbdma_writers_decide(&record, &claim, &next);
	if (status == RBDMA_WAIT_CHANGE) {
		assert_true(rbdma_writers_valid(&next, claim.shared));
		assert_non_null(rbdma_writers_match(&next, &who));
		assert_true(next.epoch >= record.epoch);
	}
	return status;
}

#define assert_answer(host, flags, status) \
	assert_int_equal(ask_as(map_of(host), flags), status)
#define assert_change(host, flags, text)                       \
	do {                                                   \
		assert_answer(host, flags, RBDMA_WAIT_CHANGE); \
		assert_string_equal(text_of(&next), text);     \
	} while (0)

static void test_claim_of_a_free_export(void **state)
{
	given("");
	assert_change('a', CLAIM, "A");
	assert_change('a', HANDOVER, "A");
}

static void test_claim_lets_a_forgotten_writer_resume_first(void **state)
{
	given("");
	claim.resumes_due = true;
	assert_answer('b', CLAIM, RBDMA_WAIT_LEASE);
	assert_answer('b', HANDOVER, RBDMA_WAIT_LEASE);
	claim.epoch = EPOCH + 1;
	assert_change('a', RESUME, "A");
	assert_true(next.lost);

	given("A");
	claim.resumes_due = true;
	assert_change('b', HANDOVER, "Ab");
}

static void test_claim_must_name_the_epoch(void **state)
{
	const u64 others[] = { 0, EPOCH - 1, EPOCH + 1, UINT64_MAX };

	for (size_t i = 0; i < sizeof(others) / sizeof(*others); i++) {
		given("");
		claim.epoch = others[i];
		assert_answer('a', CLAIM, RBDMA_WAIT_EPOCH);
	}
}

static void test_claim_can_be_repeated(void **state)
{
	given("Ab");
	claim.epoch = EPOCH - 2;
	assert_answer('a', CLAIM, RBDMA_OK);
	assert_answer('b', HANDOVER, RBDMA_OK);
}

static void test_plain_claim_never_replaces_a_holder(void **state)
{
	given("A");
	assert_answer('b', CLAIM, RBDMA_DENIED_BUSY);
	host_is('a', RBDMA_EXPIRED);
	assert_answer('b', CLAIM, RBDMA_DENIED_BUSY);
}

static void test_claim_ends_an_earlier_map_of_its_host(void **state)
{
	struct rbdma_writer again = map_of('a');

	again.map_id++;
	given("A");
	assert_int_equal(ask_as(again, CLAIM), RBDMA_WAIT_CHANGE);
	assert_string_equal(text_of(&next), "A");

	/* The successor of the earlier map comes first. */
	given("Ab");
	assert_int_equal(ask_as(again, CLAIM), RBDMA_DENIED_BUSY);
	assert_int_equal(ask_as(again, HANDOVER), RBDMA_WAIT_CHANGE);
	assert_string_equal(text_of(&next), "Ba");
}

static void test_handover_follows_the_presence_of_the_holder(void **state)
{
	given("A");
	assert_change('b', HANDOVER, "Ab");
	host_is('a', RBDMA_SILENT);
	assert_answer('b', HANDOVER, RBDMA_WAIT_LEASE);
	host_is('a', RBDMA_EXPIRED);
	assert_change('b', HANDOVER, "B");
}

static void test_failover_never_makes_a_successor(void **state)
{
	given("A");
	claim.failover = true;
	assert_answer('b', HANDOVER, RBDMA_DENIED_BUSY);
	host_is('a', RBDMA_SILENT);
	assert_answer('b', HANDOVER, RBDMA_WAIT_LEASE);
	host_is('a', RBDMA_EXPIRED);
	assert_change('b', HANDOVER, "B");
}

static void test_one_successor_at_a_time(void **state)
{
	given("Ab");
	assert_answer('c', HANDOVER, RBDMA_DENIED_HANDOVER);
	host_is('b', RBDMA_SILENT);
	assert_answer('c', HANDOVER, RBDMA_DENIED_HANDOVER);
	host_is('b', RBDMA_EXPIRED);
	assert_change('c', HANDOVER, "Ac");
	host_is('a', RBDMA_EXPIRED);
	assert_change('c', HANDOVER, "C");
}

static void test_successor_takes_over_only_when_it_asks(void **state)
{
	given("Ab");
	assert_answer('b', RESUME, RBDMA_OK);
	assert_change('b', TAKEOVER, "B");
	given("B");
	assert_answer('b', TAKEOVER, RBDMA_OK);
}

static void test_successor_waits_for_the_replay(void **state)
{
	given("Ab");
	claim.replayed = false;
	assert_answer('a', RESUME, RBDMA_OK);
	assert_answer('b', RESUME, RBDMA_WAIT_REPLAY);
	assert_answer('b', TAKEOVER, RBDMA_WAIT_REPLAY);
	host_is('a', RBDMA_SILENT);
	assert_answer('b', TAKEOVER, RBDMA_WAIT_REPLAY);
	host_is('a', RBDMA_EXPIRED);
	assert_answer('b', RESUME, RBDMA_OK);
	assert_change('b', TAKEOVER, "B");
}

static void test_resume_needs_the_very_map(void **state)
{
	struct rbdma_writer rebooted = map_of('a'), remapped = map_of('a');

	rebooted.instance++;
	remapped.map_id++;
	given("A");
	assert_answer('a', RESUME, RBDMA_OK);
	assert_int_equal(ask_as(rebooted, RESUME), RBDMA_DENIED_FENCED);
	assert_int_equal(ask_as(remapped, RESUME), RBDMA_DENIED_FENCED);
}

static void test_resume_never_claims(void **state)
{
	given("");
	for (claim.epoch = EPOCH - 1; claim.epoch <= EPOCH; claim.epoch++) {
		assert_answer('a', RESUME, RBDMA_DENIED_FENCED);
		assert_answer('a', TAKEOVER, RBDMA_DENIED_FENCED);
	}
}

static void test_later_epoch_shows_that_the_record_is_lost(void **state)
{
	given("A");
	claim.epoch = EPOCH + 1;
	assert_change('b', RESUME, "AB");
	assert_true(next.lost);
	assert_int_equal(next.known_epoch, EPOCH);
	assert_int_equal(next.epoch, EPOCH + 1);
	assert_change('b', TAKEOVER, "Ab");

	claim.barred = true;
	assert_answer('b', RESUME, RBDMA_DENIED_FENCED);
	claim.barred = false;
	claim.epoch = UINT64_MAX;
	assert_answer('b', RESUME, RBDMA_DENIED_FENCED);
}

static void test_lost_record_admits_nobody(void **state)
{
	given("Ab");
	rbdma_writers_lose(&record);
	record.epoch += 2;
	assert_answer('a', RESUME, RBDMA_WAIT_RECORD_LOST);
	assert_answer('b', TAKEOVER, RBDMA_WAIT_RECORD_LOST);
	assert_answer('c', RESUME, RBDMA_DENIED_FENCED);
	claim.epoch = EPOCH + 1;
	assert_change('c', RESUME, "AbC");
}

static void test_claim_of_a_lost_record_spares_the_living(void **state)
{
	given("AB");
	rbdma_writers_lose(&record);
	claim.all_back = true;
	host_is('a', RBDMA_EXPIRED);
	assert_answer('c', HANDOVER, RBDMA_DENIED_BUSY);
	host_is('b', RBDMA_SILENT);
	assert_answer('c', HANDOVER, RBDMA_WAIT_LEASE);
	host_is('b', RBDMA_EXPIRED);
	assert_answer('c', CLAIM, RBDMA_DENIED_BUSY);
	assert_change('c', HANDOVER, "C");
	assert_false(next.lost);

	given("");
	rbdma_writers_lose(&record);
	assert_answer('c', CLAIM, RBDMA_WAIT_LEASE);
	claim.all_back = true;
	assert_change('c', CLAIM, "C");
}

static void test_shared_export_has_many_holders(void **state)
{
	given("ABCDEFGHIJKLMNO");
	claim.shared = true;
	assert_answer('c', RESUME, RBDMA_OK);
	assert_answer('p', RESUME, RBDMA_DENIED_FENCED);
	assert_change('p', CLAIM, "ABCDEFGHIJKLMNOP");
	assert_change('p', HANDOVER, "ABCDEFGHIJKLMNOP");
	record = next;
	assert_answer('q', CLAIM, RBDMA_DENIED_LIMIT);
}

static const char *without(const char *text, const char *host)
{
	given(text);
	rbdma_writers_remove(&record, host);
	return text_of(&record);
}

static void test_removal(void **state)
{
	assert_string_equal(without("A", "a"), "");
	assert_string_equal(without("Ab", "a"), "B");
	assert_string_equal(without("bA", "a"), "B");
	assert_string_equal(without("Ab", "b"), "A");
	assert_string_equal(without("Ab", "ab"), "Ab");
	assert_string_equal(without("ABCD", "b"), "ADC");
}

static void test_host_is_in_a_record_once(void **state)
{
	struct rbdma_writer again = map_of('a');

	again.map_id++;
	given("A");
	assert_false(rbdma_writers_add(&record, &again, RBDMA_ROLE_SUCCESSOR));
	assert_string_equal(text_of(&record), "A");
}

static void test_valid_records(void **state)
{
	static const struct {
		const char *text;
		bool alone, shared;
	} rows[] = {
		{ "", true, true },	 { "A", true, true },
		{ "Ab", true, false },	 { "AB", false, true },
		{ "a", false, false },	 { "Abc", false, false },
		{ "ABc", false, false },
	};

	for (size_t i = 0; i < sizeof(rows) / sizeof(*rows); i++) {
		given(rows[i].text);
		assert_int_equal(rbdma_writers_valid(&record, false),
				 rows[i].alone);
		assert_int_equal(rbdma_writers_valid(&record, true),
				 rows[i].shared);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_claim_of_a_free_export),
		cmocka_unit_test(
			test_claim_lets_a_forgotten_writer_resume_first),
		cmocka_unit_test(test_claim_must_name_the_epoch),
		cmocka_unit_test(test_claim_can_be_repeated),
		cmocka_unit_test(test_plain_claim_never_replaces_a_holder),
		cmocka_unit_test(test_claim_ends_an_earlier_map_of_its_host),
		cmocka_unit_test(
			test_handover_follows_the_presence_of_the_holder),
		cmocka_unit_test(test_failover_never_makes_a_successor),
		cmocka_unit_test(test_one_successor_at_a_time),
		cmocka_unit_test(test_successor_takes_over_only_when_it_asks),
		cmocka_unit_test(test_successor_waits_for_the_replay),
		cmocka_unit_test(test_resume_needs_the_very_map),
		cmocka_unit_test(test_resume_never_claims),
		cmocka_unit_test(
			test_later_epoch_shows_that_the_record_is_lost),
		cmocka_unit_test(test_lost_record_admits_nobody),
		cmocka_unit_test(test_claim_of_a_lost_record_spares_the_living),
		cmocka_unit_test(test_shared_export_has_many_holders),
		cmocka_unit_test(test_removal),
		cmocka_unit_test(test_host_is_in_a_record_once),
		cmocka_unit_test(test_valid_records),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
