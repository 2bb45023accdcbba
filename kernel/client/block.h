/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_BLOCK_H
#define RBDMA_CLIENT_BLOCK_H

#include <linux/blk-mq.h>
#include <linux/ratelimit.h>

struct rbdma_disk;

/**
 * struct rbdma_block - a disk's block device
 * @index: the N of /dev/rbdmaN
 * @tag_set: blk-mq's requests for the device
 * @gendisk: NULL before rbdma_block_add() and after rbdma_block_del()
 * @size: the size that the block layer has been told, in bytes
 * @resize_ratelimit: limits how often the server can make that change
 *
 * The command that owns the disk's phase sets all this up and takes it down. It
 * writes @gendisk under the disk's lock, so whoever uses the gendisk holds that
 * lock, or a reference from rbdma_block_get_gendisk(). Once there is a gendisk, @size and
 * @resize_ratelimit belong to the disk's work item. Others may read @size with
 * READ_ONCE().
 */
struct rbdma_block {
	int index;
	struct blk_mq_tag_set tag_set;
	struct gendisk *gendisk;
	u64 size;
	struct ratelimit_state resize_ratelimit;
};

int rbdma_block_add(struct rbdma_disk *disk);
void rbdma_block_del(struct rbdma_disk *disk);
struct gendisk *rbdma_block_get_gendisk(struct rbdma_disk *disk);
void rbdma_block_update_size(struct rbdma_disk *disk);

#endif
