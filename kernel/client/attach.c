// SPDX-License-Identifier: GPL-2.0
/*
 * The attach protocol: sending a disk's ATTACH, DETACH and STOP commands, and
 * acting on the replies. All of it runs in the disk's work item (work.c).
 *
 * Generations keep an old write from landing on top of a newer one. When a path
 * dies, the host cannot know which of its writes the server has received. One
 * of them may still be on its way, or in the backing device's queue. If the
 * host simply sent it again by another path and completed it, the guest could
 * write the same block once more, and the first copy could land last.
 *
 * So every attach takes a new, higher generation, and every request carries the
 * generation of its disk's last attach. When the server receives an attach, it
 * refuses all requests of earlier generations from then on, and it replies only
 * when those that it had admitted have left the backing device. The host sends
 * no I/O between an attach and its reply. Once it has the reply, nothing that
 * it sent earlier can change the export any more.
 *
 * An attach that is repeated takes a new generation too, so that the server can
 * tell a delayed copy of the earlier one. All disks of a connection share one
 * counter, because the server may give a handle to another export, and a late
 * request must not match that export's generation by chance.
 */
#include "admin.h"
#include "connection.h"
#include "disk.h"
#include "globals.h"

#define RBDMA_REPLAY_RETRY HZ
/* No export has this epoch, so a claim that names it only asks for the real one. */
#define RBDMA_EPOCH_UNKNOWN U64_MAX

static const u8 rbdma_claim_moves[] = {
	[RBDMA_CLAIM_NONE] = BIT(RBDMA_CLAIM_UNSURE) | BIT(RBDMA_CLAIM_GRANTED),
	[RBDMA_CLAIM_UNSURE] = BIT(RBDMA_CLAIM_GRANTED),
	[RBDMA_CLAIM_GRANTED] = 0,
};

/* EXPIRED goes back to WAITING if the administrator raises fail-after. */
static const u8 rbdma_stall_moves[] = {
	[RBDMA_STALL_NONE] = BIT(RBDMA_STALL_WAITING),
	[RBDMA_STALL_WAITING] = BIT(RBDMA_STALL_NONE) |
				BIT(RBDMA_STALL_EXPIRED),
	[RBDMA_STALL_EXPIRED] = BIT(RBDMA_STALL_NONE) |
				BIT(RBDMA_STALL_WAITING),
};

static void rbdma_attach_set_claim(struct rbdma_disk *disk, enum rbdma_claim to)
{
	enum rbdma_claim from = disk->attach.claim;

	if (from == to || WARN_ON_ONCE(!(rbdma_claim_moves[from] & BIT(to))))
		return;
	disk->attach.claim = to;
}

static void rbdma_attach_set_stall(struct rbdma_disk *disk, enum rbdma_stall to)
{
	enum rbdma_stall from = disk->io.stall;

	lockdep_assert_held(&disk->lock);
	if (from == to || WARN_ON_ONCE(!(rbdma_stall_moves[from] & BIT(to))))
		return;
	WRITE_ONCE(disk->io.stall, to);
}

void rbdma_attach_init(struct rbdma_disk *disk)
{
	ratelimit_default_init(&disk->attach.event_ratelimit);
}

/*
 * Returns whether the caller should send an event that says that I/O is held
 * up. A disk without a gendisk sends none, since its map command reports that.
 */
static bool rbdma_attach_may_report_outage(struct rbdma_disk *disk)
{
	if (!disk->block.gendisk || !__ratelimit(&disk->attach.event_ratelimit))
		return false;
	disk->attach.outage_reported = true;
	return true;
}

/*
 * The disk cannot attach or detach now, and will try again. @reason is
 * RBDMA_REASON_NONE if the command could not be sent or was lost.
 *
 * Only the time of a stall counts towards fail-after. A request that the backing
 * device is slow to finish is never failed, as it could still land afterwards.
 */
static void rbdma_attach_stall(struct rbdma_disk *disk,
			       enum rbdma_reason reason)
{
	u32 limit = min_not_zero(READ_ONCE(disk->settings.fail_after),
				 rbdma_tunable(max_fail_after));
	bool expired;

