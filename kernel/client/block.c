// SPDX-License-Identifier: GPL-2.0
/* A disk's block device, /dev/rbdmaN: adding, opening, resizing and deleting it. */
#include <linux/module.h>
#include <linux/pagemap.h>

#include "compat.h"
#include "connection.h"
#include "disk.h"
#include "globals.h"
#include "mq.h"
#include "sysfs.h"

/*
 * The N of each /dev/rbdmaN. An entry is reserved and empty while its disk is
 * mapped. If the disk is unmapped while it is open, the entry points to the
 * gendisk, whose deletion is deferred until its last close.
 */
static DEFINE_XARRAY_ALLOC(rbdma_indexes);

/*
 * libblkid searches every disk on behalf of blkid, lsblk, mount, btrfs and
 * zpool, and opens each for reading with O_NONBLOCK. Such a search must not hang
 * on a guest's disk whose server is away. A VM opens its disk without that flag,
 * and its I/O waits as usual.
 */
static bool rbdma_block_scan_would_hang(struct rbdma_disk *disk,
					rbdma_compat_mode_t mode)
{
	if (disk->config.host_use || !(mode & BLK_OPEN_NDELAY) ||
	    (mode & BLK_OPEN_WRITE))
		return false;
	return READ_ONCE(disk->io.stall) != RBDMA_STALL_NONE ||
	       !rbdma_connection_up(disk->conn);
}

/*
 * The block layer calls this and counts the opener in one hold of open_mutex. An
 * unmap raises nr_unmaps first, and then reads that count under the mutex. So
 * either the open is refused here, or the unmap sees the opener.
 */
static int rbdma_block_open(struct rbdma_compat_opened *what,
			    rbdma_compat_mode_t mode)
{
	struct rbdma_disk *disk = rbdma_compat_gendisk(what)->private_data;

	if (READ_ONCE(disk->io.nr_unmaps))
		return -ENXIO;
	return rbdma_block_scan_would_hang(disk, mode) ? -EAGAIN : 0;
}

static void rbdma_block_destroy(struct gendisk *gendisk)
{
	struct rbdma_disk *disk = gendisk->private_data;

	/*
	 * put_disk() may drop the gendisk's reference to the disk, but the tag
	 * set is part of the disk and can be freed only afterwards.
	 */
	kref_get(&disk->ref);
	del_gendisk(gendisk);
	put_disk(gendisk);
	blk_mq_free_tag_set(&disk->block.tag_set);
	xa_erase(&rbdma_indexes, disk->block.index);
	rbdma_disk_put(disk);
}

/*
 * Deletes each gendisk whose deletion was deferred, and that is now closed. An
 * unmapped disk cannot be opened again, so it stays closed after the check.
 */
static void rbdma_block_delete_closed(struct work_struct *work)
{
	struct gendisk *gendisk;
	unsigned long index;
	bool closed;

	xa_for_each(&rbdma_indexes, index, gendisk) {
		mutex_lock(&gendisk->open_mutex);
		closed = !disk_openers(gendisk);
		mutex_unlock(&gendisk->open_mutex);
		if (closed)
			rbdma_block_destroy(gendisk);
	}
}

static DECLARE_WORK(rbdma_deferred_delete_work, rbdma_block_delete_closed);

/*
 * This runs under open_mutex, which del_gendisk() takes too. So a deferred
 * deletion has to be left to a work item.
 */
static void rbdma_block_release(RBDMA_COMPAT_RELEASE_ARGS)
{
	struct rbdma_disk *disk = gendisk->private_data;

	if (!disk_openers(gendisk) &&
	    xa_load(&rbdma_indexes, disk->block.index))
		queue_work(rbdma_wq, &rbdma_deferred_delete_work);
}

static void rbdma_block_free_disk(struct gendisk *gendisk)
{
	rbdma_disk_put(gendisk->private_data);
}

static const struct block_device_operations rbdma_block_ops = {
	.owner = THIS_MODULE,
	.open = rbdma_block_open,
	.release = rbdma_block_release,
	.free_disk = rbdma_block_free_disk,
};

static struct gendisk *
rbdma_block_alloc_gendisk(struct rbdma_disk *disk,
			  const struct rbdma_attach_rsp *rsp)
{
	struct queue_limits lim = {
		.logical_block_size = rsp->logical_block_size,
		.physical_block_size = rsp->physical_block_size,
		.io_min = rsp->io_min,
		.io_opt = rsp->io_opt,
		.max_hw_discard_sectors = rsp->max_discard >> SECTOR_SHIFT,
		.discard_granularity = rsp->discard_granularity,
		.max_write_zeroes_sectors = rsp->max_write_zeroes >>
					    SECTOR_SHIFT,
	};

	rbdma_connection_set_limits(disk->conn, rsp->max_transfer, &lim);
	return rbdma_compat_alloc_disk(&disk->block.tag_set, &lim,
				       rsp->flags & RBDMA_EXPORT_F_ROTATIONAL,
				       disk);
}

