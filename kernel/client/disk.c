// SPDX-License-Identifier: GPL-2.0
/* A disk's memory, and the face that it shows to the block layer. */
#include <linux/module.h>
#include <linux/pagemap.h>
#include <linux/random.h>

#include "compat.h"
#include "connection.h"
#include "disk.h"
#include "main.h"
#include "sysfs.h"

/*
 * The N of each /dev/rbdmaN. An entry is empty while its disk is mapped, and
 * points to the gendisk once that is an orphan: unmapped, but still open.
 */
static DEFINE_XARRAY_ALLOC(rbdma_indexes);

static void rbdma_disk_free(struct work_struct *work)
{
	struct rbdma_disk *disk =
		container_of(to_rcu_work(work), typeof(*disk), free_work);

	/* In this order, since the first pokes the second. */
	flush_work(&disk->replay.reap_work);
	cancel_delayed_work_sync(&disk->work);
	rbdma_connection_put(disk->conn);
	free_percpu(disk->io_stats);
	kvfree(disk);
}

static void rbdma_disk_release(struct kref *ref)
{
	struct rbdma_disk *disk = container_of(ref, typeof(*disk), ref);

	/* Replies find the disk, and poke it, under RCU alone. */
	INIT_RCU_WORK(&disk->free_work, rbdma_disk_free);
	queue_rcu_work(rbdma_wq, &disk->free_work);
}

void rbdma_disk_put(struct rbdma_disk *disk)
{
	kref_put(&disk->ref, rbdma_disk_release);
}

void rbdma_disk_event(const struct rbdma_disk *disk,
		      const struct rbdma_event *event, const char *fmt, ...)
{
	struct rbdma_event named = *event;
	va_list args;
	struct va_format message = { fmt, &args };

	named.server = disk->conn->name;
	named.export = disk->export;
	va_start(args, fmt);
	rbdma_event(&named, "rbdma%d (%s/%s): %pV", disk->index, named.server,
		    named.export, &message);
	va_end(args);
}

/* Any context. */
void rbdma_disk_schedule(struct rbdma_disk *disk)
{
	mod_delayed_work(rbdma_io_wq, &disk->work, 0);
}

/* Returns a reference to the first disk from *@number on, or NULL. */
struct rbdma_disk *rbdma_disk_get_next(struct rbdma_connection *conn,
				       unsigned long *number)
{
	struct rbdma_disk *disk;

	rcu_read_lock();
	xa_for_each_start(&conn->disks, *number, disk, *number)
		if (kref_get_unless_zero(&disk->ref))
			break;
	rcu_read_unlock();
	return disk;
}

/* An export has one disk at a time, which may be an unmapped one. */
struct rbdma_disk *rbdma_disk_get(struct rbdma_connection *conn,
				  const char *export)
{
	struct rbdma_disk *disk;
	unsigned long i;

	rcu_read_lock();
	xa_for_each(&conn->disks, i, disk)
		if (!strcmp(disk->export, export) && !READ_ONCE(disk->gone) &&
		    kref_get_unless_zero(&disk->ref))
			break;
	rcu_read_unlock();
	return disk;
}