	if (reason != RBDMA_REASON_NONE && reason != disk->io.reason &&
	    rbdma_attach_may_report_outage(disk))
		rbdma_disk_event(disk, RBDMA_TROUBLE("disk-waits"),
				 "I/O waits: %s", rbdma_reason_text(reason));
	disk->io.reason = reason;
	disk->io.retry_at = jiffies + RBDMA_ATTACH_RETRY;
	if (disk->io.stall == RBDMA_STALL_NONE) {
		disk->attach.stalled_since = jiffies;
		rbdma_attach_set_stall(disk, RBDMA_STALL_WAITING);
	}
	if (disk->io.state != RBDMA_DISK_ATTACHING)
		return;

	expired = limit && (jiffies - disk->attach.stalled_since) / HZ >= limit;
	if (expired && disk->io.stall != RBDMA_STALL_EXPIRED &&
	    rbdma_attach_may_report_outage(disk))
		rbdma_disk_event(disk, RBDMA_TROUBLE("disk-failing"),
				 "no attach for %u s; I/O fails until there is",
				 limit);
	rbdma_attach_set_stall(disk, expired ? RBDMA_STALL_EXPIRED :
					       RBDMA_STALL_WAITING);
}

static u32 rbdma_attach_flags(const struct rbdma_disk *disk)
{
	enum rbdma_map_mode mode = disk->config.mode;
	u32 flags = RBDMA_ATTACH_WRITE;

	if (mode == RBDMA_MAP_READ_ONLY)
		return 0;
	if (disk->attach.claim != RBDMA_CLAIM_GRANTED)
		flags |= RBDMA_ATTACH_CLAIM;
	if ((mode == RBDMA_MAP_HANDOVER || mode == RBDMA_MAP_FAILOVER) &&
	    disk->io.attach_rsp.role != RBDMA_ROLE_HOLDER)
		flags |= RBDMA_ATTACH_HANDOVER;
	if (disk->io.wants_takeover)
		flags |= RBDMA_ATTACH_TAKEOVER;
	if (!rbdma_replay_unflushed(disk))
		flags |= RBDMA_ATTACH_CLEAN;
	return flags;
}

/*
 * Sends an attach, or a detach if the disk is detaching. The disk has no request
 * in flight, so what the command says of unflushed writes stays true. Without
 * memory this does nothing, and the work item's next run tries again.
 */
void rbdma_attach_send(struct rbdma_disk *disk)
{
	struct rbdma_attach attach = { .map_id = disk->config.map_id };
	struct rbdma_connection *conn = disk->conn;
	struct rbdma_io_state *io = &disk->io;
	struct rbdma_admin_cmd *admin;

	admin = rbdma_admin_alloc(conn, RBDMA_ATTACH,
				  sizeof(struct rbdma_wire_attach_rsp));
	if (!admin)
		return;
	strscpy(attach.export, disk->config.export, sizeof(attach.export));
	admin->send.cap.disk = disk->config.number;
	admin->send.cap.generation = atomic64_inc_return(&conn->generation);
	admin->send.cap.payload_length = sizeof(admin->attach);

	spin_lock_bh(&disk->lock);
	if (io->state == RBDMA_DISK_DETACHING)
		admin->send.cap.type = RBDMA_DETACH;
	memcpy(attach.export_id, io->attach_rsp.export_id, RBDMA_ID_SIZE);
	attach.epoch = io->generation ? io->attach_rsp.epoch :
					RBDMA_EPOCH_UNKNOWN;
	attach.cache_id = disk->replay.cache_id;
	attach.flags = rbdma_attach_flags(disk);
	if (disk->config.mode == RBDMA_MAP_FAILOVER)
		attach.options = RBDMA_ATTACH_OPT_FAILOVER;
	rbdma_attach_encode(&admin->attach, &attach);

	/*
	 * The lock is held across the send, so that a notice for the new
	 * generation cannot be handled before the disk knows that generation.
	 */
	if (rbdma_connection_send_admin(conn, admin, &disk->work)) {
		rbdma_attach_stall(disk, RBDMA_REASON_NONE);
	} else {
		io->attach_rsp.epoch = attach.epoch;
		io->generation = admin->send.cap.generation;
		io->reattach = false;
		disk->attach.cmd = admin;
		disk->attach.sent_at = jiffies;
	}
	spin_unlock_bh(&disk->lock);
	if (!disk->attach.cmd)
		rbdma_admin_drop(admin);
}

