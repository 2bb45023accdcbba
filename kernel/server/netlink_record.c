// SPDX-License-Identifier: GPL-2.0
/* Writer records over netlink: rbdmad stores them, and operators overrule. */
#include "export.h"
#include "host.h"
#include "main.h"
#include "netlink.h"
#include "nexus.h"

/* Cleared with no lock, when that socket closes. */
static u32 rbdma_daemon_portid;

bool rbdma_daemon_present(void)
{
	return READ_ONCE(rbdma_daemon_portid);
}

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

/* Not a job: it must not run after its socket has closed. */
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

static int rbdma_nl_writer_parse(struct genl_info *info,
				 const struct nlattr *nest,
				 struct rbdma_writers *record)
{
	struct nlattr *attrs[RBDMA_A_MAX + 1];
	struct rbdma_writer who;
	const char *host;

	if (nla_parse_nested(attrs, RBDMA_A_MAX, nest, NULL, info->extack))
		return -EINVAL;
	host = rbdma_nl_name(info, attrs, RBDMA_A_HOST);
	if (!host || rbdma_nl_require(info, attrs, RBDMA_A_INSTANCE) ||
	    rbdma_nl_require(info, attrs, RBDMA_A_MAP_ID) ||
	    rbdma_nl_require(info, attrs, RBDMA_A_ROLE))
		return -EINVAL;
	strscpy(who.host, host, sizeof(who.host));
	who.instance = nla_get_u64(attrs[RBDMA_A_INSTANCE]);
	who.map_id = nla_get_u64(attrs[RBDMA_A_MAP_ID]);
	if (!rbdma_writers_add(record, &who, nla_get_u32(attrs[RBDMA_A_ROLE])))
		return rbdma_nl_error(
			info, -EINVAL,
			"the record has too many writers, or one twice");
	return 0;
}

/* Leaves the zeroed @record alone if the command has none. */
int rbdma_nl_record_parse(struct genl_info *info, struct rbdma_writers *record)
{
	const struct nlattr *nest = info->attrs[RBDMA_A_RECORD], *attr;
	int left;

	if (!nest)
		return 0;
	nla_for_each_nested(attr, nest, left) {
		if (nla_type(attr) == RBDMA_A_EPOCH) {
			record->epoch = nla_get_u64(attr);
		} else if (nla_type(attr) == RBDMA_A_KNOWN_EPOCH) {
			record->known_epoch = nla_get_u64(attr);
			record->lost = true;
		} else if (nla_type(attr) == RBDMA_A_WRITER &&
			   rbdma_nl_writer_parse(info, attr, record)) {
			return -EINVAL;
		}
	}
	if (!rbdma_writers_valid(record, info->attrs[RBDMA_A_SHARED]))
		return rbdma_nl_error(
			info, -EINVAL,
			"the record's writers do not fit the export's sharing");
	return 0;
}

/* Bars the hosts that the command's record names as fenced. */
int rbdma_nl_record_bar(struct genl_info *info, struct rbdma_export *export)
{
	const struct nlattr *attr;
	struct rbdma_host *host;
	struct rbdma_nexus *nexus;
	int left;

	nla_for_each_nested(attr, info->attrs[RBDMA_A_RECORD], left) {
		if (nla_type(attr) != RBDMA_A_HOST)
			continue;
		host = rbdma_host_find(nla_data(attr));
		if (!host)
			continue;
		nexus = rbdma_nexus_get(export, host);
		if (!nexus)
			return -ENOMEM;
		nexus->barred = true;
	}
	return 0;
}

static int rbdma_nl_loss_put(struct sk_buff *skb, struct rbdma_export *export,
			     const struct rbdma_writers *record)
{
	struct rbdma_nexus *nexus;

	list_for_each_entry(nexus, &export->nexuses, node)
		if (nexus->barred &&
		    nla_put_string(skb, RBDMA_A_HOST, nexus->host->name))
			return -EMSGSIZE;
	return rbdma_nl_put_u64(skb, RBDMA_A_KNOWN_EPOCH, record->known_epoch);
}

/* @type is RBDMA_A_RECORD or RBDMA_A_PENDING_RECORD. */
int rbdma_nl_record_put(struct sk_buff *skb, int type,
			struct rbdma_export *export)
{
	const struct rbdma_writers *record =
		type == RBDMA_A_RECORD ? &export->record : &export->next;
	struct nlattr *outer = nla_nest_start(skb, type), *nest;
	unsigned int i;

