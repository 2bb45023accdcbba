// SPDX-License-Identifier: GPL-2.0
/* The block device behind an export: opening it, its limits and its errors. */
#include <linux/delay.h>
#include <linux/slab.h>

#include "transport/limits.h"
#include "backing.h"

#define RBDMA_OPEN_TRIES 50
/* How long after its first I/O error a device may take to show as removed. */
#define RBDMA_REMOVAL_GRACE HZ
/*
 * Errors that come closer together than this are one run, and wait only once.
 */
#define RBDMA_ERROR_RUN (10 * HZ)
/* Guests and mkfs cope badly with a larger physical block size. */
#define RBDMA_MAX_PHYSICAL_BLOCK SZ_4K

static int rbdma_backing_claim(struct rbdma_backing *backing, dev_t dev,
			       bool write)
{
	int tries = RBDMA_OPEN_TRIES;
	int err;

	/*
	 * Opening a zvol fails with ERESTARTSYS while its ZFS pool is locked.
	 */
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
	/*
	 * Even a read-only export tries to open its device for writing, so that
	 * the operator can make it writable without closing the device.
	 */
	err = rbdma_backing_claim(backing, dev, true);
	backing->writable = !err && !bdev_read_only(backing->handle.bdev);
	if (err == -EROFS || err == -EACCES)
		err = rbdma_backing_claim(backing, dev, false);
	if (err) {
		kfree(backing);
		return ERR_PTR(err);
	}
	backing->error_run_end = jiffies;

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
	/*
	 * Pages that were cached meanwhile may predate what hosts have written.
	 */
	invalidate_bdev(backing->handle.bdev);
	rbdma_compat_bdev_close(&backing->handle);
	kfree(backing);
}

/* Returns whether the device has been removed, is offline, or has no medium. */
bool rbdma_backing_gone(const struct rbdma_backing *backing)
{
	struct block_device *bdev = backing->handle.bdev;

	return READ_ONCE(backing->offline) || !bdev_nr_bytes(bdev) ||
	       test_bit(GD_DEAD, &bdev->bd_disk->state);
}

/* The first two are the errnos of BLK_STS_OFFLINE and BLK_STS_TRANSPORT. */
void rbdma_backing_note_error(struct rbdma_backing *backing, int err)
{
	if (err == -ENODEV || err == -ENOLINK ||
	    (err == -EIO && backing->networked))
		WRITE_ONCE(backing->offline, true);
}

/*
 * Returns whether an I/O error was caused by the removal of the device.
 *
 * A driver that removes a device fails its requests first, with a plain I/O
 * error, and marks it dead a moment later. Hosts must wait for such a device
 * and not see the error, so this function sleeps for that moment. It does so
 * only for the first error of a run, or a device with bad sectors would take a
 * second for each. Only the export's flush work item may call it.
 */
bool rbdma_backing_await_removal(struct rbdma_backing *backing)
{
	unsigned long deadline = jiffies + RBDMA_REMOVAL_GRACE;

	if (time_after_eq(jiffies, backing->error_run_end))
		while (!rbdma_backing_gone(backing) &&
		       time_before(jiffies, deadline))
			msleep(20);
	backing->error_run_end = jiffies + RBDMA_ERROR_RUN;
	return rbdma_backing_gone(backing);
}

/* Returns an I/O size hint of the device, or 0 if no host could follow it. */
static u32 rbdma_backing_hint(u32 bytes, u32 block_size)
{
	return bytes <= RBDMA_MAX_TRANSFER && !(bytes % block_size) ? bytes : 0;
}

/*
 * A zvol's size is a whole number of its blocks, and a disk's need not be. So an
 * export may end within the device's last physical block. An @exact_size that is
 * anywhere else does not count: the device was resized or rolled back since.
 */
static u64 rbdma_backing_size(struct block_device *bdev, u64 exact_size)
{
	u64 bytes = bdev_nr_bytes(bdev);

	if (exact_size && exact_size < bytes &&
	    bytes - exact_size < bdev_physical_block_size(bdev))
		return exact_size;
	return bytes;
}

/* Fills in the size and the limits that the device has at this moment. */
void rbdma_backing_describe(const struct rbdma_backing *backing,
			    u32 min_block_size, u64 exact_size,
			    struct rbdma_attach_rsp *attach_rsp)
{
	struct block_device *bdev = backing->handle.bdev;
	u32 block = max(min_block_size, bdev_logical_block_size(bdev));
	u32 granularity = roundup(bdev_discard_granularity(bdev) ?: 1, block);

	attach_rsp->size =
		round_down(rbdma_backing_size(bdev, exact_size), (u64)block);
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
}

/* Translates the errno of a bio into the status that the host gets. */
enum rbdma_status rbdma_backing_status(int err)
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
