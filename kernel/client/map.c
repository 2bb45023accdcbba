// SPDX-License-Identifier: GPL-2.0
/* Map, unmap and rescan: the commands that wait for a disk's work. */
#include <linux/delay.h>
#include <linux/module.h>

#include "admin.h"
#include "connection.h"
#include "main.h"
#include "map.h"

/* The server's default lease, and time to act on its end. */
#define RBDMA_LEASE_PATIENCE (45 * HZ)
/* How long a forced unmap gives each of its steps to go well. */
#define RBDMA_FORCE_GRACE (2 * HZ)

static long rbdma_command_left(const struct rbdma_command *cmd)
{
	return max_t(long, cmd->deadline - jiffies, 0);
}

/* Returns 0, -ETIMEDOUT or -EINTR. */
static int rbdma_command_wait(struct rbdma_command *cmd,
			      bool (*done)(void *arg), void *arg)
{
	long left = wait_event_idle_timeout(
		rbdma_wait, done(arg) || rbdma_job_cancelled(cmd->info),
		rbdma_command_left(cmd));

	if (rbdma_job_cancelled(cmd->info))
		return -EINTR;
	return left ? 0 : -ETIMEDOUT;
}

static int rbdma_command_fail(struct rbdma_command *cmd, int err,
			      const char *why)
{
	cmd->why = why;
	return err;
}

/* @err is a wait's, or 0 if that ended badly by itself. */
static int rbdma_command_explain(struct rbdma_command *cmd, int err,
				 struct rbdma_reason reason)
{
	if (err == -EINTR)
		return err;
	return rbdma_command_fail(cmd, reason.err, reason.text);
}

/* Whether to wait on, once, since all that it takes is time. */
static bool rbdma_command_extend(struct rbdma_command *cmd, int err,
				 struct rbdma_reason reason)
{
	if (err != -ETIMEDOUT || !cmd->patient ||
	    (reason.text != rbdma_status_reason(RBDMA_WAIT_LEASE)->text &&
	     reason.text != rbdma_status_reason(RBDMA_WAIT_INSTANCE)->text))
		return false;
	cmd->patient = false;
	cmd->deadline = jiffies + RBDMA_LEASE_PATIENCE;
	return true;
}

static bool rbdma_map_path_decided(void *conn)
{
	return rbdma_connection_up(conn) || rbdma_connection_refused(conn);
}

int rbdma_map_await_path(struct rbdma_connection *conn,
			 struct rbdma_command *cmd)
{
	int err;

	rbdma_connection_retry(conn);
	do {
		err = rbdma_command_wait(cmd, rbdma_map_path_decided, conn);
		if (rbdma_connection_up(conn))
			return 0;
	} while (rbdma_command_extend(cmd, err, rbdma_connection_reason(conn)));
	return rbdma_command_explain(cmd, err, rbdma_connection_reason(conn));
}

int rbdma_map_try_path(struct rbdma_connection *conn,
		       const struct sockaddr_storage *src,
		       const struct sockaddr_storage *dst, const u8 *key,
		       struct rbdma_command *cmd)
{
	struct rbdma_path *path = rbdma_path_try(conn, src, dst, key);
	int err;

	if (!path)
		return -ENOMEM;
	err = rbdma_command_wait(cmd, rbdma_path_tried, path);
	err = rbdma_command_explain(cmd, err, rbdma_path_reason(path));
	if (err && err != -EINTR)
		cmd->why = rbdma_path_describe(path, rbdma_job_text(cmd->info));
	rbdma_path_end(path);
	return err;
}

static bool rbdma_map_admin_done(void *admin)
{
	return rbdma_admin_done(admin);
}

/* Sends @admin as soon as there is a path, and waits for its end. */
int rbdma_map_admin(struct rbdma_admin_cmd *admin, struct rbdma_command *cmd)
{
	int err = rbdma_map_await_path(admin->conn, cmd);

	if (err)
		return err;
	err = rbdma_admin_send(admin, NULL) ?:
		      rbdma_command_wait(cmd, rbdma_map_admin_done, admin);
	if (err)
		return rbdma_command_explain(
			cmd, err, rbdma_connection_reason(admin->conn));
	return 0;
}

