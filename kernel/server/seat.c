// SPDX-License-Identifier: GPL-2.0
/* Seats: the gate that every request passes, and the drain behind it. */
#include "export.h"
#include "host.h"
#include "main.h"
#include "seat.h"

/* Any context. The seat may be gone on return. */
void rbdma_seat_leave(struct rbdma_request *req)
{
	struct rbdma_seat *seat = req->seat;
	struct rbdma_door *door = req->door;

	req->seat = NULL;
	rcu_read_lock();
	atomic_sub(rbdma_request_inline_bytes(req), &door->inline_bytes);
	/* Fully ordered; pairs with the barrier in rbdma_seat_stop(). */
	if (atomic_dec_and_test(&door->busy) && !atomic64_read(&seat->running))
		rbdma_export_poke(seat->export);
	rcu_read_unlock();
}

/*
 * Sets req->seat, which is then held until rbdma_seat_leave(), if the request's
 * generation may run. Fails if the host has gone past its window. Each door
 * checks that by itself, so that queues share no counter.
 */
int rbdma_seat_enter(struct rbdma_request *req, u32 handle)
{
	u64 generation = req->send.rec.generation;
	struct rbdma_seat *seat;
	int bytes, busy, err = 0;

	rcu_read_lock();
	seat = xa_load(&req->link->host->seats, handle);
	/* Looks first, so that stale requests use none of the new window. */
	if (!seat || atomic64_read(&seat->running) != generation)
		goto out;

	req->seat = seat;
	req->door = raw_cpu_ptr(seat->doors);
	bytes = atomic_add_return(rbdma_request_inline_bytes(req),
				  &req->door->inline_bytes);
	/* Either the stop sees this count, or we see the stop. */
	busy = atomic_inc_return(&req->door->busy);
	if (atomic64_read_acquire(&seat->running) != generation) {
		rbdma_seat_leave(req);
	} else if (busy > RBDMA_WINDOW_REQUESTS ||
		   bytes > RBDMA_WINDOW_INLINE) {
		rbdma_seat_leave(req);
		err = -EPROTO;
	}
out:
	rcu_read_unlock();
	return err;
}

/* No request is admitted after this. The last at each door pokes the export. */
void rbdma_seat_stop(struct rbdma_seat *seat)
{
	lockdep_assert_held(&rbdma_server_lock);
	atomic64_set(&seat->running, 0);
	/* Pairs with the counts in rbdma_seat_enter() and _leave(). */
	smp_mb();
	rbdma_limit_evict(&seat->export->limit);
	rbdma_export_poke(seat->export);
}

bool rbdma_seat_drained(struct rbdma_seat *seat)
{
	int cpu;

	for_each_possible_cpu(cpu)
		if (atomic_read_acquire(&per_cpu_ptr(seat->doors, cpu)->busy))
			return false;
	return !atomic64_read(&seat->running);
}

struct rbdma_seat *rbdma_seat_find(struct rbdma_export *export,
				   const char *host)
{
	struct rbdma_seat *seat;

	/* A removed host's seat comes before that of its namesake. */
	list_for_each_entry_reverse(seat, &export->seats, node)
		if (!strcmp(seat->host->name, host))
			return seat;
	return NULL;
}

static void rbdma_seat_free(struct rcu_head *rcu)
{
	struct rbdma_seat *seat = container_of(rcu, typeof(*seat), rcu);

	free_percpu(seat->meter);
	free_percpu(seat->doors);
	kfree(seat);
}

/* Finds the seat, or makes one with no access. */
struct rbdma_seat *rbdma_seat_get(struct rbdma_export *export,
				  struct rbdma_host *host)
{
	struct rbdma_seat *seat = xa_load(&host->seats, export->handle);

	lockdep_assert_held(&rbdma_server_lock);
	if (seat)
		return seat;
	seat = kzalloc(sizeof(*seat), GFP_KERNEL);
	if (!seat)
		return NULL;
	seat->export = export;
	seat->host = host;
	seat->doors = alloc_percpu(struct rbdma_door);
	if (!seat->doors ||
	    xa_insert(&host->seats, export->handle, seat, GFP_KERNEL)) {
		rbdma_seat_free(&seat->rcu);
		return NULL;
	}
	kref_get(&host->ref);
	WRITE_ONCE(host->nr_seats, host->nr_seats + 1);
	list_add_tail(&seat->node, &export->seats);
	return seat;
}

static void rbdma_seat_answer(struct rbdma_seat *seat, enum rbdma_status status)
{
	if (status >= RBDMA_DENIED_FIRST)
		seat->mapped = false;
	rbdma_watch_retire(&seat->watch);
	if (seat->call)
		rbdma_reply_send(seat->call, status);
	seat->call = NULL;
}

