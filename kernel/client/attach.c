// SPDX-License-Identifier: GPL-2.0
/*
 * A disk's state: attaching, replaying, failing and detaching. Others may only
 * stop it from sending; its one work item does everything else.
 */
#include <linux/sched/mm.h>

#include "admin.h"
#include "connection.h"
#include "disk.h"
#include "main.h"
#include "trace.h"

#define RBDMA_ATTACH_RETRY (HZ / 2)
#define RBDMA_REPLAY_RETRY HZ
/* A first claim that names this epoch only asks for the true one. */
#define RBDMA_EPOCH_UNKNOWN U64_MAX

#define RBDMA_REASON(name, err, text) \
	static const struct rbdma_reason rbdma_reason_##name = { err, text }

RBDMA_REASON(draining, -EAGAIN, "the server has not answered the attach yet");
RBDMA_REASON(attach_rsp, -EPROTO, "the server's answer makes no sense");
RBDMA_REASON(other, -EPROTO, "the server has answered for another export");
RBDMA_REASON(blocks, -EINVAL, "the export's block size has changed");
RBDMA_REASON(lost, -EIO, "the server has lost unflushed writes (cache=detect)");
RBDMA_REASON(raced, -EAGAIN, "the export's writer changed during the map");
RBDMA_REASON(replay, -EIO, "unflushed writes cannot be replayed");
RBDMA_REASON(full, -ENOSPC,
	     "the export has no space to replay unflushed writes");
RBDMA_REASON(cut, -EIO, "the export has shrunk, and lost unflushed writes");
RBDMA_REASON(
	shrunk, -EIO,
	"the export has shrunk, so I/O past its end fails; see 'rbdma rescan --help'");
RBDMA_REASON(forced, -EIO, "unmapped by force");

static bool rbdma_attach_move(struct rbdma_disk *disk, enum rbdma_disk_state to)
{
	static const u8 ends = BIT(RBDMA_DISK_FAILED) |
			       BIT(RBDMA_DISK_DETACHING);
	static const u8 allowed[] = {
		[RBDMA_DISK_ATTACHING] = BIT(RBDMA_DISK_REPLAYING) |
					 BIT(RBDMA_DISK_LIVE) | ends,
		[RBDMA_DISK_REPLAYING] = BIT(RBDMA_DISK_ATTACHING) | ends,
		[RBDMA_DISK_LIVE] = BIT(RBDMA_DISK_ATTACHING) | ends,
		[RBDMA_DISK_FAILED] = BIT(RBDMA_DISK_DETACHING),
		[RBDMA_DISK_DETACHING] = 0,
	};

	lockdep_assert_held(&disk->lock);
	if (!(allowed[disk->state] & BIT(to)))
		return false;
	/* Publishes the terms to rbdma_request_unordered(). */
	smp_store_release(&disk->state, to);
	trace_rbdma_disk_state(disk);
	disk->failing = disk->failing || (BIT(to) & ends);
	disk->retry_at = jiffies;
	rbdma_disk_schedule(disk);
	return true;
}

/* Stops sending. The attach leaves once every request that is out is settled. */
void rbdma_attach_again(struct rbdma_disk *disk) __must_hold(&disk->lock)
{
	if (!rbdma_attach_move(disk, RBDMA_DISK_ATTACHING))
		disk->again = true;
}

/* The server repeats a notice until we attach, so none needs keeping. */
void rbdma_attach_notice(struct rbdma_disk *disk, u64 generation)
{
	spin_lock_bh(&disk->lock);
	if (generation == disk->generation)
		rbdma_attach_again(disk);
	spin_unlock_bh(&disk->lock);
}

static void rbdma_attach_fail(struct rbdma_disk *disk,
			      const struct rbdma_reason *reason)
{
	if (!rbdma_attach_move(disk, RBDMA_DISK_FAILED))
		return;
	disk->reason = reason;
	if (disk->gendisk)
		rbdma_disk_event(
			disk, RBDMA_TROUBLE("disk-failed"),
			"%s; I/O fails, and %llu unflushed bytes are given up",
			reason->text, rbdma_replay_unflushed(disk));
}

void rbdma_attach_abandon(struct rbdma_disk *disk)
{
	spin_lock_bh(&disk->lock);
	rbdma_attach_fail(disk, &rbdma_reason_forced);
	spin_unlock_bh(&disk->lock);
}

