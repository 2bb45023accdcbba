// SPDX-License-Identifier: GPL-2.0
/* The netlink commands for hosts and their keys. */
#include "export.h"
#include "fence.h"
#include "host.h"
#include "lease.h"
#include "netlink.h"
#include "queue.h"
#include "server.h"
#include "session.h"

int rbdma_nl_host_set(struct genl_info *info)
{
	const char *name = rbdma_nl_name(info, info->attrs, RBDMA_A_HOST);
	const u8 *key, *old_key = NULL;
	struct rbdma_host *host;
	int err = 0;

	if (!name || rbdma_nl_require(info, info->attrs, RBDMA_A_KEY))
		return -EINVAL;
	key = nla_data(info->attrs[RBDMA_A_KEY]);
	if (info->attrs[RBDMA_A_OLD_KEY])
		old_key = nla_data(info->attrs[RBDMA_A_OLD_KEY]);
	mutex_lock(&rbdma_server_lock);
	host = rbdma_host_find(name);
	if (!host)
		err = rbdma_host_add(name, key, old_key);
	else if (rbdma_host_change_keys(host, key, old_key))
		rbdma_session_close_queues(host);
	mutex_unlock(&rbdma_server_lock);
	rbdma_nl_wipe(info, RBDMA_A_KEY);
	rbdma_nl_wipe(info, RBDMA_A_OLD_KEY);
	if (err == -ERANGE)
		return rbdma_nl_error(info, err, "at most 128 hosts");
	return err;
}

int rbdma_nl_host_key_check(struct genl_info *info)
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

/* Removing a writer fences it, which needs FORCE, and rbdmad to store it. */
static int rbdma_nl_host_check_removal(struct genl_info *info,
				       struct rbdma_host *host)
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

static void rbdma_nl_host_remove(struct rbdma_host *host)
{
	struct rbdma_nexus *nexus;
	unsigned long i;

	xa_for_each(&host->nexuses, i, nexus) {
		rbdma_fence_set_access(nexus, RBDMA_ACCESS_NONE);
		/* The export's work item frees the nexus. */
		rbdma_export_schedule(nexus->export);
	}
	rbdma_host_del(host);
}

/*
 * Removes a host, and waits until its fences are stored. It waits even if the
 * host is gone already, since an earlier removal may have timed out with a
 * fence still pending.
 */
int rbdma_nl_host_del(struct genl_info *info)
{
	const char *name = rbdma_nl_name(info, info->attrs, RBDMA_A_HOST);
	struct rbdma_host *host;
	int err = 0;

	if (!name)
		return -EINVAL;
	mutex_lock(&rbdma_server_lock);
	host = rbdma_host_find(name);
	if (host)
		err = rbdma_nl_host_check_removal(info, host);
	if (host && !err)
		rbdma_nl_host_remove(host);
	mutex_unlock(&rbdma_server_lock);
	return err ?: rbdma_nl_fence_wait(info, name, NULL);
}

/*
 * Puts the transport that the host uses, unless its priorities say otherwise. Plain
 * and encrypted TCP share the load, and then the plain one is what matters.
 */
static int rbdma_nl_host_put_transport(struct sk_buff *skb,
				       struct rbdma_host *host)
{
	const struct rbdma_transport *used = NULL, *its;
	struct rbdma_server_queue *queue;

	list_for_each_entry(queue, &host->queues, host_node) {
		its = queue->base.transport;
		if (!used || (used->standby && !its->encrypts))
			used = its;
	}
	return used ? nla_put_u32(skb, RBDMA_A_TRANSPORT, used->id) : 0;
}

static int rbdma_nl_host_fill(struct sk_buff *skb, void *object)
{
	struct rbdma_host *host = object;

	return nla_put_string(skb, RBDMA_A_HOST, host->name) ||
	       nla_put_u32(skb, RBDMA_A_QUEUES, host->nr_queues) ||
	       rbdma_nl_host_put_transport(skb, host) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_REKEYING, host->rekeying) ||
	       rbdma_nl_put_text(skb, RBDMA_A_PEER_VERSION, host->release) ||
	       (host->instance && nla_put_u32(skb, RBDMA_A_SILENT_MS,
					      rbdma_lease_silent_ms(host)));
}

int rbdma_nl_host_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	return rbdma_nl_dump_all(&rbdma_server_family, skb, cb,
				 &rbdma_server_lock, &rbdma_hosts,
				 rbdma_nl_host_fill);
}
