// SPDX-License-Identifier: GPL-2.0
/* Keeping unflushed writes, flushing them in time, and writing them again. */
#include <linux/mm.h>
#include <linux/slab.h>

#include "connection.h"
#include "common/usage.h"
#include "disk.h"
#include "globals.h"

/* Nothing waits for the log: with no memory, a write goes through. */
#define RBDMA_LOG_GFP (GFP_NOWAIT | __GFP_NOWARN | __GFP_NOMEMALLOC)

/* What all CPUs together may add to the logs before the others see it. */
#define RBDMA_LOG_SLACK SZ_4M

/* The most extents that expire in one hold of the disk's lock. */
#define RBDMA_EXPIRE_BATCH 128
/* A reply frees extents in softirq context until they come to so many pages. */
#define RBDMA_FREE_BATCH 256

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
 * Nothing can reclaim the logs during an outage, so they take only a part of
 * what is left. The kernel would give them all of it.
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

/* Whether either log is past its bound, divided by 1 << @shift. */
static bool rbdma_replay_full(struct rbdma_disk *disk, unsigned int shift)
{
	u64 host = min((u64)rbdma_tunable(log_host_mib) * SZ_1M,
		       rbdma_replay_affordable());
	u64 own = (u64)rbdma_tunable(log_disk_mib) * SZ_1M;

	return atomic_long_read(&disk->replay.memory) > own >> shift ||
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
	/* Charged first, so that racing writers cannot pass the bound together. */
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
 * Copies a write before it is sent, since a guest may change its buffer. Under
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

/* Frees a batch of @dead, in any context, and leaves the rest to the work. */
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

/* Every read looks at the flag, so it is written only when it changes. */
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

void rbdma_replay_setup(struct rbdma_disk *disk)
{
	struct rbdma_replay *replay = &disk->replay;

	rbdma_log_init(&replay->log);
	INIT_LIST_HEAD(&replay->ready);
	INIT_LIST_HEAD(&replay->dead);
	INIT_WORK(&replay->reap_work, rbdma_replay_reap_work);
	replay->next_flush = jiffies;
	replay->flusher.disk = disk;
	replay->flusher.origin = RBDMA_FROM_FLUSHER;
	replay->flusher.type = RBDMA_FLUSH;
}

/* For a disk that will send nothing more, and has nothing out. It may sleep. */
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

static void rbdma_replay_flush(struct rbdma_disk *disk)
{
	struct rbdma_replay *replay = &disk->replay;

	if (replay->flushing || time_before(jiffies, replay->next_flush))
		return;
	replay->flushing = true;
	disk->stats.background_flushes++;
	list_add(&replay->flusher.node, &disk->ordered.waiting);
}

/* Queues a background flush if the log is half full or old, or at unmap. */
void rbdma_replay_consider_flush(struct rbdma_disk *disk)
{
	unsigned long old = jiffies - rbdma_tunable(log_seconds) * HZ;
	struct rbdma_replay *replay = &disk->replay;
	struct rbdma_extent *oldest = list_first_entry_or_null(
		&replay->log.by_age, typeof(*oldest), by_age);

	lockdep_assert_held(&disk->lock);
	if (replay->flushing || !rbdma_replay_unflushed(disk) ||
	    rbdma_replay_expiring(replay))
		return;
	if (disk->io.nr_unmaps || rbdma_replay_full(disk, 1) ||
	    (oldest && time_before_eq(oldest->born, old)) ||
	    (replay->uncopied_bytes &&
	     time_before_eq(replay->uncopied_since, old)))
		rbdma_replay_flush(disk);
}

/*
 * Takes the memory that the write's acknowledgment will need. Without it the
 * write stays behind a flush, which leaves nothing to split.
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
	rbdma_replay_flush(disk);
	return false;
}

/* The flags that the state of the log adds to a request as it goes out. */
u8 rbdma_replay_flags(struct rbdma_client_request *req)
{
	struct rbdma_disk *disk = req->disk;

	/* A successor cannot know what its holder has unflushed. */
	if (req->type == RBDMA_READ &&
	    (disk->io.attach_rsp.role == RBDMA_ROLE_SUCCESSOR ||
	     disk->replay.uncopied_bytes ||
	     rbdma_log_overlaps(&disk->replay.log, req->offset, req->length)))
		return RBDMA_F_UNFLUSHED;
	if (!rbdma_request_writes(req) || req->extent ||
	    (req->flags & RBDMA_F_FUA) ||
	    disk->io.attach_rsp.cache != RBDMA_CACHE_REPLAY)
		return 0;
	disk->stats.unlogged_writes++;
	return RBDMA_F_FUA;
}

static void rbdma_replay_written(struct rbdma_client_request *req,
				 struct list_head *dead)
{
	struct rbdma_replay *replay = &req->disk->replay;

	rbdma_log_trim(&replay->log, req->offset, req->length, &req->spare,
		       dead);
	/* It may have been copied under earlier terms. */
	if (rbdma_attach_rsp_write_through(&req->disk->io.attach_rsp))
		return;
	if (req->extent) {
		req->extent->sequence = ++replay->sequence;
		req->extent->born = jiffies;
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
 * Success means that the cache id was still the one that the log is under. The
 * extents that are left to the work count as unflushed for a moment longer,
 * which is safe: the log still has the newest data for their ranges.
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

/* Nothing changes the log during a replay, so the extent can be borrowed. */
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

/* The disk has nothing out. An earlier try counts for nothing. */
void rbdma_replay_begin(struct rbdma_disk *disk)
{
	struct rbdma_replay *replay = &disk->replay;
	int i;

	/*
	 * What was flushed is not written again, and the work must find nothing
	 * to expire while the replay borrows extents. If it has anything left,
	 * it is still to run, and frees these.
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

/* A request has its final answer. Extents that it ends go on @dead. */
void rbdma_replay_account(struct rbdma_client_request *req, u16 status,
			  struct list_head *dead)
{
	struct rbdma_disk *disk = req->disk;
	struct rbdma_replay *replay = &disk->replay;

	lockdep_assert_held(&disk->lock);
	if (req->origin == RBDMA_FROM_REPLAY) {
		/* A discard promises nothing about the data. */
		if (status != RBDMA_OK && req->type != RBDMA_DISCARD)
			replay->status = status;
		rbdma_replay_next(disk, req);
		return;
	}
	if (req->origin == RBDMA_FROM_FLUSHER) {
		replay->flushing = false;
		replay->next_flush = status == RBDMA_OK ? jiffies :
							  jiffies + HZ;
	}
	if (status != RBDMA_OK)
		return;
	if (req->type == RBDMA_FLUSH)
		rbdma_replay_flushed(req, dead);
	else if (rbdma_request_writes(req))
		rbdma_replay_written(req, dead);
	/* Only now, since a trim may have emptied the log for a moment. */
	rbdma_replay_update_has_unflushed(disk);
	rbdma_replay_consider_flush(disk);
}
