// SPDX-License-Identifier: GPL-2.0
/* The rescan command: a disk attaches again, to learn its size and its role. */
#include "map.h"

/*
 * If the export has shrunk, this fails unless it is forced. A forced rescan lets
 * the block device take the export's present size.
 */
int rbdma_rescan(struct rbdma_disk *disk, struct rbdma_waiter *waiter)
{
	int err;

	spin_lock_bh(&disk->lock);
	rbdma_state_reattach(disk);
	spin_unlock_bh(&disk->lock);
	err = rbdma_waiter_await_attach(waiter, disk);
	if (err || !rbdma_state_shrunk(&disk->io))
		return err;
	if (!waiter->force)
		return rbdma_waiter_explain(waiter, 0,
					    rbdma_state_diagnose(disk));

	spin_lock_bh(&disk->lock);
	WRITE_ONCE(disk->io.shrunk_size, U64_MAX);
	spin_unlock_bh(&disk->lock);
	rbdma_disk_schedule(disk);
	return rbdma_waiter_await_attach(waiter, disk);
}
