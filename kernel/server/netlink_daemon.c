// SPDX-License-Identifier: GPL-2.0
/* The netlink socket of rbdmad, which stores writer records for the kernel. */
#include "export.h"
#include "netlink.h"

/*
 * The socket's port, or 0. It is cleared with no lock when the socket closes.
 */
static u32 rbdma_daemon_portid;

bool rbdma_daemon_present(void)
{
	return READ_ONCE(rbdma_daemon_portid);
}

/* The socket at @portid has closed. It may or may not have been rbdmad's. */
void rbdma_daemon_forget(u32 portid)
{
	cmpxchg(&rbdma_daemon_portid, portid, 0);
}

int rbdma_nl_need_daemon(struct genl_info *info)
{
	if (rbdma_daemon_present())
		return 0;
	return rbdma_nl_error(info, -ENOTCONN,
			      "rbdmad is not running, so no writer can change");
}

/*
 * This command does not run as a job. A job could run after its socket has
 * closed, and would then leave a port here that nothing ever clears.
 */
int rbdma_nl_daemon_attach(struct sk_buff *skb, struct genl_info *info)
{
	u32 old;

	if (rbdma_nl_need_admin(skb, info))
		return -EPERM;
	old = cmpxchg(&rbdma_daemon_portid, 0, info->snd_portid);

	if (old && old != info->snd_portid)
		return rbdma_nl_error(info, -EBUSY,
				      "another rbdmad is running");
	return 0;
}

static int rbdma_daemon_fill(struct sk_buff *skb, void *object)
{
	struct rbdma_export *export = object;

	return nla_put_string(skb, RBDMA_A_EXPORT, export->name) ||
	       nla_put(skb, RBDMA_A_EXPORT_ID, RBDMA_ID_SIZE, export->id) ||
	       rbdma_nl_put_u64(skb, RBDMA_A_EPOCH, export->record.epoch) ||
	       rbdma_nl_record_put(skb, RBDMA_A_PENDING_RECORD, export);
}

/* This never waits for rbdmad. The caller repeats a request that gets lost. */
void rbdma_daemon_store(struct rbdma_export *export)
{
	u32 portid = READ_ONCE(rbdma_daemon_portid);
	size_t size = NLMSG_DEFAULT_SIZE;

	/* A lost record may name every host as fenced. */
	if (export->change.next.lost)
		size += RBDMA_MAX_HOSTS * nla_total_size(RBDMA_NAME_SIZE);
	if (portid)
		rbdma_nl_unicast(&rbdma_server_family,
				 genlmsg_new(size, GFP_KERNEL), portid, 0,
				 RBDMA_SERVER_CMD_RECORD_STORE,
				 rbdma_daemon_fill, export);
}
