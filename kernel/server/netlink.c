// SPDX-License-Identifier: GPL-2.0
/* The server's netlink family, and its commands for listeners and hosts. */
#include <linux/module.h>
#include <linux/wait.h>

#include "common/job.h"
#include "export.h"
#include "host.h"
#include "listener.h"
#include "main.h"
#include "netlink.h"
#include "nexus.h"

/* Waits, with no lock held, until @done is true under rbdma_server_lock. */
int rbdma_nl_wait(struct genl_info *info, bool (*done)(const void *arg),
		  const void *arg)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	long left = rbdma_nl_timeout(info);
	bool over;

	add_wait_queue(&rbdma_server_wait, &wait);
	for (;;) {
		mutex_lock(&rbdma_server_lock);
		over = done(arg);
		mutex_unlock(&rbdma_server_lock);
		if (over || !left || rbdma_job_cancelled(info))
			break;
		left = wait_woken(&wait, TASK_IDLE, left);
	}
	remove_wait_queue(&rbdma_server_wait, &wait);
	if (over)
		return 0;
	if (left)
		return -EINTR;
	return rbdma_nl_error(
		info, -EAGAIN,
		"still waiting for the backing device or for rbdmad; the change goes on");
}

static bool rbdma_server_has_id(void)
{
	return memchr_inv(rbdma_server_id, 0, RBDMA_ID_SIZE);
}

static int rbdma_nl_server_set(struct genl_info *info)
{
	const struct nlattr *id = info->attrs[RBDMA_A_SERVER_ID];
	int err = 0;

	if (rbdma_nl_require(info, info->attrs, RBDMA_A_SERVER_ID))
		return -EINVAL;
	mutex_lock(&rbdma_server_lock);
	if (nla_memcmp(id, rbdma_server_id, RBDMA_ID_SIZE) &&
	    !list_empty(&rbdma_listeners))
		err = rbdma_nl_error(
			info, -EEXIST,
			"the server is listening under another identity");
	else
		nla_memcpy(rbdma_server_id, id, RBDMA_ID_SIZE);
	mutex_unlock(&rbdma_server_lock);
	return err;
}

static int rbdma_nl_server_fill(struct sk_buff *skb, void *unused)
{
	return nla_put_string(skb, RBDMA_A_VERSION, RBDMA_VERSION) ||
	       (rbdma_server_has_id() &&
		nla_put(skb, RBDMA_A_SERVER_ID, RBDMA_ID_SIZE,
			rbdma_server_id)) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_DAEMON, rbdma_daemon_present());
}

static int rbdma_nl_server_get(struct sk_buff *skb, struct genl_info *info)
{
	int err;

	mutex_lock(&rbdma_server_lock);
	err = rbdma_nl_unicast(&rbdma_server_family, rbdma_nl_new(),
			       info->snd_portid, info->snd_seq,
			       RBDMA_SERVER_CMD_GET, rbdma_nl_server_fill,
			       NULL);
	mutex_unlock(&rbdma_server_lock);
	return err;
}

static int rbdma_nl_listen_add(struct genl_info *info)
{
	char *why = rbdma_job_text(info);
	struct sockaddr_storage addr;
	int err;

	if (rbdma_nl_addr(info, RBDMA_A_ADDR, &addr))
		return -EINVAL;
	if (!rbdma_server_has_id())
		return rbdma_nl_error(info, -EINVAL,
				      "the server has no identity");
	err = rbdma_listener_add(&addr, info->attrs[RBDMA_A_FORCE], why);
	if (err == -ERANGE)
		return rbdma_nl_error(info, err, "at most 64 addresses");
	return err && why[0] ? rbdma_nl_error(info, err, why) : err;
}

static int rbdma_nl_listen_del(struct genl_info *info)
{
	struct sockaddr_storage addr;

	if (rbdma_nl_addr(info, RBDMA_A_ADDR, &addr))
		return -EINVAL;
	rbdma_listener_del(&addr);
	return 0;
}

static int rbdma_nl_listen_fill(struct sk_buff *skb, void *object)
{
	struct rbdma_listener *listener = object;
	char reason[RBDMA_FAULT_TEXT_SIZE];
	bool up = rbdma_listener_describe(listener, reason);

	return rbdma_nl_put_addr(skb, RBDMA_A_ADDR, &listener->acceptor.addr) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_UP, up) ||
	       rbdma_nl_put_text(skb, RBDMA_A_REASON, reason) ||
	       rbdma_nl_put_text(skb, RBDMA_A_RDMA_DEVICE, listener->device);
}

