// SPDX-License-Identifier: GPL-2.0
/*
 * The unmap command, which takes a disk down in this order:
 *
 * 1. It blocks new opens, so that a disk that is found closed stays closed.
 * 2. It waits until nothing is in flight or unflushed. The replay log goes away
 *    with the disk, so a later power loss of the server would lose whatever was
 *    still unflushed. A plain unmap fails if the disk is open or cannot be
 *    flushed. A forced one fails the disk instead, and reports what it gave up.
 * 3. It makes the disk detach, which fails any I/O that still comes.
 * 4. It deletes the block device. That waits for I/O, and so it must follow
 *    step 3, or it could wait for ever for a server that is away.
 * 5. It waits for the server to accept the detach, so that another host can map
 *    the export as soon as the command returns. If that takes too long, the
 *    disk's work item goes on trying in the background.
 */
#include <linux/delay.h>
#include <linux/module.h>

#include "connection.h"
#include "globals.h"
#include "map.h"

/* How long a forced unmap waits for the server in each of its steps. */
#define RBDMA_FORCE_GRACE (2 * HZ)

/*
 * Adds @change to the number of unmaps that are under way. While there are any,
 * the disk's work item flushes the unflushed writes at once.
 */
static void rbdma_unmap_count(struct rbdma_disk *disk, int change)
{
	spin_lock_bh(&disk->lock);
	WRITE_ONCE(disk->io.nr_unmaps, disk->io.nr_unmaps + change);
	spin_unlock_bh(&disk->lock);
	rbdma_disk_schedule(disk);
}

static void rbdma_unmap_block_opens(struct rbdma_disk *disk)
{
	rbdma_unmap_count(disk, 1);
}

static void rbdma_unmap_unblock_opens(struct rbdma_disk *disk)
{
	rbdma_unmap_count(disk, -1);
}

static bool rbdma_unmap_flushed(void *arg)
{
	struct rbdma_disk *disk = arg;
	bool flushed;

	spin_lock_bh(&disk->lock);
	flushed = rbdma_tag_table_all_empty(disk) &&
		  !rbdma_replay_unflushed(disk);
	spin_unlock_bh(&disk->lock);
	return flushed;
}

/*
 * New opens are blocked, but one may have passed that check and not be counted
 * yet. It holds open_mutex, so the openers are counted under that mutex.
 */
static int rbdma_unmap_check_closed(struct rbdma_disk *disk,
				    struct rbdma_waiter *waiter)
{
	struct gendisk *gendisk = rbdma_block_get_gendisk(disk);
	bool open = true;

	if (!gendisk)
		return 0;

	/* A last close holds the mutex for its writeback, which may never end. */
	while (!mutex_trylock(&gendisk->open_mutex)) {
		if (!rbdma_waiter_time_left(waiter) ||
		    rbdma_job_cancelled(waiter->info))
			goto out;
		msleep(20);
	}
	open = disk_openers(gendisk);
	mutex_unlock(&gendisk->open_mutex);
out:
	put_disk(gendisk);
	return open ? rbdma_waiter_fail(waiter, RBDMA_REASON_DISK_OPEN) : 0;
}

/* Step 2 of a plain unmap. */
static int rbdma_unmap_quiesce(struct rbdma_disk *disk,
			       struct rbdma_waiter *waiter)
{
	int err = rbdma_unmap_check_closed(disk, waiter);

	if (err)
		return err;
	err = rbdma_waiter_wait(waiter, rbdma_unmap_flushed, disk);
	if (err != -ETIMEDOUT)
		return err;
	if (rbdma_connection_up(disk->conn))
		return rbdma_waiter_fail(waiter, RBDMA_REASON_FLUSH_TIMED_OUT);
	return rbdma_waiter_fail(waiter, RBDMA_REASON_FLUSH_UNREACHABLE);
}