static bool rbdma_map_decided(void *arg)
{
	struct rbdma_disk *disk = arg;
	enum rbdma_disk_state state = READ_ONCE(disk->state);

	return state == RBDMA_DISK_FAILED || state == RBDMA_DISK_DETACHING ||
	       (state == RBDMA_DISK_LIVE &&
		(!READ_ONCE(disk->gendisk) || rbdma_disk_cut(disk) ||
		 READ_ONCE(disk->shown_size) ==
			 READ_ONCE(disk->attach_rsp.size)));
}

static int rbdma_map_await_attach(struct rbdma_disk *disk,
				  struct rbdma_command *cmd)
{
	int err;

	do {
		err = rbdma_command_wait(cmd, rbdma_map_decided, disk);
		if (!err && !READ_ONCE(disk->failing))
			return 0;
	} while (rbdma_command_extend(cmd, err, rbdma_attach_reason(disk)));
	return rbdma_command_explain(cmd, err, rbdma_attach_reason(disk));
}

/* Returns false if the disk was in another phase than @from. */
static bool rbdma_map_move(struct rbdma_disk *disk, enum rbdma_phase from,
			   enum rbdma_phase to)
{
	bool moved;

	mutex_lock(&rbdma_lock);
	moved = disk->phase == from;
	if (moved)
		WRITE_ONCE(disk->phase, to);
	mutex_unlock(&rbdma_lock);
	wake_up_all(&rbdma_wait);
	return moved;
}

static int rbdma_map_new(struct rbdma_disk *disk, struct rbdma_command *cmd)
{
	int err = rbdma_map_await_attach(disk, cmd);

	if (!err && !try_module_get(THIS_MODULE))
		err = -ENODEV;
	if (!err) {
		err = rbdma_disk_add(disk);
		if (err)
			module_put(THIS_MODULE);
	}
	if (err)
		rbdma_attach_detach(disk);
	else
		rbdma_handover_start(disk);
	rbdma_map_move(disk, RBDMA_MAPPING,
		       err ? RBDMA_UNMAPPED : RBDMA_MAPPED);
	if (!err)
		rbdma_disk_event(disk, RBDMA_NEWS("disk-mapped"),
				 "mapped, %llu bytes",
				 READ_ONCE(disk->shown_size));
	return err;
}

static bool rbdma_map_at_rest(void *arg)
{
	struct rbdma_disk *disk = arg;
	enum rbdma_phase phase = READ_ONCE(disk->phase);

	return phase == RBDMA_MAPPED ||
	       (phase == RBDMA_UNMAPPED && READ_ONCE(disk->gone));
}

/*
 * A successor takes the export at its first write, which a map without
 * --handover must never do. So that map replaces the disk, and claims anew.
 */
static int rbdma_map_replace_successor(struct rbdma_disk *disk,
				       struct rbdma_command *cmd)
{
	u64 given_up;
	int err = rbdma_unmap(disk, cmd, &given_up);

	if (err != -EBUSY)
		return err ?: 1;
	/* It is open. But the holder may have left a moment ago. */
	err = rbdma_rescan(disk, cmd);
	if (err || READ_ONCE(disk->attach_rsp.role) == RBDMA_ROLE_HOLDER)
		return err;
	return rbdma_command_fail(cmd, -EBUSY,
				  "its disk is open, and waits for a handover");
}

/* Returns 0 if @disk is what @map asks for, and 1 once it has made way. */
static int rbdma_map_existing(struct rbdma_disk *disk,
			      const struct rbdma_map *map,
			      struct rbdma_command *cmd)
{
	int err = rbdma_command_wait(cmd, rbdma_map_at_rest, disk);
	u64 given_up;

