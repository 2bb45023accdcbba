// SPDX-License-Identifier: GPL-2.0
/*
 * Events have a netlink family of their own, in the core module. So a listener
 * also gets those that the client or the server sends while it is unloaded.
 */
#include <linux/module.h>

#include "common/event.h"
#include "common/netlink.h"

#define RBDMA_EVENT_TEXT_SIZE 512

static const struct genl_multicast_group rbdma_event_groups[] = {
	{ .name = RBDMA_EVENT_GROUP },
};

static struct genl_family rbdma_event_family __ro_after_init = {
	.name = RBDMA_CORE_GENL_NAME,
	.version = RBDMA_GENL_VERSION,
	.module = THIS_MODULE,
	.mcgrps = rbdma_event_groups,
	.n_mcgrps = ARRAY_SIZE(rbdma_event_groups),
};

static void rbdma_event_multicast(const struct rbdma_event *event,
				  const char *text)
{
	struct sk_buff *skb;
	void *header;

	skb = genlmsg_new(2 * RBDMA_EVENT_TEXT_SIZE, GFP_ATOMIC | __GFP_NOWARN);
	if (!skb)
		return;
	header = genlmsg_put(skb, 0, 0, &rbdma_event_family, 0,
			     RBDMA_CORE_CMD_EVENT);
	if (!header || nla_put_string(skb, RBDMA_A_EVENT, event->kind) ||
	    nla_put_string(skb, RBDMA_A_REASON, text) ||
	    rbdma_nl_put_flag(skb, RBDMA_A_TROUBLE, event->trouble) ||
	    rbdma_nl_put_text(skb, RBDMA_A_SERVER, event->server) ||
	    rbdma_nl_put_text(skb, RBDMA_A_HOST, event->host) ||
	    rbdma_nl_put_text(skb, RBDMA_A_EXPORT, event->export)) {
		nlmsg_free(skb);
		return;
	}
	genlmsg_end(skb, header);
	genlmsg_multicast(&rbdma_event_family, skb, 0, 0, GFP_ATOMIC);
}

void rbdma_event_send(const struct rbdma_event *event, const char *module,
		      const char *fmt, ...)
{
	char text[RBDMA_EVENT_TEXT_SIZE];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	if (event->trouble)
		pr_warn("%s: %s\n", module, text);
	else
		pr_info("%s: %s\n", module, text);
	if (genl_has_listeners(&rbdma_event_family, &init_net, 0))
		rbdma_event_multicast(event, text);
}
EXPORT_SYMBOL_GPL(rbdma_event_send);

int __init rbdma_event_init(void)
{
	return genl_register_family(&rbdma_event_family);
}

void rbdma_event_exit(void)
{
	genl_unregister_family(&rbdma_event_family);
}
