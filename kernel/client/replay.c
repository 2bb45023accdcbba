// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps a disk's unflushed writes, flushes them in time, and writes them again
 * if the server has lost them.
 *
 * A server that loses power loses the writes that it had acknowledged and not
 * flushed. The guest, which has kept running, does not expect that of a disk,
 * and will never send them again. So the host keeps a copy of each write until
 * a flush has covered it. These rules keep the log equal to what the export
 * should hold:
 *
 * 1. A write enters the log when it is acknowledged, with the very copy that it
 *    was sent from. The guest may change its own buffer while the write is in
 *    flight, so a second copy could differ from what the server got.
 * 2. Every acknowledged write first trims the extents that it overlaps, even if
 *    it is not logged itself, as with FUA. Otherwise a replay would put older
 *    data on top of it.
 * 3. A flush frees only the extents that were acknowledged before it was sent.
 *    A write that was still in flight then may have reached the backing device
 *    after the flush, even if its reply came first.
 * 4. A write for which the log has no room is sent with FUA, so that it is
 *    durable when it is acknowledged. No write ever waits for memory for its
 *    copy.
 *
 * On a zvol, a flush would make the pool write the data twice. There the
 * flushes and the FUA that only the log needs carry RBDMA_F_COMMIT, which lets
 * the server wait for ZFS to commit the data instead. To the log such a flush is
 * like any other, only slower.
 *
 * Extents never overlap, so a replay may write them in any order. They stay in
 * the log afterwards, since they are again only in the server's cache.
 */
#include <linux/mm.h>
#include <linux/slab.h>

#include "connection.h"
#include "common/usage.h"
#include "disk.h"
#include "globals.h"

/* An allocation for the log never waits, and never uses the reserves. */
#define RBDMA_LOG_GFP (GFP_NOWAIT | __GFP_NOWARN | __GFP_NOMEMALLOC)

/*
 * Each CPU counts the logs' memory by itself. This is how far the shared total
 * may lag behind.
 */
#define RBDMA_LOG_SLACK SZ_4M

/* The most extents that expire in one hold of the disk's lock. */
#define RBDMA_EXPIRE_BATCH 128
/* The most pages that a reply frees in softirq context. */
#define RBDMA_FREE_BATCH 256

/* A plain flush follows a wait for a commit that has taken this long. */
#define RBDMA_PATIENCE (30 * HZ)

static struct kmem_cache *rbdma_extent_cache;
static struct rbdma_usage rbdma_log_memory;

int rbdma_replay_init(void)
{
	int err = rbdma_usage_init(&rbdma_log_memory, RBDMA_LOG_SLACK);

	if (err)
		return err;
	rbdma_extent_cache = KMEM_CACHE(rbdma_extent, 0);
	if (rbdma_extent_cache)
		return 0;
	rbdma_usage_destroy(&rbdma_log_memory);
	return -ENOMEM;
}

void rbdma_replay_exit(void)
{
	rbdma_usage_destroy(&rbdma_log_memory);
	kmem_cache_destroy(rbdma_extent_cache);
}

static void rbdma_replay_charge(struct rbdma_disk *disk, long bytes)
{
	atomic_long_add(bytes, &disk->replay.memory);
	rbdma_usage_add(&rbdma_log_memory, bytes);
}

/*
 * Returns the bytes that all logs together can afford. Nothing can reclaim the
 * logs during an outage, so they take only a part of the available memory. The
 * allocator alone would let them have all of it.
 */
static u64 rbdma_replay_affordable(void)
{
	static unsigned long pages, sampled;

	if (jiffies - READ_ONCE(sampled) > HZ / 10) {
		WRITE_ONCE(pages, min_t(unsigned long, totalram_pages() / 16,
					si_mem_available() / 4));
		WRITE_ONCE(sampled, jiffies);
	}
	return (u64)READ_ONCE(pages) * PAGE_SIZE;
}

static u64 rbdma_replay_host_bound(void)
{
	return min((u64)rbdma_tunable(log_host_mib) * SZ_1M,
		   rbdma_replay_affordable());
}

