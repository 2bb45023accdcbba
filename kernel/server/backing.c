// SPDX-License-Identifier: GPL-2.0
/* The block device behind an export: its limits, its bios and its flushes. */
#include <linux/delay.h>

#include "export.h"
#include "main.h"
#include "nexus.h"

#define RBDMA_OPEN_TRIES 50
/* How long after its first I/O error a device may take to show as removed. */
#define RBDMA_REMOVAL_GRACE HZ
/* Errors that come closer together than this share one such wait. */
#define RBDMA_ERROR_RUN (10 * HZ)
/* Guests and mkfs take larger hints badly. */
#define RBDMA_MAX_PHYSICAL_BLOCK SZ_4K

static int rbdma_backing_claim(struct rbdma_backing *backing, dev_t dev,
			       bool write)
{
	int tries = RBDMA_OPEN_TRIES;
	int err;

	/* A zvol says ERESTARTSYS while its pool is locked. */
	for (;;) {
		err = rbdma_compat_bdev_open(&backing->handle, dev, write,
					     backing);
		if (err != -ERESTARTSYS)
			return err;
		if (!--tries)
			return -EAGAIN;
		msleep(100);
	}
}

struct rbdma_backing *rbdma_backing_open(dev_t dev)
{
	struct rbdma_backing *backing = kzalloc(sizeof(*backing), GFP_KERNEL);
	int err;

	if (!backing)
		return ERR_PTR(-ENOMEM);
	/* For writing where it can be, so that --ro can be lifted later. */
	err = rbdma_backing_claim(backing, dev, true);
	backing->writable = !err && !bdev_read_only(backing->handle.bdev);
	if (err == -EROFS || err == -EACCES)
		err = rbdma_backing_claim(backing, dev, false);
	if (err) {
		kfree(backing);
		return ERR_PTR(err);
	}
	backing->erring_until = jiffies;

	/*
	 * Our bios bypass the page cache. A program that still has the device
	 * open may have left dirty pages there, which hosts would not see, and
	 * which writeback would later put over what they have written.
	 */
	err = sync_blockdev(backing->handle.bdev);
	if (err) {
		rbdma_backing_close(backing);
		return ERR_PTR(err);
	}
	return backing;
}

void rbdma_backing_close(struct rbdma_backing *backing)
{
	/* Pages that were cached meanwhile may predate what hosts have written. */
	invalidate_bdev(backing->handle.bdev);
	rbdma_compat_bdev_close(&backing->handle);
	kfree(backing);
}

/* Whether the device has been removed, is offline, or has lost its medium. */
bool rbdma_backing_gone(const struct rbdma_backing *backing)
{
	struct block_device *bdev = backing->handle.bdev;

	return READ_ONCE(backing->offline) || !bdev_nr_bytes(bdev) ||
	       test_bit(GD_DEAD, &bdev->bd_disk->state);
}

/* These are the errnos of BLK_STS_OFFLINE and BLK_STS_TRANSPORT. */
static void rbdma_backing_note_error(struct rbdma_backing *backing, int err)
{
	if (err == -ENODEV || err == -ENOLINK)
		WRITE_ONCE(backing->offline, true);
}

/*
 * A driver that removes a device fails its requests first, with a plain I/O
 * error, and marks it dead a moment later. Hosts must wait for such a device
 * and not see the error, so this gives it that moment. From the flush work.
 */
static bool rbdma_backing_going(struct rbdma_backing *backing)
{
	unsigned long deadline = jiffies + RBDMA_REMOVAL_GRACE;

	if (time_after_eq(jiffies, backing->erring_until))
		while (!rbdma_backing_gone(backing) &&
		       time_before(jiffies, deadline))
			msleep(20);
	backing->erring_until = jiffies + RBDMA_ERROR_RUN;
	return rbdma_backing_gone(backing);
}

static u32 rbdma_backing_hint(u32 bytes, u32 block_size)
{
	return bytes <= RBDMA_MAX_TRANSFER && !(bytes % block_size) ? bytes : 0;
}

/* Fills in what follows from the device, as it is now. */
void rbdma_backing_describe(const struct rbdma_export *export,
			    struct rbdma_attach_rsp *attach_rsp)
{
	struct block_device *bdev = export->backing->handle.bdev;
	u32 block = max(export->block_size, bdev_logical_block_size(bdev));
	u32 granularity = roundup(bdev_discard_granularity(bdev) ?: 1, block);