/* Makes /dev/rbdmaN for a disk that has attached. */
int rbdma_block_add(struct rbdma_disk *disk)
{
	struct rbdma_block *block = &disk->block;
	struct rbdma_attach_rsp rsp;
	struct gendisk *gendisk;
	u32 index;
	int err;

	spin_lock_bh(&disk->lock);
	rsp = disk->io.attach_rsp;
	spin_unlock_bh(&disk->lock);

	err = xa_alloc(&rbdma_indexes, &index, NULL, XA_LIMIT(0, MINORMASK),
		       GFP_KERNEL);
	if (err)
		return err;
	block->index = index;
	err = rbdma_mq_alloc_tag_set(disk);
	if (err)
		goto err_index;
	gendisk = rbdma_block_alloc_gendisk(disk, &rsp);
	err = PTR_ERR_OR_ZERO(gendisk);
	if (err)
		goto err_set;

	/*
	 * Complete each request on the CPU that submitted it, and not merely on
	 * one that shares a cache with that CPU.
	 */
	blk_queue_flag_set(QUEUE_FLAG_SAME_FORCE, gendisk->queue);
	snprintf(gendisk->disk_name, DISK_NAME_LEN, "rbdma%d", block->index);
	gendisk->fops = &rbdma_block_ops;
	gendisk->private_data = disk;
	if (!disk->config.host_use) {
		gendisk->flags |= GENHD_FL_NO_PART;
		gendisk->major = rbdma_guest_major;
		gendisk->first_minor = index;
		gendisk->minors = 1;
	}
	set_disk_ro(gendisk, rbdma_disk_read_only(disk));
	set_capacity(gendisk, rsp.size >> SECTOR_SHIFT);
	WRITE_ONCE(block->size, rsp.size);
	ratelimit_default_init(&block->resize_ratelimit);
	err = device_add_disk(NULL, gendisk, rbdma_disk_groups);
	if (err)
		goto err_gendisk;

	/*
	 * ->free_disk() puts this reference. The block layer calls that only for
	 * a gendisk that was added, so the reference is not taken any earlier.
	 */
	kref_get(&disk->ref);
	spin_lock_bh(&disk->lock);
	block->gendisk = gendisk;
	spin_unlock_bh(&disk->lock);
	return 0;

err_gendisk:
	put_disk(gendisk);
err_set:
	blk_mq_free_tag_set(&block->tag_set);
err_index:
	xa_erase(&rbdma_indexes, index);
	return err;
}

/* Returns a reference for put_disk(), or NULL unless the disk is mapped. */
struct gendisk *rbdma_block_get_gendisk(struct rbdma_disk *disk)
{
	struct gendisk *gendisk;

	spin_lock_bh(&disk->lock);
	gendisk = disk->block.gendisk;
	if (gendisk)
		get_device(disk_to_dev(gendisk));
	spin_unlock_bh(&disk->lock);
	return gendisk;
}

/* The disk's work item calls this to give the device the export's size. */
void rbdma_block_update_size(struct rbdma_disk *disk)
{
	u64 size = disk->io.attach_rsp.size;
	struct gendisk *gendisk;

	if (size == READ_ONCE(disk->block.size) ||
	    rbdma_state_shrunk(&disk->io))
		return;
	gendisk = rbdma_block_get_gendisk(disk);
	if (!gendisk)
		return;
	/*
	 * The block layer logs each resize too, and sends a uevent. So past the
	 * rate limit the resize itself waits for a later run, not just our event.
	 */
	if (__ratelimit(&disk->block.resize_ratelimit)) {
		set_capacity_and_notify(gendisk, size >> SECTOR_SHIFT);
		WRITE_ONCE(disk->block.size, size);
		rbdma_disk_event(disk, RBDMA_NEWS("disk-resized"),
				 "now has %llu bytes", size);
	}
	put_disk(gendisk);
}

/*
 * del_gendisk() sets the size to 0, so that a read returns end of file, and QEMU
 * hands that to its guest as zeros. So a disk that is open stays until its last
 * close, with its size, and fails all I/O. The page cache must not answer in its
 * place: it is emptied, and kept from taking more writes.
 */
static void rbdma_block_defer_delete(struct gendisk *gendisk)
{
	struct rbdma_disk *disk = gendisk->private_data;
	struct block_device *part;
	unsigned long i;

	lockdep_assert_held(&gendisk->open_mutex);
	set_disk_ro(gendisk, true);
	xa_for_each(&gendisk->part_tbl, i, part) {
		struct address_space *cache = rbdma_compat_bdev_mapping(part);

		/* Writeback fails, and the program's next fsync() reports that. */
		sync_blockdev(part);
		invalidate_bdev(part);
		/* invalidate_bdev() skips pages that are mapped or being read. */
		invalidate_inode_pages2(cache);
	}
	/* The entry is reserved, so this allocates nothing. */
	xa_store(&rbdma_indexes, disk->block.index, gendisk, GFP_KERNEL);
	/* udev sees that the disk is detaching, and removes its links. */
	disk_uevent(gendisk, KOBJ_CHANGE);
}

/*
 * Deletes the block device, now or after its last close. The caller has blocked
 * new opens and made the disk detach. So the disk's I/O fails, and nothing here
 * waits for a server that is away.
 */
void rbdma_block_del(struct rbdma_disk *disk)
{
	struct gendisk *gendisk = disk->block.gendisk;
	bool open;

	spin_lock_bh(&disk->lock);
	disk->block.gendisk = NULL;
	spin_unlock_bh(&disk->lock);

	mutex_lock(&gendisk->open_mutex);
	open = disk_openers(gendisk);
	if (open)
		rbdma_block_defer_delete(gendisk);
	mutex_unlock(&gendisk->open_mutex);
	if (!open)
		rbdma_block_destroy(gendisk);
	rbdma_disk_event(disk, RBDMA_NEWS("disk-unmapped"), "unmapped%s",
			 open ? "; its I/O fails until it is closed" : "");
}
