// SPDX-License-Identifier: GPL-2.0
/*
 * Fencing takes the right to write from a host, for good.
 *
 * A fence begins here, and at once: the nexus is stopped, and the host's
 * writable attaches wait for as long as the fence is pending. But that is only
 * in memory, and after a restart the stored record would admit the host again.
 * Its earlier writes may also still be in the device. So the fence stays
 * pending until record.c has drained those writes and has had a record without
 * the host stored. Only then may a command report it as done, because the
 * operator's next step is to start the VM somewhere else.
 */
#include "export.h"
#include "fence.h"
#include "host.h"
#include "lease.h"
#include "server.h"

/*
 * The hosts that have a fence pending at any export, removed ones included. A
 * command that waits for a fence looks here after each run of any export's work
 * item, which is too often to walk all exports. rbdma_server_lock guards this.
 */
static LIST_HEAD(rbdma_fenced_hosts);

void rbdma_fence_nexus(struct rbdma_nexus *nexus)
{
	lockdep_assert_held(&rbdma_server_lock);
	if (!nexus->fence_pending && !nexus->host->nr_fences++)
		list_add(&nexus->host->fence_node, &rbdma_fenced_hosts);
	nexus->fence_pending = true;
	nexus->barred = true;
	nexus->bar_stored = false;
	nexus->lost_epoch = 0;
	if (nexus->may_write)
		rbdma_nexus_stop(nexus);
	rbdma_export_schedule(nexus->export);
}

/* The stored record shows the fence, or the export is being removed. */
void rbdma_fence_clear(struct rbdma_nexus *nexus)
{
	lockdep_assert_held(&rbdma_server_lock);
	if (nexus->fence_pending && !--nexus->host->nr_fences)
		list_del(&nexus->host->fence_node);
	nexus->fence_pending = false;
}

/*
 * Returns whether the host may be the writer although the record lists nobody.
 *
 * The record may have been lost without a trace, or come from a backup. A host
 * that is away may then still believe that it is the writer, and could resume
 * after the next restart. So the record is declared lost, which makes it store
 * the host's name. A host that is connected and has no disk here needs none of
 * that: had it been the writer, it would have resumed already.
 */
static bool rbdma_fence_may_miss(const struct rbdma_nexus *nexus)
{
	const struct rbdma_export *export = nexus->export;
	struct rbdma_writer who;

	rbdma_nexus_writer(nexus, &who);
	return !export->record.count &&
	       (!export->record.epoch || export->record_loaded) &&
	       nexus->access == RBDMA_ACCESS_WRITE &&
	       (nexus->map_state != RBDMA_MAP_NONE ||
		rbdma_lease_presence(&who) != RBDMA_PRESENT);
}

static void rbdma_fence_at_export(const char *host, struct rbdma_export *export)
{
	struct rbdma_nexus *nexus = rbdma_nexus_find(export, host);

	if (!nexus)
		return;
	if (rbdma_fence_may_miss(nexus))
		rbdma_writers_lose(&export->record);
	rbdma_fence_nexus(nexus);
}

/* Begins an operator's fence of @host at @export, or at all if that is NULL. */
void rbdma_fence_host(const char *host, struct rbdma_export *export)
{
	unsigned long i;

	lockdep_assert_held(&rbdma_server_lock);
	if (export) {
		rbdma_fence_at_export(host, export);
		return;
	}
	xa_for_each(&rbdma_exports, i, export)
		rbdma_fence_at_export(host, export);
}

/*
 * Returns whether a fence of @host is pending at @export, or at any if that is
 * NULL. This goes by name, as writer records do: the fence may be that of a
 * removed host, whose name has been given to a new one.
 */
bool rbdma_fence_pending(const char *host, struct rbdma_export *export)
{
	struct rbdma_nexus *nexus;
	struct rbdma_host *fenced;

	lockdep_assert_held(&rbdma_server_lock);
	list_for_each_entry(fenced, &rbdma_fenced_hosts, fence_node) {
		if (strcmp(fenced->name, host))
			continue;
		if (!export)
			return true;
		nexus = xa_load(&fenced->nexuses, export->handle);
		if (nexus && nexus->fence_pending)
			return true;
	}
	return false;
}

/* A host that may no longer write is fenced. One with no access is stopped. */
void rbdma_fence_set_access(struct rbdma_nexus *nexus, enum rbdma_access access)
{
	if (nexus->access == RBDMA_ACCESS_WRITE && access != RBDMA_ACCESS_WRITE)
		rbdma_fence_nexus(nexus);
	if (nexus->access != RBDMA_ACCESS_NONE && access == RBDMA_ACCESS_NONE)
		rbdma_nexus_stop(nexus);
	nexus->access = access;
}