static u64 rbdma_replay_disk_bound(void)
{
	return (u64)rbdma_tunable(log_disk_mib) * SZ_1M;
}

/* Whether this disk is one of those that fill the logs. */
static bool rbdma_replay_large(struct rbdma_disk *disk, u64 host_bound)
{
	return atomic_long_read(&disk->replay.memory) >
	       min(rbdma_replay_disk_bound(), host_bound) / 4;
}

/*
 * Whether the disk's log, or all logs together, are past their bound. A @shift
 * of 1 compares with half the bound.
 *
 * A disk that writes faster than its pool keeps its log full for as long as it
 * does so. Large logs therefore leave a part of the host's bound to the others.
 */
static bool rbdma_replay_full(struct rbdma_disk *disk, unsigned int shift)
{
	u64 host = rbdma_replay_host_bound();

	if (rbdma_replay_large(disk, host))
		host -= host / 4;
	return atomic_long_read(&disk->replay.memory) >
		       rbdma_replay_disk_bound() >> shift ||
	       rbdma_usage_exceeds(&rbdma_log_memory, host >> shift);
}

static struct rbdma_extent *rbdma_extent_alloc(struct rbdma_disk *disk,
					       gfp_t gfp)
{
	struct rbdma_extent *extent =
		kmem_cache_zalloc(rbdma_extent_cache, gfp);

	if (extent)
		rbdma_replay_charge(disk, sizeof(*extent));
	return extent;
}

static void rbdma_extent_free(struct rbdma_disk *disk,
			      struct rbdma_extent *extent)
{
	struct rbdma_copy *copy = extent->copy;
	long bytes = sizeof(*extent);

	if (copy) {
		bytes += copy->nr_pages * PAGE_SIZE;
		while (copy->nr_pages)
			__free_page(copy->pages[--copy->nr_pages]);
		kfree(copy);
	}
	kmem_cache_free(rbdma_extent_cache, extent);
	rbdma_replay_charge(disk, -bytes);
}

static bool rbdma_extent_add_copy(struct rbdma_disk *disk,
				  struct rbdma_extent *extent, int node)
{
	unsigned int count = DIV_ROUND_UP(extent->length, PAGE_SIZE);
	struct rbdma_copy *copy;

	copy = kmalloc(struct_size(copy, pages, count), RBDMA_LOG_GFP);
	if (!copy)
		return false;
	extent->copy = copy;
	copy->users = 1;
	/*
	 * The pages are charged before the bound is checked. Otherwise several
	 * writers could each see room, and pass the bound together.
	 */
	rbdma_replay_charge(disk, count * PAGE_SIZE);
	for (copy->nr_pages = 0; copy->nr_pages < count; copy->nr_pages++) {
		if (!copy->nr_pages && rbdma_replay_full(disk, 0))
			break;
		copy->pages[copy->nr_pages] =
			alloc_pages_node(node, RBDMA_LOG_GFP, 0);
		if (!copy->pages[copy->nr_pages])
			break;
	}
	if (copy->nr_pages == count)
		return true;
	rbdma_replay_charge(disk,
			    -(long)((count - copy->nr_pages) * PAGE_SIZE));
	return false;
}

/*
 * Gives a write its extent and its copy, before it is sent. If that is not
 * needed or not possible, the request is left without an extent, and
 * rbdma_replay_flags() decides whether it needs FUA. The caller holds
 * rcu_read_lock().
 */
void rbdma_replay_prepare(struct rbdma_client_request *req)
{
	struct rbdma_disk *disk = req->disk;
	struct rbdma_extent *extent;

	if (!rbdma_request_writes(req) || (req->flags & RBDMA_F_FUA) ||
	    READ_ONCE(disk->io.attach_rsp.cache) != RBDMA_CACHE_REPLAY ||
	    rbdma_replay_full(disk, 0))
		return;
	extent = rbdma_extent_alloc(disk, RBDMA_LOG_GFP);
	if (!extent)
		return;
	extent->offset = req->offset;
	extent->length = req->length;
	extent->type = req->type;
	extent->flags = req->flags;
	if (rbdma_opcode(req->type)->data_out) {
		int node = rbdma_connection_node(disk->conn, req->index);

		if (!rbdma_extent_add_copy(disk, extent, node)) {
			rbdma_extent_free(disk, extent);
			return;
		}
		rbdma_data_copy(req, extent->copy);
	}
	req->extent = extent;
}

