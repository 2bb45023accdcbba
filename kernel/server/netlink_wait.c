// SPDX-License-Identifier: GPL-2.0
/*
 * Commands only begin a change, and the exports' work items carry it out. These
 * functions wait for that. The change goes on if the wait times out or is
 * cancelled.
 */
#include <linux/wait.h>

#include "common/job.h"
#include "export.h"
#include "fence.h"
#include "netlink.h"
#include "server.h"

/* Waits, with no lock held, until @done is true under rbdma_server_lock. */
static int rbdma_nl_wait(struct genl_info *info, bool (*done)(const void *arg),
			 const void *arg)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	long left = rbdma_nl_timeout(info);
	bool over;

	add_wait_queue(&rbdma_server_wait, &wait);
	for (;;) {
		mutex_lock(&rbdma_server_lock);
		over = done(arg);
		mutex_unlock(&rbdma_server_lock);
		if (over || !left || rbdma_job_cancelled(info))
			break;
		left = wait_woken(&wait, TASK_IDLE, left);
	}
	remove_wait_queue(&rbdma_server_wait, &wait);
	if (over)
		return 0;
	if (left)
		return -EINTR;
	return rbdma_nl_error(
		info, -EAGAIN,
		"still waiting for the backing device or for rbdmad; the change goes on");
}

static bool rbdma_nl_export_done(const void *arg)
{
	const struct rbdma_export *export = arg;
	const struct rbdma_nexus *nexus;

	if (export->desired == RBDMA_DESIRED_REMOVED)
		return export->state == RBDMA_SERVER_EXPORT_REMOVED;
	list_for_each_entry(nexus, &export->nexuses, node)
		if (nexus->fence_pending)
			return false;
	/* A grant is done when its change has replaced the lost record. */
	return export->state != RBDMA_SERVER_EXPORT_CLOSING &&
	       (!export->record.lost ||
		export->change.step == RBDMA_CHANGE_NONE);
}

/*
 * Waits until @export has finished its removal, close, fences or grant. The
 * caller holds rbdma_server_lock, and this function releases it.
 */
int rbdma_nl_export_wait(struct genl_info *info, struct rbdma_export *export)
{
	int err;

	percpu_ref_get(&export->ref);
	mutex_unlock(&rbdma_server_lock);
	err = rbdma_nl_wait(info, rbdma_nl_export_done, export);
	rbdma_export_put(export);
	return err;
}

struct rbdma_fence_scope {
	const char *host;
	const char *export;
};

static bool rbdma_nl_fence_done(const void *arg)
{
	const struct rbdma_fence_scope *scope = arg;
	struct rbdma_export *export;

	if (!scope->export)
		return !rbdma_fence_pending(scope->host, NULL);
	export = rbdma_export_find(scope->export);
	return !export || !rbdma_fence_pending(scope->host, export);
}

/* Waits until @host's fence is stored at @export, or at all if that is NULL. */
int rbdma_nl_fence_wait(struct genl_info *info, const char *host,
			const char *export)
{
	const struct rbdma_fence_scope scope = { host, export };

	return rbdma_nl_wait(info, rbdma_nl_fence_done, &scope);
}