	if (err)
		return rbdma_command_explain(cmd, err,
					     rbdma_attach_reason(disk));
	if (READ_ONCE(disk->phase) != RBDMA_MAPPED)
		return 1;
	if (map->if_absent)
		return rbdma_command_fail(cmd, -EEXIST, "it is mapped already");
	if (READ_ONCE(disk->state) == RBDMA_DISK_FAILED) {
		err = rbdma_unmap(disk, cmd, &given_up);
		if (err == -EBUSY)
			cmd->why = "its failed disk is still open";
		return err ?: 1;
	}
	if (disk->read_only != map->read_only ||
	    disk->host_use != map->host_use)
		return rbdma_command_fail(cmd, -EEXIST,
					  "it is mapped with other options");
	if (READ_ONCE(disk->attach_rsp.role) != RBDMA_ROLE_SUCCESSOR)
		return 0;
	if (!map->handover)
		return rbdma_map_replace_successor(disk, cmd);
	return rbdma_handover_renew(disk) ? 0 : 1;
}

/* Returns a reference to the export's disk, which is new if *@created. */
static struct rbdma_disk *rbdma_map_get(struct rbdma_connection *conn,
					const struct rbdma_map *map,
					struct rbdma_command *cmd,
					bool *created)
{
	struct rbdma_disk *disk = rbdma_disk_get(conn, map->export);
	int err;

	*created = false;
	if (disk)
		return disk;
	err = rbdma_map_await_path(conn, cmd);
	if (err)
		return ERR_PTR(err);

	mutex_lock(&rbdma_lock);
	disk = rbdma_disk_get(conn, map->export);
	*created = !disk && !conn->deleted;
	if (*created)
		disk = rbdma_disk_create(conn, map);
	mutex_unlock(&rbdma_lock);
	return disk ?: ERR_PTR(*created ? -ENOMEM : -ENOENT);
}

/* Returns a reference to the disk. */
struct rbdma_disk *rbdma_map(struct rbdma_connection *conn,
			     const struct rbdma_map *map,
			     struct rbdma_command *cmd)
{
	struct rbdma_disk *disk;
	bool created;
	int err;

	do {
		disk = rbdma_map_get(conn, map, cmd, &created);
		if (IS_ERR(disk))
			return disk;
		err = created ? rbdma_map_new(disk, cmd) :
				rbdma_map_existing(disk, map, cmd);
		if (!err)
			return disk;
		rbdma_disk_put(disk);
	} while (err > 0);
	return ERR_PTR(err);
}

static void rbdma_unmap_bar(struct rbdma_disk *disk, int change)
{
	spin_lock_bh(&disk->lock);
	WRITE_ONCE(disk->closers, disk->closers + change);
	spin_unlock_bh(&disk->lock);
	rbdma_disk_schedule(disk);
}

static bool rbdma_unmap_flushed(void *arg)
{
	struct rbdma_disk *disk = arg;
	bool idle;

	spin_lock_bh(&disk->lock);
	idle = rbdma_tag_table_all_empty(disk) && !rbdma_replay_unflushed(disk);
	spin_unlock_bh(&disk->lock);
	return idle;
}

/* New opens are barred. The lock waits for one that was past that check. */
static int rbdma_unmap_check_closed(struct rbdma_disk *disk,
				    struct rbdma_command *cmd)
{
	struct gendisk *gendisk = rbdma_disk_get_gendisk(disk);
	int err;

	if (!gendisk)
		return 0;

	/* A last close holds it while it writes back, which may be for ever. */
	while (!mutex_trylock(&gendisk->open_mutex)) {
		if (!rbdma_command_left(cmd) ||
		    rbdma_job_cancelled(cmd->info)) {
			err = -EBUSY;
			goto out;
		}
		msleep(20);
	}
	err = disk_openers(gendisk) ? -EBUSY : 0;
	mutex_unlock(&gendisk->open_mutex);
out:
	put_disk(gendisk);
	return err ? rbdma_command_fail(cmd, err, "the disk is open") : 0;
}

static int rbdma_unmap_gently(struct rbdma_disk *disk,
			      struct rbdma_command *cmd)
{
	int err = rbdma_unmap_check_closed(disk, cmd);

	if (err)
		return err;
	err = rbdma_command_wait(cmd, rbdma_unmap_flushed, disk);
	if (err == -ETIMEDOUT)
		return rbdma_command_fail(
			cmd,
			rbdma_connection_up(disk->conn) ? -EAGAIN :
							  -EHOSTUNREACH,
			"its unflushed writes cannot be flushed now");
	return err;
}

