// SPDX-License-Identifier: GPL-2.0
/*
 * The rules for who may write, through random histories. The model is the table
 * in Documentation/recovery.rst, with sets of hosts for a record. The record is
 * never lost here; tests/model/writers.pml has those histories.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "draw.h"
#include "server/writer.c"

#define MAX_HOSTS (RBDMA_MAX_WRITERS + 4)
#define HISTORIES 200
#define STEPS 500
#define NOBODY (-1)

/* A host's maps are numbered. Neighbours differ in instance, or in map id. */
#define MAPS 4

struct model {
	u64 epoch;
	u32 holders; /* a bit for each host */
	int successor;
	u32 map[MAX_HOSTS]; /* of those in the record */
};

static struct model model;
static struct rbdma_writers record;
static enum rbdma_presence presences[MAX_HOSTS];
static unsigned int answers[RBDMA_DENIED_HANDOVER + 1];

static enum rbdma_presence presence(const struct rbdma_writer *writer)
{
	return presences[writer->host[0] - 'a'];
}

static struct rbdma_writer map_of(int host, u32 map)
{
	return (struct rbdma_writer){ .host = { (char)('a' + host) },
				      .instance = 1 + map / 2,
				      .map_id = 1 + map % 2 };
}

static enum rbdma_role model_role(const struct model *m, int host, u32 map)
{
	if (m->map[host] != map)
		return RBDMA_ROLE_READER;
	if (m->successor == host)
		return RBDMA_ROLE_SUCCESSOR;
	return m->holders & 1U << host ? RBDMA_ROLE_HOLDER : RBDMA_ROLE_READER;
}

static enum rbdma_presence model_holder(const struct model *m)
{
	return presences[__builtin_ctz(m->holders)];
}

static void model_remove(struct model *m, int host)
{
	m->holders &= ~(1U << host);
	if (m->successor == host)
		m->successor = NOBODY;
	if (!m->holders && m->successor != NOBODY) {
		m->holders = 1U << m->successor;
		m->successor = NOBODY;
	}
}

static enum rbdma_status model_claim(struct model *m, int host, u32 map,
				     const struct rbdma_write_claim *claim)
{
	if (claim->epoch != m->epoch)
		return RBDMA_WAIT_EPOCH;
	model_remove(m, host);
	m->map[host] = map;
	if (__builtin_popcount(m->holders) == RBDMA_MAX_WRITERS)
		return RBDMA_DENIED_LIMIT;
	if (claim->shared || !m->holders) {
		m->holders |= 1U << host;
		return RBDMA_WAIT_CHANGE;
	}
	if (!(claim->flags & RBDMA_ATTACH_HANDOVER))
		return RBDMA_DENIED_BUSY;
	if (m->successor != NOBODY && presences[m->successor] != RBDMA_EXPIRED)
		return RBDMA_DENIED_HANDOVER;
	if (model_holder(m) == RBDMA_SILENT)
		return RBDMA_WAIT_LEASE;
	if (model_holder(m) == RBDMA_PRESENT && claim->failover)
		return RBDMA_DENIED_BUSY;
	m->successor = host;
	if (model_holder(m) == RBDMA_EXPIRED)
		model_remove(m, __builtin_ctz(m->holders));
	return RBDMA_WAIT_CHANGE;
}

/* What it leaves in @m counts only if the answer is a change. */
static enum rbdma_status model_attach(struct model *m, int host, u32 map,
				      const struct rbdma_write_claim *claim)
{
	switch (model_role(m, host, map)) {
	case RBDMA_ROLE_HOLDER:
		return RBDMA_OK;
	case RBDMA_ROLE_SUCCESSOR:
		if (!claim->replayed && model_holder(m) != RBDMA_EXPIRED)
			return RBDMA_WAIT_REPLAY;
		if (!(claim->flags & RBDMA_ATTACH_TAKEOVER))
			return RBDMA_OK;
		model_remove(m, __builtin_ctz(m->holders));
		return RBDMA_WAIT_CHANGE;
	default:
		if (claim->flags & RBDMA_ATTACH_CLAIM)
			return model_claim(m, host, map, claim);
		return RBDMA_DENIED_FENCED;
	}
}