/* The work tells the server, for as long as that takes, and then lets go. */
void rbdma_attach_detach(struct rbdma_disk *disk)
{
	spin_lock_bh(&disk->lock);
	rbdma_attach_move(disk, RBDMA_DISK_DETACHING);
	disk->reason = NULL;
	spin_unlock_bh(&disk->lock);
}

/* Why a disk is not live, or why some I/O fails although it is. */
struct rbdma_reason rbdma_attach_reason(struct rbdma_disk *disk)
{
	const struct rbdma_reason *reason = READ_ONCE(disk->reason);

	if (reason && READ_ONCE(disk->state) == RBDMA_DISK_FAILED)
		return *reason;
	if (READ_ONCE(disk->state) == RBDMA_DISK_LIVE && rbdma_disk_cut(disk))
		return rbdma_reason_shrunk;
	if (!rbdma_connection_up(disk->conn))
		return rbdma_connection_reason(disk->conn);
	return reason ? *reason : rbdma_reason_draining;
}

/* Whether to report that I/O is held up. If so, its end is reported too. */
static bool rbdma_attach_may_warn(struct rbdma_disk *disk)
{
	if (!disk->gendisk || !__ratelimit(&disk->events))
		return false;
	disk->waits = true;
	return true;
}

/* The disk cannot attach now. This, and not a slow device, is fail-after's. */
static void rbdma_attach_stall(struct rbdma_disk *disk,
			       const struct rbdma_reason *reason)
{
	u32 limit = min_not_zero(READ_ONCE(disk->fail_after),
				 rbdma_tunable(max_fail_after));
	bool failing;

	if (reason && reason != disk->reason && rbdma_attach_may_warn(disk))
		rbdma_disk_event(disk, RBDMA_TROUBLE("disk-waits"),
				 "I/O waits: %s", reason->text);
	disk->reason = reason;
	disk->retry_at = jiffies + RBDMA_ATTACH_RETRY;
	if (!disk->stalled)
		disk->stalled_since = jiffies;
	disk->stalled = true;
	if (disk->state != RBDMA_DISK_ATTACHING)
		return;

	failing = limit && (jiffies - disk->stalled_since) / HZ >= limit;
	if (failing && !disk->failing && rbdma_attach_may_warn(disk))
		rbdma_disk_event(disk, RBDMA_TROUBLE("disk-failing"),
				 "no attach for %u s; I/O fails until there is",
				 limit);
	disk->failing = failing;
}

static u32 rbdma_attach_flags(const struct rbdma_disk *disk)
{
	u32 flags = RBDMA_ATTACH_WRITE;

	if (disk->read_only)
		return 0;
	if (!disk->claimed)
		flags |= RBDMA_ATTACH_CLAIM;
	if ((disk->handover || disk->failover) &&
	    disk->attach_rsp.role != RBDMA_ROLE_HOLDER)
		flags |= RBDMA_ATTACH_HANDOVER;
	if (disk->takeover)
		flags |= RBDMA_ATTACH_TAKEOVER;
	if (!rbdma_replay_unflushed(disk))
		flags |= RBDMA_ATTACH_CLEAN;
	return flags;
}

/* Sends the attach, or the detach, if it is time. */
static void rbdma_attach_send(struct rbdma_disk *disk)
{
	struct rbdma_attach attach = { .map_id = disk->map_id };
	struct rbdma_connection *conn = disk->conn;
	struct rbdma_admin_cmd *admin;

	admin = rbdma_admin_alloc(conn, RBDMA_ATTACH,
				  sizeof(struct rbdma_wire_attach_rsp));
	if (!admin)
		return;
	strscpy(attach.export, disk->export, sizeof(attach.export));
	admin->send.cap.disk = disk->number;
	admin->send.cap.generation = atomic64_inc_return(&conn->generation);
	admin->send.cap.payload_length = sizeof(admin->attach);

	spin_lock_bh(&disk->lock);
	if (disk->state == RBDMA_DISK_DETACHING)
		admin->send.cap.type = RBDMA_DETACH;
	memcpy(attach.export_id, disk->attach_rsp.export_id, RBDMA_ID_SIZE);
	attach.epoch = disk->generation ? disk->attach_rsp.epoch :
					  RBDMA_EPOCH_UNKNOWN;
	attach.cache_id = disk->replay.cache_id;
	attach.flags = rbdma_attach_flags(disk);
	attach.options = disk->failover ? RBDMA_ATTACH_OPT_FAILOVER : 0;
	rbdma_attach_encode(&admin->attach, &attach);

	if (rbdma_admin_send(admin, &disk->work)) {
		rbdma_attach_stall(disk, NULL);
	} else {
		disk->attach_rsp.epoch = attach.epoch;
		disk->generation = admin->send.cap.generation;
		disk->again = false;
		disk->admin = admin;
		disk->called_at = jiffies;
	}
	spin_unlock_bh(&disk->lock);
	if (!disk->admin)
		rbdma_admin_drop(admin);
}

