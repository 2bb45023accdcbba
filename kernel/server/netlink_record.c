// SPDX-License-Identifier: GPL-2.0
/* Translates writer records to and from netlink attributes. */
#include "export.h"
#include "host.h"
#include "netlink.h"
#include "nexus.h"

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

/* @record must be zeroed. It stays so if the command carries no record. */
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

/*
 * Marks the hosts that the command's record names as fenced. See barred in
 * struct rbdma_nexus.
 */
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

/*
 * Adds what only a lost record has: the barred hosts and the last known epoch.
 */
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
		type == RBDMA_A_RECORD ? &export->record : &export->change.next;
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
