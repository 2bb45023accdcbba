// SPDX-License-Identifier: GPL-2.0
/* The commands that show exports. */
#include "lib/base/rbd.h"
#include "lib/config/record.h"
#include "lib/reconcile/export.h"
#include "lib/volume/dataset.h"
#include "lib/volume/zfs.h"
#include "rbdma/server_edit.h"
#include "rbdma/view.h"

const struct column export_columns[] = {
	{ .title = "EXPORT", .key = "name" },
	{ .title = "STATE", .key = "state" },
	{ .title = "SIZE", .key = "size", .unit = UNIT_BYTES },
	{ .title = "RO", .key = "read_only", .optional = true },
	{ .title = "SHARED", .key = "shared", .optional = true },
	{ .title = "IOPS", .key = "iops", .optional = true },
	{ .title = "BANDWIDTH",
	  .key = "bandwidth",
	  .unit = UNIT_BYTE_RATE,
	  .optional = true },
	{ .title = "WRITER", .key = "writers" },
	{ .title = "SUCCESSOR", .key = "successor", .optional = true },
	{ .title = "RECORD-LOST", .key = "record_lost", .optional = true },
	{ .title = "ALLOW", .key = "allow" },
	{ .title = "DEVICE", .key = "device" },
	{},
};

/* "export show" has the settings between these two lists. */
static const struct column first_fields[] = {
	{ .title = "name", .key = "name" },
	{ .title = "id", .key = "id" },
	{ .title = "state", .key = "state" },
	{ .title = "reason", .key = "reason", .optional = true },
	{ .title = "device", .key = "device" },
	{ .title = "identity", .key = "identity" },
	{ .title = "size", .key = "size", .unit = UNIT_BYTES },
	{ .title = "block size", .key = "block_size" },
	{ .title = "volatile", .key = "volatile" },
};

static const struct column last_fields[] = {
	{ .title = "allow", .key = "allow" },
	{ .title = "attached", .key = "attached" },
	{ .title = "writer", .key = "writers" },
	{ .title = "successor", .key = "successor", .optional = true },
	{ .title = "epoch", .key = "epoch" },
	{ .title = "record pending", .key = "record_pending", .optional = true },
	{ .title = "record lost", .key = "record_lost", .optional = true },
	{},
};

const char *export_state_name(const struct attrs *export)
{
	static const char *const names[] = {
		[RBDMA_EXPORT_READY] = "ready",
		[RBDMA_EXPORT_WAITING] = "waiting",
		[RBDMA_EXPORT_STOPPED] = "stopped",
		[RBDMA_EXPORT_CLOSING] = "closing",
	};
	uint32_t state = get_u32(export, RBDMA_A_EXPORT_STATE);

	if (!export)
		return "unloaded";
	return state <= RBDMA_EXPORT_CLOSING ? names[state] : "unknown";
}

bool export_lacks_writes(const struct attrs *export)
{
	struct record record;

	record_get(export, RBDMA_A_RECORD, &record);
	return record.count && has(export, RBDMA_A_FLUSH_FAILED);
}

/* To open a zvol of a suspended pool, or to ask ZFS about it, may never return. */
static bool is_suspended(const struct export_config *export)
{
	const char *zvol = device_zvol(export->device);

	return zvol && zfs_check_pool(zvol) == -EIO;
}

/* The kernel only knows that it has not been given the device. */
static const char *waiting_reason(const struct server_view *view,
				  const struct export_config *stored)
{
	DECLARE_CONTENTS(contents);
	DECLARE_DEVICE(device);
	int err = export_open_device(stored, &view->exports, &device) ?:
			  export_check_flushes(stored, &device, NULL);

	if (err == -ENOENT)
		device_explain_absence(stored->device);
	if (!err && !contents_load(&contents, &stored->id))
		return "rbdmad has yet to open its backing device; see its log";
	return err == -EACCES ?
		       "its backing device is busy, or not the right one" :
		       error_text();
}

