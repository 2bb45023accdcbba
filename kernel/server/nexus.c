// SPDX-License-Identifier: GPL-2.0
/* Seats: the gate that every request passes, and the drain behind it. */
#include "export.h"
#include "host.h"
#include "main.h"
#include "nexus.h"

/* Any context. The seat may be gone on return. */
void rbdma_nexus_leave(struct rbdma_server_request *req)
{
	struct rbdma_nexus *nexus = req->nexus;
	struct rbdma_nexus_cpu *nexus_cpu = req->nexus_cpu;

	req->nexus = NULL;
	rcu_read_lock();
	atomic_sub(rbdma_request_inline_bytes(req), &nexus_cpu->inline_bytes);
	/* Fully ordered; pairs with the barrier in rbdma_nexus_stop(). */
	if (atomic_dec_and_test(&nexus_cpu->busy) &&
	    !atomic64_read(&nexus->running))
		rbdma_export_schedule(nexus->export);
	rcu_read_unlock();
}

/*
 * Sets req->seat, which is then held until rbdma_nexus_leave(), if the request's
 * generation may run. Fails if the host has gone past its window. Each door
 * checks that by itself, so that queues share no counter.
 */
int rbdma_nexus_enter(struct rbdma_server_request *req, u32 handle)
{
	u64 generation = req->send.cap.generation;
	struct rbdma_nexus *nexus;
	int bytes, busy, err = 0;

	rcu_read_lock();
	nexus = xa_load(&req->queue->host->nexuses, handle);
	/* Looks first, so that stale requests use none of the new window. */
	if (!nexus || atomic64_read(&nexus->running) != generation)
		goto out;

	req->nexus = nexus;
	req->nexus_cpu = raw_cpu_ptr(nexus->cpus);
	bytes = atomic_add_return(rbdma_request_inline_bytes(req),
				  &req->nexus_cpu->inline_bytes);
	/* Either the stop sees this count, or we see the stop. */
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

/* No request is admitted after this. The last at each door pokes the export. */
void rbdma_nexus_stop(struct rbdma_nexus *nexus)
{
	lockdep_assert_held(&rbdma_server_lock);
	atomic64_set(&nexus->running, 0);
	/* Pairs with the counts in rbdma_nexus_enter() and _leave(). */
	smp_mb();
	rbdma_throttle_evict(&nexus->export->throttle);
	rbdma_export_schedule(nexus->export);
}

bool rbdma_nexus_drained(struct rbdma_nexus *nexus)
{
	int cpu;

	for_each_possible_cpu(cpu)
		if (atomic_read_acquire(&per_cpu_ptr(nexus->cpus, cpu)->busy))
			return false;
	return !atomic64_read(&nexus->running);
}

struct rbdma_nexus *rbdma_nexus_find(struct rbdma_export *export,
				     const char *host)
{
	struct rbdma_nexus *nexus;

	/* A removed host's seat comes before that of its namesake. */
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

/* Finds the seat, or makes one with no access. */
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

static void rbdma_nexus_answer(struct rbdma_nexus *nexus,
			       enum rbdma_status status)
{
	if (status >= RBDMA_DENIED_FIRST)
		nexus->mapped = false;
	rbdma_watch_retire(&nexus->watch);
	if (nexus->admin_req)
		rbdma_reply_send(nexus->admin_req, status);
	nexus->admin_req = NULL;
}

/* It must be drained. */
void rbdma_nexus_destroy(struct rbdma_nexus *nexus)
{
	struct rbdma_host *host = nexus->host;

	lockdep_assert_held(&rbdma_server_lock);
	rbdma_nexus_answer(nexus, RBDMA_WAIT_STALE);
	list_del(&nexus->node);
	xa_erase(&host->nexuses, nexus->export->handle);
	WRITE_ONCE(host->nr_nexuses, host->nr_nexuses - 1);
	rbdma_host_put(host);
	call_rcu(&nexus->rcu, rbdma_nexus_free);
}

/* The export's work takes the host out of the record, and clears the flag. */
void rbdma_nexus_fence(struct rbdma_nexus *nexus)
{
	nexus->fence = true;
	nexus->barred = true;
	nexus->bar_stored = false;
	nexus->lost_epoch = 0;
	if (nexus->may_write)
		rbdma_nexus_stop(nexus);
	rbdma_export_schedule(nexus->export);
}

/* The fence may be on the seat of a removed host of the same name. */
bool rbdma_nexus_fencing(struct rbdma_export *export, const char *host)
{
	struct rbdma_nexus *nexus;

	list_for_each_entry(nexus, &export->nexuses, node)
		if (nexus->fence && !strcmp(nexus->host->name, host))
			return true;
	return false;
}

void rbdma_nexus_set_access(struct rbdma_nexus *nexus, enum rbdma_access access)
{
	if (nexus->access == RBDMA_ACCESS_WRITE && access != RBDMA_ACCESS_WRITE)
		rbdma_nexus_fence(nexus);
	if (nexus->access != RBDMA_ACCESS_NONE && access == RBDMA_ACCESS_NONE)
		rbdma_nexus_stop(nexus);
	nexus->access = access;
}

/* The host's instance is over, and its successor counts from the start. */
void rbdma_nexus_vacate(struct rbdma_nexus *nexus)
{
	rbdma_nexus_stop(nexus);
	rbdma_nexus_answer(nexus, RBDMA_WAIT_STALE);
	nexus->generation = 0;
	nexus->attached = false;
	nexus->mapped = false;
	nexus->lost_epoch = 0;
}

/* Takes an attach or a detach. The export's work answers it, once drained. */
void rbdma_nexus_set_admin(struct rbdma_nexus *nexus,
			   struct rbdma_server_request *req)
{
	const struct rbdma_capsule *cap = &req->send.cap;

	if (cap->generation <= nexus->generation) {
		rbdma_reply_send(req, RBDMA_WAIT_STALE);
		return;
	}
	rbdma_nexus_stop(nexus);
	rbdma_nexus_answer(nexus, RBDMA_WAIT_STALE);
	nexus->admin_req = req;
	nexus->generation = cap->generation;
	nexus->disk = cap->disk;
	nexus->map_id = req->attach->map_id;
	nexus->attached = false;
	nexus->mapped = req->type == RBDMA_ATTACH;
	if (!nexus->mapped)
		rbdma_watch_retire(&nexus->watch);
}

/* Names the map that last called. */
void rbdma_nexus_writer(const struct rbdma_nexus *nexus,
			struct rbdma_writer *who)
{
	strscpy(who->host, nexus->host->name, sizeof(who->host));
	who->instance = nexus->host->instance;
	who->map_id = nexus->map_id;
}

/* Whether an attach would now get other terms than the host has. */
static bool rbdma_nexus_outdated(struct rbdma_nexus *nexus)
{
	struct rbdma_export *export = nexus->export;
	const struct rbdma_writer *writer;
	struct rbdma_attach_rsp attach_rsp = {};
	struct rbdma_writer who;

	if (!atomic64_read(&nexus->running))
		return true;
	rbdma_backing_describe(export, &attach_rsp);
	rbdma_nexus_writer(nexus, &who);
	writer = rbdma_writers_match(&export->record, &who);
	return nexus->cache_id != atomic64_read(&export->cache_id) ||
	       nexus->size != attach_rsp.size ||
	       nexus->cache != attach_rsp.cache ||
	       nexus->may_write !=
		       (writer && writer->role == RBDMA_ROLE_HOLDER);
}

/* Repeated, and over another link each time, until the host attaches. */
static void rbdma_nexus_notify(struct rbdma_nexus *nexus)
{
	struct list_head *queues = &nexus->host->queues;
	struct rbdma_server_request *req;

	if (list_empty(queues) || time_before(jiffies, nexus->next_notice))
		return;
	req = rbdma_request_alloc(
		list_first_entry(queues, struct rbdma_server_queue, host_node),
		0);
	if (!req)
		return;
	list_rotate_left(queues);
	nexus->next_notice = jiffies + HZ / 2;
	req->send.cap.type = RBDMA_NOTICE;
	req->send.cap.disk = nexus->disk;
	req->send.cap.generation = nexus->generation;
	rbdma_reply_send(req, RBDMA_OK);
}

/* The export's work does this for each seat, which may not survive it. */
void rbdma_nexus_process(struct rbdma_nexus *nexus)
{
	enum rbdma_status status;

	lockdep_assert_held(&rbdma_server_lock);
	if (nexus->admin_req && rbdma_nexus_drained(nexus) &&
	    rbdma_attach_answer(nexus, &status))
		rbdma_nexus_answer(nexus, status);
	if (nexus->attached && rbdma_nexus_outdated(nexus))
		rbdma_nexus_notify(nexus);
	if (nexus->host->removed && !nexus->fence && rbdma_nexus_drained(nexus))
		rbdma_nexus_destroy(nexus);
}
