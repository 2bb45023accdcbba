// SPDX-License-Identifier: GPL-2.0
#include "lib/base/spelling.h"
#include "lib/reconcile/host_node.h"
#include "lib/reconcile/host_todo.h"
#include "rbdma/connection.h"
#include "rbdma/view.h"
#include "rbdma/writeback.h"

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

static void explain(const struct disk_name *name, int err)
{
	if (err == -EBUSY)
		error_hint(
			"Stop what uses it (a VM, a mount, LVM), or use --force to fail its I/O.");
	else if (err == -EAGAIN)
		error_hint(
			"The server is up; 'rbdma status' says what holds the disk up. --force gives up unflushed writes.");
	else if (err == -EHOSTUNREACH)
		error_hint(
			"Try again once the server is back, or use --force to give up unflushed writes.");
	error_prefix("cannot unmap %s", disk_name_text(name).s);
}

static int remove_persistent(const struct args *args,
			     const struct disk_name *name,
			     struct replies *reply)
{
	DECLARE_CHANGE(change, &host_side);

	change.if_loaded = true;
	change.force = args->option[OPT_FORCE];
	change.timeout_ms = args->timeout_ms;
	return change_begin(&change) ?: host_remove_map(&change, name, reply);
}

/* With @drop it also removes the persistent map, which need not have a @disk. */
static int unmap_one(struct netlink *nl, const struct args *args,
		     const struct disk_name *name, const struct attrs *disk,
		     bool drop, struct json_object *rows)
{
	bool force = args->option[OPT_FORCE], lost = false;
	DECLARE_REPLIES(reply);
	int err = force || !disk ? 0 : writeback_check(nl, disk, &lost);

	if (!err)
		err = drop ? remove_persistent(args, name, &reply) :
			     disk_unmap(nl, name, force, args->timeout_ms,
					&reply);
	if (err)
		explain(name, err);
	else if (reply.count)
		report(args, name, reply.item, lost, rows);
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

/* Like "umount -a", this leaves the config alone. */
static int unmap_all(struct netlink *nl, const struct args *args,
		     struct json_object *rows)
{
	struct failures failures = {};
	DECLARE_REPLIES(disks);

	/* This comes first, or rbdmad could add a disk after they were listed. */
	todo_cancel_maps();
	failures_add(&failures, netlink_dump(nl, RBDMA_CMD_DISK_GET, &disks));
	for (size_t i = 0; i < disks.count && failures.err != -EINTR; i++) {
		struct disk_name name = node_disk_name(&disks.item[i]);

		failures_add(&failures, unmap_one(nl, args, &name,
						  &disks.item[i], false, rows));
	}
	return failures_end(&failures);
}

static int unmap_named(struct netlink *nl, const struct args *args,
		       struct json_object *rows)
{
	const struct attrs *disk;
	struct disk_name name;
	bool stored;
	DECLARE_HOST_CONFIG(todo);
	DECLARE_HOST_VIEW(view);
	int err = host_view_take(&view);

	/* A mistake in the config must not keep a VM's disk mapped. */
	if (err == -EBADMSG)
		note("%s; persistent maps stay in it", error_text());
	else if (err)
		return err;
	err = node_resolve(args->operand[0], &view.disks, &name);
	if (err == -ENXIO)
		note("%s was not mapped", args->operand[0]);
	if (err)
		return err == -ENXIO ? 0 : err;
	disk = replies_find_disk(&view.disks, &name);
	/* A map that waits may have been deleted by hand, and rbdmad still tries it. */
	stored = config_map(&view.config, &name) ||
		 (!disk && !todo_load(&todo) && config_map(&todo, &name));
	if (!disk && !stored) {
		note_not_mapped(&view, disk_name_text(&name).s);
		return 0;
	}
	err = unmap_one(nl, args, &name, disk, stored, rows);
	if (!err || !disk || !stored || !args->option[OPT_FORCE] ||
	    interrupted())
		return err;
	/* --force is the way out of a hang, even with a root filesystem that is full. */
	note("%s; it is unmapped by force, and stays in the config",
	     error_text());
	return unmap_one(nl, args, &name, disk, false, rows) ?: DEGRADED;
}

static int check_none_lost(struct json_object *rows)
{
	struct json_object *row;

	for_each_row(row, rows)
		if (row_is(row, "lost_writes"))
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
	DECLARE_NETLINK(nl);
	int result = netlink_open_if_loaded(&nl, RBDMA_GENL_NAME);

	if (result)
		return result;
	if (args->option[OPT_ALL])
		result = unmap_all(&nl, args, rows);
	else
		result = unmap_named(&nl, args, rows);
	for (size_t i = 0; result >= 0 && (row = rows_at(rows, i)); i++)
		if (!disk_name_parse(row_text(row, "name"), &name))
			node_wait_gone(&name);
	if (args->option[OPT_JSON] && (result >= 0 || args->option[OPT_ALL]))
		print_json(rows);
	return result ?: check_none_lost(rows);
}

const struct command unmap_commands[] = {
	{
		.name = "unmap",
		.operands = "DISK",
		.example = "nas/vm100",
		.summary = "Flush and remove a disk, also a persistent one",
		.details =
			"DISK is SERVER/EXPORT, a device node or a link to one. With --force it goes even\n"
			"if it is open or its server is away: I/O fails, and unflushed writes may be lost.\n"
			"--all leaves the persistent maps stored, and 'rbdma apply' makes them again.",
		.options = OPT(ALL) | OPT(FORCE) | OPT(TIMEOUT) | OPT(JSON),
		.run = unmap,
	},
	{},
};