	attach_rsp->size = round_down(bdev_nr_bytes(bdev), (u64)block);
	attach_rsp->logical_block_size = block;
	attach_rsp->physical_block_size =
		clamp_t(u32, bdev_physical_block_size(bdev), block,
			RBDMA_MAX_PHYSICAL_BLOCK);
	attach_rsp->io_min = rbdma_backing_hint(bdev_io_min(bdev), block);
	attach_rsp->io_opt = rbdma_backing_hint(bdev_io_opt(bdev), block);
	attach_rsp->max_transfer = RBDMA_MAX_TRANSFER;
	attach_rsp->max_write_zeroes = RBDMA_MAX_WRITE_ZEROES;
	attach_rsp->max_discard = round_down(
		min_t(u64, RBDMA_MAX_DISCARD,
		      (u64)bdev_max_discard_sectors(bdev) << SECTOR_SHIFT),
		block);
	if (attach_rsp->max_discard)
		attach_rsp->discard_granularity =
			min(granularity, attach_rsp->max_discard);
	if (bdev_rot(bdev))
		attach_rsp->flags |= RBDMA_EXPORT_F_ROTATIONAL;

	if (!bdev_write_cache(bdev))
		attach_rsp->cache = RBDMA_CACHE_NONE;
	else if (export->shared)
		attach_rsp->cache = RBDMA_CACHE_WRITE_THROUGH;
	else
		attach_rsp->cache = export->cache;
}

static enum rbdma_status rbdma_backing_status(int err)
{
	switch (err) {
	case 0:
		return RBDMA_OK;
	case -ENOSPC:
		return RBDMA_ERR_NO_SPACE;
	case -EOPNOTSUPP:
		return RBDMA_ERR_UNSUPPORTED;
	case -ENODATA:
		return RBDMA_ERR_MEDIUM;
	case -ETIMEDOUT:
		return RBDMA_ERR_TIMEOUT;
	case -EREMOTEIO:
		return RBDMA_ERR_TARGET;
	case -EILSEQ:
		return RBDMA_ERR_PROTECTION;
	default:
		return RBDMA_ERR_IO;
	}
}

static void rbdma_backing_end_io(struct bio *bio)
{
	struct rbdma_server_request *req = bio->bi_private;
	int err = blk_status_to_errno(bio->bi_status);

	bio_put(bio);
	if (err)
		rbdma_backing_note_error(req->nexus->export->backing, err);
	/* A device may learn only now that it cannot zero. */
	if (err && req->type == RBDMA_WRITE_ZEROES && !req->zero_pages) {
		req->zero_pages = true;
		rbdma_request_queue(req);
		return;
	}
	if (rbdma_quota_suspected(req, err)) {
		req->probing = true;
		rbdma_request_queue(req);
		return;
	}
	rbdma_request_landed(req, rbdma_backing_status(err));
}

/* Submits all but the last bio, which ends after the others and is returned. */
static struct bio *rbdma_backing_build(struct block_device *bdev,
				       struct rbdma_server_request *req)
{
	/* Direct I/O's flags, so that writeback throttling leaves it alone. */
	blk_opf_t opf = req->type == RBDMA_READ ?
				REQ_OP_READ :
				REQ_OP_WRITE | REQ_SYNC | REQ_IDLE;
	struct scatterlist *sg = req->sgl;
	struct bio *bio = NULL;
	u32 done, part;

	for (done = 0; done < req->length; done += part) {
		struct page *page = sg ? sg_page(sg++) : ZERO_PAGE(0);
		u32 left = req->length - done;

		part = min_t(u32, left, page_size(page));
		if (!bio || bio->bi_vcnt == bio->bi_max_vecs) {
			unsigned int vecs = DIV_ROUND_UP(left, PAGE_SIZE);

			bio = blk_next_bio(bio, bdev, bio_max_segs(vecs), opf,
					   GFP_NOIO);
			bio->bi_iter.bi_sector = (req->offset + done) >>
						 SECTOR_SHIFT;
		}
		__bio_add_page(bio, page, part, 0);
	}
	return bio;
}

static void rbdma_backing_note_write(struct rbdma_server_request *req)
{
	struct rbdma_worker __percpu *workers = req->nexus->export->workers;
	unsigned int n = this_cpu_inc_return(workers->nr_writes);

	this_cpu_write(workers->last_writes[n % RBDMA_LAST_WRITES],
		       req->offset);
}