/*
 * The disk keeps its size, because QEMU pads a read past a device's end with
 * zeros. What was cut off keeps failing even if the export grows again, as it
 * would then read as zeros too. Only a forced rescan ends that.
 */
static void rbdma_attach_shrunk(struct rbdma_disk *disk, u64 size)
{
	if (size >= disk->cut_at)
		return;
	WRITE_ONCE(disk->cut_at, size);
	if (__ratelimit(&disk->events))
		rbdma_disk_event(
			disk, RBDMA_TROUBLE("disk-failing"),
			"the export has shrunk to %llu bytes; I/O past that fails",
			size);
}

static void rbdma_attach_accepted(struct rbdma_disk *disk,
				  const struct rbdma_attach_rsp *attach_rsp)
{
	struct rbdma_replay *replay = &disk->replay;
	bool reader = attach_rsp->role == RBDMA_ROLE_READER;
	u32 block_size = disk->attach_rsp.logical_block_size;

	if (!rbdma_attach_rsp_usable(attach_rsp) || disk->read_only != reader ||
	    (disk->takeover && attach_rsp->role != RBDMA_ROLE_HOLDER)) {
		rbdma_attach_fail(disk, &rbdma_reason_attach_rsp);
		return;
	}
	/* A server may ignore the option. A successor's holder is alive. */
	if (disk->failover && attach_rsp->role == RBDMA_ROLE_SUCCESSOR) {
		rbdma_attach_fail(disk, rbdma_status_reason(RBDMA_DENIED_BUSY));
		return;
	}
	if (block_size && block_size != attach_rsp->logical_block_size) {
		rbdma_attach_fail(disk, &rbdma_reason_blocks);
		return;
	}
	if (replay->uncopied_bytes &&
	    replay->cache_id != attach_rsp->cache_id) {
		rbdma_attach_fail(disk, &rbdma_reason_lost);
		return;
	}
	if (rbdma_log_from(&replay->log, attach_rsp->size)) {
		rbdma_attach_fail(disk, &rbdma_reason_cut);
		return;
	}

	if (disk->gendisk && attach_rsp->size < disk->attach_rsp.size)
		rbdma_attach_shrunk(disk, attach_rsp->size);
	disk->attach_rsp = *attach_rsp;
	rbdma_tag_table_divide(disk);
	disk->claimed = true;
	disk->takeover = false;
	disk->stalled = false;
	disk->failing = false;
	disk->stats.attaches++;
	if (!replay->log.bytes)
		replay->cache_id = attach_rsp->cache_id;
	if (disk->again) {
		disk->retry_at = jiffies;
	} else if (replay->cache_id != attach_rsp->cache_id) {
		rbdma_replay_begin(disk);
		rbdma_attach_move(disk, RBDMA_DISK_REPLAYING);
	} else {
		if (disk->waits)
			rbdma_disk_event(disk, RBDMA_NEWS("disk-live"),
					 "I/O goes on");
		disk->waits = false;
		disk->reason = NULL;
		rbdma_attach_move(disk, RBDMA_DISK_LIVE);
	}
}

/*
 * A claim may be made again under a new epoch only if none has yet had any
 * effect: or a map that was granted, unheard, and fenced would come back.
 */
static void rbdma_attach_new_epoch(struct rbdma_disk *disk,
				   const struct rbdma_attach_rsp *attach_rsp)
{
	if (disk->claim_unsure || disk->claimed) {
		rbdma_attach_fail(disk, &rbdma_reason_raced);
		return;
	}
	memcpy(disk->attach_rsp.export_id, attach_rsp->export_id,
	       RBDMA_ID_SIZE);
	disk->attach_rsp.epoch = attach_rsp->epoch;
	disk->retry_at = jiffies;
}

/* The first answer tells the id, and each later attach asks for that one. */
static bool rbdma_attach_same_export(const struct rbdma_disk *disk,
				     const struct rbdma_attach_rsp *attach_rsp)
{
	const u8 *id = disk->attach_rsp.export_id;

	return !memchr_inv(id, 0, RBDMA_ID_SIZE) ||
	       !memcmp(id, attach_rsp->export_id, RBDMA_ID_SIZE);
}

