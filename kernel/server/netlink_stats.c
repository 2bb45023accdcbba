// SPDX-License-Identifier: GPL-2.0
/* The dump of what each host has done on each export. */
#include "export.h"
#include "host.h"
#include "netlink.h"
#include "nexus.h"
#include "server.h"

static int rbdma_nl_stats_fill(struct sk_buff *skb, void *object)
{
	struct rbdma_nexus *nexus = object;

	return nla_put_string(skb, RBDMA_A_EXPORT, nexus->export->name) ||
	       nla_put_string(skb, RBDMA_A_HOST, nexus->host->name) ||
	       rbdma_io_stats_put(skb, nexus->io_stats) ||
	       rbdma_watch_put(skb, &nexus->watch, nexus->io_stats);
}

static int rbdma_nl_nexuses_dump(struct sk_buff *skb,
				 struct netlink_callback *cb,
				 struct rbdma_host *host)
{
	struct rbdma_nexus *nexus;
	unsigned long handle;

	xa_for_each_start(&host->nexuses, handle, nexus, cb->args[1]) {
		cb->args[1] = handle;
		if (nexus->io_stats &&
		    rbdma_nl_dump_one(&rbdma_server_family, skb, cb,
				      rbdma_nl_stats_fill, nexus))
			return -EMSGSIZE;
	}
	return 0;
}

/* The dump resumes at the host in cb->args[0] and the export in cb->args[1]. */
int rbdma_nl_nexus_stats_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rbdma_host *host;
	unsigned long index;

	mutex_lock(&rbdma_server_lock);
	xa_for_each_start(&rbdma_hosts, index, host, cb->args[0]) {
		if (rbdma_nl_nexuses_dump(skb, cb, host))
			break;
		cb->args[0] = index + 1;
		cb->args[1] = 0;
	}
	mutex_unlock(&rbdma_server_lock);
	return skb->len;
}
