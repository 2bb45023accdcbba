// SPDX-License-Identifier: GPL-2.0
#include "lib/netlink/events.h"

int events_follow(struct netlink *nl)
{
	DECLARE_NETLINK(now);
	int err = netlink_open_if_loaded(&now, RBDMA_CORE_GENL_NAME);

	if (err || now.family == nl->family)
		return err;
	netlink_close(nl);
	*nl = now;
	now = (struct netlink){};
	return nl->socket ? netlink_subscribe(nl) : 0;
}