/* It must be drained. */
void rbdma_seat_destroy(struct rbdma_seat *seat)
{
	struct rbdma_host *host = seat->host;

	lockdep_assert_held(&rbdma_server_lock);
	rbdma_seat_answer(seat, RBDMA_WAIT_STALE);
	list_del(&seat->node);
	xa_erase(&host->seats, seat->export->handle);
	WRITE_ONCE(host->nr_seats, host->nr_seats - 1);
	rbdma_host_put(host);
	call_rcu(&seat->rcu, rbdma_seat_free);
}

/* The export's work takes the host out of the record, and clears the flag. */
void rbdma_seat_fence(struct rbdma_seat *seat)
{
	seat->fence = true;
	seat->barred = true;
	seat->bar_stored = false;
	seat->lost_epoch = 0;
	if (seat->may_write)
		rbdma_seat_stop(seat);
	rbdma_export_poke(seat->export);
}

/* The fence may be on the seat of a removed host of the same name. */
bool rbdma_seat_fencing(struct rbdma_export *export, const char *host)
{
	struct rbdma_seat *seat;

	list_for_each_entry(seat, &export->seats, node)
		if (seat->fence && !strcmp(seat->host->name, host))
			return true;
	return false;
}

void rbdma_seat_set_access(struct rbdma_seat *seat, enum rbdma_access access)
{
	if (seat->access == RBDMA_ACCESS_WRITE && access != RBDMA_ACCESS_WRITE)
		rbdma_seat_fence(seat);
	if (seat->access != RBDMA_ACCESS_NONE && access == RBDMA_ACCESS_NONE)
		rbdma_seat_stop(seat);
	seat->access = access;
}

/* The host's instance is over, and its successor counts from the start. */
void rbdma_seat_vacate(struct rbdma_seat *seat)
{
	rbdma_seat_stop(seat);
	rbdma_seat_answer(seat, RBDMA_WAIT_STALE);
	seat->generation = 0;
	seat->attached = false;
	seat->mapped = false;
	seat->lost_epoch = 0;
}

/* Takes an attach or a detach. The export's work answers it, once drained. */
void rbdma_seat_call(struct rbdma_seat *seat, struct rbdma_request *req)
{
	const struct rbdma_record *rec = &req->send.rec;

	if (rec->generation <= seat->generation) {
		rbdma_reply_send(req, RBDMA_WAIT_STALE);
		return;
	}
	rbdma_seat_stop(seat);
	rbdma_seat_answer(seat, RBDMA_WAIT_STALE);
	seat->call = req;
	seat->generation = rec->generation;
	seat->disk = rec->disk;
	seat->map_id = req->attach->map_id;
	seat->attached = false;
	seat->mapped = req->type == RBDMA_ATTACH;
	if (!seat->mapped)
		rbdma_watch_retire(&seat->watch);
}

/* Names the map that last called. */
void rbdma_seat_writer(const struct rbdma_seat *seat, struct rbdma_writer *who)
{
	strscpy(who->host, seat->host->name, sizeof(who->host));
	who->instance = seat->host->instance;
	who->map_id = seat->map_id;
}

/* Whether an attach would now get other terms than the host has. */
static bool rbdma_seat_outdated(struct rbdma_seat *seat)
{
	struct rbdma_export *export = seat->export;
	const struct rbdma_writer *writer;
	struct rbdma_terms terms = {};
	struct rbdma_writer who;

	if (!atomic64_read(&seat->running))
		return true;
	rbdma_backing_describe(export, &terms);
	rbdma_seat_writer(seat, &who);
	writer = rbdma_writers_match(&export->record, &who);
	return seat->cache_id != atomic64_read(&export->cache_id) ||
	       seat->size != terms.size || seat->cache != terms.cache ||
	       seat->may_write != (writer && writer->role == RBDMA_ROLE_HOLDER);
}

/* Repeated, and over another link each time, until the host attaches. */
static void rbdma_seat_notify(struct rbdma_seat *seat)
{
	struct list_head *links = &seat->host->links;
	struct rbdma_request *req;

	if (list_empty(links) || time_before(jiffies, seat->next_notice))
		return;
	req = rbdma_request_alloc(
		list_first_entry(links, struct rbdma_link, host_node), 0);
	if (!req)
		return;
	list_rotate_left(links);
	seat->next_notice = jiffies + HZ / 2;
	req->send.rec.type = RBDMA_NOTICE;
	req->send.rec.disk = seat->disk;
	req->send.rec.generation = seat->generation;
	rbdma_reply_send(req, RBDMA_OK);
}

/* The export's work does this for each seat, which may not survive it. */
void rbdma_seat_attend(struct rbdma_seat *seat)
{
	enum rbdma_status status;

	lockdep_assert_held(&rbdma_server_lock);
	if (seat->call && rbdma_seat_drained(seat) &&
	    rbdma_attach_answer(seat, &status))
		rbdma_seat_answer(seat, status);
	if (seat->attached && rbdma_seat_outdated(seat))
		rbdma_seat_notify(seat);
	if (seat->host->removed && !seat->fence && rbdma_seat_drained(seat))
		rbdma_seat_destroy(seat);
}
