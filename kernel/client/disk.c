// SPDX-License-Identifier: GPL-2.0
/* A disk's lifetime: its memory, its references, and its phase. */
#include <linux/random.h>

#include "connection.h"
#include "disk.h"
#include "globals.h"

static const u8 rbdma_phase_moves[] = {
	[RBDMA_PHASE_MAPPING] = BIT(RBDMA_PHASE_MAPPED) |
				BIT(RBDMA_PHASE_UNMAPPED),
	[RBDMA_PHASE_MAPPED] = BIT(RBDMA_PHASE_UNMAPPING),
	[RBDMA_PHASE_UNMAPPING] = BIT(RBDMA_PHASE_UNMAPPED),
	[RBDMA_PHASE_UNMAPPED] = 0,
};

/*
 * Returns a reference to a disk in the phase MAPPING and the state ATTACHING. Its
 * number is reserved, but nobody can find it until rbdma_disk_publish().
 */
struct rbdma_disk *rbdma_disk_alloc(struct rbdma_connection *conn,
				    const struct rbdma_map_options *options)
{
	unsigned int wanted = rbdma_wanted_queues();
	/* blk-mq needs a CPU for each hardware queue of a kind. */
	unsigned int cpus = num_possible_cpus();
	unsigned int queues = min3(wanted, cpus, RBDMA_GROUP_QUEUES + 0U);
	unsigned int polled = min(rbdma_tunable(poll_queues), cpus);
	unsigned int tables = queues + polled + 1;
	struct rbdma_disk *disk;

	lockdep_assert_held(&rbdma_lock);
	disk = kvzalloc(struct_size(disk, tables, tables), GFP_KERNEL);
	if (!disk)
		return NULL;
	disk->io_stats = alloc_percpu(struct rbdma_io_stats);
	if (!disk->io_stats ||
	    xa_alloc_cyclic(&conn->disks, &disk->config.number, NULL,
			    xa_limit_32b, &conn->next_disk, GFP_KERNEL) < 0) {
		free_percpu(disk->io_stats);
		kvfree(disk);
		return NULL;
	}
	kref_init(&disk->ref);
	kref_get(&conn->ref);
	disk->conn = conn;
	spin_lock_init(&disk->lock);

	strscpy(disk->config.export, options->export,
		sizeof(disk->config.export));
	disk->config.map_id = get_random_u64() | 1;
	disk->config.mode = options->mode;
	disk->config.host_use = options->host_use;
	disk->config.nr_queues = queues;
	/*
	 * Each hardware queue costs memory and a share of the window, so a disk
	 * has no more than one group of them. If a path has more queues than
	 * that, the disks take turns at those.
	 */
	disk->config.first_index = disk->config.number * queues % wanted;
	disk->config.nr_tables = tables;
	disk->settings.fail_after = options->fail_after;
	disk->settings.inline_size = rbdma_tunable(inline_size);

	disk->io.retry_at = jiffies;
	disk->io.shrunk_size = U64_MAX;
	INIT_LIST_HEAD(&disk->ordered.waiting);
	disk->ordered.writes = RB_ROOT_CACHED;
	return disk;
}

/* Enters the disk in its connection's table, and starts its first attach. */
void rbdma_disk_publish(struct rbdma_disk *disk)
{
	lockdep_assert_held(&rbdma_lock);
	kref_get(&disk->ref);
	/* The entry is reserved, so this allocates nothing. */
	xa_store(&disk->conn->disks, disk->config.number, disk, GFP_KERNEL);
	rbdma_disk_schedule(disk);
}

/*
 * Called by the work item once the disk is detached. This may put the last
 * reference, which is safe because rbdma_disk_free() waits for the work item.
 */
void rbdma_disk_unpublish(struct rbdma_disk *disk)
{
	xa_erase(&disk->conn->disks, disk->config.number);
	rbdma_disk_put(disk);
}

static void rbdma_disk_free(struct work_struct *work)
{
	struct rbdma_disk *disk =
		container_of(to_rcu_work(work), typeof(*disk), free_work);

	/* The reap work schedules the disk's work item, so it must end first. */
	flush_work(&disk->replay.reap_work);
	cancel_delayed_work_sync(&disk->work);
	rbdma_connection_put(disk->conn);
	free_percpu(disk->io_stats);
	kvfree(disk);
}

static void rbdma_disk_release(struct kref *ref)
{
	struct rbdma_disk *disk = container_of(ref, typeof(*disk), ref);

	/*
	 * Replies and notices find the disk under RCU, without a reference, and
	 * may schedule its work item. So that is cancelled only after a grace
	 * period, when nobody can schedule it again.
	 */
	INIT_RCU_WORK(&disk->free_work, rbdma_disk_free);
	queue_rcu_work(rbdma_wq, &disk->free_work);
}

void rbdma_disk_put(struct rbdma_disk *disk)
{
	kref_put(&disk->ref, rbdma_disk_release);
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

/*
 * Returns a reference to the disk of @export, or NULL. An export has one disk
 * at a time. That may be one which is unmapped, and is not yet detached.
 */
struct rbdma_disk *rbdma_disk_get(struct rbdma_connection *conn,
				  const char *export)
{
	struct rbdma_disk *disk;
	unsigned long i;

	rcu_read_lock();
	xa_for_each(&conn->disks, i, disk)
		if (!strcmp(disk->config.export, export) &&
		    !READ_ONCE(disk->attach.detached) &&
		    kref_get_unless_zero(&disk->ref))
			break;
	rcu_read_unlock();
	return disk;
}

static void rbdma_disk_move_phase(struct rbdma_disk *disk, enum rbdma_phase to)
{
	lockdep_assert_held(&rbdma_lock);
	if (WARN_ON_ONCE(!(rbdma_phase_moves[disk->phase] & BIT(to))))
		return;
	WRITE_ONCE(disk->phase, to);
	wake_up_all(&rbdma_wait);
}

/* Ends the phase MAPPING or UNMAPPING, which the caller owns. */
void rbdma_disk_set_phase(struct rbdma_disk *disk, enum rbdma_phase to)
{
	mutex_lock(&rbdma_lock);
	rbdma_disk_move_phase(disk, to);
	mutex_unlock(&rbdma_lock);
}

/*
 * Makes the caller the owner of the phase UNMAPPING. Returns false if the disk
 * is not mapped, as when another unmap came first.
 */
bool rbdma_disk_begin_unmap(struct rbdma_disk *disk)
{
	bool mapped;

	mutex_lock(&rbdma_lock);
	mapped = disk->phase == RBDMA_PHASE_MAPPED;
	if (mapped)
		rbdma_disk_move_phase(disk, RBDMA_PHASE_UNMAPPING);
	mutex_unlock(&rbdma_lock);
	return mapped;
}

/* Makes the disk's work item run at once. It may be called in any context. */
void rbdma_disk_schedule(struct rbdma_disk *disk)
{
	mod_delayed_work(rbdma_io_wq, &disk->work, 0);
}

/* Sends an event that names the disk, its server and its export. */
void rbdma_disk_event(const struct rbdma_disk *disk,
		      const struct rbdma_event *event, const char *fmt, ...)
{
	struct rbdma_event named = *event;
	va_list args;
	struct va_format message = { fmt, &args };

	named.server = disk->conn->name;
	named.export = disk->config.export;
	va_start(args, fmt);
	rbdma_event(&named, "rbdma%d (%s/%s): %pV", disk->block.index,
		    named.server, named.export, &message);
	va_end(args);
}