/* Returns a reference to a disk that is attaching. */
struct rbdma_disk *rbdma_disk_create(struct rbdma_connection *conn,
				     const struct rbdma_map *map)
{
	/* blk-mq needs a CPU for each hardware queue of a kind. */
	unsigned int cpus = num_possible_cpus();
	unsigned int queues = min(rbdma_wanted_queues(), cpus);
	unsigned int polled = min(rbdma_tunable(poll_queues), cpus);
	unsigned int tables = queues + polled + 1;
	struct rbdma_disk *disk;
	u32 number;

	lockdep_assert_held(&rbdma_lock);
	disk = kvzalloc(struct_size(disk, tables, tables), GFP_KERNEL);
	if (!disk)
		return NULL;
	disk->io_stats = alloc_percpu(struct rbdma_io_stats);
	if (!disk->io_stats ||
	    xa_alloc_cyclic(&conn->disks, &number, NULL, xa_limit_32b,
			    &conn->next_disk, GFP_KERNEL) < 0) {
		free_percpu(disk->io_stats);
		kvfree(disk);
		return NULL;
	}
	kref_init(&disk->ref);
	kref_get(&conn->ref);
	disk->conn = conn;
	disk->number = number;
	strscpy(disk->export, map->export, sizeof(disk->export));
	disk->map_id = get_random_u64() | 1;
	disk->read_only = map->read_only;
	disk->handover = map->handover;
	disk->failover = map->failover;
	disk->host_use = map->host_use;
	disk->nr_queues = queues;
	disk->nr_tables = tables;
	disk->fail_after = map->fail_after;
	disk->inline_size = rbdma_tunable(inline_size);
	disk->retry_at = jiffies;
	disk->cut_at = U64_MAX;
	disk->writes = RB_ROOT_CACHED;
	INIT_DELAYED_WORK(&disk->work, rbdma_attach_work);
	ratelimit_default_init(&disk->events);
	ratelimit_default_init(&disk->resizes);
	spin_lock_init(&disk->lock);
	INIT_LIST_HEAD(&disk->waiting);
	rbdma_tag_table_init_all(disk);
	rbdma_replay_setup(disk);

	kref_get(&disk->ref);
	xa_store(&conn->disks, number, disk, GFP_KERNEL);
	rbdma_disk_schedule(disk);
	return disk;
}

static int rbdma_disk_type(const struct request *rq)
{
	switch (req_op(rq)) {
	case REQ_OP_READ:
		return RBDMA_READ;
	case REQ_OP_WRITE:
		return RBDMA_WRITE;
	case REQ_OP_FLUSH:
		return RBDMA_FLUSH;
	case REQ_OP_DISCARD:
		return RBDMA_DISCARD;
	case REQ_OP_WRITE_ZEROES:
		return RBDMA_WRITE_ZEROES;
	default:
		return 0;
	}
}

static unsigned int rbdma_disk_index(const struct blk_mq_hw_ctx *hctx)
{
	const struct rbdma_disk *disk = hctx->queue->queuedata;

	if (hctx->queue_num < disk->nr_queues)
		return hctx->queue_num;
	return RBDMA_POLLED | (hctx->queue_num - disk->nr_queues);
}

static void rbdma_disk_commit_rqs(struct blk_mq_hw_ctx *hctx)
{
	struct rbdma_disk *disk = hctx->queue->queuedata;

	rcu_read_lock();
	rbdma_connection_kick(disk->conn, rbdma_disk_index(hctx));
	rcu_read_unlock();
}

static blk_status_t rbdma_disk_queue_rq(struct blk_mq_hw_ctx *hctx,
					const struct blk_mq_queue_data *bd)
{
	struct rbdma_client_request *req = blk_mq_rq_to_pdu(bd->rq);
	struct rbdma_disk *disk = hctx->queue->queuedata;
	unsigned int index = rbdma_disk_index(hctx);
	struct request *rq = bd->rq;

	memset(req, 0, offsetof(struct rbdma_client_request, send));
	req->disk = disk;
	req->origin = RBDMA_FROM_BLOCK;
	req->type = rbdma_disk_type(rq);
	/* Nobody polls for a flush, whatever queue it comes by. */
	req->index = req->type == RBDMA_FLUSH ? index & ~RBDMA_POLLED : index;
	if (req->type != RBDMA_FLUSH) {
		req->offset = (u64)blk_rq_pos(rq) << SECTOR_SHIFT;
		req->length = blk_rq_bytes(rq);
		if (!req->type || !req->length)
			return BLK_STS_NOTSUPP;
		if (req->offset + req->length > READ_ONCE(disk->cut_at))
			return BLK_STS_IOERR;
	}
	if (rq->cmd_flags & REQ_FUA)
		req->flags |= RBDMA_F_FUA;
	if (req->type == RBDMA_WRITE_ZEROES && (rq->cmd_flags & REQ_NOUNMAP))
		req->flags |= RBDMA_F_NOUNMAP;
	req->began = ktime_get_ns();
	rbdma_io_stats_enter(disk->io_stats);
	blk_mq_start_request(rq);

	rcu_read_lock();
	rbdma_replay_prepare(req);
	rbdma_request_submit(req, &disk->tables[hctx->queue_num], index);
	if (bd->last)
		rbdma_connection_kick(disk->conn, index);
	rcu_read_unlock();
	return BLK_STS_OK;
}