/* Frees what a block request has not handed to the log. */
void rbdma_replay_release(struct rbdma_client_request *req)
{
	if (req->extent)
		rbdma_extent_free(req->disk, req->extent);
	if (req->spare)
		rbdma_extent_free(req->disk, req->spare);
}

/*
 * Frees a batch of the extents on @dead, and leaves the rest to the reap work.
 * It does not sleep, and the caller must not hold the disk's lock.
 */
void rbdma_replay_free(struct rbdma_disk *disk, struct list_head *dead)
{
	struct rbdma_extent *extent, *next;
	unsigned int pages = 0;

	list_for_each_entry_safe(extent, next, dead, by_age) {
		if (pages >= RBDMA_FREE_BATCH)
			break;
		pages += extent->copy ? extent->copy->nr_pages : 1;
		list_del(&extent->by_age);
		rbdma_extent_free(disk, extent);
	}
	if (list_empty(dead))
		return;
	spin_lock_bh(&disk->lock);
	list_splice_init(dead, &disk->replay.dead);
	spin_unlock_bh(&disk->lock);
	queue_work(rbdma_io_wq, &disk->replay.reap_work);
}

/* Whether the log still has extents that a flush has covered. */
static bool rbdma_replay_expiring(const struct rbdma_replay *replay)
{
	return rbdma_log_holds(&replay->log, replay->expired);
}

/*
 * Every read looks at this flag, so it is written only when it changes. That
 * lets all CPUs keep its cache line.
 */
static void rbdma_replay_update_has_unflushed(struct rbdma_disk *disk)
{
	lockdep_assert_held(&disk->lock);
	if (disk->io.has_unflushed != !!rbdma_replay_unflushed(disk))
		WRITE_ONCE(disk->io.has_unflushed, !disk->io.has_unflushed);
}

/* Frees all extents that are expired or dead. It may sleep. */
static void rbdma_replay_reap(struct rbdma_disk *disk)
{
	struct rbdma_replay *replay = &disk->replay;
	struct rbdma_extent *extent, *next;
	bool more;

	do {
		LIST_HEAD(dead);

		spin_lock_bh(&disk->lock);
		list_splice_init(&replay->dead, &dead);
		rbdma_log_expire(&replay->log, replay->expired,
				 RBDMA_EXPIRE_BATCH, &dead);
		rbdma_replay_update_has_unflushed(disk);
		more = rbdma_replay_expiring(replay);
		spin_unlock_bh(&disk->lock);

		list_for_each_entry_safe(extent, next, &dead, by_age) {
			rbdma_extent_free(disk, extent);
			cond_resched();
		}
	} while (more);
}

static void rbdma_replay_reap_work(struct work_struct *work)
{
	struct rbdma_disk *disk =
		container_of(work, typeof(*disk), replay.reap_work);

	rbdma_replay_reap(disk);
	/* An unmap, a write or the next flush may have been waiting for this. */
	rbdma_disk_schedule(disk);
}

static struct rbdma_flusher *rbdma_flusher_of(struct rbdma_client_request *req)
{
	return container_of(req, struct rbdma_flusher, req);
}

static void rbdma_flusher_init(struct rbdma_flusher *flusher,
			       struct rbdma_disk *disk, u8 flags)
{
	flusher->req.disk = disk;
	flusher->req.origin = RBDMA_FROM_FLUSHER;
	flusher->req.type = RBDMA_FLUSH;
	flusher->req.unwatched = flags & RBDMA_F_COMMIT;
	flusher->flags = flags;
}