/*
 * The disk cannot attach until its requests in flight are answered, and the
 * export's throttle may hold those in the server for any length of time. A STOP
 * makes the server answer all that have yet to reach the backing device.
 *
 * One STOP is enough for each generation, unless it is lost with its path.
 */
void rbdma_attach_send_stop(struct rbdma_disk *disk)
{
	struct rbdma_admin_cmd *admin = disk->attach.stop_cmd;

	if (admin) {
		/*
		 * A dropped command keeps its memory until it is answered. If
		 * we sent more, a server that answers none could use it all up.
		 */
		if (!rbdma_admin_done(admin))
			return;
		if (admin->send.cap.generation == disk->io.generation &&
		    !admin->lost)
			return;
		disk->attach.stop_cmd = NULL;
		rbdma_admin_drop(admin);
	}
	admin = rbdma_admin_alloc(disk->conn, RBDMA_STOP, 0);
	if (!admin)
		return;
	admin->send.cap.disk = disk->config.number;
	admin->send.cap.handle = disk->io.attach_rsp.handle;
	admin->send.cap.generation = disk->io.generation;
	if (rbdma_connection_send_admin(disk->conn, admin, NULL))
		rbdma_admin_drop(admin);
	else
		disk->attach.stop_cmd = admin;
}

/*
 * The block device keeps its size when the export shrinks, because QEMU pads a
 * read past a device's end with zeros. I/O to the part that was cut off fails.
 * It keeps failing if the export grows again, as that part would then read as
 * zeros too. Only a forced rescan ends this.
 */
static void rbdma_attach_note_shrink(struct rbdma_disk *disk, u64 size)
{
	if (size >= disk->io.shrunk_size)
		return;
	WRITE_ONCE(disk->io.shrunk_size, size);
	if (__ratelimit(&disk->attach.event_ratelimit))
		rbdma_disk_event(
			disk, RBDMA_TROUBLE("disk-failing"),
			"the export has shrunk to %llu bytes; I/O past that fails",
			size);
}

/* Returns why the disk cannot go on under @rsp, or RBDMA_REASON_NONE. */
static enum rbdma_reason
rbdma_attach_check_rsp(const struct rbdma_disk *disk,
		       const struct rbdma_attach_rsp *rsp)
{
	u32 block_size = disk->io.attach_rsp.logical_block_size;
	const struct rbdma_replay *replay = &disk->replay;
	bool reader = rsp->role == RBDMA_ROLE_READER;

	if (!rbdma_attach_rsp_usable(rsp) ||
	    rbdma_disk_read_only(disk) != reader ||
	    (disk->io.wants_takeover && rsp->role != RBDMA_ROLE_HOLDER))
		return RBDMA_REASON_BAD_ATTACH_RSP;
	/*
	 * A server may ignore the failover option, and treat the map as a
	 * handover. It makes us a successor only if the holder is alive, and a
	 * failover must not take the export from such a holder.
	 */
	if (disk->config.mode == RBDMA_MAP_FAILOVER &&
	    rsp->role == RBDMA_ROLE_SUCCESSOR)
		return RBDMA_REASON_DENIED_BUSY;
	if (block_size && block_size != rsp->logical_block_size)
		return RBDMA_REASON_BLOCK_SIZE_CHANGED;
	if (replay->uncopied_bytes && replay->cache_id != rsp->cache_id)
		return RBDMA_REASON_WRITES_LOST;
	if (rbdma_log_from(&replay->log, rsp->size))
		return RBDMA_REASON_SHRUNK_WRITES_LOST;
	return RBDMA_REASON_NONE;
}

static void rbdma_attach_go_live(struct rbdma_disk *disk)
{
	if (disk->attach.outage_reported)
		rbdma_disk_event(disk, RBDMA_NEWS("disk-live"), "I/O goes on");
	disk->attach.outage_reported = false;
	disk->io.reason = RBDMA_REASON_NONE;
	rbdma_state_move(disk, RBDMA_DISK_LIVE);
}

/*
 * The server has accepted the attach. A new cache id means that the export may
 * have lost unflushed writes. With an empty log this disk had none, and simply
 * adopts the id. Otherwise it must replay the log before any other I/O, or a
 * read could return older data than a write that was acknowledged.
 */