static void rbdma_attach_answered(struct rbdma_disk *disk,
				  const struct rbdma_admin_cmd *admin)
{
	u16 status = admin->lost ? RBDMA_WAIT_STALE : admin->reply.status;
	struct rbdma_attach_rsp attach_rsp;

	/* Of the writers, only a successor is told to wait for a replay. */
	if (disk->failover && status == RBDMA_WAIT_REPLAY)
		status = RBDMA_DENIED_BUSY;
	if (status == RBDMA_OK || status == RBDMA_WAIT_EPOCH) {
		if (rbdma_attach_rsp_decode(&attach_rsp, admin->answer,
					    admin->answer_length))
			rbdma_attach_fail(disk, &rbdma_reason_attach_rsp);
		else if (!rbdma_attach_same_export(disk, &attach_rsp))
			rbdma_attach_fail(disk, &rbdma_reason_other);
		else if (status == RBDMA_OK)
			rbdma_attach_accepted(disk, &attach_rsp);
		else
			rbdma_attach_new_epoch(disk, &attach_rsp);
	} else if (rbdma_status_waits(status)) {
		if (status != RBDMA_WAIT_LEASE &&
		    disk->attach_rsp.epoch != RBDMA_EPOCH_UNKNOWN)
			disk->claim_unsure = true;
		rbdma_attach_stall(
			disk, admin->lost ? NULL : rbdma_status_reason(status));
		if (admin->lost)
			disk->retry_at = jiffies;
	} else {
		rbdma_attach_fail(disk, rbdma_status_reason(status));
	}
}

static void rbdma_attach_collect(struct rbdma_disk *disk)
{
	struct rbdma_admin_cmd *admin = disk->admin;
	bool detach = admin->send.cap.type == RBDMA_DETACH;
	bool wanted;

	spin_lock_bh(&disk->lock);
	wanted = detach || disk->state == RBDMA_DISK_ATTACHING;
	if (wanted && !rbdma_admin_done(admin)) {
		spin_unlock_bh(&disk->lock);
		return;
	}
	/* The server may have been waiting for a slow backing device. */
	disk->stalled_since += jiffies - disk->called_at;
	if (!detach && wanted)
		rbdma_attach_answered(disk, admin);
	else if (detach && admin->lost)
		rbdma_attach_stall(disk, NULL);
	else if (detach && rbdma_status_waits(admin->reply.status))
		rbdma_attach_stall(disk,
				   rbdma_status_reason(admin->reply.status));
	else if (detach)
		disk->generation = 0;
	spin_unlock_bh(&disk->lock);
	disk->admin = NULL;
	rbdma_admin_drop(admin);
}

/* Returns the error for the I/O that waits, if the replay has failed. */
static blk_status_t rbdma_attach_replayed(struct rbdma_disk *disk)
{
	struct rbdma_replay *replay = &disk->replay;
	const struct rbdma_reason *reason =
		replay->status == RBDMA_ERR_NO_SPACE ? &rbdma_reason_full :
						       &rbdma_reason_replay;

	/* The next attach tells the server that the export is whole again. */
	rbdma_attach_move(disk, RBDMA_DISK_ATTACHING);
	if (replay->status == RBDMA_OK) {
		replay->cache_id = disk->attach_rsp.cache_id;
		disk->stats.replayed_writes += replay->writes;
		disk->stats.replayed_bytes += replay->bytes;
		if (__ratelimit(&disk->events))
			rbdma_disk_event(
				disk, RBDMA_TROUBLE("disk-replayed"),
				"the server lost its cache; replayed %llu unflushed writes (%llu KiB)",
				replay->writes, replay->bytes / SZ_1K);
		return BLK_STS_OK;
	}
	if (disk->reason != reason && rbdma_attach_may_warn(disk))
		rbdma_disk_event(disk, RBDMA_TROUBLE("disk-failing"),
				 "%s; I/O fails until they are", reason->text);
	disk->reason = reason;
	disk->retry_at = jiffies + RBDMA_REPLAY_RETRY;
	return rbdma_status_to_blk(replay->status);
}