static void rbdma_disk_complete(struct request *rq)
{
	struct rbdma_client_request *req = blk_mq_rq_to_pdu(rq);
	struct rbdma_io_stats __percpu *io_stats = req->disk->io_stats;
	struct bio *bio;

	rbdma_io_stats_leave(io_stats);
	if (req->result)
		rbdma_io_stats_count_error(io_stats, req->type);
	else
		rbdma_io_stats_count(io_stats, req->type, req->length,
				     ktime_get_ns() - req->began,
				     req->backing_ns);
	/* Bottom halves are off, where older kernels cannot cache a polled bio. */
	if (rq->cmd_flags & REQ_POLLED)
		for (bio = rq->bio; bio; bio = bio->bi_next)
			bio->bi_opf &= ~REQ_ALLOC_CACHE;
	blk_mq_end_request(rq, req->result);
}

/* Keepalives find dead paths, and a slow backing device is no failure. */
static enum blk_eh_timer_return rbdma_disk_timeout(struct request *rq)
{
	return BLK_EH_RESET_TIMER;
}

static int rbdma_disk_poll(struct blk_mq_hw_ctx *hctx,
			   struct io_comp_batch *iob)
{
	struct rbdma_disk *disk = hctx->queue->queuedata;
	int found;

	rcu_read_lock();
	found = rbdma_connection_poll(disk->conn, rbdma_disk_index(hctx));
	rcu_read_unlock();
	return found;
}

static void rbdma_disk_map_queues(struct blk_mq_tag_set *set)
{
	struct rbdma_disk *disk = container_of(set, typeof(*disk), tag_set);
	struct blk_mq_queue_map *polled = &set->map[HCTX_TYPE_POLL];

	/* The block layer may have cut their number to that of the CPUs. */
	set->map[HCTX_TYPE_DEFAULT].nr_queues =
		min(disk->nr_queues, set->nr_hw_queues);
	blk_mq_map_queues(&set->map[HCTX_TYPE_DEFAULT]);
	if (set->nr_maps <= HCTX_TYPE_POLL)
		return;
	/* With none of their own, reads take the default queues. */
	set->map[HCTX_TYPE_READ].nr_queues = 0;
	polled->nr_queues = set->nr_hw_queues - disk->nr_queues;
	polled->queue_offset = disk->nr_queues;
	blk_mq_map_queues(polled);
}

static const struct blk_mq_ops rbdma_mq_ops = {
	.map_queues = rbdma_disk_map_queues,
	.poll = rbdma_disk_poll,
	.queue_rq = rbdma_disk_queue_rq,
	.commit_rqs = rbdma_disk_commit_rqs,
	.complete = rbdma_disk_complete,
	.timeout = rbdma_disk_timeout,
};

/*
 * libblkid searches every disk on behalf of blkid, lsblk, mount, btrfs and
 * zpool, and opens each for reading with O_NONBLOCK. Such a search must not hang
 * on a guest's disk whose server is away. A VM opens its disk without that flag,
 * and its I/O waits as usual.
 */
static bool rbdma_disk_would_block_scan(struct rbdma_disk *disk,
					rbdma_compat_mode_t mode)
{
	if (disk->host_use || !(mode & BLK_OPEN_NDELAY) ||
	    (mode & BLK_OPEN_WRITE))
		return false;
	return READ_ONCE(disk->stalled) || !rbdma_connection_up(disk->conn);
}

/* The block layer counts the opener under open_mutex, as it calls this. */
static int rbdma_disk_open(struct rbdma_compat_opened *what,
			   rbdma_compat_mode_t mode)
{
	struct rbdma_disk *disk = rbdma_compat_gendisk(what)->private_data;

	if (READ_ONCE(disk->closers))
		return -ENXIO;
	return rbdma_disk_would_block_scan(disk, mode) ? -EAGAIN : 0;
}