void rbdma_replay_setup(struct rbdma_disk *disk)
{
	struct rbdma_replay *replay = &disk->replay;

	rbdma_log_init(&replay->log);
	INIT_LIST_HEAD(&replay->ready);
	INIT_LIST_HEAD(&replay->dead);
	INIT_WORK(&replay->reap_work, rbdma_replay_reap_work);
	replay->next_flush = jiffies;
	rbdma_flusher_init(&replay->patient, disk,
			   RBDMA_F_COMMIT | RBDMA_F_PATIENT);
	rbdma_flusher_init(&replay->urgent, disk, RBDMA_F_COMMIT);
	rbdma_flusher_init(&replay->plain, disk, 0);
}

/*
 * Gives up all unflushed writes of a disk that has failed or is detaching, and
 * has nothing in flight. It may sleep.
 */
void rbdma_replay_drop(struct rbdma_disk *disk)
{
	spin_lock_bh(&disk->lock);
	disk->replay.expired = disk->replay.sequence;
	disk->replay.uncopied_bytes = 0;
	spin_unlock_bh(&disk->lock);
	rbdma_replay_reap(disk);
}

u64 rbdma_replay_unflushed(const struct rbdma_disk *disk)
{
	return disk->replay.log.bytes + disk->replay.uncopied_bytes;
}

/*
 * Puts a background flush at the head of the waiting list, unless it is under
 * way already or one has just failed.
 */
static void rbdma_replay_flush(struct rbdma_disk *disk,
			       struct rbdma_flusher *flusher)
{
	if (flusher->busy || time_before(jiffies, disk->replay.next_flush))
		return;
	flusher->busy = true;
	flusher->req.index = disk->replay.flush_index;
	disk->stats.background_flushes++;
	list_add(&flusher->req.node, &disk->ordered.waiting);
}

static bool rbdma_replay_commits(const struct rbdma_disk *disk)
{
	return disk->io.attach_rsp.flags & RBDMA_EXPORT_F_COMMITS;
}

/* Whether a write has been unflushed for @age jiffies. */
static bool rbdma_replay_older_than(struct rbdma_replay *replay,
				    unsigned long age)
{
	struct rbdma_extent *oldest = list_first_entry_or_null(
		&replay->log.by_age, typeof(*oldest), by_age);

	return (oldest && time_before_eq(oldest->acked_at, jiffies - age)) ||
	       (replay->uncopied_bytes &&
		time_before_eq(replay->uncopied_since, jiffies - age));
}

/*
 * Queues a background flush if the log is half full, if it holds an old write,
 * or if an unmap is waiting. A guest may never flush by itself. No flush is
 * queued while the last one's extents are still being freed, since those make
 * the log look fuller than it is.
 */
void rbdma_replay_consider_flush(struct rbdma_disk *disk)
{
	unsigned long age = rbdma_tunable(log_seconds) * HZ;
	struct rbdma_replay *replay = &disk->replay;

	lockdep_assert_held(&disk->lock);
	/* An unmap also waits for the slow flushes, which a plain one ends. */
	if (disk->io.nr_unmaps && (replay->patient.busy || replay->urgent.busy))
		rbdma_replay_flush(disk, &replay->plain);
	if (replay->plain.busy || !rbdma_replay_unflushed(disk) ||
	    rbdma_replay_expiring(replay))
		return;
	if (disk->io.nr_unmaps || !rbdma_replay_commits(disk)) {
		if (disk->io.nr_unmaps || rbdma_replay_full(disk, 1) ||
		    rbdma_replay_older_than(replay, age))
			rbdma_replay_flush(disk, &replay->plain);
	} else if (rbdma_replay_older_than(replay, age + RBDMA_PATIENCE)) {
		rbdma_replay_flush(disk, &replay->plain);
	} else if (rbdma_replay_full(disk, 1)) {
		rbdma_replay_flush(disk, &replay->urgent);
	} else if (rbdma_replay_older_than(replay, age)) {
		rbdma_replay_flush(disk, &replay->patient);
	}
}