static void rbdma_attach_accepted(struct rbdma_disk *disk,
				  const struct rbdma_attach_rsp *rsp)
{
	enum rbdma_reason reason = rbdma_attach_check_rsp(disk, rsp);
	struct rbdma_replay *replay = &disk->replay;

	if (reason != RBDMA_REASON_NONE) {
		rbdma_state_fail(disk, reason);
		return;
	}
	if (disk->block.gendisk && rsp->size < disk->io.attach_rsp.size)
		rbdma_attach_note_shrink(disk, rsp->size);
	disk->io.attach_rsp = *rsp;
	rbdma_tag_table_set_limits(disk);
	rbdma_attach_set_claim(disk, RBDMA_CLAIM_GRANTED);
	rbdma_attach_set_stall(disk, RBDMA_STALL_NONE);
	disk->io.wants_takeover = false;
	disk->stats.attaches++;
	if (!replay->log.bytes)
		replay->cache_id = rsp->cache_id;

	if (disk->io.reattach) {
		disk->io.retry_at = jiffies;
	} else if (replay->cache_id != rsp->cache_id) {
		rbdma_replay_begin(disk);
		rbdma_state_move(disk, RBDMA_DISK_REPLAYING);
	} else {
		rbdma_attach_go_live(disk);
	}
}

/*
 * The claim has named another epoch than the export's. It may be made again
 * with the new epoch only if no earlier claim can have had any effect. Otherwise
 * the server may have granted this map, without our hearing of it, and fenced
 * it since. A new claim would then undo the fence.
 */
static void rbdma_attach_new_epoch(struct rbdma_disk *disk,
				   const struct rbdma_attach_rsp *rsp)
{
	if (disk->attach.claim != RBDMA_CLAIM_NONE) {
		rbdma_state_fail(disk, RBDMA_REASON_CLAIM_RACED);
		return;
	}
	memcpy(disk->io.attach_rsp.export_id, rsp->export_id, RBDMA_ID_SIZE);
	disk->io.attach_rsp.epoch = rsp->epoch;
	disk->io.retry_at = jiffies;
}

/* The first response tells the export's id, and all later ones must repeat it. */
static bool rbdma_attach_same_export(const struct rbdma_disk *disk,
				     const struct rbdma_attach_rsp *rsp)
{
	const u8 *id = disk->io.attach_rsp.export_id;

	return !memchr_inv(id, 0, RBDMA_ID_SIZE) ||
	       !memcmp(id, rsp->export_id, RBDMA_ID_SIZE);
}

/*
 * The attach was lost with its path, or the server has answered "not yet".
 *
 * A claim that named a real epoch may have taken effect all the same, or may
 * still do so. The exception is a wait for another host's lease, for which the
 * server changes nothing.
 */
static void rbdma_attach_deferred(struct rbdma_disk *disk, u16 status,
				  bool lost)
{
	if (disk->attach.claim == RBDMA_CLAIM_NONE &&
	    status != RBDMA_WAIT_LEASE &&
	    disk->io.attach_rsp.epoch != RBDMA_EPOCH_UNKNOWN)
		rbdma_attach_set_claim(disk, RBDMA_CLAIM_UNSURE);
	rbdma_attach_stall(disk, lost ? RBDMA_REASON_NONE :
					rbdma_reason_from_status(status));
	/* Another path may be up, so there is no need to wait. */
	if (lost)
		disk->io.retry_at = jiffies;
}

static void rbdma_attach_done(struct rbdma_disk *disk,
			      const struct rbdma_admin_cmd *admin)
{
	u16 status = admin->lost ? RBDMA_WAIT_STALE : admin->reply.status;
	struct rbdma_attach_rsp rsp;

	/*
	 * A server without the feature takes a failover for a handover. The only
	 * writer that it tells to wait for a replay is a successor, and so the
	 * holder is alive.
	 */
	if (disk->config.mode == RBDMA_MAP_FAILOVER &&
	    !(admin->features & RBDMA_FEATURE_FAILOVER) &&
	    status == RBDMA_WAIT_REPLAY)
		status = RBDMA_DENIED_BUSY;
	if (status == RBDMA_OK || status == RBDMA_WAIT_EPOCH) {
		if (rbdma_attach_rsp_decode(&rsp, admin->answer,
					    admin->answer_length))
			rbdma_state_fail(disk, RBDMA_REASON_BAD_ATTACH_RSP);
		else if (!rbdma_attach_same_export(disk, &rsp))
			rbdma_state_fail(disk, RBDMA_REASON_WRONG_EXPORT);
		else if (status == RBDMA_OK)
			rbdma_attach_accepted(disk, &rsp);
		else
			rbdma_attach_new_epoch(disk, &rsp);
	} else if (rbdma_status_waits(status)) {
		rbdma_attach_deferred(disk, status, admin->lost);
	} else {
		rbdma_state_fail(disk, rbdma_reason_from_status(status));
	}
}