/* No step here waits for the server for more than a moment. */
static u64 rbdma_unmap_by_force(struct rbdma_disk *disk)
{
	u64 given_up;

	if (rbdma_connection_up(disk->conn))
		wait_event_timeout(rbdma_wait, rbdma_unmap_flushed(disk),
				   RBDMA_FORCE_GRACE);
	spin_lock_bh(&disk->lock);
	given_up = rbdma_replay_unflushed(disk);
	spin_unlock_bh(&disk->lock);

	rbdma_attach_abandon(disk);
	if (!wait_event_timeout(rbdma_wait, rbdma_tag_table_all_empty(disk),
				RBDMA_FORCE_GRACE / 2))
		rbdma_tag_table_cut_off(disk);
	wait_event_idle(rbdma_wait, READ_ONCE(disk->phase) != RBDMA_MAPPING);
	return given_up;
}

static bool rbdma_unmap_answered(void *arg)
{
	struct rbdma_disk *disk = arg;

	return READ_ONCE(disk->gone) || READ_ONCE(disk->reason) ||
	       !rbdma_connection_up(disk->conn);
}

/* New opens are barred. Of two callers, the first one does the work. */
static void rbdma_unmap_remove(struct rbdma_disk *disk)
{
	if (!rbdma_map_move(disk, RBDMA_MAPPED, RBDMA_UNMAPPING))
		return;
	rbdma_handover_stop(disk);
	rbdma_attach_detach(disk);
	rbdma_disk_del(disk);
	rbdma_map_move(disk, RBDMA_UNMAPPING, RBDMA_UNMAPPED);
	module_put(THIS_MODULE);
}

/* Does nothing if the disk has been opened, or has taken over, meanwhile. */
void rbdma_unmap_unused_successor(struct rbdma_disk *disk)
{
	struct rbdma_command cmd = { .deadline = jiffies };

	rbdma_unmap_bar(disk, 1);
	if (rbdma_unmap_check_closed(disk, &cmd) || !rbdma_handover_lapse(disk))
		rbdma_unmap_bar(disk, -1);
	else
		rbdma_unmap_remove(disk);
}

/* After a success, cmd->why is set if the server has yet to let go. */
int rbdma_unmap(struct rbdma_disk *disk, struct rbdma_command *cmd,
		u64 *given_up)
{
	int err = 0;

	*given_up = 0;
	if (READ_ONCE(disk->phase) == RBDMA_MAPPING && !cmd->force)
		return rbdma_command_fail(cmd, -EBUSY, "it is being mapped");
	rbdma_unmap_bar(disk, 1);
	if (cmd->force)
		*given_up = rbdma_unmap_by_force(disk);
	else
		err = rbdma_unmap_gently(disk, cmd);
	if (err) {
		rbdma_unmap_bar(disk, -1);
		return err;
	}

	rbdma_unmap_remove(disk);
	/* So that another host can map it as soon as we return. */
	if (cmd->force && rbdma_command_left(cmd) > RBDMA_FORCE_GRACE)
		cmd->deadline = jiffies + RBDMA_FORCE_GRACE;
	if (rbdma_command_wait(cmd, rbdma_unmap_answered, disk) ||
	    !READ_ONCE(disk->gone))
		cmd->why = rbdma_attach_reason(disk).text;
	return 0;
}

int rbdma_rescan(struct rbdma_disk *disk, struct rbdma_command *cmd)
{
	int err;

	spin_lock_bh(&disk->lock);
	rbdma_attach_again(disk);
	spin_unlock_bh(&disk->lock);
	err = rbdma_map_await_attach(disk, cmd);
	if (err || !rbdma_disk_cut(disk))
		return err;
	if (!cmd->force)
		return rbdma_command_explain(cmd, 0, rbdma_attach_reason(disk));

	spin_lock_bh(&disk->lock);
	WRITE_ONCE(disk->cut_at, U64_MAX);
	spin_unlock_bh(&disk->lock);
	rbdma_disk_schedule(disk);
	return rbdma_map_await_attach(disk, cmd);
}