static void rbdma_attach_resize(struct rbdma_disk *disk)
{
	u64 size = disk->attach_rsp.size;
	struct gendisk *gendisk;

	if (size == READ_ONCE(disk->shown_size) || rbdma_disk_cut(disk))
		return;
	gendisk = rbdma_disk_get_gendisk(disk);
	if (!gendisk)
		return;
	/* The block layer reports it too, so one too many is put off whole. */
	if (__ratelimit(&disk->resizes)) {
		set_capacity_and_notify(gendisk, size >> SECTOR_SHIFT);
		WRITE_ONCE(disk->shown_size, size);
		rbdma_disk_event(disk, RBDMA_NEWS("disk-resized"),
				 "now has %llu bytes", size);
	}
	put_disk(gendisk);
}

/*
 * Requests may be waiting in the server, behind a limit for as long as it
 * likes. A stop has it answer all that have yet to reach the backing device.
 */
static void rbdma_attach_hurry(struct rbdma_disk *disk)
{
	struct rbdma_admin_cmd *admin = disk->stop;

	if (admin) {
		/* One at a time: a call that is dropped stays until it ends. */
		if (!rbdma_admin_done(admin))
			return;
		if (admin->send.cap.generation == disk->generation &&
		    !admin->lost)
			return;
		disk->stop = NULL;
		rbdma_admin_drop(admin);
	}
	admin = rbdma_admin_alloc(disk->conn, RBDMA_STOP, 0);
	if (!admin)
		return;
	admin->send.cap.disk = disk->number;
	admin->send.cap.handle = disk->attach_rsp.handle;
	admin->send.cap.generation = disk->generation;
	if (rbdma_admin_send(admin, NULL))
		rbdma_admin_drop(admin);
	else
		disk->stop = admin;
}

/* For a disk that is not live: gets its requests back, and then acts. */
static void rbdma_attach_settled(struct rbdma_disk *disk)
{
	blk_status_t result = BLK_STS_OK;
	enum rbdma_disk_state state;
	bool due;

	spin_lock_bh(&disk->lock);
	state = disk->state;
	if (state == RBDMA_DISK_LIVE || !rbdma_tag_table_all_empty(disk)) {
		spin_unlock_bh(&disk->lock);
		if (state != RBDMA_DISK_LIVE && state != RBDMA_DISK_REPLAYING)
			rbdma_attach_hurry(disk);
		return;
	}
	if (state == RBDMA_DISK_REPLAYING && list_empty(&disk->replay.ready))
		result = rbdma_attach_replayed(disk);
	if (disk->failing)
		result = BLK_STS_IOERR;
	state = disk->state;
	due = !disk->admin && time_after_eq(jiffies, disk->retry_at);
	spin_unlock_bh(&disk->lock);

	if (result)
		rbdma_request_fail_waiting(disk, result);
	if (state == RBDMA_DISK_FAILED || state == RBDMA_DISK_DETACHING)
		rbdma_replay_drop(disk);
	if (state == RBDMA_DISK_DETACHING &&
	    (!disk->generation || READ_ONCE(disk->conn->deleted)))
		WRITE_ONCE(disk->gone, true);
	else if (due && (state == RBDMA_DISK_ATTACHING ||
			 state == RBDMA_DISK_DETACHING))
		rbdma_attach_send(disk);
}

static void rbdma_attach_run(struct rbdma_disk *disk)
{
	spin_lock_bh(&disk->lock);
	rbdma_replay_consider_flush(disk);
	spin_unlock_bh(&disk->lock);
	rbdma_request_dispatch(disk);
}

void rbdma_attach_work(struct work_struct *work)
{
	struct rbdma_disk *disk = container_of(work, typeof(*disk), work.work);
	unsigned int noio;

	if (disk->gone)
		return;
	noio = memalloc_noio_save();
	if (disk->admin)
		rbdma_attach_collect(disk);
	rbdma_attach_resize(disk);
	rbdma_attach_settled(disk);
	if (disk->gone) {
		if (disk->admin)
			rbdma_admin_drop(disk->admin);
		if (disk->stop)
			rbdma_admin_drop(disk->stop);
		xa_erase(&disk->conn->disks, disk->number);
		rbdma_disk_put(disk);
	} else {
		rbdma_attach_run(disk);
		queue_delayed_work(rbdma_io_wq, &disk->work,
				   READ_ONCE(disk->state) == RBDMA_DISK_LIVE ?
					   round_jiffies_relative(HZ) :
					   RBDMA_ATTACH_RETRY / 2);
	}
	memalloc_noio_restore(noio);
	wake_up_all(&rbdma_wait);
}
