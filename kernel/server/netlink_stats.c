// SPDX-License-Identifier: GPL-2.0
/* The dump of what each host has done on each export. */
#include "export.h"
#include "host.h"
#include "main.h"
#include "netlink.h"
#include "seat.h"

static int rbdma_nl_stats_fill(struct sk_buff *skb, void *object)
{
	struct rbdma_seat *seat = object;

	return nla_put_string(skb, RBDMA_A_EXPORT, seat->export->name) ||
	       nla_put_string(skb, RBDMA_A_HOST, seat->host->name) ||
	       rbdma_meter_put(skb, seat->meter) ||
	       rbdma_watch_put(skb, &seat->watch, seat->meter);
}

static int rbdma_nl_seats_dump(struct sk_buff *skb, struct netlink_callback *cb,
			       struct rbdma_host *host)
{
	struct rbdma_seat *seat;
	unsigned long handle;

	xa_for_each_start(&host->seats, handle, seat, cb->args[1]) {
		cb->args[1] = handle;
		if (seat->meter &&
		    rbdma_nl_dump_one(&rbdma_server_family, skb, cb,
				      rbdma_nl_stats_fill, seat))
			return -EMSGSIZE;
	}
	return 0;
}

int rbdma_nl_stats_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rbdma_host *host;
	unsigned long index;

	mutex_lock(&rbdma_server_lock);
	xa_for_each_start(&rbdma_hosts, index, host, cb->args[0]) {
		if (rbdma_nl_seats_dump(skb, cb, host))
			break;
		cb->args[0] = index + 1;
		cb->args[1] = 0;
	}
	mutex_unlock(&rbdma_server_lock);
	return skb->len;
}
