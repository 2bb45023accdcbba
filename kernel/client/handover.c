// SPDX-License-Identifier: GPL-2.0
/*
 * Looks after a successor: a disk that was mapped for a handover, and has yet
 * to take over. One work item does two things for it.
 *
 * It keeps the disk's page cache empty. The holder is still writing, so a cached
 * page goes stale, and a later write of a part of that page would put the stale
 * rest back. Dropping the cache at the takeover would be too late, because the
 * page is already dirty when its write reaches the driver.
 *
 * And it unmaps the disk once nobody has had it open for a while. A migration
 * keeps the disk open for as long as it lasts. A disk that is left behind would
 * fence the holder at some later write.
 */
#include <linux/module.h>

#include "common/param.h"
#include "disk.h"
#include "globals.h"

static unsigned int rbdma_handover_seconds = 120;
module_param_cb(handover_seconds, &rbdma_range_ops,
		RBDMA_RANGE(rbdma_handover_seconds, 1, 86400), 0644);
MODULE_PARM_DESC(handover_seconds,
		 "Time after which a handover that is not open is unmapped");

static void rbdma_handover_drop_cache(struct gendisk *gendisk)
{
	struct block_device *part;
	unsigned long i;

	invalidate_bdev(gendisk->part0);
	/* A last close may hold the lock for long. The next run tries again. */
	if (!mutex_trylock(&gendisk->open_mutex))
		return;
	xa_for_each_start(&gendisk->part_tbl, i, part, 1)
		invalidate_bdev(part);
	mutex_unlock(&gendisk->open_mutex);
}

static bool rbdma_handover_pending(const struct rbdma_disk *disk)
{
	return disk->io.attach_rsp.role == RBDMA_ROLE_SUCCESSOR &&
	       disk->io.state != RBDMA_DISK_FAILED && !disk->handover.stopped;
}

static bool rbdma_handover_expired(const struct rbdma_disk *disk)
{
	return rbdma_handover_pending(disk) &&
	       jiffies - disk->handover.last_used >=
		       READ_ONCE(rbdma_handover_seconds) * HZ;
}

static void rbdma_handover_work(struct work_struct *work)
{
	struct rbdma_disk *disk =
		container_of(work, typeof(*disk), handover.work.work);
	struct rbdma_handover *handover = &disk->handover;
	/* An unmap stops this work before it takes the gendisk away. */
	struct gendisk *gendisk = disk->block.gendisk;
	bool expired;

	rbdma_handover_drop_cache(gendisk);

	spin_lock_bh(&disk->lock);
	if (disk_openers(gendisk))
		handover->last_used = jiffies;
	expired = rbdma_handover_expired(disk);
	/*
	 * A page cannot be dropped while its reader still holds it, so each
	 * read is followed by a series of runs, even past the takeover.
	 */
	handover->interval = clamp(2 * handover->interval, 1UL, 1UL * HZ);
	if (rbdma_handover_pending(disk) ||
	    (!handover->stopped && handover->interval < HZ))
		queue_delayed_work(rbdma_wq, &handover->work,
				   handover->interval);
	spin_unlock_bh(&disk->lock);

	if (expired) {
		kref_get(&disk->ref);
		handover->unmap(disk);
		rbdma_disk_put(disk);
	}
}

/*
 * Called for every disk once it has its gendisk, and before it can be unmapped.
 * The work item calls @unmap when the handover has expired.
 */
void rbdma_handover_start(struct rbdma_disk *disk,
			  void (*unmap)(struct rbdma_disk *disk))
{
	if (disk->config.mode != RBDMA_MAP_HANDOVER)
		return;
	disk->handover.unmap = unmap;
	INIT_DELAYED_WORK(&disk->handover.work, rbdma_handover_work);
	spin_lock_bh(&disk->lock);
	disk->handover.last_used = jiffies;
	disk->handover.interval = 1;
	if (rbdma_handover_pending(disk))
		queue_delayed_work(rbdma_wq, &disk->handover.work, 0);
	spin_unlock_bh(&disk->lock);
}

/*
 * Stops the work item. That item gets here itself when it unmaps the disk, and
 * must not wait for its own end.
 */
void rbdma_handover_stop(struct rbdma_disk *disk)
{
	struct delayed_work *work = &disk->handover.work;

	if (disk->config.mode != RBDMA_MAP_HANDOVER)
		return;
	spin_lock_bh(&disk->lock);
	disk->handover.stopped = true;
	spin_unlock_bh(&disk->lock);
	if (current_work() == &work->work)
		cancel_delayed_work(work);
	else
		cancel_delayed_work_sync(work);
}

/* Gives the handover its full time again. Returns false if it is too late. */
bool rbdma_handover_renew(struct rbdma_disk *disk)
{
	bool stopped;

	spin_lock_bh(&disk->lock);
	disk->handover.last_used = jiffies;
	stopped = disk->handover.stopped;
	spin_unlock_bh(&disk->lock);
	return !stopped;
}

/*
 * Calls an expired handover off. The caller has found the disk closed, and has
 * blocked new opens. Returns true if the caller should unmap the disk, and
 * false if it was renewed, has taken over, or is being unmapped already.
 */
bool rbdma_handover_lapse(struct rbdma_disk *disk)
{
	bool lapsed;

	spin_lock_bh(&disk->lock);
	lapsed = rbdma_handover_expired(disk) &&
		 READ_ONCE(disk->phase) == RBDMA_PHASE_MAPPED;
	if (lapsed)
		disk->handover.stopped = true;
	spin_unlock_bh(&disk->lock);
	if (lapsed)
		rbdma_disk_event(disk, RBDMA_NEWS("handover-lapsed"),
				 "nothing has it open; the handover is off");
	return lapsed;
}

/*
 * A successor's read has been answered, and its data may be about to enter the
 * page cache. This starts a new series of runs to drop it.
 */
void rbdma_handover_read_done(struct rbdma_disk *disk)
{
	lockdep_assert_held(&disk->lock);
	if (!disk->handover.interval || disk->handover.stopped)
		return;
	disk->handover.interval = 1;
	mod_delayed_work(rbdma_wq, &disk->handover.work, 0);
}