/* An open device can be renamed, and is then not found after a restart. */
static const char *ready_reason(const struct export_config *stored,
				const struct attrs *live)
{
	char *node __autofree = NULL;
	char *path __autofree = NULL;
	dev_t number = get_u32(live, RBDMA_A_DEVICE);
	DECLARE_DEVICE(device);

	if (device_is(number, "loop") ||
	    device_number_at(stored->device) == number)
		return NULL;
	if (is_on_ceph(stored->device)) {
		rbd_explain_absence(stored->device);
		return error_text();
	}
	if (is_suspended(stored))
		return error_text();
	node = device_node(number);
	path = device_open(&device, node) ? format("%s", node) :
					    device_stable_path(&device, node);
	error_set(
		"its device is no longer at %s, and would be missing after a restart; run 'rbdma export set %s --device %s'",
		stored->device, stored->name, path);
	return error_text();
}

static const char *export_reason(const struct server_view *view,
				 const struct export_config *stored,
				 const struct export_config *now,
				 const struct attrs *live)
{
	uint32_t state = get_u32(live, RBDMA_A_EXPORT_STATE);
	struct record record;

	if (!stored || !live)
		return NULL;
	if (is_on_ceph(stored->device) && rbd_check_failures(stored->device))
		return error_text();
	if (state == RBDMA_EXPORT_CLOSING)
		return NULL;
	if (state == RBDMA_EXPORT_READY)
		return ready_reason(now, live);
	if (state == RBDMA_EXPORT_WAITING)
		return is_suspended(now) ? error_text() :
					   waiting_reason(view, now);
	if (stored->stopped && export_lacks_writes(live))
		return "its last flush failed, so its device may lack writes until it starts again";
	if (stored->stopped)
		return NULL;
	record_get(live, RBDMA_A_RECORD, &record);
	if (record.count && stored->shared != has(live, RBDMA_A_SHARED))
		return SHARING_EDITED;
	return "that is not stored; run 'rbdma export stop' or 'rbdma export start'";
}

static void add_access(struct json_object *rows, const char *name,
		       bool read_only)
{
	char *text __autofree = format("%s%s", name, read_only ? ":ro" : "");

	rows_add_string(rows, text);
}

void row_access(struct json_object *row, const char *key,
		const struct access_list *list)
{
	struct json_object *rows = row_set(row, key, rows_new());

	for (size_t i = 0; list && i < list->count; i++)
		add_access(rows, list->entry[i].name, list->entry[i].read_only);
}

static void add_hosts(struct json_object *row,
		      const struct export_config *stored,
		      const struct attrs *live)
{
	struct json_object *hosts = row_set(row, "hosts", rows_new());
	struct json_object *attached = row_set(row, "attached", rows_new());
	struct json_object *lost = row_set(row, "record_lost", rows_new());
	struct attrs entry;

	row_access(row, "allow", stored ? &stored->allow : NULL);
	for (int i = 0; get_nest(live, RBDMA_A_ALLOW, i, &entry); i++) {
		const char *name = get_string(&entry, RBDMA_A_HOST);

		add_access(hosts, name, has(&entry, RBDMA_A_READ_ONLY));
		if (has(&entry, RBDMA_A_ATTACHED))
			rows_add_string(attached, name);
		if (has(&entry, RBDMA_A_RECORD_LOST))
			rows_add_string(lost, name);
	}
}

static void add_record(struct json_object *row, const struct attrs *live)
{
	struct json_object *writers = row_set(row, "writers", rows_new());
	const char *successor = NULL;
	struct record record;

	record_get(live, RBDMA_A_RECORD, &record);
	for (int i = 0; i < record.count; i++) {
		if (record.writer[i].role == RBDMA_ROLE_SUCCESSOR)
			successor = record.writer[i].host;
		else
			rows_add_string(writers, record.writer[i].host);
	}
	row_string(row, "successor", successor);
	row_number(row, "epoch", record.epoch);
	row_bool(row, "record_pending", has(live, RBDMA_A_PENDING_RECORD));
}

