// SPDX-License-Identifier: GPL-2.0
/*
 * Tells a ZFS quota from an I/O error. The block layer has no status for
 * EDQUOT, so a zvol fails such a write with BLK_STS_IOERR. QEMU pauses a VM for
 * ENOSPC, but by default passes EIO on to the guest.
 *
 * A zvol's write goes to memory. Apart from a lack of space, it fails only if
 * ZFS cannot read what it has to change: a block that is written in part, or an
 * indirect block. A read of the write's first and last sector needs those same
 * blocks. So if that read succeeds, the write has met a quota.
 */
#include "export.h"
#include "nexus.h"
#include "quota.h"
#include "request.h"

static struct block_device *
rbdma_quota_bdev(const struct rbdma_server_request *req)
{
	return req->nexus->export->backing->handle.bdev;
}

/* Returns whether a request that has failed with @err may have met a quota. */
bool rbdma_quota_suspected(const struct rbdma_server_request *req, int err)
{
	return err == -EIO && req->length &&
	       (req->type == RBDMA_WRITE || req->type == RBDMA_WRITE_ZEROES) &&
	       req->nexus->export->zvol.active &&
	       !bdev_read_only(rbdma_quota_bdev(req));
}

static void rbdma_quota_end_io(struct bio *bio)
{
	struct rbdma_server_request *req = bio->bi_private;
	bool readable = !bio->bi_status;

	__free_page(bio_first_page_all(bio));
	bio_put(bio);
	rbdma_request_end_io(req, readable ? RBDMA_ERR_NO_SPACE : RBDMA_ERR_IO);
}

/* Only a worker calls this. The request goes on in rbdma_request_end_io(). */
void rbdma_quota_probe(struct rbdma_server_request *req)
{
	struct block_device *bdev = rbdma_quota_bdev(req);
	u32 block = bdev_logical_block_size(bdev);
	u64 ends[] = { req->offset, req->offset + req->length - block };
	struct page *page = alloc_page(GFP_NOIO | __GFP_NOWARN);
	struct bio *bio = NULL;
	size_t i;

	if (!page) {
		rbdma_request_end_io(req, RBDMA_ERR_IO);
		return;
	}
	/* Nobody looks at the data, so both reads can go to one place. */
	for (i = 0; i < ARRAY_SIZE(ends); i++) {
		bio = blk_next_bio(bio, bdev, 1, REQ_OP_READ, GFP_NOIO);
		bio->bi_iter.bi_sector = ends[i] >> SECTOR_SHIFT;
		__bio_add_page(bio, page, block, 0);
	}
	bio->bi_private = req;
	bio->bi_end_io = rbdma_quota_end_io;
	submit_bio(bio);
}