/* Step 2 of a forced unmap. Returns the unflushed bytes that it has given up. */
static u64 rbdma_unmap_quiesce_by_force(struct rbdma_disk *disk)
{
	u64 given_up;

	if (rbdma_connection_up(disk->conn))
		wait_event_timeout(rbdma_wait, rbdma_unmap_flushed(disk),
				   RBDMA_FORCE_GRACE);
	spin_lock_bh(&disk->lock);
	given_up = rbdma_replay_unflushed(disk);
	rbdma_state_fail(disk, RBDMA_REASON_FORCED_UNMAP);
	spin_unlock_bh(&disk->lock);

	if (!wait_event_timeout(rbdma_wait, rbdma_tag_table_all_empty(disk),
				RBDMA_FORCE_GRACE / 2))
		rbdma_tag_table_fail_queues(disk);
	/* A map that still owns the disk ends soon, now that the disk has failed. */
	wait_event_idle(rbdma_wait,
			READ_ONCE(disk->phase) != RBDMA_PHASE_MAPPING);
	return given_up;
}

/* Steps 3 and 4. If two unmaps get here, the second has nothing to do. */
static void rbdma_unmap_remove(struct rbdma_disk *disk)
{
	if (!rbdma_disk_begin_unmap(disk))
		return;
	rbdma_handover_stop(disk);
	rbdma_state_detach(disk);
	rbdma_block_del(disk);
	rbdma_disk_set_phase(disk, RBDMA_PHASE_UNMAPPED);
	module_put(THIS_MODULE);
}

static bool rbdma_unmap_detach_decided(void *arg)
{
	struct rbdma_disk *disk = arg;

	return READ_ONCE(disk->attach.detached) ||
	       READ_ONCE(disk->io.reason) != RBDMA_REASON_NONE ||
	       !rbdma_connection_up(disk->conn);
}

/*
 * Sets *@given_up to the unflushed bytes that a forced unmap has given up. After
 * a success, @waiter has a message if the server has yet to accept the detach.
 */
int rbdma_unmap(struct rbdma_disk *disk, struct rbdma_waiter *waiter,
		u64 *given_up)
{
	int err = 0;

	*given_up = 0;
	if (READ_ONCE(disk->phase) == RBDMA_PHASE_MAPPING && !waiter->force)
		return rbdma_waiter_fail(waiter, RBDMA_REASON_BEING_MAPPED);
	rbdma_unmap_block_opens(disk);
	if (waiter->force)
		*given_up = rbdma_unmap_quiesce_by_force(disk);
	else
		err = rbdma_unmap_quiesce(disk, waiter);
	if (err) {
		rbdma_unmap_unblock_opens(disk);
		return err;
	}

	rbdma_unmap_remove(disk);
	if (waiter->force && rbdma_waiter_time_left(waiter) > RBDMA_FORCE_GRACE)
		waiter->deadline = jiffies + RBDMA_FORCE_GRACE;
	if (rbdma_waiter_wait(waiter, rbdma_unmap_detach_decided, disk) ||
	    !READ_ONCE(disk->attach.detached))
		waiter->message =
			rbdma_diagnosis_text(rbdma_state_diagnose(disk));
	return 0;
}

/*
 * Unmaps a successor whose handover has expired, unless it has been opened or
 * has taken over meanwhile. A successor has written nothing, so it needs no flush.
 */
void rbdma_unmap_unused_successor(struct rbdma_disk *disk)
{
	/*
	 * No netlink command is behind this waiter, so its info is NULL. That
	 * is safe, because a wait with no time left never checks for a cancel.
	 */
	struct rbdma_waiter waiter = { .deadline = jiffies };

	rbdma_unmap_block_opens(disk);
	if (rbdma_unmap_check_closed(disk, &waiter) ||
	    !rbdma_handover_lapse(disk))
		rbdma_unmap_unblock_opens(disk);
	else
		rbdma_unmap_remove(disk);
}