/* From the export's work. It ends in rbdma_request_landed(). */
void rbdma_backing_submit(struct rbdma_server_request *req)
{
	struct block_device *bdev = req->nexus->export->backing->handle.bdev;
	sector_t count = req->length >> SECTOR_SHIFT;
	sector_t sector = req->offset >> SECTOR_SHIFT;
	unsigned int flags = BLKDEV_ZERO_NOFALLBACK;
	struct bio *bio = NULL;

	if (req->type == RBDMA_WRITE)
		rbdma_backing_note_write(req);
	if (req->type == RBDMA_DISCARD) {
		if (bdev_max_discard_sectors(bdev))
			__blkdev_issue_discard(bdev, sector, count, GFP_NOIO,
					       &bio);
		if (!bio) {
			rbdma_request_landed(req, RBDMA_ERR_UNSUPPORTED);
			return;
		}
	} else if (req->type == RBDMA_WRITE_ZEROES && !req->zero_pages) {
		if (req->flags & RBDMA_F_NOUNMAP)
			flags |= BLKDEV_ZERO_NOUNMAP;
		__blkdev_issue_zeroout(bdev, sector, count, GFP_NOIO, &bio,
				       flags);
		req->zero_pages = !bio;
	}
	if (!bio)
		bio = rbdma_backing_build(bdev, req);
	bio->bi_private = req;
	bio->bi_end_io = rbdma_backing_end_io;
	submit_bio(bio);
}

static void rbdma_backing_flush_end(struct rbdma_flush *flush, u64 cache_id,
				    enum rbdma_status status)
{
	flush->done(flush,
		    flush->cache_id == cache_id ? status : RBDMA_WAIT_STALE);
}

/* Returns the answer for the callers of that flush. */
static enum rbdma_status rbdma_backing_flush_failed(struct rbdma_export *export,
						    int err)
{
	enum rbdma_status status = rbdma_backing_status(err);

	rbdma_backing_note_error(export->backing, err);
	rbdma_export_new_cache_id(export);
	if (status == RBDMA_ERR_IO && rbdma_backing_going(export->backing))
		return RBDMA_WAIT_STALE;
	if (__ratelimit(&export->flush_events))
		rbdma_event(
			RBDMA_TROUBLE("flush-failed", .export = export->name),
			"%s: a flush failed with error %d", export->name, err);
	return status;
}

/*
 * Being one work item, this runs one flush at a time. So a failure, which may
 * have dropped any unflushed write, has changed the cache id before another
 * flush can succeed.
 */
void rbdma_backing_flush_work(struct work_struct *work)
{
	struct rbdma_export *export =
		container_of(work, typeof(*export), flush_work);
	struct llist_node *batch = llist_del_all(&export->flushes);
	struct rbdma_flush *flush, *next;
	enum rbdma_status status;
	bool suspect = false;
	LLIST_HEAD(callers);
	u64 cache_id;
	int err;

	llist_for_each_entry(flush, batch, node)
		suspect |= flush->status != RBDMA_OK;
	if (suspect && rbdma_backing_going(export->backing))
		rbdma_export_new_cache_id(export);

	cache_id = atomic64_read(&export->cache_id);
	llist_for_each_entry_safe(flush, next, batch, node) {
		if (flush->watch)
			rbdma_backing_flush_end(flush, cache_id, flush->status);
		else
			__llist_add(&flush->node, &callers);
	}
	if (llist_empty(&callers))
		return;

	WRITE_ONCE(export->flushing, true);
	err = blkdev_issue_flush(export->backing->handle.bdev);
	status = err ? rbdma_backing_flush_failed(export, err) : RBDMA_OK;
	/* Pairs with rbdma_request_landed(). */
	smp_store_release(&export->flushing, false);
	llist_for_each_entry_safe(flush, next, callers.first, node)
		rbdma_backing_flush_end(flush, cache_id, status);
}

/* Any context. The caller keeps the device open until ->done. */
void rbdma_backing_flush(struct rbdma_export *export, struct rbdma_flush *flush)
{
	/* That may be before we have queued the work. */
	rcu_read_lock();
	if (llist_add(&flush->node, &export->flushes))
		queue_work(rbdma_server_io_wq, &export->flush_work);
	rcu_read_unlock();
}

struct rbdma_waited_flush {
	struct rbdma_flush flush;
	struct completion done;
};

static void rbdma_backing_flushed(struct rbdma_flush *flush,
				  enum rbdma_status status)
{
	complete(&container_of(flush, struct rbdma_waited_flush, flush)->done);
}

/* For the export's work. A failure shows as a new cache id. */
void rbdma_backing_flush_wait(struct rbdma_export *export)
{
	struct rbdma_waited_flush wait = { .flush.done =
						   rbdma_backing_flushed };

	if (!export->backing->writable)
		return;
	init_completion(&wait.done);
	rbdma_backing_flush(export, &wait.flush);
	/* Idle, as a slow device is no hung task and no load. */
	wait_for_completion_state(&wait.done, TASK_IDLE);
}
