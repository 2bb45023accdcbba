// SPDX-License-Identifier: GPL-2.0
#include "lib/base/spelling.h"
#include "rbdma/connection.h"
#include "rbdma/node.h"
#include "rbdma/view.h"
#include "rbdma/writeback.h"

/* udev opens a disk for a moment after it appears, and after each write. */
#define BUSY_RETRY_MS 1500
#define BUSY_POLL_MS 100

int disk_unmap(struct netlink *nl, const struct disk_name *name, bool force,
	       uint32_t timeout_ms, struct replies *reply)
{
	int64_t deadline = now_ms() + BUSY_RETRY_MS;
	int err;

	for (;;) {
		struct nl_msg *msg = disk_message(nl, RBDMA_CMD_UNMAP, name);

		put_flag(msg, RBDMA_A_FORCE, force);
		put_timeout(msg, timeout_ms);
		err = netlink_call(nl, msg, reply);
		if (err != -EBUSY || now_ms() >= deadline)
			return err;
		err = sleep_ms(BUSY_POLL_MS);
		if (err)
			return err;
	}
}

static int drop_persistent(const struct disk_name *name)
{
	DECLARE_HOST_EDIT(edit);
	int err = host_edit_begin(&edit);

	if (err)
		return err;
	map_erase(&edit.ini, name);
	return host_edit_stage(&edit) ?: file_commit(&edit.file);
}

static void report(const struct args *args, const struct disk_name *name,
		   const struct attrs *reply, bool lost,
		   struct json_object *rows)
{
	char *text __autofree = format("%s/%s", name->server, name->export);
	uint64_t unflushed = get_u64(reply, RBDMA_A_UNFLUSHED);
	struct json_object *row = rows_add(rows);

	row_string(row, "name", text);
	row_number(row, "unflushed_bytes", unflushed);
	row_bool(row, "lost_writes", lost);
	row_bool(row, "released", !has(reply, RBDMA_A_REASON));
	row_string(row, "reason", get_string(reply, RBDMA_A_REASON));
	if (args->option[OPT_JSON])
		return;
	if (unflushed || args->option[OPT_FORCE])
		printf("%s: gave up %ju unflushed bytes\n", text,
		       (uintmax_t)unflushed);
	if (has(reply, RBDMA_A_REASON))
		note("%s is unmapped, but the server has yet to release it: %s",
		     text, row_text(row, "reason"));
}

static int unmap_live(struct netlink *nl, const struct args *args,
		      const struct attrs *disk, struct json_object *rows)
{
	struct disk_name name = node_disk_name(disk);
	bool force = args->option[OPT_FORCE], lost = false;
	DECLARE_REPLIES(reply);
	int err = force ? 0 : writeback_check(nl, disk, &lost);

	if (!err)
		err = disk_unmap(nl, &name, force, args->timeout_ms, &reply);
	if (!err) {
		report(args, &name, reply.item, lost, rows);
		return 0;
	}
	if (err == -EBUSY)
		error_hint(
			"Stop what uses it (a VM, a mount, LVM), or use --force to fail its I/O.");
	else if (err == -EAGAIN)
		error_hint(
			"The server is up; 'rbdma status' says what holds the disk up. --force gives up unflushed writes.");
	else if (err != -EINTR)
		error_hint(
			"Try again once the server is back, or use --force to give up unflushed writes.");
	error_prefix("cannot unmap %s/%s", name.server, name.export);
	return err;
}

static void note_not_mapped(const struct host_view *view, const char *name)
{
	const char *meant;
	DECLARE_WORDS(mapped);

	for (size_t i = 0; i < view->disks.count; i++) {
		struct disk_name other = node_disk_name(&view->disks.item[i]);

		words_add(&mapped, disk_name_text(&other).s);
	}
	meant = spelling_closest(name, &mapped);
	if (meant)
		note("%s was not mapped; %s is, and stays so", name, meant);
	else
		note("%s was not mapped", name);
}

static int unmap_one(struct netlink *nl, const struct args *args,
		     const struct host_view *view, const struct disk_name *name,
		     struct json_object *rows)
{
	const struct attrs *disk = replies_find_disk(&view->disks, name);
	bool persistent = config_map(&view->config, name);
	DECLARE_REPLIES(disks);
	int err = 0;