static void rbdma_disk_destroy_gendisk(struct gendisk *gendisk)
{
	struct rbdma_disk *disk = gendisk->private_data;

	/* The gendisk's reference ends in put_disk(), before the tag set does. */
	kref_get(&disk->ref);
	del_gendisk(gendisk);
	put_disk(gendisk);
	blk_mq_free_tag_set(&disk->tag_set);
	xa_erase(&rbdma_indexes, disk->index);
	rbdma_disk_put(disk);
}

/* An orphan cannot be opened again, so one that is closed stays closed. */
static void rbdma_disk_reap_orphans(struct work_struct *work)
{
	struct gendisk *gendisk;
	unsigned long index;
	bool closed;

	xa_for_each(&rbdma_indexes, index, gendisk) {
		mutex_lock(&gendisk->open_mutex);
		closed = !disk_openers(gendisk);
		mutex_unlock(&gendisk->open_mutex);
		if (closed)
			rbdma_disk_destroy_gendisk(gendisk);
	}
}

static DECLARE_WORK(rbdma_orphans_work, rbdma_disk_reap_orphans);

/* This runs under open_mutex, which del_gendisk() takes too. */
static void rbdma_disk_close(RBDMA_COMPAT_RELEASE_ARGS)
{
	struct rbdma_disk *disk = gendisk->private_data;

	if (!disk_openers(gendisk) && xa_load(&rbdma_indexes, disk->index))
		queue_work(rbdma_wq, &rbdma_orphans_work);
}

static void rbdma_disk_free_gendisk(struct gendisk *gendisk)
{
	rbdma_disk_put(gendisk->private_data);
}

static const struct block_device_operations rbdma_disk_ops = {
	.owner = THIS_MODULE,
	.open = rbdma_disk_open,
	.release = rbdma_disk_close,
	.free_disk = rbdma_disk_free_gendisk,
};

static struct gendisk *
rbdma_disk_alloc(struct rbdma_disk *disk,
		 const struct rbdma_attach_rsp *attach_rsp)
{
	struct queue_limits lim = {
		.logical_block_size = attach_rsp->logical_block_size,
		.physical_block_size = attach_rsp->physical_block_size,
		.io_min = attach_rsp->io_min,
		.io_opt = attach_rsp->io_opt,
		.max_hw_discard_sectors = attach_rsp->max_discard >>
					  SECTOR_SHIFT,
		.discard_granularity = attach_rsp->discard_granularity,
		.max_write_zeroes_sectors = attach_rsp->max_write_zeroes >>
					    SECTOR_SHIFT,
	};

	rbdma_connection_set_limits(disk->conn, attach_rsp->max_transfer, &lim);
	return rbdma_compat_alloc_disk(
		&disk->tag_set, &lim,
		attach_rsp->flags & RBDMA_EXPORT_F_ROTATIONAL, disk);
}

