/* SPDX-License-Identifier: GPL-2.0 */
/* All that differs between kernels. kernel/probe/ finds out which it is. */
#ifndef RBDMA_COMPAT_H
#define RBDMA_COMPAT_H

#include <linux/blk-mq.h>
#include <linux/blkdev.h>
#include <linux/file.h>

#include "probes.h"

#ifdef RBDMA_HAVE_SHOULD_MERGE
#define RBDMA_MQ_F_MERGE BLK_MQ_F_SHOULD_MERGE
#else
#define RBDMA_MQ_F_MERGE 0
#endif

#ifndef RBDMA_HAVE_BDEV_ROT
#define bdev_rot(bdev) (!bdev_nonrot(bdev))
#endif

#ifndef RBDMA_HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

#ifndef RBDMA_HAVE_TIMER_DELETE
#define timer_delete_sync del_timer_sync
#endif

#ifndef RBDMA_HAVE_DFL_WQ
#define system_dfl_wq system_unbound_wq
#endif

#ifdef RBDMA_HAVE_UBUF_OPS
#define rbdma_compat_set_ubuf_callback(ubuf, fn)                              \
	do {                                                                  \
		static const struct ubuf_info_ops __ops = { .complete = fn }; \
		(ubuf)->ops = &__ops;                                         \
	} while (0)
#else
#define rbdma_compat_set_ubuf_callback(ubuf, fn) ((ubuf)->callback = (fn))
#endif

/* The parameters of a block device's ->open() and ->release(). */
#ifdef RBDMA_HAVE_OPEN_GENDISK
#define rbdma_compat_opened gendisk
#define rbdma_compat_mode_t blk_mode_t
#define rbdma_compat_gendisk(what) (what)
#else
#define rbdma_compat_opened block_device
#define rbdma_compat_mode_t fmode_t
#define rbdma_compat_gendisk(what) ((what)->bd_disk)
#define BLK_OPEN_READ FMODE_READ
#define BLK_OPEN_WRITE FMODE_WRITE
#define BLK_OPEN_NDELAY FMODE_NDELAY
#endif

#ifdef RBDMA_HAVE_RELEASE_NO_MODE
#define RBDMA_COMPAT_RELEASE_ARGS struct gendisk *gendisk
#else
#define RBDMA_COMPAT_RELEASE_ARGS struct gendisk *gendisk, fmode_t mode
#endif

/* Returns the page cache of @bdev. */
static inline struct address_space *
rbdma_compat_bdev_mapping(struct block_device *bdev)
{
#ifdef RBDMA_HAVE_BD_MAPPING
	return bdev->bd_mapping;
#else
	return bdev->bd_inode->i_mapping;
#endif
}

static inline struct gendisk *
rbdma_compat_alloc_limited_disk(struct blk_mq_tag_set *set,
				struct queue_limits *lim, void *data)
{
#ifdef RBDMA_HAVE_ALLOC_DISK_LIMITS
	return blk_mq_alloc_disk(set, lim, data);
#else
	struct gendisk *gendisk = blk_mq_alloc_disk(set, data);
	struct request_queue *q;

	if (IS_ERR(gendisk))
		return gendisk;
	q = gendisk->queue;
	blk_queue_logical_block_size(q, lim->logical_block_size);
	blk_queue_physical_block_size(q, lim->physical_block_size);
	blk_queue_io_min(q, lim->io_min);
	blk_queue_io_opt(q, lim->io_opt);
	blk_queue_max_hw_sectors(q, lim->max_hw_sectors);
	blk_queue_max_segments(q, lim->max_segments);
	blk_queue_segment_boundary(q, lim->seg_boundary_mask);
	blk_queue_virt_boundary(q, lim->virt_boundary_mask);
	blk_queue_max_discard_sectors(q, lim->max_hw_discard_sectors);
	q->limits.discard_granularity = lim->discard_granularity;
	blk_queue_max_write_zeroes_sectors(q, lim->max_write_zeroes_sectors);
	return gendisk;
#endif
}

/* Allocates a disk with a write cache and FUA. */
static inline struct gendisk *
rbdma_compat_alloc_disk(struct blk_mq_tag_set *set, struct queue_limits *lim,
			bool rotational, void *data)
{
#ifdef RBDMA_HAVE_QUEUE_FEATURES
	lim->features = BLK_FEAT_WRITE_CACHE | BLK_FEAT_FUA;
	if (rotational)
		lim->features |= BLK_FEAT_ROTATIONAL;
	return rbdma_compat_alloc_limited_disk(set, lim, data);
#else
	struct gendisk *gendisk =
		rbdma_compat_alloc_limited_disk(set, lim, data);

	if (IS_ERR(gendisk))
		return gendisk;
	blk_queue_write_cache(gendisk->queue, true, true);
	if (!rotational)
		blk_queue_flag_set(QUEUE_FLAG_NONROT, gendisk->queue);
	return gendisk;
#endif
}

/*
 * An open block device. Linux has had four ways to open one, which are listed
 * here from the newest. Some kernels have two of them.
 */
struct rbdma_compat_bdev {
	struct block_device *bdev;
#if defined(RBDMA_HAVE_BDEV_FILE)
	struct file *file;
#elif defined(RBDMA_HAVE_BDEV_HANDLE)
	struct bdev_handle *opened;
#elif defined(RBDMA_HAVE_HOLDER_OPS)
	void *holder;
#else
	fmode_t mode;
#endif
};

/* Opens @dev exclusively for @holder. */
static inline int rbdma_compat_bdev_open(struct rbdma_compat_bdev *handle,
					 dev_t dev, bool write, void *holder)
{
	rbdma_compat_mode_t mode = write ? BLK_OPEN_READ | BLK_OPEN_WRITE :
					   BLK_OPEN_READ;

#if defined(RBDMA_HAVE_BDEV_FILE)
	handle->file = bdev_file_open_by_dev(dev, mode, holder, NULL);
	if (IS_ERR(handle->file))
		return PTR_ERR(handle->file);
	handle->bdev = file_bdev(handle->file);
#elif defined(RBDMA_HAVE_BDEV_HANDLE)
	handle->opened = bdev_open_by_dev(dev, mode, holder, NULL);
	if (IS_ERR(handle->opened))
		return PTR_ERR(handle->opened);
	handle->bdev = handle->opened->bdev;
#elif defined(RBDMA_HAVE_HOLDER_OPS)
	handle->holder = holder;
	handle->bdev = blkdev_get_by_dev(dev, mode, holder, NULL);
#else
	handle->mode = mode | FMODE_EXCL;
	handle->bdev = blkdev_get_by_dev(dev, handle->mode, holder);
#endif
	return PTR_ERR_OR_ZERO(handle->bdev);
}

/* The device is closed on return: `export rm && zfs destroy` depends on it. */
static inline void rbdma_compat_bdev_close(struct rbdma_compat_bdev *handle)
{
#if defined(RBDMA_HAVE_BDEV_FILE)
	__fput_sync(handle->file);
#elif defined(RBDMA_HAVE_BDEV_HANDLE)
	bdev_release(handle->opened);
#elif defined(RBDMA_HAVE_HOLDER_OPS)
	blkdev_put(handle->bdev, handle->holder);
#else
	blkdev_put(handle->bdev, handle->mode);
#endif
}

#endif
