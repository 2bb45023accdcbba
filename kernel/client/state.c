// SPDX-License-Identifier: GPL-2.0
/*
 * A disk's state, which tells whether its I/O is sent, waits or fails.
 *
 * Anyone who holds the disk's lock may stop the disk from sending, by moving it
 * to ATTACHING, FAILED or DETACHING. That has to take effect at once, since no
 * request may follow one whose fate is unknown. Everything that comes after it
 * is left to the disk's work item (work.c), which alone moves a disk to
 * REPLAYING or LIVE.
 */
#include "connection.h"
#include "disk.h"
#include "trace.h"

#define RBDMA_FINAL_STATES (BIT(RBDMA_DISK_FAILED) | BIT(RBDMA_DISK_DETACHING))

static const u8 rbdma_state_moves[] = {
	[RBDMA_DISK_ATTACHING] = BIT(RBDMA_DISK_REPLAYING) |
				 BIT(RBDMA_DISK_LIVE) | RBDMA_FINAL_STATES,
	[RBDMA_DISK_REPLAYING] = BIT(RBDMA_DISK_ATTACHING) | RBDMA_FINAL_STATES,
	[RBDMA_DISK_LIVE] = BIT(RBDMA_DISK_ATTACHING) | RBDMA_FINAL_STATES,
	[RBDMA_DISK_FAILED] = BIT(RBDMA_DISK_DETACHING),
	[RBDMA_DISK_DETACHING] = 0,
};

void rbdma_state_move(struct rbdma_disk *disk, enum rbdma_disk_state to)
{
	lockdep_assert_held(&disk->lock);
	if (WARN_ON_ONCE(!(rbdma_state_moves[disk->io.state] & BIT(to))))
		return;
	if (to == RBDMA_DISK_LIVE)
		disk->io.live_since = ktime_get_ns();
	/*
	 * rbdma_request_unordered() reads the state without the disk's lock. If
	 * it sees LIVE, it must also see the attach response and the generation
	 * that the disk went live with.
	 */
	smp_store_release(&disk->io.state, to);
	trace_rbdma_disk_state(disk);
	disk->io.retry_at = jiffies;
	rbdma_disk_schedule(disk);
}

/*
 * Stops the disk from sending, and has it attach again once every request in
 * flight is settled.
 *
 * If the disk is attaching already, the server may have answered that attach
 * before the event that brought us here. Its response may then be out of date,
 * so the disk must not go live on it.
 */
void rbdma_state_reattach(struct rbdma_disk *disk)
{
	lockdep_assert_held(&disk->lock);
	if (disk->io.state == RBDMA_DISK_ATTACHING)
		disk->io.reattach = true;
	else if (!rbdma_state_is_final(disk->io.state))
		rbdma_state_move(disk, RBDMA_DISK_ATTACHING);
}

/*
 * The server asks the disk to attach again. A notice for another generation can
 * be dropped: if it still applies, the server repeats it until we attach.
 */
void rbdma_state_notice(struct rbdma_disk *disk, u64 generation)
{
	spin_lock_bh(&disk->lock);
	if (generation == disk->io.generation)
		rbdma_state_reattach(disk);
	spin_unlock_bh(&disk->lock);
}

/* Fails the disk for good. If it has failed already, the first reason stays. */
void rbdma_state_fail(struct rbdma_disk *disk, enum rbdma_reason reason)
{
	if (rbdma_state_is_final(disk->io.state))
		return;
	rbdma_state_move(disk, RBDMA_DISK_FAILED);
	disk->io.reason = reason;
	if (disk->block.gendisk)
		rbdma_disk_event(
			disk, RBDMA_TROUBLE("disk-failed"),
			"%s; I/O fails, and %llu unflushed bytes are given up",
			rbdma_reason_text(reason),
			rbdma_replay_unflushed(disk));
}

/*
 * Called once for each disk, by the command that moves it to the phase UNMAPPED.
 * The work item then repeats the detach until the server accepts it, however
 * long that takes, and takes the disk out of its connection.
 */
void rbdma_state_detach(struct rbdma_disk *disk)
{
	spin_lock_bh(&disk->lock);
	rbdma_state_move(disk, RBDMA_DISK_DETACHING);
	disk->io.reason = RBDMA_REASON_NONE;
	spin_unlock_bh(&disk->lock);
}

/* Tells why a disk is not live, or why some of its I/O fails although it is. */
struct rbdma_diagnosis rbdma_state_diagnose(struct rbdma_disk *disk)
{
	enum rbdma_disk_state state;
	enum rbdma_reason reason;

	spin_lock_bh(&disk->lock);
	state = disk->io.state;
	reason = disk->io.reason;
	spin_unlock_bh(&disk->lock);

	if (state == RBDMA_DISK_FAILED && reason != RBDMA_REASON_NONE)
		return (struct rbdma_diagnosis){ .reason = reason };
	if (state == RBDMA_DISK_LIVE && rbdma_state_shrunk(&disk->io))
		return (struct rbdma_diagnosis){ .reason =
							 RBDMA_REASON_SHRUNK };
	if (!rbdma_connection_up(disk->conn))
		return rbdma_connection_diagnose(disk->conn);
	if (reason == RBDMA_REASON_NONE)
		reason = RBDMA_REASON_ATTACH_UNANSWERED;
	return (struct rbdma_diagnosis){ .reason = reason };
}
