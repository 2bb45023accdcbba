// SPDX-License-Identifier: GPL-2.0
/*
 * The rules for who may write. They only compute the next record, and record.c
 * puts it in force. This file also compiles in user space, for the unit tests.
 */
#include <linux/string.h>

#include "writer.h"

/* A host is in a record at most once. */
const struct rbdma_writer *
rbdma_writers_find(const struct rbdma_writers *record, const char *host)
{
	unsigned int i;

	for (i = 0; i < record->count; i++)
		if (!strcmp(record->list[i].host, host))
			return &record->list[i];
	return NULL;
}

/* Finds the writer with the same host, instance and map, in any role. */
const struct rbdma_writer *
rbdma_writers_match(const struct rbdma_writers *record,
		    const struct rbdma_writer *who)
{
	const struct rbdma_writer *writer =
		rbdma_writers_find(record, who->host);

	if (writer && writer->instance == who->instance &&
	    writer->map_id == who->map_id)
		return writer;
	return NULL;
}

const struct rbdma_writer *
rbdma_writers_role(const struct rbdma_writers *record, enum rbdma_role role)
{
	unsigned int i;

	for (i = 0; i < record->count; i++)
		if (record->list[i].role == role)
			return &record->list[i];
	return NULL;
}

bool rbdma_writers_add(struct rbdma_writers *record,
		       const struct rbdma_writer *who, enum rbdma_role role)
{
	if (record->count == RBDMA_MAX_WRITERS ||
	    rbdma_writers_find(record, who->host))
		return false;
	record->list[record->count] = *who;
	record->list[record->count++].role = role;
	return true;
}

/* A successor that is left alone becomes the holder. */
void rbdma_writers_remove(struct rbdma_writers *record, const char *host)
{
	const struct rbdma_writer *writer = rbdma_writers_find(record, host);

	if (!writer)
		return;
	record->count--;
	memmove(&record->list[writer - record->list],
		&record->list[record->count], sizeof(*writer));
	if (record->count == 1)
		record->list[0].role = RBDMA_ROLE_HOLDER;
}

bool rbdma_writers_valid(const struct rbdma_writers *record, bool shared)
{
	bool holder = rbdma_writers_role(record, RBDMA_ROLE_HOLDER);
	bool successor = rbdma_writers_role(record, RBDMA_ROLE_SUCCESSOR);

	if (record->lost)
		return true;
	if (shared)
		return !successor;
	return record->count == (unsigned int)holder + successor &&
	       (holder || !successor);
}

/* Marks @record as lost. Its writers stay listed, as candidates for a grant. */
void rbdma_writers_lose(struct rbdma_writers *record)
{
	if (!record->lost)
		record->known_epoch = record->epoch;
	record->lost = true;
}

/*
 * Returns whether a successor would miss writes that the holder may yet replay.
 */
bool rbdma_writers_await_replay(const struct rbdma_writers *record,
				const struct rbdma_write_claim *claim)
{
	const struct rbdma_writer *holder =
		rbdma_writers_role(record, RBDMA_ROLE_HOLDER);

	return holder && !claim->replayed &&
	       claim->presence(holder) != RBDMA_EXPIRED;
}

/*
 * Decides a claim that may replace the holder. There is at most one successor.
 */
static enum rbdma_status
rbdma_writers_hand_over(struct rbdma_writers *next,
			const struct rbdma_write_claim *claim)
{
	const struct rbdma_writer *writer;

	writer = rbdma_writers_role(next, RBDMA_ROLE_SUCCESSOR);
	if (writer && claim->presence(writer) != RBDMA_EXPIRED)
		return RBDMA_DENIED_HANDOVER;
	if (writer)
		rbdma_writers_remove(next, writer->host);

	writer = rbdma_writers_role(next, RBDMA_ROLE_HOLDER);
	switch (claim->presence(writer)) {
	case RBDMA_PRESENT:
		if (claim->failover)
			return RBDMA_DENIED_BUSY;
		rbdma_writers_add(next, &claim->who, RBDMA_ROLE_SUCCESSOR);
		return RBDMA_WAIT_CHANGE;
	case RBDMA_EXPIRED:
		rbdma_writers_remove(next, writer->host);
		rbdma_writers_add(next, &claim->who, RBDMA_ROLE_HOLDER);
		return RBDMA_WAIT_CHANGE;
	default:
		return RBDMA_WAIT_LEASE;
	}
}

/*
 * Any map in a lost record may be the holder by now, and so may a host that has
 * yet to come back. No claim becomes a successor, since nobody can hand over.
 */
