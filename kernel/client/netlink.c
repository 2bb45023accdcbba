// SPDX-License-Identifier: GPL-2.0
/* The host's netlink family, and its commands for servers and paths. */
#include <linux/module.h>

#include "connection.h"
#include "common/job.h"
#include "extension.h"
#include "globals.h"
#include "netlink.h"
#include "recovery.h"

static struct rbdma_connection *
rbdma_nl_server_new(struct genl_info *info, const char *name, const char *host)
{
	const u8 *id = nla_data(info->attrs[RBDMA_A_SERVER_ID]);
	struct rbdma_connection *conn;
	unsigned long i;

	xa_for_each(&rbdma_connections, i, conn) {
		bool named = !strcmp(conn->name, name);
		bool same = !memcmp(conn->server_id, id, RBDMA_ID_SIZE) &&
			    !strcmp(conn->host, host);

		if (!same && !named)
			continue;
		if (same && named)
			return conn;
		rbdma_nl_error(
			info, -EEXIST,
			same ? "that token is in use under another name" :
			       "that name is in use with another token");
		return ERR_PTR(-EEXIST);
	}
	conn = rbdma_connection_add(name, host, id, &rbdma_recovery_ops);
	if (conn == ERR_PTR(-ERANGE))
		rbdma_nl_error(info, -ERANGE, "at most 64 servers");
	return conn;
}

static int rbdma_nl_server_set(struct genl_info *info, const char *name,
			       const char *host)
{
	struct rbdma_connection *conn = rbdma_nl_server_new(info, name, host);

	if (IS_ERR(conn))
		return PTR_ERR(conn);
	rbdma_connection_set_key(conn, nla_data(info->attrs[RBDMA_A_KEY]));
	/* Each path notices a new value at its next tick, and reconnects. */
	WRITE_ONCE(conn->tos, rbdma_nl_u32(info, RBDMA_A_TOS, 0));
	return 0;
}

static int rbdma_nl_server_add(struct genl_info *info, const char *name)
{
	const char *host = rbdma_nl_name(info, info->attrs, RBDMA_A_HOST);
	int err;

	if (!host || rbdma_nl_require(info, info->attrs, RBDMA_A_SERVER_ID) ||
	    rbdma_nl_require(info, info->attrs, RBDMA_A_KEY))
		return -EINVAL;
	mutex_lock(&rbdma_lock);
	err = rbdma_nl_server_set(info, name, host);
	mutex_unlock(&rbdma_lock);
	rbdma_nl_wipe(info, RBDMA_A_KEY);
	return err;
}

static int rbdma_nl_key_check(struct genl_info *info,
			      struct rbdma_connection *conn)
{
	int err;

	mutex_lock(&rbdma_lock);
	err = rbdma_nl_check_key(info, conn->key);
	mutex_unlock(&rbdma_lock);
	return err;
}

static bool rbdma_nl_has_disks(struct rbdma_connection *conn)
{
	struct rbdma_disk *disk;
	unsigned long i;

	rcu_read_lock();
	xa_for_each(&conn->disks, i, disk)
		if (disk->phase != RBDMA_PHASE_UNMAPPED)
			break;
	rcu_read_unlock();
	return disk;
}

static int rbdma_nl_server_del(struct genl_info *info,
			       struct rbdma_connection *conn)
{
	int err = 0;

	mutex_lock(&rbdma_lock);
	if (rbdma_nl_has_disks(conn))
		err = rbdma_nl_error(info, -EBUSY, "it has mapped disks");
	else if (!conn->deleted)
		rbdma_connection_del(conn);
	mutex_unlock(&rbdma_lock);
	return err;
}

static int rbdma_nl_server_wait(struct genl_info *info,
				struct rbdma_connection *conn)
{
	struct rbdma_waiter waiter = rbdma_waiter_from_info(info);

	return rbdma_waiter_result(&waiter,
				   rbdma_waiter_await_path(&waiter, conn));
}

static int rbdma_nl_path_parse(struct genl_info *info,
			       struct sockaddr_storage *src,
			       struct rbdma_endpoint *dst)
{
	memset(src, 0, sizeof(*src));
	if (rbdma_nl_endpoint(info, dst) ||
	    (info->attrs[RBDMA_A_SRC_ADDR] &&
	     rbdma_nl_addr(info, RBDMA_A_SRC_ADDR, src)))
		return -EINVAL;
	if (src->ss_family && src->ss_family != dst->addr.ss_family)
		return rbdma_nl_error(info, -EINVAL,
				      "a path cannot mix IPv4 and IPv6");
	return 0;
}

static int rbdma_nl_path_add(struct genl_info *info,
			     struct rbdma_connection *conn,
			     struct rbdma_path *path,
			     const struct sockaddr_storage *src,
			     const struct rbdma_endpoint *dst)
{
	u32 priority = rbdma_nl_u32(info, RBDMA_A_PRIORITY, 0);
	int err;

	if (path) {
		WRITE_ONCE(path->priority, priority);
		return 0;
	}
	if (conn->deleted)
		return rbdma_nl_error(info, -ENOENT, "no such server");
	err = rbdma_path_add(conn, src, dst, priority);
	return err == -ERANGE ? rbdma_nl_error(info, err, "at most 16 paths") :
				err;
}

