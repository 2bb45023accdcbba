// SPDX-License-Identifier: GPL-2.0
/*
 * A nexus admits one host's requests to one export, and counts them, so that
 * they can be drained.
 *
 * A write that is in the backing device cannot be called back, and may complete
 * long after its queue has died. If the host sent it again meanwhile and went
 * on to write newer data there, or if another host took the export over, the
 * late write would destroy that data. So the server first stops the nexus,
 * which refuses all further requests, and then waits until those that it has
 * admitted have left the device. Only after this drain does it answer an
 * attach, take the host out of the writer record, or close the device.
 *
 * I/O takes no lock for this. A request raises its CPU's count and then reads
 * the running generation. A stop clears the running generation and then reads
 * the counts. Both have a full barrier between their two steps, so at least one
 * sees the other: either the request backs out, or the drain waits for it. In
 * the same way, a request that leaves lowers the count and then reads the
 * generation. Either the drain sees the lower count, or the request sees the
 * stop and schedules the export's work item to look again.
 */
#include "export.h"
#include "host.h"
#include "nexus.h"
#include "request.h"
#include "server.h"

/*
 * This may be called from any context. Once the count has dropped, only RCU
 * keeps the nexus and the export, so the caller must not use them afterwards.
 */
void rbdma_nexus_leave(struct rbdma_server_request *req)
{
	struct rbdma_nexus *nexus = req->nexus;
	struct rbdma_nexus_cpu *nexus_cpu = req->nexus_cpu;

	req->nexus = NULL;
	rcu_read_lock();
	atomic_sub(rbdma_request_inline_bytes(req), &nexus_cpu->inline_bytes);
	/* This is a full barrier. It pairs with that in rbdma_nexus_stop(). */
	if (atomic_dec_and_test(&nexus_cpu->busy) &&
	    !atomic64_read(&nexus->running))
		rbdma_export_schedule(nexus->export);
	rcu_read_unlock();
}

/*
 * Admits the request if its generation is the running one, and then sets
 * req->nexus. The nexus, its export and the device stay until the request calls
 * rbdma_nexus_leave(). A stale request is no error, and gets no nexus.
 *
 * Returns -EPROTO if the host has gone past its window. Each CPU checks only
 * its own counts against the window, so that queues share no counter.
 */
int rbdma_nexus_enter(struct rbdma_server_request *req, u32 handle)
{
	u64 generation = req->send.cap.generation;
	struct rbdma_nexus *nexus;
	int bytes, busy, err = 0;

	rcu_read_lock();
	nexus = xa_load(&req->queue->host->nexuses, handle);
	/*
	 * This first check keeps stale requests out of the counts, where they
	 * could make a request of the new generation seem to exceed the window.
	 */
	if (!nexus || atomic64_read(&nexus->running) != generation)
		goto out;

	req->nexus = nexus;
	req->nexus_cpu = raw_cpu_ptr(nexus->cpus);
	bytes = atomic_add_return(rbdma_request_inline_bytes(req),
				  &req->nexus_cpu->inline_bytes);
	/*
	 * The increment is a full barrier, which pairs with that in
	 * rbdma_nexus_stop(). The acquire pairs with the release in
	 * rbdma_attach_accept(), and makes that attach's settings visible.
	 */
	busy = atomic_inc_return(&req->nexus_cpu->busy);
	if (atomic64_read_acquire(&nexus->running) != generation) {
		rbdma_nexus_leave(req);
	} else if (busy > RBDMA_WINDOW_REQUESTS ||
		   bytes > RBDMA_WINDOW_INLINE) {
		rbdma_nexus_leave(req);
		err = -EPROTO;
	}
out:
	rcu_read_unlock();
	return err;
}

/*
 * Admits no more requests until the next attach is accepted. The last request
 * to leave on each CPU schedules the export's work item.
 */
void rbdma_nexus_stop(struct rbdma_nexus *nexus)
{
	lockdep_assert_held(&rbdma_server_lock);
	atomic64_set(&nexus->running, 0);
	/* This pairs with the counts in rbdma_nexus_enter() and _leave(). */
	smp_mb();
	rbdma_throttle_evict(&nexus->export->throttle);
	rbdma_export_schedule(nexus->export);
}

/* Returns whether the nexus is stopped, and all its requests have left. */
bool rbdma_nexus_drained(struct rbdma_nexus *nexus)
{
	int cpu;

	for_each_possible_cpu(cpu)
		if (atomic_read_acquire(&per_cpu_ptr(nexus->cpus, cpu)->busy))
			return false;
	return !atomic64_read(&nexus->running);
}

/*
 * A host that was removed and added again may have two nexuses for a while.
 * This returns the newer one.
 */
struct rbdma_nexus *rbdma_nexus_find(struct rbdma_export *export,
				     const char *host)
{
	struct rbdma_nexus *nexus;

	list_for_each_entry_reverse(nexus, &export->nexuses, node)
		if (!strcmp(nexus->host->name, host))
			return nexus;
	return NULL;
}

static void rbdma_nexus_free(struct rcu_head *rcu)
{
	struct rbdma_nexus *nexus = container_of(rcu, typeof(*nexus), rcu);

	free_percpu(nexus->io_stats);
	free_percpu(nexus->cpus);
	kfree(nexus);
}

/* Finds the nexus, or makes one with no access. Returns NULL for no memory. */
struct rbdma_nexus *rbdma_nexus_get(struct rbdma_export *export,
				    struct rbdma_host *host)
{
	struct rbdma_nexus *nexus = xa_load(&host->nexuses, export->handle);

	lockdep_assert_held(&rbdma_server_lock);
	if (nexus)
		return nexus;
	nexus = kzalloc(sizeof(*nexus), GFP_KERNEL);
	if (!nexus)
		return NULL;
	nexus->export = export;
	nexus->host = host;
	nexus->cpus = alloc_percpu(struct rbdma_nexus_cpu);
	if (!nexus->cpus ||
	    xa_insert(&host->nexuses, export->handle, nexus, GFP_KERNEL)) {
		rbdma_nexus_free(&nexus->rcu);
		return NULL;
	}
	kref_get(&host->ref);
	WRITE_ONCE(host->nr_nexuses, host->nr_nexuses + 1);
	list_add_tail(&nexus->node, &export->nexuses);
	return nexus;
}

/* The nexus must be drained, and must have no attach or detach to answer. */
void rbdma_nexus_destroy(struct rbdma_nexus *nexus)
{
	struct rbdma_host *host = nexus->host;

	lockdep_assert_held(&rbdma_server_lock);
	list_del(&nexus->node);
	xa_erase(&host->nexuses, nexus->export->handle);
	WRITE_ONCE(host->nr_nexuses, host->nr_nexuses - 1);
	rbdma_host_put(host);
	call_rcu(&nexus->rcu, rbdma_nexus_free);
}

/*
 * Names the map that sent the last attach or detach, as a writer record would.
 */
void rbdma_nexus_writer(const struct rbdma_nexus *nexus,
			struct rbdma_writer *who)
{
	strscpy(who->host, nexus->host->name, sizeof(who->host));
	who->instance = nexus->host->instance;
	who->map_id = nexus->map_id;
}