static enum rbdma_status
rbdma_writers_claim_lost(struct rbdma_writers *next,
			 const struct rbdma_write_claim *claim)
{
	bool wait = !claim->all_back;
	unsigned int i;

	if (next->count && !(claim->flags & RBDMA_ATTACH_HANDOVER))
		return RBDMA_DENIED_BUSY;
	for (i = 0; i < next->count; i++) {
		enum rbdma_presence presence = claim->presence(&next->list[i]);

		if (presence == RBDMA_PRESENT)
			return RBDMA_DENIED_BUSY;
		wait |= presence == RBDMA_SILENT;
	}
	if (wait)
		return RBDMA_WAIT_LEASE;
	next->lost = false;
	next->count = 0;
	rbdma_writers_add(next, &claim->who, RBDMA_ROLE_HOLDER);
	return RBDMA_WAIT_CHANGE;
}

/*
 * Decides the first attach of a writable map. It has to name the present epoch.
 * Otherwise a claim whose answer was lost could be repeated after its map has
 * been fenced, and would make that map a writer again.
 */
static enum rbdma_status
rbdma_writers_claim(struct rbdma_writers *next,
		    const struct rbdma_write_claim *claim)
{
	if (claim->epoch != next->epoch)
		return RBDMA_WAIT_EPOCH;
	/*
	 * A record with no writer may only seem so, if it was lost or restored
	 * together with its copy. Nothing shows that until the true writer
	 * resumes, so just after a restart that writer gets to go first.
	 */
	if (!next->count && !next->lost && claim->resumes_due)
		return RBDMA_WAIT_LEASE;
	/* A host maps an export once, so an earlier map of its own is over. */
	rbdma_writers_remove(next, claim->who.host);
	if (next->lost)
		return rbdma_writers_claim_lost(next, claim);
	if (claim->shared || !next->count)
		return rbdma_writers_add(next, &claim->who, RBDMA_ROLE_HOLDER) ?
			       RBDMA_WAIT_CHANGE :
			       RBDMA_DENIED_LIMIT;
	if (!(claim->flags & RBDMA_ATTACH_HANDOVER))
		return RBDMA_DENIED_BUSY;
	return rbdma_writers_hand_over(next, claim);
}

/*
 * Decides an attach that resumes a map which is not in the record. It was
 * fenced, unless it has seen an epoch that the record has not. Then the true
 * record is lost: this one is missing, or has come from a backup.
 */
static enum rbdma_status
rbdma_writers_resume_unlisted(struct rbdma_writers *next,
			      const struct rbdma_write_claim *claim)
{
	rbdma_writers_lose(next);
	/* No server gives out an epoch that could wrap. */
	if (claim->barred || claim->epoch <= next->known_epoch ||
	    claim->epoch >> 63)
		return RBDMA_DENIED_FENCED;
	rbdma_writers_remove(next, claim->who.host);
	if (!rbdma_writers_add(next, &claim->who,
			       claim->flags & RBDMA_ATTACH_HANDOVER ?
				       RBDMA_ROLE_SUCCESSOR :
				       RBDMA_ROLE_HOLDER))
		return RBDMA_DENIED_LIMIT;
	if (next->epoch < claim->epoch)
		next->epoch = claim->epoch;
	return RBDMA_WAIT_CHANGE;
}

/**
 * rbdma_writers_decide() - answer an attach that wants to write
 * @record: the record in force
 * @claim: the attach
 * @next: receives the record that the attach needs
 *
 * Return: RBDMA_OK if @record admits it, in the role that it has there;
 * RBDMA_WAIT_CHANGE if it needs @next to take effect first, with its epoch
 * raised; otherwise the answer to give.
 */
enum rbdma_status rbdma_writers_decide(const struct rbdma_writers *record,
				       const struct rbdma_write_claim *claim,
				       struct rbdma_writers *next)
{
	const struct rbdma_writer *me =
		rbdma_writers_match(record, &claim->who);

	if (me && me->role == RBDMA_ROLE_HOLDER && !record->lost)
		return RBDMA_OK;
	*next = *record;
	if ((!me || record->lost) && (claim->flags & RBDMA_ATTACH_CLAIM))
		return rbdma_writers_claim(next, claim);
	if (!me)
		return rbdma_writers_resume_unlisted(next, claim);
	if (record->lost)
		return RBDMA_WAIT_RECORD_LOST;

	if (rbdma_writers_await_replay(record, claim))
		return RBDMA_WAIT_REPLAY;
	if (!(claim->flags & RBDMA_ATTACH_TAKEOVER))
		return RBDMA_OK;
	rbdma_writers_remove(
		next, rbdma_writers_role(record, RBDMA_ROLE_HOLDER)->host);
	return RBDMA_WAIT_CHANGE;
}