static int rbdma_nl_listen_dump(struct sk_buff *skb,
				struct netlink_callback *cb)
{
	struct rbdma_listener *listener;
	long index = 0;

	mutex_lock(&rbdma_server_lock);
	list_for_each_entry(listener, &rbdma_listeners, node) {
		if (index++ < cb->args[0])
			continue;
		if (rbdma_nl_dump_one(&rbdma_server_family, skb, cb,
				      rbdma_nl_listen_fill, listener))
			break;
		cb->args[0] = index;
	}
	mutex_unlock(&rbdma_server_lock);
	return skb->len;
}

static int rbdma_nl_host_set(struct genl_info *info)
{
	const char *name = rbdma_nl_name(info, info->attrs, RBDMA_A_HOST);
	struct nlattr *old_key = info->attrs[RBDMA_A_OLD_KEY];
	int err;

	if (!name || rbdma_nl_require(info, info->attrs, RBDMA_A_KEY))
		return -EINVAL;
	mutex_lock(&rbdma_server_lock);
	err = rbdma_host_set(name, nla_data(info->attrs[RBDMA_A_KEY]),
			     old_key ? nla_data(old_key) : NULL);
	mutex_unlock(&rbdma_server_lock);
	rbdma_nl_wipe(info, RBDMA_A_KEY);
	rbdma_nl_wipe(info, RBDMA_A_OLD_KEY);
	if (err == -ERANGE)
		return rbdma_nl_error(info, err, "at most 128 hosts");
	return err;
}

static int rbdma_nl_key_check(struct genl_info *info)
{
	const char *name = rbdma_nl_name(info, info->attrs, RBDMA_A_HOST);
	struct rbdma_host *host;
	int err;

	if (!name)
		return -EINVAL;
	mutex_lock(&rbdma_server_lock);
	host = rbdma_host_find(name);
	err = rbdma_nl_check_key(info, host ? host->key : NULL);
	mutex_unlock(&rbdma_server_lock);
	return err;
}

static int rbdma_nl_host_may_go(struct genl_info *info, struct rbdma_host *host)
{
	struct rbdma_nexus *nexus;
	unsigned long i;

	xa_for_each(&host->nexuses, i, nexus) {
		if (!rbdma_writers_find(&nexus->export->record, host->name))
			continue;
		if (!info->attrs[RBDMA_A_FORCE])
			return rbdma_nl_error(info, -EBUSY,
					      "the host is writing an export");
		return rbdma_nl_need_daemon(info);
	}
	return 0;
}

static int rbdma_nl_host_del(struct genl_info *info)
{
	const char *name = rbdma_nl_name(info, info->attrs, RBDMA_A_HOST);
	struct rbdma_host *host;
	int err = 0;

	if (!name)
		return -EINVAL;
	mutex_lock(&rbdma_server_lock);
	host = rbdma_host_find(name);
	if (host)
		err = rbdma_nl_host_may_go(info, host);
	if (host && !err)
		rbdma_host_del(host);
	mutex_unlock(&rbdma_server_lock);
	return err ?: rbdma_nl_fence_wait(info, name);
}

static int rbdma_nl_host_fill(struct sk_buff *skb, void *object)
{
	struct rbdma_host *host = object;

	return nla_put_string(skb, RBDMA_A_HOST, host->name) ||
	       nla_put_u32(skb, RBDMA_A_QUEUES, host->nr_queues) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_REKEYING, host->rekeying) ||
	       rbdma_nl_put_text(skb, RBDMA_A_PEER_VERSION, host->release) ||
	       (host->instance && nla_put_u32(skb, RBDMA_A_SILENT_MS,
					      rbdma_host_silent_ms(host)));
}

static int rbdma_nl_host_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	return rbdma_nl_dump_all(&rbdma_server_family, skb, cb,
				 &rbdma_server_lock, &rbdma_hosts,
				 rbdma_nl_host_fill);
}