/*
 * A write that lands in the middle of an extent splits it in two. That happens
 * when the write is acknowledged, where nothing may fail, so the second extent
 * is allocated here, before the write is sent. The need cannot arise later,
 * because no overlapping write is in flight with this one.
 *
 * Returns false if there is no memory. The write then waits behind a background
 * flush, which leaves no extent to split.
 */
bool rbdma_replay_reserve(struct rbdma_client_request *req)
{
	struct rbdma_disk *disk = req->disk;

	if (req->spare ||
	    !rbdma_log_would_split(&disk->replay.log, req->offset, req->length))
		return true;
	req->spare = rbdma_extent_alloc(disk, GFP_ATOMIC | __GFP_NOWARN);
	if (req->spare)
		return true;
	rbdma_replay_flush(disk, &disk->replay.plain);
	return false;
}

/*
 * Returns the flags that a request needs because of the log, as it is sent.
 *
 * A flush that fails may drop data some time before the server learns of it,
 * and a read in between would return old data. UNFLUSHED tells the server that
 * a read covers such data, so that it holds the reply until any running flush
 * has ended.
 */
u8 rbdma_replay_flags(struct rbdma_client_request *req)
{
	struct rbdma_disk *disk = req->disk;

	/* The disk may have attached to another server since it was queued. */
	if (req->origin == RBDMA_FROM_FLUSHER)
		return rbdma_replay_commits(disk) ?
			       rbdma_flusher_of(req)->flags :
			       0;
	/*
	 * Neither a successor nor a disk with cache=detect knows which ranges
	 * are unflushed.
	 */
	if (rbdma_opcode(req->type)->data_in &&
	    (disk->io.attach_rsp.role == RBDMA_ROLE_SUCCESSOR ||
	     disk->replay.uncopied_bytes ||
	     rbdma_log_overlaps(&disk->replay.log, req->offset, req->length)))
		return RBDMA_F_UNFLUSHED;
	if (!rbdma_request_writes(req) || req->extent ||
	    (req->flags & RBDMA_F_FUA) ||
	    disk->io.attach_rsp.cache != RBDMA_CACHE_REPLAY)
		return 0;
	disk->stats.unlogged_writes++;
	/*
	 * Waiting for the commit slows a disk that has filled its log to the pace
	 * of its pool. A disk that only lacks room because of others, or of a
	 * shortage of memory, should not wait that long.
	 */
	if (rbdma_replay_commits(disk) &&
	    rbdma_replay_large(disk, rbdma_replay_host_bound()))
		return RBDMA_F_FUA | RBDMA_F_COMMIT;
	return RBDMA_F_FUA;
}

/* The server has acknowledged a write, a discard or a write-zeroes. */
static void rbdma_replay_written(struct rbdma_client_request *req,
				 struct list_head *dead)
{
	struct rbdma_replay *replay = &req->disk->replay;

	replay->flush_index = req->index & ~RBDMA_POLLED;
	rbdma_log_trim(&replay->log, req->offset, req->length, &req->spare,
		       dead);
	/*
	 * The write may have been copied under an earlier attach. If the server
	 * now writes through, the copy is not needed.
	 */
	if (rbdma_attach_rsp_write_through(&req->disk->io.attach_rsp))
		return;
	if (req->extent) {
		req->extent->sequence = ++replay->sequence;
		req->extent->acked_at = jiffies;
		rbdma_log_append(&replay->log, req->extent);
		req->extent = NULL;
	} else if (req->disk->io.attach_rsp.cache == RBDMA_CACHE_DETECT &&
		   !(req->flags & RBDMA_F_FUA)) {
		if (!replay->uncopied_bytes)
			replay->uncopied_since = jiffies;
		replay->uncopied_bytes += req->length;
		replay->uncopied_sequence = ++replay->sequence;
	}
}

/*
 * A flush has succeeded. The server answers so only if the export still has the
 * cache id of our attach, so the writes that the flush covers are durable.
 *
 * Extents that are left to the reap work count as unflushed for a moment
 * longer. That is safe, because they still hold the newest data for their
 * ranges.
 */