/* Makes /dev/rbdmaN of a disk that has attached. */
int rbdma_disk_add(struct rbdma_disk *disk)
{
	struct blk_mq_tag_set *set = &disk->tag_set;
	struct rbdma_attach_rsp attach_rsp;
	struct gendisk *gendisk;
	u32 index;
	int err;

	spin_lock_bh(&disk->lock);
	attach_rsp = disk->attach_rsp;
	spin_unlock_bh(&disk->lock);

	err = xa_alloc(&rbdma_indexes, &index, NULL, XA_LIMIT(0, MINORMASK),
		       GFP_KERNEL);
	if (err)
		return err;
	disk->index = index;
	set->ops = &rbdma_mq_ops;
	set->nr_hw_queues = disk->nr_tables - 1;
	set->nr_maps = set->nr_hw_queues > disk->nr_queues ? HCTX_MAX_TYPES : 1;
	set->queue_depth = rbdma_tunable(queue_depth);
	set->cmd_size = sizeof(struct rbdma_client_request);
	set->numa_node = NUMA_NO_NODE;
	/*
	 * Without BLK_MQ_F_STACKING, a CPU that goes offline first waits for the
	 * requests of its hardware queue, and so for the end of an outage. That
	 * is for drivers whose interrupts end with the CPU, and ours do not.
	 */
	set->flags = RBDMA_MQ_F_MERGE | BLK_MQ_F_NO_SCHED_BY_DEFAULT |
		     BLK_MQ_F_STACKING;
	err = blk_mq_alloc_tag_set(set);
	if (err)
		goto err_index;
	gendisk = rbdma_disk_alloc(disk, &attach_rsp);
	err = PTR_ERR_OR_ZERO(gendisk);
	if (err)
		goto err_set;

	/* The submitting CPU, and not just one that shares a cache with it. */
	blk_queue_flag_set(QUEUE_FLAG_SAME_FORCE, gendisk->queue);
	snprintf(gendisk->disk_name, DISK_NAME_LEN, "rbdma%d", disk->index);
	gendisk->fops = &rbdma_disk_ops;
	gendisk->private_data = disk;
	if (!disk->host_use) {
		gendisk->flags |= GENHD_FL_NO_PART;
		gendisk->major = rbdma_guest_major;
		gendisk->first_minor = index;
		gendisk->minors = 1;
	}
	set_disk_ro(gendisk, disk->read_only);
	set_capacity(gendisk, attach_rsp.size >> SECTOR_SHIFT);
	disk->shown_size = attach_rsp.size;
	err = device_add_disk(NULL, gendisk, rbdma_disk_groups);
	if (err)
		goto err_gendisk;

	/* ->free_disk() is called only for a disk that was added. */
	kref_get(&disk->ref);
	spin_lock_bh(&disk->lock);
	disk->gendisk = gendisk;
	spin_unlock_bh(&disk->lock);
	return 0;

err_gendisk:
	put_disk(gendisk);
err_set:
	blk_mq_free_tag_set(set);
err_index:
	xa_erase(&rbdma_indexes, index);
	return err;
}

/* Returns a reference for put_disk(), or NULL unless the disk is mapped. */
struct gendisk *rbdma_disk_get_gendisk(struct rbdma_disk *disk)
{
	struct gendisk *gendisk;

	spin_lock_bh(&disk->lock);
	gendisk = disk->gendisk;
	if (gendisk)
		get_device(disk_to_dev(gendisk));
	spin_unlock_bh(&disk->lock);
	return gendisk;
}

/*
 * del_gendisk() sets the size to 0, so that a read returns end of file, and QEMU
 * hands that to its guest as zeros. So a disk that is open stays until its last
 * close, with its size, and fails all I/O. The page cache must not answer in its
 * place: it is emptied, and kept from taking more writes.
 */
static void rbdma_disk_orphan(struct gendisk *gendisk)
{
	struct rbdma_disk *disk = gendisk->private_data;
	struct block_device *part;
	unsigned long i;

	lockdep_assert_held(&gendisk->open_mutex);
	set_disk_ro(gendisk, true);
	xa_for_each(&gendisk->part_tbl, i, part) {
		struct address_space *cache = rbdma_compat_bdev_mapping(part);

		/* This leaves its error for the program's next fsync(). */
		sync_blockdev(part);
		invalidate_bdev(part);
		/* That has skipped the pages that are mapped or being read. */
		invalidate_inode_pages2(cache);
	}
	/* The entry is reserved, so this allocates nothing. */
	xa_store(&rbdma_indexes, disk->index, gendisk, GFP_KERNEL);
	/* udev sees that the disk is detaching, and removes its links. */
	disk_uevent(gendisk, KOBJ_CHANGE);
}

/* The disk is detaching, so it cannot be opened and its I/O fails at once. */
void rbdma_disk_del(struct rbdma_disk *disk)
{
	struct gendisk *gendisk = disk->gendisk;
	bool open;

	spin_lock_bh(&disk->lock);
	disk->gendisk = NULL;
	spin_unlock_bh(&disk->lock);

	mutex_lock(&gendisk->open_mutex);
	open = disk_openers(gendisk);
	if (open)
		rbdma_disk_orphan(gendisk);
	mutex_unlock(&gendisk->open_mutex);
	if (!open)
		rbdma_disk_destroy_gendisk(gendisk);
	rbdma_disk_event(disk, RBDMA_NEWS("disk-unmapped"), "unmapped%s",
			 open ? "; its I/O fails until it is closed" : "");
}
