// SPDX-License-Identifier: GPL-2.0
/* A grant is the operator's order to replace a lost writer record. */
#include "grant.h"
#include "nexus.h"
#include "record.h"
#include "server.h"

/*
 * Returns the nexus of @writer, if that same map has attached again and has got
 * its answer. Otherwise it returns NULL.
 */
static struct rbdma_nexus *
rbdma_grant_find_resumed(struct rbdma_export *export,
			 const struct rbdma_writer *writer)
{
	struct rbdma_nexus *nexus = rbdma_nexus_find(export, writer->host);

	if (!nexus || nexus->map_state == RBDMA_MAP_NONE ||
	    nexus->map_id != writer->map_id)
		return NULL;
	/*
	 * A successor gets no grant, and so has no lost_epoch. But while its
	 * attach is unanswered, it may still prove to have become the holder.
	 */
	if (writer->role == RBDMA_ROLE_SUCCESSOR && !nexus->admin_req)
		return nexus;
	return nexus->lost_epoch ? nexus : NULL;
}

/**
 * rbdma_grant_begin() - confirm the writers of a lost record
 * @export: the export
 * @host: the host that the operator expects to get it, or NULL
 *
 * The export goes to the holder that waits with the latest epoch. Every listed
 * map must have resumed, because one that is away may have a later epoch still.
 * A shared export goes to all the holders in the lost record.
 *
 * Context: rbdma_server_lock is held.
 * Return: RBDMA_GRANT_BEGUN once the change has begun, or else why it has not.
 */
enum rbdma_grant_result rbdma_grant_begin(struct rbdma_export *export,
					  const char *host)
{
	const struct rbdma_writers *record = &export->record;
	const struct rbdma_writer *writer, *latest = NULL;
	struct rbdma_nexus *nexus;
	bool all_back = true;
	u64 highest = 0;
	unsigned int i;

	lockdep_assert_held(&rbdma_server_lock);
	if (!record->lost)
		return record->epoch ? RBDMA_GRANT_NOT_LOST :
				       RBDMA_GRANT_NOBODY_WAITS;
	for (i = 0; i < record->count; i++) {
		writer = &record->list[i];
		nexus = rbdma_grant_find_resumed(export, writer);
		if (!nexus) {
			all_back = false;
		} else if (nexus->lost_epoch > highest) {
			highest = nexus->lost_epoch;
			latest = writer;
		}
	}
	if (!latest)
		return RBDMA_GRANT_NOBODY_WAITS;
	if (host && (export->shared ? !rbdma_writers_find(record, host) :
				      strcmp(host, latest->host)))
		return RBDMA_GRANT_WRONG_HOST;
	if (!all_back && !export->shared)
		return RBDMA_GRANT_HOST_ABSENT;
	if (export->change.step != RBDMA_CHANGE_NONE)
		return RBDMA_GRANT_CHANGING;

	export->change.next.epoch = max(record->epoch, highest);
	export->change.next.lost = false;
	export->change.next.count = 0;
	for (i = 0; i < record->count; i++) {
		writer = &record->list[i];
		if (writer == latest || export->shared)
			rbdma_writers_add(&export->change.next, writer,
					  RBDMA_ROLE_HOLDER);
	}
	rbdma_record_begin_change(export, false);
	return RBDMA_GRANT_BEGUN;
}
