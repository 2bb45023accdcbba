// SPDX-License-Identifier: GPL-2.0
/*
 * A disk's work item. It runs whenever the disk is scheduled, and periodically,
 * and takes the next step from whatever state it finds.
 *
 * A disk that is not live first has to settle: each request in flight gets its
 * reply, or is taken back from a path that has gone down. Nothing else happens
 * until then, for three reasons. An attach tells the server whether anything is
 * unflushed, and a late acknowledgment would make that untrue. Requests in
 * flight rely on the generation and the attach response staying as they are.
 * And a write that was failed must not land after a later one has succeeded. So
 * waiting requests are failed only while the disk is settled, and the attach that
 * has to precede any later I/O waits for whatever they left in the server.
 */
#include <linux/sched/mm.h>

#include "connection.h"
#include "disk.h"
#include "globals.h"
#include "work.h"

/* The next step for a disk that is not live. */
static void rbdma_work_recover(struct rbdma_disk *disk)
{
	blk_status_t result = BLK_STS_OK;
	enum rbdma_disk_state state;
	bool due;

	spin_lock_bh(&disk->lock);
	state = disk->io.state;
	if (state == RBDMA_DISK_LIVE || !rbdma_tag_table_all_empty(disk)) {
		spin_unlock_bh(&disk->lock);
		if (state != RBDMA_DISK_LIVE && state != RBDMA_DISK_REPLAYING)
			rbdma_attach_send_stop(disk);
		return;
	}
	if (state == RBDMA_DISK_REPLAYING && list_empty(&disk->replay.ready))
		result = rbdma_attach_end_replay(disk);
	if (rbdma_state_fails_io(&disk->io))
		result = BLK_STS_IOERR;
	state = disk->io.state;
	due = !disk->attach.cmd && time_after_eq(jiffies, disk->io.retry_at);
	spin_unlock_bh(&disk->lock);

	if (result)
		rbdma_request_fail_waiting(disk, result);
	if (rbdma_state_is_final(state))
		rbdma_replay_drop(disk);
	/*
	 * A disk needs no detach if its connection is removed, because the
	 * connection's goodbye releases all its exports.
	 */
	if (state == RBDMA_DISK_DETACHING &&
	    (!disk->io.generation || READ_ONCE(disk->conn->deleted)))
		WRITE_ONCE(disk->attach.detached, true);
	else if (due && (state == RBDMA_DISK_ATTACHING ||
			 state == RBDMA_DISK_DETACHING))
		rbdma_attach_send(disk);
}

/* Sends the requests that may go now, and a background flush if one is due. */
static void rbdma_work_dispatch(struct rbdma_disk *disk)
{
	spin_lock_bh(&disk->lock);
	rbdma_replay_consider_flush(disk);
	spin_unlock_bh(&disk->lock);
	rbdma_request_dispatch(disk);
}

static void rbdma_work_run(struct work_struct *work)
{
	struct rbdma_disk *disk = container_of(work, typeof(*disk), work.work);
	unsigned int noio;

	if (disk->attach.detached)
		return;
	/* Reclaim must not start I/O, which could wait for this very disk. */
	noio = memalloc_noio_save();
	rbdma_attach_check_reply(disk);
	rbdma_block_update_size(disk);
	rbdma_work_recover(disk);
	if (disk->attach.detached) {
		rbdma_attach_drop_commands(disk);
		rbdma_disk_unpublish(disk);
	} else {
		rbdma_work_dispatch(disk);
		queue_delayed_work(rbdma_io_wq, &disk->work,
				   READ_ONCE(disk->io.state) ==
						   RBDMA_DISK_LIVE ?
					   round_jiffies_relative(HZ) :
					   RBDMA_ATTACH_RETRY / 2);
	}
	memalloc_noio_restore(noio);
	wake_up_all(&rbdma_wait);
}

void rbdma_work_init(struct rbdma_disk *disk)
{
	INIT_DELAYED_WORK(&disk->work, rbdma_work_run);
}