static void add_settings(struct json_object *row,
			 const struct export_config *export)
{
	const struct export_setting *setting;

	for_each_export_setting(setting) {
		uint64_t value = export_setting_get(setting, export);

		if (!setting->json)
			continue;
		if (setting->type == SETTING_FLAG)
			row_bool(row, setting->json, value);
		else if (setting->type == SETTING_WORD)
			row_string(row, setting->json,
				   export_setting_text(setting, export).s);
		else if (value)
			row_number(row, setting->json, value);
		else
			row_set(row, setting->json, NULL);
	}
}

static void export_row(struct json_object *row, const struct server_view *view,
		       const char *name)
{
	char *identity __autofree = NULL;
	char *loop __autofree = NULL;
	const struct attrs *live =
		replies_find(&view->exports, RBDMA_A_EXPORT, name);
	const struct export_config *stored = config_export(&view->config, name);
	dev_t number = get_u32(live, RBDMA_A_DEVICE);
	struct export_config export;
	DECLARE_IN_FORCE(now);

	if (live)
		in_force_read(&now, live, &view->config);
	export = live ? now.export : *stored;
	identity = export_identity(&export);
	/* The export follows its loop device to whatever number that has. */
	if (number && starts_with(export.device, "/dev/loop"))
		loop = device_node(number);
	row_string(row, "name", name);
	row_string(row, "id", id_text(&export.id).s);
	row_string(row, "state", export_state_name(live));
	row_string(row, "reason", export_reason(view, stored, &export, live));
	row_string(row, "device", loop ?: export.device);
	row_string(row, "identity", identity);
	row_attr_number(row, "size", live, RBDMA_A_SIZE);
	row_attr_number(row, "block_size", live, RBDMA_A_BLOCK_SIZE);
	add_settings(row, &export);
	row_bool(row, "volatile", has(live, RBDMA_A_VOLATILE));
	add_hosts(row, stored, live);
	add_record(row, live);
}

struct json_object *export_rows(const struct server_view *view)
{
	struct json_object *rows = rows_new();

	for (size_t i = 0; i < view->config.export_count; i++)
		export_row(rows_add(rows), view, view->config.export[i].name);
	for (size_t i = 0; i < view->exports.count; i++) {
		const char *name =
			get_string(&view->exports.item[i], RBDMA_A_EXPORT);

		if (!config_export(&view->config, name))
			export_row(rows_add(rows), view, name);
	}
	return rows;
}

static int export_ls(const struct args *args)
{
	DECLARE_SERVER_VIEW(view);
	int err = server_view_take(&view);
	DECLARE_JSON(rows, export_rows(&view));

	if (!err)
		print_rows(args, rows, export_columns);
	return err;
}

static void print_export(struct json_object *row)
{
	struct column fields[(sizeof(first_fields) + sizeof(last_fields)) /
				     sizeof(struct column) +
			     MAX_EXPORT_SETTINGS];
	struct column *next =
		mempcpy(fields, first_fields, sizeof(first_fields));
	const struct export_setting *setting;

	for_each_export_setting(setting)
		if (setting->json)
			*next++ = (struct column){
				.title = setting->title,
				.key = setting->json,
				.unit = setting->type == SETTING_BYTE_RATE ?
						UNIT_BYTE_RATE :
						UNIT_NONE,
			};
	memcpy(next, last_fields, sizeof(last_fields));
	print_fields(row, fields);
}

static int export_show(const struct args *args)
{
	const char *name = args->operand[0];
	DECLARE_JSON(row, row_new());
	DECLARE_SERVER_VIEW(view);
	int err = server_view_take(&view);

	if (err)
		return err;
	if (!config_export(&view.config, name) &&
	    !replies_find(&view.exports, RBDMA_A_EXPORT, name))
		return no_such_export(name);
	export_row(row, &view, name);
	if (args->option[OPT_JSON])
		print_json(row);
	else
		print_export(row);
	return 0;
}

const struct command export_list_commands[] = {
	{
		.name = "export ls",
		.operands = "",
		.summary = "List the exports",
		.options = OPT(JSON),
		.unprivileged = true,
		.run = export_ls,
	},
	{
		.name = "export show",
		.operands = "NAME",
		.example = "vm100",
		.summary = "Show all about one export",
		.options = OPT(JSON),
		.unprivileged = true,
		.run = export_show,
	},
	{},
};
