// SPDX-License-Identifier: GPL-2.0
/* All that there is, as JSON, and what is wrong with it. */
#include "lib/reconcile/host.h"
#include "lib/reconcile/server.h"
#include "lib/volume/port.h"
#include "rbdma/cmd/status.h"
#include "rbdma/transport.h"

static void __printf(3, 0) add_text(struct json_object *status, const char *key,
				    const char *fmt, va_list ap)
{
	char *text __autofree = vformat(fmt, ap);

	rows_add_string(row_get(status, key), text);
}

void status_problem(struct json_object *status, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	add_text(status, "problems", fmt, ap);
	va_end(ap);
}

void status_notice(struct json_object *status, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	add_text(status, "notices", fmt, ap);
	va_end(ap);
}

static void state_problem(struct json_object *status, const char *kind,
			  const char *name, struct json_object *row)
{
	const char *reason = row_text(row, "reason");

	if (row_in_state(row, "unloaded"))
		status_problem(
			status,
			"%s %s is stored but not loaded; run 'rbdma apply', or see that rbdmad runs, and its log",
			kind, name);
	else
		status_problem(status, "%s %s is %s%s%s", kind, name,
			       row_text(row, "state"), *reason ? ": " : "",
			       reason);
}

/* Every row under @key should be in the state @good or @also, with no reason. */
static void check_states(struct json_object *status, const char *key,
			 const char *kind, const char *good, const char *also)
{
	struct json_object *row;

	for_each_row(row, row_get(status, key))
		if (row_get(row, "reason") ||
		    (!row_in_state(row, good) && !row_in_state(row, also)))
			state_problem(status, kind, row_text(row, "name"), row);
}

/* A path or listener that works keeps its card's last error for a while. */
static void check_endpoint(struct json_object *status, const char *kind,
			   const char *name, struct json_object *row)
{
	if (row_in_state(row, "down") || row_in_state(row, "unloaded"))
		state_problem(status, kind, name, row);
	else if (row_get(row, "reason") && !row_in_state(row, "unused"))
		status_notice(status, "%s %s: %s", kind, name,
			      row_text(row, "reason"));
}

static void check_writers(struct json_object *status,
			  const struct server_view *view,
			  struct json_object *export)
{
	const char *name = row_text(export, "name");
	struct json_object *item;

	for_each_row(item, row_get(export, "record_lost"))
		status_problem(
			status,
			"export %s lost the record of its writer %s; see 'rbdma export grant --help'",
			name, json_object_get_string(item));
	for_each_row(item, row_get(export, "writers")) {
		const char *host = json_object_get_string(item);

		if (!get_u32(replies_find(&view->hosts, RBDMA_A_HOST, host),
			     RBDMA_A_QUEUES))
			status_problem(
				status,
				"export %s is held by %s, which is not connected",
				name, host);
	}
}

/* In one sentence, since a pool with sync=disabled has dozens of them. */
static void note_unsafe_sync(struct json_object *status)
{
	char *names __autofree = NULL;
	struct json_object *row;

	for_each_row(row, row_get(status, "exports"))
		if (row_is(row, "unsafe_sync"))
			append(&names, "%s%s", names ? ", " : "",
			       row_text(row, "name"));
	if (names)
		status_notice(
			status,
			"a power cut may lose flushed writes on the exports with --unsafe-sync: %s",
			names);
}

static void add_problems(struct json_object *status,
			 const struct words *problems)
{
	for (size_t i = 0; i < problems->count; i++)
		status_problem(status, "%s", problems->word[i]);
}

static void add_server_side(struct json_object *status)
{
	struct json_object *exports, *row;
	DECLARE_SERVER_VIEW(view);
	DECLARE_WORDS(problems);
	bool daemon;

	if (server_view_take(&view))
		status_problem(status, "%s", error_text());
	daemon = has(view.module.item, RBDMA_A_DAEMON);
	row_string(status, "server_id",
		   view.config.has_id ? id_text(&view.config.id).s : NULL);
	row_bool(status, "daemon", daemon);
	status_add_role(status, &view);
	row_set(status, "listeners", listener_rows(&view));
	row_set(status, "hosts", host_rows(&view));
	exports = row_set(status, "exports", export_rows(&view));

	if (view.exports.count && !daemon)
		status_problem(
			status,
			"rbdmad is not running, so no writer can change");
	for (size_t i = 0; !daemon && i < view.exports.count; i++)
		if (has(&view.exports.item[i], RBDMA_A_IGNORES_FLUSHES))
			status_problem(
				status,
				"export %s has sync=disabled, so its flushes wait for rbdmad",
				get_string(&view.exports.item[i],
					   RBDMA_A_EXPORT));
	for_each_row(row, row_get(status, "listeners"))
		check_endpoint(status, "listener", row_text(row, "address"),
			       row);
	check_states(status, "hosts", "host", "connected", "disconnected");
	check_states(status, "exports", "export", "ready", "stopped");
	for_each_row(row, exports)
		check_writers(status, &view, row);
	status_add_pools(status, &view.config);
	side_differences(&server_side, &problems);
	volume_port_problems(&problems);
	add_problems(status, &problems);
	status_check_server_files(status, &view);
	note_unsafe_sync(status);
}

static void check_paths(struct json_object *status, struct json_object *server)
{
	struct json_object *path;

	for_each_row(path, row_get(server, "paths")) {
		char *name __autofree = format("%s of %s",
					       row_text(path, "destination"),
					       row_text(server, "name"));

		check_endpoint(status, "path", name, path);
	}
}

static void add_host_side(struct json_object *status)
{
	struct json_object *servers, *row;
	DECLARE_HOST_VIEW(view);
	DECLARE_WORDS(problems);

	if (host_view_take(&view))
		status_problem(status, "%s", error_text());
	servers = row_set(status, "servers", server_rows(&view));
	row_set(status, "disks", disk_rows(&view));

	check_states(status, "servers", "server", "up", "up");
	for_each_row(row, servers)
		if (!row_in_state(row, "unloaded"))
			check_paths(status, row);
	check_states(status, "disks", "disk", "live", "live");
	side_differences(&host_side, &problems);
	add_problems(status, &problems);
	status_check_host_files(status, &view);
}

static void note_tcp_beside_card(struct json_object *status)
{
	DECLARE_WORDS(sentences);

	tcp_beside_card(&sentences, row_get(status, "hosts"),
			row_get(status, "servers"));
	for (size_t i = 0; i < sentences.count; i++)
		status_notice(status, "%s", sentences.word[i]);
}

/* An upgrade leaves the loaded modules alone. */
static void add_module(struct json_object *status, const char *name)
{
	char *version __autofree = file_line("/sys/module/%s/version", name);

	row_string(row_get(status, "modules"), name, version);
	if (version && strverscmp(version, RBDMA_VERSION) < 0)
		status_notice(
			status,
			"the loaded module %s is %s, older than the installed " RBDMA_VERSION
			"; reboot, or see 'rbdma unload --help'",
			name, version);
}

struct json_object *status_take(void)
{
	struct json_object *status = row_new(), *problems;

	row_bool(status, "healthy", true);
	problems = row_set(status, "problems", rows_new());
	row_set(status, "notices", rows_new());
	row_string(status, "version", RBDMA_VERSION);
	row_set(status, "modules", row_new());
	add_module(status, RBDMA_GENL_NAME);
	add_module(status, RBDMA_SERVER_GENL_NAME);
	add_server_side(status);
	add_host_side(status);
	note_tcp_beside_card(status);
	status_check_io(status);
	row_bool(status, "healthy", !rows_at(problems, 0));
	return status;
}
