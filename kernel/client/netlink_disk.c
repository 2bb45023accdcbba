// SPDX-License-Identifier: GPL-2.0
/* Netlink commands for disks, and for the exports that could become disks. */
#include "admin.h"
#include "connection.h"
#include "globals.h"
#include "netlink.h"

/*
 * Sends a reply in @skb. A command that changes something allocates that
 * beforehand, so that a lack of memory cannot fail it after the change.
 */
static int rbdma_nl_reply(struct genl_info *info, struct sk_buff *skb,
			  rbdma_nl_fill_t *fill, void *object)
{
	return rbdma_nl_unicast(&rbdma_family, skb, info->snd_portid,
				info->snd_seq, info->genlhdr->cmd, fill,
				object);
}

static int rbdma_nl_holder_put(struct sk_buff *skb,
			       const struct rbdma_entry *entry)
{
	struct nlattr *nest = nla_nest_start(skb, RBDMA_A_WRITER);

	if (!nest || nla_put_string(skb, RBDMA_A_HOST, entry->holder) ||
	    nla_put_u32(skb, RBDMA_A_SILENT_MS, entry->holder_silent_ms))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int rbdma_nl_entry_fill(struct sk_buff *skb, void *object)
{
	const struct rbdma_entry *entry = object;

	return nla_put_string(skb, RBDMA_A_EXPORT, entry->export) ||
	       nla_put(skb, RBDMA_A_EXPORT_ID, RBDMA_ID_SIZE,
		       entry->export_id) ||
	       rbdma_nl_put_u64(skb, RBDMA_A_SIZE, entry->size) ||
	       nla_put_u32(skb, RBDMA_A_EXPORT_STATE, entry->state) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_READ_ONLY,
				 entry->flags & RBDMA_EXPORT_F_READ_ONLY) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_SHARED,
				 entry->flags & RBDMA_EXPORT_F_SHARED) ||
	       (entry->holder[0] && rbdma_nl_holder_put(skb, entry));
}

static int rbdma_nl_cursor_fill(struct sk_buff *skb, void *cursor)
{
	return nla_put_u32(skb, RBDMA_A_CURSOR, *(u32 *)cursor);
}

static int rbdma_nl_entries(struct genl_info *info,
			    const struct rbdma_admin_cmd *admin, u32 *cursor)
{
	u32 size = admin->reply.length, at;
	struct rbdma_entry entry;
	int err = 0;

	if (admin->lost || admin->reply.status != RBDMA_OK)
		return rbdma_nl_error(info, -EAGAIN, "the server gave no list");
	if (!size || admin->answer_length % size ||
	    admin->reply.offset > U32_MAX ||
	    (admin->reply.offset && admin->reply.offset <= *cursor))
		return -EPROTO;
	for (at = 0; !err && at < admin->answer_length; at += size)
		err = rbdma_entry_decode(&entry, admin->answer + at, size) ?:
			      rbdma_nl_reply(info, rbdma_nl_new(),
					     rbdma_nl_entry_fill, &entry);
	*cursor = admin->reply.offset;
	return err;
}

static int rbdma_nl_discover_page(struct genl_info *info,
				  struct rbdma_connection *conn,
				  struct rbdma_waiter *waiter, u32 *cursor)
{
	struct rbdma_admin_cmd *admin =
		rbdma_admin_alloc(conn, RBDMA_LIST, RBDMA_FRAME_SIZE);
	int err;

	if (!admin)
		return -ENOMEM;
	admin->send.cap.offset = *cursor;
	err = rbdma_waiter_run_admin(waiter, admin) ?:
		      rbdma_nl_entries(info, admin, cursor);
	rbdma_admin_drop(admin);
	return err;
}

int rbdma_nl_discover(struct genl_info *info, struct rbdma_connection *conn)
{
	u32 cursor = rbdma_nl_u32(info, RBDMA_A_CURSOR, 0);
	struct rbdma_waiter waiter = rbdma_waiter_from_info(info);
	int err;

	do {
		err = rbdma_nl_discover_page(info, conn, &waiter, &cursor);
	} while (!err && cursor && !info->attrs[RBDMA_A_CURSOR]);
	if (!err && cursor)
		err = rbdma_nl_reply(info, rbdma_nl_new(), rbdma_nl_cursor_fill,
				     &cursor);
	return rbdma_waiter_result(&waiter, err);
}

