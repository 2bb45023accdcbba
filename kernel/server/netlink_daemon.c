// SPDX-License-Identifier: GPL-2.0
/*
 * The two netlink sockets of rbdmad. One stores writer records for the kernel,
 * and the other reports ZFS's commits, so that neither waits behind the other.
 */
#include "export.h"
#include "netlink.h"
#include "server.h"

/* Each socket's port, or 0. It is cleared with no lock when the socket closes. */
static u32 rbdma_daemon_portid, rbdma_commit_portid;

bool rbdma_daemon_present(void)
{
	return READ_ONCE(rbdma_daemon_portid);
}

bool rbdma_daemon_can_commit(void)
{
	return READ_ONCE(rbdma_commit_portid);
}

/* The socket at @portid has closed. It may or may not have been rbdmad's. */
void rbdma_daemon_forget(u32 portid)
{
	cmpxchg(&rbdma_daemon_portid, portid, 0);
	cmpxchg(&rbdma_commit_portid, portid, 0);
}

/* No answer can come any more, so the exports that close must wait for none. */
void rbdma_daemon_exit(void)
{
	WRITE_ONCE(rbdma_commit_portid, 0);
}

int rbdma_nl_need_daemon(struct genl_info *info)
{
	if (rbdma_daemon_present())
		return 0;
	return rbdma_nl_error(info, -ENOTCONN,
			      "rbdmad is not running, so no writer can change");
}

/*
 * Handles DAEMON_ATTACH and COMMIT_ATTACH. They do not run as jobs. A job could
 * run after its socket has closed, and would then leave a port here that nothing
 * ever clears.
 */
int rbdma_nl_daemon_attach(struct sk_buff *skb, struct genl_info *info)
{
	u32 *portid = info->genlhdr->cmd == RBDMA_SERVER_CMD_COMMIT_ATTACH ?
			      &rbdma_commit_portid :
			      &rbdma_daemon_portid;
	u32 old;

	if (rbdma_nl_need_admin(skb, info))
		return -EPERM;
	old = cmpxchg(portid, 0, info->snd_portid);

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

struct rbdma_commit_request {
	struct rbdma_export *export;
	bool urgent;
};

static int rbdma_daemon_fill_commit(struct sk_buff *skb, void *object)
{
	const struct rbdma_commit_request *request = object;
	struct rbdma_export *export = request->export;

	return nla_put_string(skb, RBDMA_A_EXPORT, export->name) ||
	       nla_put_string(skb, RBDMA_A_POOL, export->backing->pool) ||
	       rbdma_nl_put_u64(skb, RBDMA_A_TICKET,
				atomic64_read(&export->commits.asked)) ||
	       rbdma_nl_put_flag(skb, RBDMA_A_URGENT, request->urgent);
}

void rbdma_daemon_commit(struct rbdma_export *export, bool urgent)
{
	struct rbdma_commit_request request = { export, urgent };
	u32 portid = READ_ONCE(rbdma_commit_portid);

	/* The message is small, so that many fit in the socket's buffer. */
	if (portid)
		rbdma_nl_unicast(&rbdma_server_family,
				 genlmsg_new(2 * RBDMA_POOL_SIZE, GFP_NOIO),
				 portid, 0, RBDMA_SERVER_CMD_COMMIT,
				 rbdma_daemon_fill_commit, &request);
}

/* An answer for an export that is gone is no error. */
int rbdma_nl_committed(struct sk_buff *skb, struct genl_info *info)
{
	struct rbdma_export *export;
	const char *name;

	if (rbdma_nl_need_admin(skb, info))
		return -EPERM;
	name = rbdma_nl_name(info, info->attrs, RBDMA_A_EXPORT);
	if (!name || rbdma_nl_require(info, info->attrs, RBDMA_A_TICKET))
		return -EINVAL;
	mutex_lock(&rbdma_server_lock);
	export = rbdma_export_find(name);
	if (export)
		rbdma_commit_answer(export,
				    nla_get_u64(info->attrs[RBDMA_A_TICKET]));
	mutex_unlock(&rbdma_server_lock);
	return 0;
}
