// SPDX-License-Identifier: GPL-2.0
/* Turns a request into bios for its export's backing device. */
#include "bio.h"
#include "export.h"
#include "nexus.h"
#include "quota.h"
#include "request.h"
#include "trace.h"

/* Writeback throttling leaves writes with direct I/O's flags alone. */
#define RBDMA_WRITE_OPF (REQ_OP_WRITE | REQ_SYNC | REQ_IDLE)

/*
 * Two failures need more I/O, which a bio's completion cannot submit, so the
 * request goes back to a worker. A device may learn only now that it has no
 * command for zeroing, and then the zeroes are written as data. And a zvol's
 * I/O error may turn out to be a quota.
 */
static void rbdma_bio_failed(struct rbdma_server_request *req, int err)
{
	rbdma_backing_note_error(req->nexus->export->backing, err);
	if (req->type == RBDMA_WRITE_ZEROES &&
	    req->zeroing != RBDMA_ZEROING_DATA) {
		req->zeroing = RBDMA_ZEROING_DATA;
		rbdma_request_queue(req);
	} else if (rbdma_quota_suspected(req, err)) {
		req->probing = true;
		rbdma_request_queue(req);
	} else {
		rbdma_request_end_io(req, rbdma_backing_status(err));
	}
}

static void rbdma_bio_end_io(struct bio *bio)
{
	struct rbdma_server_request *req = bio->bi_private;
	blk_status_t status = bio->bi_status;

	if (bio == &req->bio)
		bio_uninit(bio);
	else
		bio_put(bio);
	if (unlikely(status))
		rbdma_bio_failed(req, blk_status_to_errno(status));
	else if (unlikely(req->zeroing == RBDMA_ZEROING_FREE))
		rbdma_request_queue(req);
	else
		rbdma_request_end_io(req, RBDMA_OK);
}

/*
 * Adds bios for @length bytes at @offset to the chain that ends in @bio, which
 * may be NULL. They carry the pages of @sg, or zeroes if that is NULL. This
 * submits all but the last bio and returns that one, whose completion waits for
 * the others. If @bio has room for more pages, it has to end at @offset.
 */
static struct bio *rbdma_bio_extend(struct block_device *bdev, struct bio *bio,
				    blk_opf_t opf, u64 offset, u32 length,
				    struct scatterlist *sg)
{
	u32 done, part;

	for (done = 0; done < length; done += part) {
		u32 left = length - done;

		part = sg ? sg->length : min_t(u32, left, PAGE_SIZE);
		if (!bio || bio->bi_vcnt == bio->bi_max_vecs) {
			unsigned int vecs = DIV_ROUND_UP(left, PAGE_SIZE);

			bio = blk_next_bio(bio, bdev, bio_max_segs(vecs), opf,
					   GFP_NOIO);
			bio->bi_iter.bi_sector = (offset + done) >>
						 SECTOR_SHIFT;
		}
		if (sg) {
			__bio_add_page(bio, sg_page(sg), part, sg->offset);
			sg++;
		} else {
			__bio_add_page(bio, ZERO_PAGE(0), part, 0);
		}
	}
	return bio;
}

/*
 * Builds a chain of bios for the request's pages, or for zeroes if it has none.
 * The bios read for RBDMA_READ, and write for every other opcode.
 */
static struct bio *rbdma_bio_build(struct block_device *bdev,
				   struct rbdma_server_request *req)
{
	blk_opf_t opf = rbdma_opcode(req->type)->writes ? RBDMA_WRITE_OPF :
							  REQ_OP_READ;
	struct bio *bio = NULL;

	if (rbdma_request_durable_by_bio(req))
		opf |= REQ_FUA;
	if (req->sgl && req->nr_sgs <= ARRAY_SIZE(req->bvecs)) {
		bio = &req->bio;
		bio_init(bio, bdev, req->bvecs, ARRAY_SIZE(req->bvecs), opf);
		bio->bi_iter.bi_sector = req->offset >> SECTOR_SHIFT;
	}
	return rbdma_bio_extend(bdev, bio, opf, req->offset, req->length,
				req->sgl);
}

/*
 * A zvol has no command for zeroing, and stores written zeroes unless it
 * compresses. But a whole block that is discarded reads as zeroes, and takes no
 * space. So only the partial blocks at the two ends are written. NOUNMAP makes no
 * difference, since ZFS needs new space for each write anyway.
 *
 * ZFS logs a discard before it frees the blocks, and may free them in a later
 * transaction group. Once the earlier group is stored, ZFS drops the log record,
 * and no flush then makes the zeroes durable. So the blocks are discarded twice.
 * The second record is in a group no earlier than the end of the first discard.
 *
 * This returns NULL if the request covers no whole block.
 */