static int rbdma_nl_disk_put_state(struct sk_buff *skb, struct rbdma_disk *disk)
{
	const struct rbdma_attach_rsp *attach_rsp = &disk->io.attach_rsp;

	lockdep_assert_held(&disk->lock);
	return nla_put(skb, RBDMA_A_EXPORT_ID, RBDMA_ID_SIZE,
		       attach_rsp->export_id) ||
	       rbdma_nl_put_u64(skb, RBDMA_A_SIZE,
				rbdma_state_shrunk(&disk->io) ?
					READ_ONCE(disk->block.size) :
					attach_rsp->size) ||
	       nla_put_u32(skb, RBDMA_A_BLOCK_SIZE,
			   attach_rsp->logical_block_size) ||
	       nla_put_u32(skb, RBDMA_A_DISK_STATE, disk->io.state) ||
	       nla_put_u32(skb, RBDMA_A_ROLE, attach_rsp->role) ||
	       nla_put_u32(skb, RBDMA_A_CACHE, attach_rsp->cache) ||
	       rbdma_nl_put_u64(skb, RBDMA_A_UNFLUSHED,
				rbdma_replay_unflushed(disk)) ||
	       nla_put_u32(skb, RBDMA_A_OPENERS,
			   disk->block.gendisk ?
				   disk_openers(disk->block.gendisk) :
				   0) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_SHARED,
				 attach_rsp->flags & RBDMA_EXPORT_F_SHARED);
}

static int rbdma_nl_disk_fill(struct sk_buff *skb, void *object)
{
	struct rbdma_disk *disk = object;
	bool well;
	int err;

	spin_lock_bh(&disk->lock);
	well = disk->io.state == RBDMA_DISK_LIVE &&
	       !rbdma_state_shrunk(&disk->io);
	err = rbdma_nl_disk_put_state(skb, disk);
	spin_unlock_bh(&disk->lock);

	return err || nla_put_string(skb, RBDMA_A_SERVER, disk->conn->name) ||
	       nla_put_string(skb, RBDMA_A_EXPORT, disk->config.export) ||
	       nla_put_u32(skb, RBDMA_A_INDEX, disk->block.index) ||
	       rbdma_nl_put_u64(skb, RBDMA_A_LOG_BYTES,
				atomic_long_read(&disk->replay.memory)) ||
	       nla_put_u32(skb, RBDMA_A_FAIL_AFTER,
			   READ_ONCE(disk->settings.fail_after)) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_READ_ONLY,
				 rbdma_disk_read_only(disk)) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_HOST_USE,
				 disk->config.host_use) ||
	       nla_put_u32(skb, RBDMA_A_PERSISTENT,
			   READ_ONCE(disk->settings.persistent)) ||
	       (!well && nla_put_string(skb, RBDMA_A_REASON,
					rbdma_diagnosis_text(
						rbdma_state_diagnose(disk))));
}

static int rbdma_nl_stats_fill(struct sk_buff *skb, void *object)
{
	struct rbdma_disk *disk = object;

	return nla_put_string(skb, RBDMA_A_SERVER, disk->conn->name) ||
	       nla_put_string(skb, RBDMA_A_EXPORT, disk->config.export) ||
	       rbdma_io_stats_put(skb, disk->io_stats) ||
	       rbdma_watch_put(skb, &disk->watch, disk->io_stats);
}

static int rbdma_nl_disks_dump(struct sk_buff *skb, struct netlink_callback *cb,
			       struct rbdma_connection *conn,
			       rbdma_nl_fill_t *fill)
{
	unsigned long number = cb->args[1];
	struct rbdma_disk *disk;
	int err = 0;

	for (; !err && (disk = rbdma_disk_get_next(conn, &number)); number++) {
		cb->args[1] = number;
		if (disk->phase == RBDMA_PHASE_MAPPED)
			err = rbdma_nl_dump_one(&rbdma_family, skb, cb, fill,
						disk);
		rbdma_disk_put(disk);
	}
	return err;
}

static int rbdma_nl_all_disks_dump(struct sk_buff *skb,
				   struct netlink_callback *cb,
				   rbdma_nl_fill_t *fill)
{
	struct rbdma_connection *conn;
	unsigned long index;

	mutex_lock(&rbdma_lock);
	xa_for_each_start(&rbdma_connections, index, conn, cb->args[0]) {
		if (rbdma_nl_disks_dump(skb, cb, conn, fill))
			break;
		cb->args[0] = index + 1;
		cb->args[1] = 0;
	}
	mutex_unlock(&rbdma_lock);
	return skb->len;
}

int rbdma_nl_disk_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	return rbdma_nl_all_disks_dump(skb, cb, rbdma_nl_disk_fill);
}

int rbdma_nl_stats_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	return rbdma_nl_all_disks_dump(skb, cb, rbdma_nl_stats_fill);
}

/* A setting that the command lacks stays as it is. */
static void rbdma_nl_disk_adjust(struct genl_info *info,
				 struct rbdma_disk *disk)
{
	const struct nlattr *fail_after = info->attrs[RBDMA_A_FAIL_AFTER];
	const struct nlattr *persistent = info->attrs[RBDMA_A_PERSISTENT];

	if (fail_after)
		WRITE_ONCE(disk->settings.fail_after, nla_get_u32(fail_after));
	if (persistent)
		WRITE_ONCE(disk->settings.persistent, nla_get_u32(persistent));
}