static int (*const rbdma_server_changes[])(struct genl_info *info) = {
	[RBDMA_SERVER_CMD_SET] = rbdma_nl_server_set,
	[RBDMA_SERVER_CMD_LISTEN_ADD] = rbdma_nl_listen_add,
	[RBDMA_SERVER_CMD_LISTEN_DEL] = rbdma_nl_listen_del,
	[RBDMA_SERVER_CMD_HOST_SET] = rbdma_nl_host_set,
	[RBDMA_SERVER_CMD_HOST_DEL] = rbdma_nl_host_del,
	[RBDMA_SERVER_CMD_EXPORT_SET] = rbdma_nl_export_set,
	[RBDMA_SERVER_CMD_EXPORT_DEL] = rbdma_nl_export_del,
	[RBDMA_SERVER_CMD_EXPORT_RELEASE] = rbdma_nl_export_release,
	[RBDMA_SERVER_CMD_EXPORT_GRANT] = rbdma_nl_grant,
	[RBDMA_SERVER_CMD_FENCE] = rbdma_nl_fence,
	[RBDMA_SERVER_CMD_RECORD_STORED] = rbdma_nl_record_stored,
	[RBDMA_SERVER_CMD_KEY_CHECK] = rbdma_nl_key_check,
};

static int rbdma_nl_run(struct genl_info *info)
{
	return rbdma_server_changes[info->genlhdr->cmd](info);
}

static const struct rbdma_jobs rbdma_server_jobs = { rbdma_nl_run,
						     &rbdma_server_wait };

static int rbdma_nl_change(struct sk_buff *skb, struct genl_info *info)
{
	return rbdma_job_start(&rbdma_server_jobs, skb, info);
}

#define RBDMA_CHANGE(name)                                                \
	{                                                                 \
		.cmd = RBDMA_SERVER_CMD_##name, .doit = rbdma_nl_change,  \
		.policy = rbdma_server_policies[RBDMA_SERVER_CMD_##name], \
		.maxattr = RBDMA_A_MAX                                    \
	}

static const struct genl_ops rbdma_server_ops[] = {
	{ .cmd = RBDMA_CMD_CANCEL, .doit = rbdma_job_cancel },
	RBDMA_CHANGE(SET),
	RBDMA_CHANGE(LISTEN_ADD),
	RBDMA_CHANGE(LISTEN_DEL),
	RBDMA_CHANGE(HOST_SET),
	RBDMA_CHANGE(HOST_DEL),
	RBDMA_CHANGE(EXPORT_SET),
	RBDMA_CHANGE(EXPORT_DEL),
	RBDMA_CHANGE(EXPORT_RELEASE),
	RBDMA_CHANGE(EXPORT_GRANT),
	RBDMA_CHANGE(FENCE),
	RBDMA_CHANGE(RECORD_STORED),
	RBDMA_CHANGE(KEY_CHECK),
	{ .cmd = RBDMA_SERVER_CMD_DAEMON_ATTACH,
	  .doit = rbdma_nl_daemon_attach },
	{ .cmd = RBDMA_SERVER_CMD_GET, .doit = rbdma_nl_server_get },
	{ .cmd = RBDMA_SERVER_CMD_LISTEN_GET, .dumpit = rbdma_nl_listen_dump },
	{ .cmd = RBDMA_SERVER_CMD_HOST_GET, .dumpit = rbdma_nl_host_dump },
	{ .cmd = RBDMA_SERVER_CMD_STATS_GET,
	  .dumpit = rbdma_nl_nexus_stats_dump },
	{
		.cmd = RBDMA_SERVER_CMD_EXPORT_GET,
		.start = rbdma_nl_dump_start,
		.dumpit = rbdma_nl_export_dump,
	},
};

struct genl_family rbdma_server_family __ro_after_init = {
	.name = RBDMA_SERVER_GENL_NAME,
	.version = RBDMA_GENL_VERSION,
	.module = THIS_MODULE,
	.parallel_ops = true,
	.ops = rbdma_server_ops,
	.n_ops = ARRAY_SIZE(rbdma_server_ops),
};

static int rbdma_server_socket_closed(struct notifier_block *block,
				      unsigned long event, void *data)
{
	rbdma_daemon_forget(rbdma_nl_closed_port(event, data));
	return NOTIFY_DONE;
}

static struct notifier_block rbdma_server_notifier = {
	.notifier_call = rbdma_server_socket_closed,
};

int __init rbdma_server_netlink_init(void)
{
	int err = netlink_register_notifier(&rbdma_server_notifier);

	if (err)
		return err;
	err = genl_register_family(&rbdma_server_family);
	if (err)
		netlink_unregister_notifier(&rbdma_server_notifier);
	return err;
}

void rbdma_server_netlink_exit(void)
{
	genl_unregister_family(&rbdma_server_family);
	rbdma_job_end_all(&rbdma_server_jobs);
	netlink_unregister_notifier(&rbdma_server_notifier);
}