	if (!outer || rbdma_nl_put_u64(skb, RBDMA_A_EPOCH, record->epoch) ||
	    (record->lost && rbdma_nl_loss_put(skb, export, record)))
		return -EMSGSIZE;
	for (i = 0; i < record->count; i++) {
		const struct rbdma_writer *writer = &record->list[i];

		nest = nla_nest_start(skb, RBDMA_A_WRITER);
		if (!nest || nla_put_string(skb, RBDMA_A_HOST, writer->host) ||
		    rbdma_nl_put_u64(skb, RBDMA_A_INSTANCE, writer->instance) ||
		    rbdma_nl_put_u64(skb, RBDMA_A_MAP_ID, writer->map_id) ||
		    nla_put_u32(skb, RBDMA_A_ROLE, writer->role))
			return -EMSGSIZE;
		nla_nest_end(skb, nest);
	}
	nla_nest_end(skb, outer);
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

/* Never blocks. A request that is lost is sent again. */
void rbdma_daemon_store(struct rbdma_export *export)
{
	u32 portid = READ_ONCE(rbdma_daemon_portid);
	size_t size = NLMSG_DEFAULT_SIZE;

	/* A lost record may name every host as fenced. */
	if (export->next.lost)
		size += RBDMA_MAX_HOSTS * nla_total_size(RBDMA_NAME_SIZE);
	if (portid)
		rbdma_nl_unicast(&rbdma_server_family,
				 genlmsg_new(size, GFP_KERNEL), portid, 0,
				 RBDMA_SERVER_CMD_RECORD_STORE,
				 rbdma_daemon_fill, export);
}

int rbdma_nl_record_stored(struct genl_info *info)
{
	struct rbdma_export *export;
	int err;

	if (rbdma_nl_require(info, info->attrs, RBDMA_A_EXPORT_ID) ||
	    rbdma_nl_require(info, info->attrs, RBDMA_A_EPOCH))
		return -EINVAL;
	mutex_lock(&rbdma_server_lock);
	export = rbdma_nl_export_find(info);
	if (IS_ERR(export))
		err = PTR_ERR(export);
	else if (nla_memcmp(info->attrs[RBDMA_A_EXPORT_ID], export->id,
			    RBDMA_ID_SIZE))
		err = -ENOENT;
	else
		err = rbdma_change_stored(
			export, nla_get_u64(info->attrs[RBDMA_A_EPOCH]));
	mutex_unlock(&rbdma_server_lock);
	return err;
}

int rbdma_nl_grant(struct genl_info *info)
{
	const struct nlattr *host = info->attrs[RBDMA_A_HOST];
	const struct rbdma_refusal *refusal;
	struct rbdma_export *export;

	if (rbdma_nl_need_daemon(info))
		return -ENOTCONN;
	mutex_lock(&rbdma_server_lock);
	export = rbdma_nl_export_find(info);
	if (IS_ERR(export)) {
		mutex_unlock(&rbdma_server_lock);
		return PTR_ERR(export);
	}
	refusal = rbdma_change_grant(export, host ? nla_data(host) : NULL);
	if (!refusal)
		return rbdma_nl_export_wait(info, export);
	mutex_unlock(&rbdma_server_lock);
	return rbdma_nl_error(info, refusal->err, refusal->text);
}

struct rbdma_fence_scope {
	const char *host;
	const char *export; /* NULL for all */
};

static bool rbdma_fence_covers(const struct rbdma_fence_scope *scope,
			       const struct rbdma_export *export)
{
	return !scope->export || !strcmp(scope->export, export->name);
}

static bool rbdma_fence_done(const void *arg)
{
	const struct rbdma_fence_scope *scope = arg;
	struct rbdma_export *export;
	unsigned long i;

	xa_for_each(&rbdma_exports, i, export)
		if (rbdma_fence_covers(scope, export) &&
		    rbdma_nexus_fencing(export, scope->host))
			return false;
	return true;
}

int rbdma_nl_fence_wait(struct genl_info *info, const char *host)
{
	const struct rbdma_fence_scope scope = { .host = host };

	return rbdma_nl_wait(info, rbdma_fence_done, &scope);
}

/*
 * An export may only seem to have no writer: its record may be lost without a
 * trace, or come from a backup. A host that is away may then be its writer, so
 * the fence has to be stored. One that is connected resumes at once, and is
 * refused.
 */
static bool rbdma_fence_may_miss(const struct rbdma_nexus *nexus)
{
	const struct rbdma_export *export = nexus->export;
	struct rbdma_writer who;

	rbdma_nexus_writer(nexus, &who);
	return !export->record.count &&
	       (!export->record.epoch || export->record_loaded) &&
	       nexus->access == RBDMA_ACCESS_WRITE &&
	       (nexus->mapped || rbdma_host_presence(&who) != RBDMA_PRESENT);
}

static int rbdma_fence_begin(struct genl_info *info,
			     const struct rbdma_fence_scope *scope)
{
	struct rbdma_export *export;
	struct rbdma_nexus *nexus;
	unsigned long i;

	if (!rbdma_host_find(scope->host))
		return rbdma_nl_error(info, -ENOENT, "no such host");
	if (scope->export && !rbdma_export_find(scope->export))
		return rbdma_nl_error(info, -ENOENT, "no such export");
	xa_for_each(&rbdma_exports, i, export) {
		nexus = rbdma_nexus_find(export, scope->host);
		if (!nexus || !rbdma_fence_covers(scope, export))
			continue;
		if (rbdma_fence_may_miss(nexus))
			rbdma_writers_lose(&export->record);
		rbdma_nexus_fence(nexus);
	}
	return 0;
}

int rbdma_nl_fence(struct genl_info *info)
{
	const struct nlattr *export = info->attrs[RBDMA_A_EXPORT];
	const struct rbdma_fence_scope scope = {
		.host = rbdma_nl_name(info, info->attrs, RBDMA_A_HOST),
		.export = export ? nla_data(export) : NULL,
	};
	int err;

	if (!scope.host)
		return -EINVAL;
	if (rbdma_nl_need_daemon(info))
		return -ENOTCONN;
	mutex_lock(&rbdma_server_lock);
	err = rbdma_fence_begin(info, &scope);
	mutex_unlock(&rbdma_server_lock);
	return err ?: rbdma_nl_wait(info, rbdma_fence_done, &scope);
}