static enum rbdma_map_mode rbdma_nl_map_mode(const struct genl_info *info)
{
	if (info->attrs[RBDMA_A_HANDOVER])
		return RBDMA_MAP_HANDOVER;
	if (info->attrs[RBDMA_A_FAILOVER])
		return RBDMA_MAP_FAILOVER;
	if (info->attrs[RBDMA_A_READ_ONLY])
		return RBDMA_MAP_READ_ONLY;
	return RBDMA_MAP_WRITE;
}

int rbdma_nl_map(struct genl_info *info, struct rbdma_connection *conn)
{
	struct rbdma_waiter waiter = rbdma_waiter_from_info(info);
	const struct rbdma_map_options options = {
		.export = rbdma_nl_name(info, info->attrs, RBDMA_A_EXPORT),
		.mode = rbdma_nl_map_mode(info),
		.host_use = info->attrs[RBDMA_A_HOST_USE],
		.if_absent = info->attrs[RBDMA_A_IF_ABSENT],
		.fail_after = rbdma_nl_u32(info, RBDMA_A_FAIL_AFTER, 0),
	};
	struct rbdma_disk *disk;
	struct sk_buff *reply;
	int err;

	if (!options.export)
		return -EINVAL;
	if (info->attrs[RBDMA_A_HANDOVER] && info->attrs[RBDMA_A_FAILOVER])
		return rbdma_nl_error(
			info, -EINVAL,
			"a map is a handover or a failover, not both");
	if (info->attrs[RBDMA_A_READ_ONLY] &&
	    options.mode != RBDMA_MAP_READ_ONLY)
		return rbdma_nl_error(info, -EINVAL,
				      "a read-only map takes nothing over");
	reply = rbdma_nl_new();
	if (!reply)
		return -ENOMEM;
	waiter.force = false;
	disk = rbdma_map(conn, &options, &waiter);
	if (IS_ERR(disk)) {
		nlmsg_free(reply);
		return rbdma_waiter_result(&waiter, PTR_ERR(disk));
	}
	rbdma_nl_disk_adjust(info, disk);
	err = rbdma_nl_reply(info, reply, rbdma_nl_disk_fill, disk);
	rbdma_disk_put(disk);
	return err;
}

struct rbdma_unmapped {
	u64 given_up;
	const char *why;
};

static int rbdma_nl_unmapped_fill(struct sk_buff *skb, void *object)
{
	const struct rbdma_unmapped *result = object;

	return rbdma_nl_put_u64(skb, RBDMA_A_UNFLUSHED, result->given_up) ||
	       (result->why &&
		nla_put_string(skb, RBDMA_A_REASON, result->why));
}

int rbdma_nl_unmap(struct genl_info *info, struct rbdma_connection *conn)
{
	const char *export = rbdma_nl_name(info, info->attrs, RBDMA_A_EXPORT);
	struct rbdma_waiter waiter = rbdma_waiter_from_info(info);
	struct rbdma_unmapped result = {};
	struct rbdma_disk *disk;
	struct sk_buff *reply;
	int err;

	if (!export)
		return -EINVAL;
	reply = rbdma_nl_new();
	if (!reply)
		return -ENOMEM;
	disk = rbdma_disk_get(conn, export);
	if (disk) {
		err = rbdma_unmap(disk, &waiter, &result.given_up);
		rbdma_disk_put(disk);
		if (err) {
			nlmsg_free(reply);
			return rbdma_waiter_result(&waiter, err);
		}
		result.why = waiter.message;
	}
	return rbdma_nl_reply(info, reply, rbdma_nl_unmapped_fill, &result);
}

static struct rbdma_disk *rbdma_nl_mapped_disk(struct genl_info *info,
					       struct rbdma_connection *conn)
{
	const char *export = rbdma_nl_name(info, info->attrs, RBDMA_A_EXPORT);
	struct rbdma_disk *disk;

	if (!export)
		return ERR_PTR(-EINVAL);
	disk = rbdma_disk_get(conn, export);
	if (disk && READ_ONCE(disk->phase) == RBDMA_PHASE_MAPPED)
		return disk;
	if (disk)
		rbdma_disk_put(disk);
	return ERR_PTR(rbdma_nl_error(info, -ENOENT, "it is not mapped"));
}

int rbdma_nl_disk_set(struct genl_info *info, struct rbdma_connection *conn)
{
	struct rbdma_disk *disk = rbdma_nl_mapped_disk(info, conn);

	if (IS_ERR(disk))
		return PTR_ERR(disk);
	rbdma_nl_disk_adjust(info, disk);
	rbdma_disk_put(disk);
	return 0;
}

int rbdma_nl_rescan(struct genl_info *info, struct rbdma_connection *conn)
{
	struct rbdma_disk *disk = rbdma_nl_mapped_disk(info, conn);
	struct rbdma_waiter waiter = rbdma_waiter_from_info(info);
	int err;

	if (IS_ERR(disk))
		return PTR_ERR(disk);
	err = rbdma_rescan(disk, &waiter);
	rbdma_disk_put(disk);
	return rbdma_waiter_result(&waiter, err);
}