	if (disk)
		err = unmap_live(nl, args, disk, rows);
	else if (!persistent)
		note_not_mapped(view, disk_name_text(name).s);
	if (err || !persistent)
		return err;
	/* Until it left the config, rbdmad may have been mapping it. */
	err = drop_persistent(name) ?:
		      netlink_dump(nl, RBDMA_CMD_DISK_GET, &disks);
	disk = replies_find_disk(&disks, name);
	return err || !disk ? err : unmap_live(nl, args, disk, rows);
}

static bool is_absent(const struct host_view *view,
		      const struct disk_name *name)
{
	return config_map(&view->config, name) &&
	       !replies_find_disk(&view->disks, name);
}

/* In one edit, since there may be thousands. */
static int drop_absent(const struct host_view *view)
{
	DECLARE_HOST_EDIT(edit);
	bool any = false;

	for (size_t i = 0; i < view->config.map_count; i++) {
		const struct disk_name *name = &view->config.map[i].name;
		int err;

		if (replies_find_disk(&view->disks, name))
			continue;
		err = any ? 0 : host_edit_begin(&edit);
		if (err)
			return err;
		any = true;
		map_erase(&edit.ini, name);
	}
	return any ? host_edit_stage(&edit) ?: file_commit(&edit.file) : 0;
}

static int unmap_all(struct netlink *nl, const struct args *args,
		     const struct host_view *view, struct json_object *rows)
{
	struct failures failures = {};
	DECLARE_REPLIES(late);

	for (size_t i = 0; i < view->disks.count && failures.err != -EINTR;
	     i++) {
		struct disk_name name = node_disk_name(&view->disks.item[i]);

		failures_add(&failures, unmap_one(nl, args, view, &name, rows));
	}
	/* Until they left the config, rbdmad may have been mapping them. */
	if (failures.err != -EINTR)
		failures_add(&failures,
			     drop_absent(view) ?:
				     netlink_dump(nl, RBDMA_CMD_DISK_GET,
						  &late));
	for (size_t i = 0; i < late.count && failures.err != -EINTR; i++) {
		struct disk_name name = node_disk_name(&late.item[i]);

		if (is_absent(view, &name))
			failures_add(&failures,
				     unmap_live(nl, args, &late.item[i], rows));
	}
	return failures_end(&failures);
}

static int unmap_named(struct netlink *nl, const struct args *args,
		       const struct host_view *view, struct json_object *rows)
{
	struct disk_name name;
	int err = node_resolve(args->operand[0], &view->disks, &name);

	if (err == -ENXIO) {
		note("%s was not mapped", args->operand[0]);
		return 0;
	}
	return err ?: unmap_one(nl, args, view, &name, rows);
}

static int check_none_lost(struct json_object *rows)
{
	struct json_object *row;

	for_each_row(row, rows)
		if (json_object_get_boolean(row_get(row, "lost_writes")))
			return fail(
				EIO,
				"%s is unmapped, but a copy onto it is incomplete",
				row_text(row, "name"));
	return 0;
}

static int unmap(const struct args *args)
{
	struct json_object *row;
	DECLARE_JSON(rows, rows_new());
	struct disk_name name;
	DECLARE_HOST_VIEW(view);
	DECLARE_NETLINK(nl);
	int err = host_view_take(&view);

	/* A mistake in the config must not keep a VM's disk mapped. */
	if (err == -EBADMSG) {
		note("%s; persistent maps stay in it", error_text());
		err = 0;
	}
	if (!err)
		err = netlink_open_if_loaded(&nl, RBDMA_GENL_NAME);
	if (err)
		return err;
	if (args->option[OPT_ALL])
		err = unmap_all(&nl, args, &view, rows);
	else
		err = unmap_named(&nl, args, &view, rows);
	for (size_t i = 0; !err && (row = rows_at(rows, i)); i++)
		if (!disk_name_parse(row_text(row, "name"), &name))
			node_wait_gone(&name);
	if (args->option[OPT_JSON] && (!err || args->option[OPT_ALL]))
		print_json(rows);
	return err ?: check_none_lost(rows);
}

const struct command unmap_commands[] = {
	{
		.name = "unmap",
		.operands = "DISK",
		.summary = "Flush and remove a disk, also a persistent one",
		.details =
			"DISK is SERVER/EXPORT, a device node or a link to one. With --force it goes even\n"
			"if it is open or its server is away: I/O fails, and unflushed writes may be lost.",
		.options = OPT(ALL) | OPT(FORCE) | OPT(TIMEOUT) | OPT(JSON),
		.run = unmap,
	},
	{},
};
