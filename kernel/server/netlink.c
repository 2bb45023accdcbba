// SPDX-License-Identifier: GPL-2.0
/*
 * The server's netlink family, and the commands for its identity and listeners.
 */
#include <linux/module.h>

#include "common/job.h"
#include "listener.h"
#include "netlink.h"
#include "server.h"

/* A listener's fault is described in the text of the job that adds it. */
static_assert(RBDMA_FAULT_TEXT_SIZE <= RBDMA_JOB_TEXT_SIZE);

static bool rbdma_server_has_id(void)
{
	return memchr_inv(rbdma_server_id, 0, RBDMA_ID_SIZE);
}

static int rbdma_nl_server_set(struct genl_info *info)
{
	const struct nlattr *id = info->attrs[RBDMA_A_SERVER_ID];
	const struct nlattr *term = info->attrs[RBDMA_A_TERM];
	int err = 0;

	if (rbdma_nl_require(info, info->attrs, RBDMA_A_SERVER_ID))
		return -EINVAL;
	mutex_lock(&rbdma_server_lock);
	if (nla_memcmp(id, rbdma_server_id, RBDMA_ID_SIZE) &&
	    !list_empty(&rbdma_listeners)) {
		err = rbdma_nl_error(
			info, -EEXIST,
			"the server is listening under another identity");
	} else {
		nla_memcpy(rbdma_server_id, id, RBDMA_ID_SIZE);
		if (term)
			rbdma_server_term = nla_get_u64(term);
	}
	mutex_unlock(&rbdma_server_lock);
	return err;
}

static int rbdma_nl_server_fill(struct sk_buff *skb, void *unused)
{
	return nla_put_string(skb, RBDMA_A_VERSION, RBDMA_VERSION) ||
	       (rbdma_server_has_id() &&
		nla_put(skb, RBDMA_A_SERVER_ID, RBDMA_ID_SIZE,
			rbdma_server_id)) ||
	       nla_put_u64_64bit(skb, RBDMA_A_TERM, rbdma_server_term,
				 RBDMA_A_PAD) ||
	       nla_put_flag(skb, RBDMA_A_COMMITS) ||
	       nla_put_flag(skb, RBDMA_A_EXACT_SIZES) ||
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
	struct rbdma_endpoint endpoint;
	int err;

	if (rbdma_nl_endpoint(info, &endpoint))
		return -EINVAL;
	if (!rbdma_server_has_id())
		return rbdma_nl_error(info, -EINVAL,
				      "the server has no identity");
	err = rbdma_listener_add(&endpoint, info->attrs[RBDMA_A_FORCE], why);
	if (err == -ERANGE)
		return rbdma_nl_error(info, err, "at most 64 addresses");
	return err && why[0] ? rbdma_nl_error(info, err, why) : err;
}

static int rbdma_nl_listen_del(struct genl_info *info)
{
	struct rbdma_endpoint endpoint;

	if (rbdma_nl_endpoint(info, &endpoint))
		return -EINVAL;
	rbdma_listener_del(&endpoint);
	return 0;
}

static int rbdma_nl_listen_fill(struct sk_buff *skb, void *object)
{
	struct rbdma_listener *listener = object;
	char reason[RBDMA_FAULT_TEXT_SIZE];
	bool up = rbdma_listener_describe(listener, reason);

	return rbdma_nl_put_endpoint(skb, &listener->acceptor.endpoint) ||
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

/* These commands need privilege and may wait, so they run as jobs. */
static int (*const rbdma_server_commands[])(struct genl_info *info) = {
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
	[RBDMA_SERVER_CMD_KEY_CHECK] = rbdma_nl_host_key_check,
};

static int rbdma_nl_run(struct genl_info *info)
{
	return rbdma_server_commands[info->genlhdr->cmd](info);
}

static const struct rbdma_jobs rbdma_server_jobs = { rbdma_nl_run,
						     &rbdma_server_wait };

static int rbdma_nl_start_job(struct sk_buff *skb, struct genl_info *info)
{
	return rbdma_job_start(&rbdma_server_jobs, skb, info);
}

/* clang-format off */
#define RBDMA_JOB_OP(name) {						\
	.cmd = RBDMA_SERVER_CMD_##name,					\
	.doit = rbdma_nl_start_job,					\
	.policy = rbdma_server_policies[RBDMA_SERVER_CMD_##name],	\
	.maxattr = RBDMA_A_MAX,						\
}

/* clang-format on */

static const struct genl_ops rbdma_server_ops[] = {
	{ .cmd = RBDMA_CMD_CANCEL, .doit = rbdma_job_cancel },
	RBDMA_JOB_OP(SET),
	RBDMA_JOB_OP(LISTEN_ADD),
	RBDMA_JOB_OP(LISTEN_DEL),
	RBDMA_JOB_OP(HOST_SET),
	RBDMA_JOB_OP(HOST_DEL),
	RBDMA_JOB_OP(EXPORT_SET),
	RBDMA_JOB_OP(EXPORT_DEL),
	RBDMA_JOB_OP(EXPORT_RELEASE),
	RBDMA_JOB_OP(EXPORT_GRANT),
	RBDMA_JOB_OP(FENCE),
	RBDMA_JOB_OP(RECORD_STORED),
	RBDMA_JOB_OP(KEY_CHECK),
	{ .cmd = RBDMA_SERVER_CMD_DAEMON_ATTACH,
	  .doit = rbdma_nl_daemon_attach },
	{ .cmd = RBDMA_SERVER_CMD_COMMIT_ATTACH,
	  .doit = rbdma_nl_daemon_attach },
	{
		.cmd = RBDMA_SERVER_CMD_COMMITTED,
		.doit = rbdma_nl_committed,
		.policy = rbdma_server_policies[RBDMA_SERVER_CMD_COMMITTED],
		.maxattr = RBDMA_A_MAX,
	},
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
	rbdma_daemon_exit();
	rbdma_job_end_all(&rbdma_server_jobs);
	netlink_unregister_notifier(&rbdma_server_notifier);
}
