// SPDX-License-Identifier: GPL-2.0
/* The netlink commands that change who may write an export. */
#include "fence.h"
#include "grant.h"
#include "host.h"
#include "netlink.h"
#include "record.h"
#include "server.h"

/* This is rbdmad's answer to rbdma_daemon_store(). */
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
		err = rbdma_record_stored(
			export, nla_get_u64(info->attrs[RBDMA_A_EPOCH]));
	mutex_unlock(&rbdma_server_lock);
	return err;
}

static const struct {
	int err;
	const char *text;
} rbdma_grant_errors[] = {
	[RBDMA_GRANT_NOT_LOST] = { -EBUSY, "there has been a newer claim" },
	[RBDMA_GRANT_NOBODY_WAITS] = { -ENOENT, "no writer waits for a grant" },
	[RBDMA_GRANT_WRONG_HOST] = { -EBUSY,
				     "that host is not the last writer" },
	[RBDMA_GRANT_HOST_ABSENT] = { -EBUSY,
				      "a host that may have written later is not back" },
	[RBDMA_GRANT_CHANGING] = { -EAGAIN, "the writer is changing" },
};

int rbdma_nl_grant(struct genl_info *info)
{
	const struct nlattr *host = info->attrs[RBDMA_A_HOST];
	enum rbdma_grant_result result;
	struct rbdma_export *export;

	if (rbdma_nl_need_daemon(info))
		return -ENOTCONN;
	mutex_lock(&rbdma_server_lock);
	export = rbdma_nl_export_find(info);
	if (IS_ERR(export)) {
		mutex_unlock(&rbdma_server_lock);
		return PTR_ERR(export);
	}
	result = rbdma_grant_begin(export, host ? nla_data(host) : NULL);
	if (result == RBDMA_GRANT_BEGUN)
		return rbdma_nl_export_wait(info, export);
	mutex_unlock(&rbdma_server_lock);
	return rbdma_nl_error(info, rbdma_grant_errors[result].err,
			      rbdma_grant_errors[result].text);
}

static int rbdma_nl_fence_begin(struct genl_info *info, const char *host,
				const char *name)
{
	struct rbdma_export *export = name ? rbdma_export_find(name) : NULL;

	if (!rbdma_host_find(host))
		return rbdma_nl_error(info, -ENOENT, "no such host");
	if (name && !export)
		return rbdma_nl_error(info, -ENOENT, "no such export");
	rbdma_fence_host(host, export);
	return 0;
}

int rbdma_nl_fence(struct genl_info *info)
{
	const char *host = rbdma_nl_name(info, info->attrs, RBDMA_A_HOST);
	const struct nlattr *attr = info->attrs[RBDMA_A_EXPORT];
	const char *export = attr ? nla_data(attr) : NULL;
	int err;

	if (!host)
		return -EINVAL;
	if (rbdma_nl_need_daemon(info))
		return -ENOTCONN;
	mutex_lock(&rbdma_server_lock);
	err = rbdma_nl_fence_begin(info, host, export);
	mutex_unlock(&rbdma_server_lock);
	return err ?: rbdma_nl_fence_wait(info, host, export);
}