static int rbdma_nl_path_del(struct genl_info *info, struct rbdma_path *path)
{
	if (list_is_singular(&path->conn->paths) &&
	    rbdma_nl_has_disks(path->conn) && !info->attrs[RBDMA_A_FORCE])
		return rbdma_nl_error(info, -EBUSY,
				      "it is the last path of mapped disks");
	rbdma_path_del(path);
	return 0;
}

static int rbdma_nl_path_change(struct genl_info *info,
				struct rbdma_connection *conn)
{
	struct sockaddr_storage src;
	struct rbdma_endpoint dst;
	struct rbdma_path *path;
	int err = 0;

	if (rbdma_nl_path_parse(info, &src, &dst))
		return -EINVAL;
	mutex_lock(&rbdma_lock);
	path = rbdma_path_find(conn, &src, &dst);
	if (info->genlhdr->cmd == RBDMA_CMD_PATH_ADD)
		err = rbdma_nl_path_add(info, conn, path, &src, &dst);
	else if (path)
		err = rbdma_nl_path_del(info, path);
	mutex_unlock(&rbdma_lock);
	return err;
}

static int rbdma_nl_path_try(struct genl_info *info,
			     struct rbdma_connection *conn)
{
	struct rbdma_waiter waiter = rbdma_waiter_from_info(info);
	struct nlattr *key = info->attrs[RBDMA_A_KEY];
	struct sockaddr_storage src;
	struct rbdma_endpoint dst;
	int err = rbdma_nl_path_parse(info, &src, &dst);

	if (!err)
		err = rbdma_waiter_result(
			&waiter,
			rbdma_waiter_run_trial(&waiter, conn, &src, &dst,
					       key ? nla_data(key) : NULL));
	rbdma_nl_wipe(info, RBDMA_A_KEY);
	return err;
}

static int rbdma_nl_path_put_state(struct sk_buff *skb, struct rbdma_path *path)
{
	struct rbdma_client_queue *best = rbdma_connection_pick(path->conn, 0);
	char text[RBDMA_FAULT_TEXT_SIZE];
	char device[RBDMA_DEVICE_NAME_SIZE];
	unsigned int queues;

	if (!best || !rbdma_path_queue(path, 0))
		return nla_put_u32(skb, RBDMA_A_QUEUES, 0) ||
		       nla_put_string(skb, RBDMA_A_REASON,
				      rbdma_path_describe(path, text));
	spin_lock(&path->lock);
	strscpy(device, path->device, sizeof(device));
	queues = path->nr_queues + rbdma_extension_count_queues(path);
	spin_unlock(&path->lock);
	return nla_put_u32(skb, RBDMA_A_QUEUES, queues) ||
	       rbdma_nl_put_text(skb, RBDMA_A_RDMA_DEVICE, device) ||
	       nla_put_flag(skb, RBDMA_A_UP) ||
	       rbdma_nl_put_text(skb, RBDMA_A_REASON,
				 rbdma_path_describe_recent(path, text)) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_ACTIVE,
				 rbdma_path_rank(path) ==
					 rbdma_path_rank(best->path));
}

static int rbdma_nl_path_put(struct sk_buff *skb, struct rbdma_path *path)
{
	struct nlattr *nest = nla_nest_start(skb, RBDMA_A_PATH);
	int err;

	if (!nest || nla_put_u32(skb, RBDMA_A_INDEX, path->id) ||
	    rbdma_nl_put_endpoint(skb, &path->dst) ||
	    (path->src.ss_family &&
	     rbdma_nl_put_addr(skb, RBDMA_A_SRC_ADDR, &path->src)) ||
	    rbdma_nl_put_flag(skb, RBDMA_A_WAS_UP, READ_ONCE(path->connects)) ||
	    nla_put_u32(skb, RBDMA_A_PRIORITY, path->priority) ||
	    rbdma_io_stats_put_tallies(skb, path->io_stats))
		return -EMSGSIZE;
	rcu_read_lock();
	err = rbdma_nl_path_put_state(skb, path);
	rcu_read_unlock();
	nla_nest_end(skb, nest);
	return err;
}

static int rbdma_nl_server_fill(struct sk_buff *skb, void *object)
{
	struct rbdma_connection *conn = object;
	char release[RBDMA_RELEASE_SIZE];
	struct rbdma_path *path;

	spin_lock_bh(&conn->lock);
	strscpy(release, conn->release, sizeof(release));
	spin_unlock_bh(&conn->lock);
	list_for_each_entry(path, &conn->paths, node)
		if (rbdma_nl_path_put(skb, path))
			return -EMSGSIZE;
	return nla_put_string(skb, RBDMA_A_SERVER, conn->name) ||
	       nla_put(skb, RBDMA_A_SERVER_ID, RBDMA_ID_SIZE,
		       conn->server_id) ||
	       nla_put_string(skb, RBDMA_A_HOST, conn->host) ||
	       nla_put_u32(skb, RBDMA_A_TOS, conn->tos) ||
	       rbdma_nl_put_text(skb, RBDMA_A_PEER_VERSION, release) ||
	       nla_put_string(skb, RBDMA_A_VERSION, RBDMA_VERSION);
}

