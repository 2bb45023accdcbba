// SPDX-License-Identifier: GPL-2.0
/* What a connection's disks do when one of its paths comes up or goes down. */
#include "disk.h"
#include "globals.h"
#include "recovery.h"

/*
 * Runs each disk's work item, with no wait before its next attach. With
 * @reattach, the disks that are live attach again too.
 */
static void rbdma_recovery_wake_disks(struct rbdma_connection *conn,
				      bool reattach)
{
	struct rbdma_disk *disk;
	unsigned long i;

	rcu_read_lock();
	xa_for_each(&conn->disks, i, disk) {
		spin_lock_bh(&disk->lock);
		if (reattach)
			rbdma_state_reattach(disk);
		disk->io.retry_at = jiffies;
		spin_unlock_bh(&disk->lock);
		rbdma_disk_schedule(disk);
	}
	rcu_read_unlock();
	wake_up_all(&rbdma_wait);
}

/*
 * In a new session the server knows none of our attaches, and it may have lost
 * unflushed writes. Even an idle disk attaches at once, so that it replays those.
 */
static void rbdma_recovery_path_up(struct rbdma_path *path,
				   const struct rbdma_welcome *welcome)
{
	bool new_session = rbdma_connection_set_session(path->conn, welcome);

	rbdma_recovery_wake_disks(path->conn, new_session);
}

/*
 * Takes back the requests that were in flight on the path. A disk that had none
 * there goes on by the other paths. If no path is left, every disk attaches
 * again, which starts its stall and so the count towards fail-after.
 */
static void rbdma_recovery_path_down(struct rbdma_path *path)
{
	struct rbdma_connection *conn = path->conn;
	struct rbdma_disk *disk;
	unsigned long i;

	for (i = 0; (disk = rbdma_disk_get_next(conn, &i)); i++) {
		rbdma_request_reclaim(disk, path);
		rbdma_disk_put(disk);
	}
	rbdma_recovery_wake_disks(conn, !rbdma_connection_up(conn));
}

/* The disks that are left are all detaching, and can now stop trying. */
static void rbdma_recovery_deleted(struct rbdma_connection *conn)
{
	struct rbdma_disk *disk;
	unsigned long i;

	rcu_read_lock();
	xa_for_each(&conn->disks, i, disk)
		rbdma_disk_schedule(disk);
	rcu_read_unlock();
}

const struct rbdma_connection_ops rbdma_recovery_ops = {
	.path_up = rbdma_recovery_path_up,
	.path_down = rbdma_recovery_path_down,
	.deleted = rbdma_recovery_deleted,
};