static void rbdma_replay_flushed(struct rbdma_client_request *req,
				 struct list_head *dead)
{
	struct rbdma_replay *replay = &req->disk->replay;

	replay->expired = max(replay->expired, req->sequence);
	rbdma_log_expire(&replay->log, replay->expired, RBDMA_EXPIRE_BATCH,
			 dead);
	if (rbdma_replay_expiring(replay))
		queue_work(rbdma_io_wq, &replay->reap_work);
	if (replay->uncopied_sequence <= req->sequence)
		replay->uncopied_bytes = 0;
	replay->uncopied_since = jiffies;
}

/*
 * Makes @req write the next extent, unless there is none or the replay has
 * failed. Nothing changes the log during a replay, so the request can borrow
 * the extent without a reference.
 */
static void rbdma_replay_next(struct rbdma_disk *disk,
			      struct rbdma_client_request *req)
{
	struct rbdma_replay *replay = &disk->replay;
	struct rbdma_extent *extent =
		rbdma_log_from(&replay->log, replay->cursor);

	if (!extent || replay->status != RBDMA_OK)
		return;
	replay->cursor = extent->offset + extent->length;
	replay->writes++;
	replay->bytes += extent->length;
	req->disk = disk;
	req->origin = RBDMA_FROM_REPLAY;
	req->type = extent->type;
	req->flags = extent->flags;
	req->offset = extent->offset;
	req->length = extent->length;
	req->extent = extent;
	req->by_rdma = false;
	list_add_tail(&req->node, &replay->ready);
}

/*
 * Starts a replay, for a disk that has nothing in flight. It always starts from
 * the first extent, because the server may have lost what an earlier,
 * interrupted replay wrote.
 */
void rbdma_replay_begin(struct rbdma_disk *disk)
{
	struct rbdma_replay *replay = &disk->replay;
	int i;

	/*
	 * Extents that a flush has covered are not written again. They all
	 * leave the log now, so that the reap work cannot remove one that the
	 * replay has borrowed. If there are any, the reap work has yet to
	 * finish, and will free them.
	 */
	rbdma_log_expire(&replay->log, replay->expired, UINT_MAX,
			 &replay->dead);
	INIT_LIST_HEAD(&replay->ready);
	replay->cursor = 0;
	replay->status = RBDMA_OK;
	replay->writes = 0;
	replay->bytes = 0;
	for (i = 0; i < RBDMA_REPLAY_DEPTH; i++)
		rbdma_replay_next(disk, &replay->requests[i]);
}

/*
 * Updates the log for a request that has its final @status. Extents that leave
 * the log go on @dead, for the caller to pass to rbdma_replay_free().
 */
void rbdma_replay_account(struct rbdma_client_request *req, u16 status,
			  struct list_head *dead)
{
	struct rbdma_disk *disk = req->disk;
	struct rbdma_replay *replay = &disk->replay;

	lockdep_assert_held(&disk->lock);
	if (req->origin == RBDMA_FROM_REPLAY) {
		/*
		 * A discard promises nothing about the data, so its failure
		 * loses none.
		 */
		if (status != RBDMA_OK && req->type != RBDMA_DISCARD)
			replay->status = status;
		rbdma_replay_next(disk, req);
		return;
	}
	if (req->origin == RBDMA_FROM_FLUSHER) {
		rbdma_flusher_of(req)->busy = false;
		replay->next_flush = status == RBDMA_OK ? jiffies :
							  jiffies + HZ;
	}
	if (status != RBDMA_OK)
		return;
	if (req->type == RBDMA_FLUSH)
		rbdma_replay_flushed(req, dead);
	else if (rbdma_request_writes(req))
		rbdma_replay_written(req, dead);
	/*
	 * The flag is updated only now, because the trim may have emptied the
	 * log just before the append. A read that saw the flag clear in between
	 * would go without UNFLUSHED.
	 */
	rbdma_replay_update_has_unflushed(disk);
	rbdma_replay_consider_flush(disk);
}