static int rbdma_nl_server_dump(struct sk_buff *skb,
				struct netlink_callback *cb)
{
	return rbdma_nl_dump_all(&rbdma_family, skb, cb, &rbdma_lock,
				 &rbdma_connections, rbdma_nl_server_fill);
}

static int (*const rbdma_changes[])(struct genl_info *info,
				    struct rbdma_connection *conn) = {
	[RBDMA_CMD_SERVER_DEL] = rbdma_nl_server_del,
	[RBDMA_CMD_SERVER_WAIT] = rbdma_nl_server_wait,
	[RBDMA_CMD_PATH_ADD] = rbdma_nl_path_change,
	[RBDMA_CMD_PATH_DEL] = rbdma_nl_path_change,
	[RBDMA_CMD_DISCOVER] = rbdma_nl_discover,
	[RBDMA_CMD_MAP] = rbdma_nl_map,
	[RBDMA_CMD_UNMAP] = rbdma_nl_unmap,
	[RBDMA_CMD_DISK_SET] = rbdma_nl_disk_set,
	[RBDMA_CMD_RESCAN] = rbdma_nl_rescan,
	[RBDMA_CMD_PATH_TRY] = rbdma_nl_path_try,
	[RBDMA_CMD_KEY_CHECK] = rbdma_nl_key_check,
};

/*
 * Runs a command that changes something or waits. Each of those names a server,
 * and holds a reference to its connection while it runs.
 */
static int rbdma_nl_run(struct genl_info *info)
{
	u8 cmd = info->genlhdr->cmd;
	struct rbdma_connection *conn;
	const char *name;
	int err;

	name = rbdma_nl_name(info, info->attrs, RBDMA_A_SERVER);
	if (!name)
		return -EINVAL;
	if (cmd == RBDMA_CMD_SERVER_ADD)
		return rbdma_nl_server_add(info, name);

	mutex_lock(&rbdma_lock);
	conn = rbdma_connection_find(name);
	if (conn)
		kref_get(&conn->ref);
	mutex_unlock(&rbdma_lock);
	if (!conn && cmd == RBDMA_CMD_SERVER_DEL)
		return 0;
	if (!conn)
		return rbdma_nl_error(info, -ENOENT, "no such server");
	err = rbdma_changes[cmd](info, conn);
	rbdma_connection_put(conn);
	return err;
}

static const struct rbdma_jobs rbdma_jobs = { rbdma_nl_run, &rbdma_wait };

static int rbdma_nl_change(struct sk_buff *skb, struct genl_info *info)
{
	return rbdma_job_start(&rbdma_jobs, skb, info);
}

/* clang-format off */
#define RBDMA_CHANGE(name) {				\
	.cmd = RBDMA_CMD_##name,			\
	.doit = rbdma_nl_change,			\
	.policy = rbdma_policies[RBDMA_CMD_##name],	\
	.maxattr = RBDMA_A_MAX,				\
}

/* clang-format on */

static const struct genl_ops rbdma_ops[] = {
	{ .cmd = RBDMA_CMD_CANCEL, .doit = rbdma_job_cancel },
	RBDMA_CHANGE(SERVER_ADD),
	RBDMA_CHANGE(SERVER_DEL),
	RBDMA_CHANGE(SERVER_WAIT),
	RBDMA_CHANGE(PATH_ADD),
	RBDMA_CHANGE(PATH_DEL),
	RBDMA_CHANGE(DISCOVER),
	RBDMA_CHANGE(MAP),
	RBDMA_CHANGE(UNMAP),
	RBDMA_CHANGE(DISK_SET),
	RBDMA_CHANGE(RESCAN),
	RBDMA_CHANGE(PATH_TRY),
	RBDMA_CHANGE(KEY_CHECK),
	{
		.cmd = RBDMA_CMD_SERVER_GET,
		.start = rbdma_nl_dump_start,
		.dumpit = rbdma_nl_server_dump,
	},
	{ .cmd = RBDMA_CMD_DISK_GET, .dumpit = rbdma_nl_disk_dump },
	{ .cmd = RBDMA_CMD_STATS_GET, .dumpit = rbdma_nl_stats_dump },
};

struct genl_family rbdma_family __ro_after_init = {
	.name = RBDMA_GENL_NAME,
	.version = RBDMA_GENL_VERSION,
	.module = THIS_MODULE,
	.parallel_ops = true,
	.ops = rbdma_ops,
	.n_ops = ARRAY_SIZE(rbdma_ops),
};

int __init rbdma_netlink_init(void)
{
	return genl_register_family(&rbdma_family);
}

void rbdma_netlink_exit(void)
{
	genl_unregister_family(&rbdma_family);
	rbdma_job_end_all(&rbdma_jobs);
}