/* A refusal ends the detach too, since to repeat it would change nothing. */
static void rbdma_attach_detach_done(struct rbdma_disk *disk,
				     const struct rbdma_admin_cmd *admin)
{
	u16 status = admin->reply.status;

	if (admin->lost)
		rbdma_attach_stall(disk, RBDMA_REASON_NONE);
	else if (rbdma_status_waits(status))
		rbdma_attach_stall(disk, rbdma_reason_from_status(status));
	else
		disk->io.generation = 0;
}

/*
 * Acts on the attach or detach in flight, if it has ended. An attach is dropped
 * without waiting for its reply if the disk has failed or been unmapped.
 */
void rbdma_attach_check_reply(struct rbdma_disk *disk)
{
	struct rbdma_admin_cmd *admin = disk->attach.cmd;
	bool detach, wanted;

	if (!admin)
		return;
	detach = admin->send.cap.type == RBDMA_DETACH;

	spin_lock_bh(&disk->lock);
	wanted = detach || disk->io.state == RBDMA_DISK_ATTACHING;
	if (wanted && !rbdma_admin_done(admin)) {
		spin_unlock_bh(&disk->lock);
		return;
	}
	/*
	 * The command's time in flight does not count towards fail-after, since
	 * the server may have spent it waiting for a slow backing device.
	 */
	disk->attach.stalled_since += jiffies - disk->attach.sent_at;
	if (detach)
		rbdma_attach_detach_done(disk, admin);
	else if (wanted)
		rbdma_attach_done(disk, admin);
	spin_unlock_bh(&disk->lock);
	disk->attach.cmd = NULL;
	rbdma_admin_drop(admin);
}

/*
 * Every write of a replay has been answered. Returns the error for the I/O that
 * waits if the replay has failed, and otherwise BLK_STS_OK.
 *
 * The disk attaches again in either case. After a success that attach names the
 * new cache id, which tells the server that the export is whole again, and that
 * readers and successors may go on. After a failure it names the old id, and so
 * leads to another replay.
 */
blk_status_t rbdma_attach_end_replay(struct rbdma_disk *disk)
{
	struct rbdma_replay *replay = &disk->replay;
	enum rbdma_reason reason;

	lockdep_assert_held(&disk->lock);
	rbdma_state_move(disk, RBDMA_DISK_ATTACHING);
	if (replay->status == RBDMA_OK) {
		replay->cache_id = disk->io.attach_rsp.cache_id;
		disk->stats.replayed_writes += replay->writes;
		disk->stats.replayed_bytes += replay->bytes;
		if (__ratelimit(&disk->attach.event_ratelimit))
			rbdma_disk_event(
				disk, RBDMA_TROUBLE("disk-replayed"),
				"the server lost its cache; replayed %llu unflushed writes (%llu KiB)",
				replay->writes, replay->bytes / SZ_1K);
		return BLK_STS_OK;
	}
	reason = replay->status == RBDMA_ERR_NO_SPACE ?
			 RBDMA_REASON_REPLAY_NO_SPACE :
			 RBDMA_REASON_REPLAY_FAILED;
	if (disk->io.reason != reason && rbdma_attach_may_report_outage(disk))
		rbdma_disk_event(disk, RBDMA_TROUBLE("disk-failing"),
				 "%s; I/O fails until they are",
				 rbdma_reason_text(reason));
	disk->io.reason = reason;
	disk->io.retry_at = jiffies + RBDMA_REPLAY_RETRY;
	return rbdma_status_to_blk(replay->status);
}

/* For a disk that is detached: no reply may schedule its work item any more. */
void rbdma_attach_drop_commands(struct rbdma_disk *disk)
{
	if (disk->attach.cmd)
		rbdma_admin_drop(disk->attach.cmd);
	if (disk->attach.stop_cmd)
		rbdma_admin_drop(disk->attach.stop_cmd);
}
