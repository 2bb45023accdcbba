// SPDX-License-Identifier: GPL-2.0
/* The map command: it makes a disk for an export, or accepts the one there is. */
#include <linux/module.h>

#include "connection.h"
#include "globals.h"
#include "map.h"
#include "work.h"

/* Neither success nor an errno: the export's old disk is gone, so start again. */
#define RBDMA_MAP_RESTART 1

/* Returns a reference to a new disk, which has begun to attach, or NULL. */
static struct rbdma_disk *
rbdma_map_create_disk(struct rbdma_connection *conn,
		      const struct rbdma_map_options *options)
{
	struct rbdma_disk *disk = rbdma_disk_alloc(conn, options);

	if (!disk)
		return NULL;
	rbdma_tag_table_init_all(disk);
	rbdma_replay_setup(disk);
	rbdma_attach_init(disk);
	rbdma_work_init(disk);
	rbdma_disk_publish(disk);
	return disk;
}

/*
 * Takes a new disk out of the phase MAPPING. After a failure the disk detaches,
 * because the server may have granted its claim, or may still do so.
 */
static int rbdma_map_new(struct rbdma_disk *disk, struct rbdma_waiter *waiter)
{
	int err = rbdma_waiter_await_attach(waiter, disk);

	/* A mapped disk holds the module until it is unmapped. */
	if (!err && !try_module_get(THIS_MODULE))
		err = -ENODEV;
	if (!err) {
		err = rbdma_block_add(disk);
		if (err)
			module_put(THIS_MODULE);
	}
	if (err) {
		rbdma_state_detach(disk);
		rbdma_disk_set_phase(disk, RBDMA_PHASE_UNMAPPED);
		return err;
	}
	rbdma_handover_start(disk, rbdma_unmap_unused_successor);
	rbdma_disk_set_phase(disk, RBDMA_PHASE_MAPPED);
	rbdma_disk_event(disk, RBDMA_NEWS("disk-mapped"), "mapped, %llu bytes",
			 READ_ONCE(disk->block.size));
	return 0;
}

static bool rbdma_map_mapped_or_detached(void *arg)
{
	struct rbdma_disk *disk = arg;
	enum rbdma_phase phase = READ_ONCE(disk->phase);

	return phase == RBDMA_PHASE_MAPPED ||
	       (phase == RBDMA_PHASE_UNMAPPED &&
		READ_ONCE(disk->attach.detached));
}

/*
 * A successor takes the export at its first write, which a map without
 * --handover must never do. So that map replaces the disk, and claims anew.
 */
static int rbdma_map_replace_successor(struct rbdma_disk *disk,
				       struct rbdma_waiter *waiter)
{
	u64 given_up;
	int err = rbdma_unmap(disk, waiter, &given_up);

	if (err != -EBUSY)
		return err ?: RBDMA_MAP_RESTART;
	/*
	 * The disk is open, so it cannot be replaced. But the holder may have
	 * left a moment ago, and then a new attach makes this disk the holder.
	 */
	err = rbdma_rescan(disk, waiter);
	if (err || READ_ONCE(disk->io.attach_rsp.role) == RBDMA_ROLE_HOLDER)
		return err;
	return rbdma_waiter_fail(waiter, RBDMA_REASON_SUCCESSOR_OPEN);
}

static int rbdma_map_replace_failed(struct rbdma_disk *disk,
				    struct rbdma_waiter *waiter)
{
	u64 given_up;
	int err = rbdma_unmap(disk, waiter, &given_up);

	if (err == -EBUSY)
		return rbdma_waiter_fail(waiter, RBDMA_REASON_FAILED_DISK_OPEN);
	return err ?: RBDMA_MAP_RESTART;
}

/*
 * The export has a disk already. Returns 0 if that is what @options ask for,
 * RBDMA_MAP_RESTART if it is unmapped or on its way there, or an errno.
 */
static int rbdma_map_existing(struct rbdma_disk *disk,
			      const struct rbdma_map_options *options,
			      struct rbdma_waiter *waiter)
{
	int err = rbdma_waiter_wait(waiter, rbdma_map_mapped_or_detached, disk);
	bool read_only = options->mode == RBDMA_MAP_READ_ONLY;

	if (err)
		return rbdma_waiter_explain(waiter, err,
					    rbdma_state_diagnose(disk));
	if (READ_ONCE(disk->phase) != RBDMA_PHASE_MAPPED)
		return RBDMA_MAP_RESTART;
	if (options->if_absent)
		return rbdma_waiter_fail(waiter, RBDMA_REASON_ALREADY_MAPPED);
	if (READ_ONCE(disk->io.state) == RBDMA_DISK_FAILED)
		return rbdma_map_replace_failed(disk, waiter);
	if (rbdma_disk_read_only(disk) != read_only ||
	    disk->config.host_use != options->host_use)
		return rbdma_waiter_fail(waiter, RBDMA_REASON_OTHER_OPTIONS);
	if (READ_ONCE(disk->io.attach_rsp.role) != RBDMA_ROLE_SUCCESSOR)
		return 0;
	if (options->mode != RBDMA_MAP_HANDOVER)
		return rbdma_map_replace_successor(disk, waiter);
	return rbdma_handover_renew(disk) ? 0 : RBDMA_MAP_RESTART;
}

/* Returns a reference to the export's disk, and sets *@created if it is new. */
static struct rbdma_disk *
rbdma_map_get_disk(struct rbdma_connection *conn,
		   const struct rbdma_map_options *options,
		   struct rbdma_waiter *waiter, bool *created)
{
	struct rbdma_disk *disk = rbdma_disk_get(conn, options->export);
	int err;

	*created = false;
	if (disk)
		return disk;
	err = rbdma_waiter_await_path(waiter, conn);
	if (err)
		return ERR_PTR(err);

	/* Another map of the same export may have made a disk during the wait. */
	mutex_lock(&rbdma_lock);
	disk = rbdma_disk_get(conn, options->export);
	*created = !disk && !conn->deleted;
	if (*created)
		disk = rbdma_map_create_disk(conn, options);
	mutex_unlock(&rbdma_lock);
	return disk ?: ERR_PTR(*created ? -ENOMEM : -ENOENT);
}

/* Returns a reference to the mapped disk, or an ERR_PTR(). */
struct rbdma_disk *rbdma_map(struct rbdma_connection *conn,
			     const struct rbdma_map_options *options,
			     struct rbdma_waiter *waiter)
{
	struct rbdma_disk *disk;
	bool created;
	int err;

	do {
		disk = rbdma_map_get_disk(conn, options, waiter, &created);
		if (IS_ERR(disk))
			return disk;
		err = created ? rbdma_map_new(disk, waiter) :
				rbdma_map_existing(disk, options, waiter);
		if (!err)
			return disk;
		rbdma_disk_put(disk);
	} while (err == RBDMA_MAP_RESTART);
	return ERR_PTR(err);
}
