// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel holds keys and writer records in memory, so I/O goes on without
 * their files until the next restart or change of writer.
 */
#include <libgen.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/config/keys.h"
#include "lib/config/state.h"
#include "rbdma/cmd/status.h"

/* Storing a record takes milliseconds, so one that is still pending is stuck. */
#define PENDING_WAIT_MS 2000
#define POLL_MS 100

/* It writes nothing, so that anybody may run it and a stalled pool cannot hang it. */
int state_dir_check(void)
{
	char *path __autofree = format("%s/records", state_dir);
	const char *dir = path;
	struct statvfs fs;

	/* rbdmad makes the directories when it first needs them. */
	while (!file_exists(dir) && strlen(dir) > 1)
		dir = dirname(path);
	if (statvfs(dir, &fs))
		return errno == EACCES ? 0 : fail_errno("cannot use %s", dir);
	if (fs.f_flag & ST_RDONLY)
		return fail(EROFS, "%s is on a read-only filesystem",
			    state_dir);
	if ((fs.f_blocks && !fs.f_bavail) || (fs.f_files && !fs.f_favail))
		return fail(ENOSPC, "%s is full", state_dir);
	if (!geteuid() && access(dir, W_OK))
		return fail_errno("cannot write to %s", dir);
	return 0;
}

static uint64_t pending_epoch(const struct attrs *export)
{
	struct attrs record;

	get_nest(export, RBDMA_A_PENDING_RECORD, 0, &record);
	return get_u64(&record, RBDMA_A_EPOCH);
}

/* Returns an export that has the same record pending in both, or NULL. */
static const char *still_pending(const struct replies *before,
				 const struct replies *now)
{
	for (size_t i = 0; i < before->count; i++) {
		const char *name = get_string(&before->item[i], RBDMA_A_EXPORT);
		uint64_t epoch = pending_epoch(&before->item[i]);

		if (epoch && epoch == pending_epoch(replies_find(
					      now, RBDMA_A_EXPORT, name)))
			return name;
	}
	return NULL;
}

/* For every cause that state_dir_check() cannot see, such as a failing disk. */
static void check_pending(struct json_object *status,
			  const struct replies *exports)
{
	const char *name = still_pending(exports, exports);
	int64_t deadline = now_ms() + PENDING_WAIT_MS;
	DECLARE_REPLIES(now);
	DECLARE_NETLINK(nl);

	if (name && state_recent_error()) {
		status_problem(status, "%s", error_text());
		return;
	}
	if (!name || netlink_open(&nl, RBDMA_SERVER_GENL_NAME))
		return;
	while (name && now_ms() < deadline) {
		if (sleep_ms(POLL_MS) ||
		    netlink_dump(&nl, RBDMA_SERVER_CMD_EXPORT_GET, &now))
			return;
		name = still_pending(exports, &now);
	}
	if (name)
		status_problem(
			status,
			"export %s cannot change its writer: rbdmad has yet to store the record in %s; see its log",
			name, state_dir);
}

/* Only root may read a secret. Others still learn that one is missing. */
static bool is_unusable(int err)
{
	return err && (err != -EACCES || !geteuid());
}

void status_check_server_files(struct json_object *status,
			       const struct server_view *view)
{
	if (view->config.export_count && state_dir_check())
		status_problem(status, "writer records may not be stored: %s",
			       error_text());
	if (has(view->module.item, RBDMA_A_DAEMON))
		check_pending(status, &view->exports);
	for (size_t i = 0; i < view->config.host_count; i++) {
		const char *name = view->config.host[i].name;
		struct key key;

		if (is_unusable(host_key_load(name, KEY_PRESENT, &key)))
			status_problem(
				status,
				"host %s cannot connect after this server restarts: %s; restore the file, or run 'rbdma host rekey %s --force'",
				name, error_text(), name);
	}
}

void status_check_host_files(struct json_object *status,
			     const struct host_view *view)
{
	for (size_t i = 0; i < view->config.server_count; i++) {
		const char *name = view->config.server[i].name;
		struct token token;

		if (is_unusable(server_token_load(name, &token)))
			status_problem(
				status,
				"server %s cannot be reached after this host restarts: %s; run 'rbdma server set %s --token-file FILE'",
				name, error_text(), name);
	}
}