static struct bio *rbdma_bio_zero_zvol(struct block_device *bdev,
				       struct rbdma_server_request *req)
{
	u64 block = bdev_discard_granularity(bdev) ?: 1;
	u64 end = req->offset + req->length;
	u64 first = round_up(req->offset, block), last = round_down(end, block);
	struct bio *bio = NULL;

	if (bdev_is_partition(bdev) || !bdev_max_discard_sectors(bdev) ||
	    block != bdev_physical_block_size(bdev) || first >= last)
		return NULL;
	req->zeroing = req->zeroing == RBDMA_ZEROING_FREE ?
			       RBDMA_ZEROING_FREE_AGAIN :
			       RBDMA_ZEROING_FREE;
	if (req->zeroing == RBDMA_ZEROING_FREE_AGAIN)
		bio = rbdma_bio_extend(bdev, bio, RBDMA_WRITE_OPF, req->offset,
				       first - req->offset, NULL);
	__blkdev_issue_discard(bdev, first >> SECTOR_SHIFT,
			       (last - first) >> SECTOR_SHIFT, GFP_NOIO, &bio);
	if (req->zeroing == RBDMA_ZEROING_FREE_AGAIN)
		bio = rbdma_bio_extend(bdev, bio, RBDMA_WRITE_OPF, last,
				       end - last, NULL);
	return bio;
}

static struct bio *rbdma_bio_zero(struct block_device *bdev,
				  struct rbdma_server_request *req)
{
	unsigned int flags = BLKDEV_ZERO_NOFALLBACK;
	struct bio *bio = NULL;

	if (req->zeroing == RBDMA_ZEROING_DATA)
		return rbdma_bio_build(bdev, req);
	if (req->flags & RBDMA_F_NOUNMAP)
		flags |= BLKDEV_ZERO_NOUNMAP;
	if (req->nexus->export->zvol.active)
		bio = rbdma_bio_zero_zvol(bdev, req);
	else
		__blkdev_issue_zeroout(bdev, req->offset >> SECTOR_SHIFT,
				       req->length >> SECTOR_SHIFT, GFP_NOIO,
				       &bio, flags);
	if (bio)
		return bio;
	req->zeroing = RBDMA_ZEROING_DATA;
	return rbdma_bio_build(bdev, req);
}

/* Remembers the offset of a write. See last_writes in struct rbdma_worker. */
static void rbdma_bio_note_write(struct rbdma_server_request *req)
{
	struct rbdma_worker __percpu *workers = req->nexus->export->workers;
	unsigned int n = this_cpu_inc_return(workers->nr_writes);

	this_cpu_write(workers->last_writes[n % RBDMA_LAST_WRITES],
		       req->offset);
}

/*
 * Submits all but the last of the request's bios, and returns that one. It returns
 * NULL if the device cannot do what the request asks.
 */
static struct bio *rbdma_bio_prepare(struct block_device *bdev,
				     struct rbdma_server_request *req)
{
	sector_t count = req->length >> SECTOR_SHIFT;
	sector_t sector = req->offset >> SECTOR_SHIFT;
	struct bio *bio = NULL;

	switch (req->type) {
	case RBDMA_READ:
		return rbdma_bio_build(bdev, req);
	case RBDMA_WRITE:
		rbdma_bio_note_write(req);
		return rbdma_bio_build(bdev, req);
	case RBDMA_FLUSH:
		return bio_alloc(bdev, 0, REQ_OP_WRITE | REQ_PREFLUSH,
				 GFP_NOIO);
	case RBDMA_DISCARD:
		if (bdev_max_discard_sectors(bdev))
			__blkdev_issue_discard(bdev, sector, count, GFP_NOIO,
					       &bio);
		return bio;
	case RBDMA_WRITE_ZEROES:
		return rbdma_bio_zero(bdev, req);
	default:
		return NULL;
	}
}

/*
 * Only a worker calls this, since submitting may sleep. The request goes on in
 * rbdma_request_end_io().
 */
void rbdma_bio_submit(struct rbdma_server_request *req)
{
	struct bio *bio;

	trace_rbdma_server_request_submit(req);
	bio = rbdma_bio_prepare(req->nexus->export->backing->handle.bdev, req);
	if (!bio) {
		rbdma_request_end_io(req, RBDMA_ERR_UNSUPPORTED);
		return;
	}
	bio->bi_private = req;
	bio->bi_end_io = rbdma_bio_end_io;
	submit_bio(bio);
}