static void check(bool shared)
{
	assert_true(rbdma_writers_valid(&record, shared));
	assert_int_equal(record.epoch, model.epoch);
	assert_int_equal(record.count, __builtin_popcount(model.holders) +
					       (model.successor != NOBODY));
	for (unsigned int i = 0; i < record.count; i++) {
		const struct rbdma_writer *writer = &record.list[i];
		u32 map = (writer->instance - 1) * 2 + writer->map_id - 1;

		assert_int_equal(writer->role,
				 model_role(&model, writer->host[0] - 'a',
					    map));
		assert_ptr_equal(rbdma_writers_match(&record, writer), writer);
	}
}

/*
 * The promise, whatever the model says: within its lease, a holder loses the
 * export only to its own host, or to a successor that has all of its writes.
 */
static void check_holders_stay(const struct rbdma_writers *next,
			       const struct rbdma_write_claim *claim)
{
	for (unsigned int i = 0; i < record.count; i++) {
		const struct rbdma_writer *old = &record.list[i];

		if (old->role != RBDMA_ROLE_HOLDER ||
		    rbdma_writers_match(next, old) ||
		    old->host[0] == claim->who.host[0])
			continue;
		assert_false(claim->shared);
		if (presence(old) == RBDMA_EXPIRED)
			continue;
		assert_non_null(rbdma_writers_match(&record, &claim->who));
		assert_true(claim->replayed);
	}
}

static void attach(u64 *seed, int host, bool shared)
{
	u32 map = draw(seed, 4) ? model.map[host] : draw(seed, MAPS);
	struct rbdma_write_claim claim = { .who = map_of(host, map),
					   .epoch = record.epoch,
					   .shared = shared,
					   .presence = presence };
	struct model after = model;
	struct rbdma_writers next;
	enum rbdma_status status;

	claim.flags = RBDMA_ATTACH_WRITE | draw(seed, RBDMA_ATTACH_KNOWN + 1);
	claim.replayed = draw(seed, 3);
	claim.failover = !draw(seed, 4);
	if (!draw(seed, 4))
		claim.epoch += (claim.flags & RBDMA_ATTACH_CLAIM) &&
					       draw(seed, 2) ?
				       1 :
				       -1;
	status = rbdma_writers_decide(&record, &claim, &next);
	assert_int_equal(status, model_attach(&after, host, map, &claim));
	answers[status]++;
	if (status != RBDMA_WAIT_CHANGE)
		return;
	check_holders_stay(&next, &claim);
	record = next;
	record.epoch++;
	model = after;
	model.epoch++;
}

static void start_anew(void)
{
	record = (struct rbdma_writers){};
	model = (struct model){ .successor = NOBODY };
}

static void run_history(u64 seed, bool shared)
{
	start_anew();
	memset(presences, 0, sizeof(presences));
	for (int step = 0; step < STEPS; step++) {
		int host = (int)draw(&seed, shared ? MAX_HOSTS : 4);
		u32 kind = draw(&seed, 400);

		if (!kind) {
			start_anew();
		} else if (kind < 20) {
			rbdma_writers_remove(&record, map_of(host, 0).host);
			model_remove(&model, host);
		} else if (kind < 100) {
			presences[host] = draw(&seed, RBDMA_EXPIRED + 1);
		} else {
			attach(&seed, host, shared);
		}
		check(shared);
	}
}

/* Each of the answers in @expected, which ends in RBDMA_OK, has to come up. */
static void run_histories(bool shared, const enum rbdma_status *expected)
{
	memset(answers, 0, sizeof(answers));
	for (u64 seed = 1; seed <= HISTORIES; seed++)
		run_history(seed, shared);
	do
		assert_true(answers[*expected] >= HISTORIES);
	while (*expected++ != RBDMA_OK);
}

static void test_histories_with_one_holder(void **state)
{
	static const enum rbdma_status expected[] = {
		RBDMA_WAIT_EPOCH,      RBDMA_WAIT_CHANGE, RBDMA_WAIT_LEASE,
		RBDMA_WAIT_REPLAY,     RBDMA_DENIED_BUSY, RBDMA_DENIED_FENCED,
		RBDMA_DENIED_HANDOVER, RBDMA_OK,
	};

	run_histories(false, expected);
}

static void test_histories_of_a_shared_export(void **state)
{
	static const enum rbdma_status expected[] = {
		RBDMA_WAIT_EPOCH,   RBDMA_WAIT_CHANGE, RBDMA_DENIED_FENCED,
		RBDMA_DENIED_LIMIT, RBDMA_OK,
	};

	run_histories(true, expected);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_histories_with_one_holder),
		cmocka_unit_test(test_histories_of_a_shared_export),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
