// SPDX-License-Identifier: GPL-2.0
#include "lib/base/spelling.h"
#include "rbdma/connection.h"
#include "rbdma/node.h"
#include "rbdma/view.h"

#define EXPLAIN_TIMEOUT_MS 2000
/* A host that works is heard more often than this. */
#define SILENT_SECONDS 3

static struct text own_host_name(struct netlink *nl, const char *server)
{
	DECLARE_REPLIES(servers);
	struct text text;

	netlink_dump(nl, RBDMA_CMD_SERVER_GET, &servers);
	snprintf(text.s, sizeof(text.s), "%s",
		 get_string(replies_find(&servers, RBDMA_A_SERVER, server),
			    RBDMA_A_HOST));
	return text;
}

/* Returns false if no other host writes to it. The error stays as it was. */
static bool find_writer(struct netlink *nl, const struct disk_name *name,
			struct text *host, unsigned int *silent_seconds)
{
	struct text self;
	struct attrs writer;
	struct error cause;
	DECLARE_REPLIES(exports);

	error_save(&cause);
	self = own_host_name(nl, name->server);
	server_discover(nl, name->server, EXPLAIN_TIMEOUT_MS, &exports);
	error_restore(&cause);
	if (!get_nest(replies_find(&exports, RBDMA_A_EXPORT, name->export),
		      RBDMA_A_WRITER, 0, &writer))
		return false;
	snprintf(host->s, sizeof(host->s), "%s",
		 get_string(&writer, RBDMA_A_HOST));
	*silent_seconds = get_u32(&writer, RBDMA_A_SILENT_MS) / 1000;
	return !streq(host->s, self.s);
}

/* Returns false, with the error as it was, if no other host writes to it. */
static bool explain_writer(struct netlink *nl, const struct args *args,
			   const struct disk_name *name)
{
	unsigned int silent;
	struct error cause;
	struct text host;

	if (!find_writer(nl, name, &host, &silent))
		return false;
	error_save(&cause);
	error_set("%s/%s is being written by %s (last heard %u s ago)",
		  name->server, name->export, host.s, silent);
	if (args->option[OPT_HANDOVER]) {
		error_set("%s: %s", error_text(), cause.text);
		error_hint("See 'rbdma export show %s' on %s.", name->export,
			   name->server);
	} else if (silent >= SILENT_SECONDS) {
		error_hint("If that host is dead, use --failover.");
	} else {
		error_hint(
			"Unmap it there, or use --handover to migrate the VM.");
	}
	return true;
}

static bool has_working_path(struct netlink *nl, const char *server)
{
	DECLARE_REPLIES(servers);
	struct error cause;
	struct attrs path;

	error_save(&cause);
	netlink_dump(nl, RBDMA_CMD_SERVER_GET, &servers);
	error_restore(&cause);
	for (int i = 0; get_nest(replies_find(&servers, RBDMA_A_SERVER, server),
				 RBDMA_A_PATH, i, &path);
	     i++)
		if (has(&path, RBDMA_A_UP))
			return true;
	return false;
}

static void explain_wait(struct netlink *nl, const struct disk_name *name)
{
	const char *server = name->server, *export = name->export;
	unsigned int silent;
	struct text host;

	/* The only wait that a server imposes on a path is for that lease. */
	if (!has_working_path(nl, server))
		error_hint(
			"Nothing needs fixing: this host connects once its last boot has been silent for the lease, 30 s by default. Try again then.");
	else if (find_writer(nl, name, &host, &silent) &&
		 silent >= SILENT_SECONDS)
		error_hint(
			"Its writer %s was last heard %u s ago. Give a longer --timeout, or if that host is dead, run 'rbdma fence %s %s' on %s.",
			host.s, silent, host.s, export, server);
	else
		error_hint(
			"See 'rbdma export show %s' on %s, or give a longer --timeout.",
			export, server);
}

static void explain_missing(struct netlink *nl, const char *server,
			    const char *export)
{
	char *guess __autofree = NULL;
	struct text self = own_host_name(nl, server);
	const char *meant;
	DECLARE_REPLIES(exports);
	DECLARE_WORDS(names);

	server_discover(nl, server, EXPLAIN_TIMEOUT_MS, &exports);
	add_names(&names, &exports, RBDMA_A_EXPORT);
	meant = spelling_closest(export, &names);
	if (meant && !streq(meant, export))
		guess = format("Did you mean %s/%s? If not, on", server, meant);
	error_set("%s has no export %s, or %s is not on its list", server,
		  export, self.s);
	error_hint(
		"%s %s, run 'rbdma export add %s DEVICE --allow %s' or 'rbdma export set %s --allow-add %s'.",
		guess ?: "On", server, export, self.s, export, self.s);
}

static void explain(struct netlink *nl, const struct args *args,
		    const struct disk_name *name, bool mapped, int err)
{
	const char *server = name->server, *export = name->export;

	if (err == -ENOENT) {
		explain_missing(nl, server, export);
		return;
	}
	if (err == -EBUSY && !mapped && explain_writer(nl, args, name))
		return;
	if (err == -EEXIST || (err == -EBUSY && mapped))
		error_hint("Close and unmap the disk first.");
	else if (err == -EROFS)
		error_hint(
			"Map it with --ro, or see 'rbdma export show %s' on %s.",
			export, server);
	else if (err == -EAGAIN)
		explain_wait(nl, name);
	else
		connection_explain(nl, server, err);
	error_prefix("cannot map %s/%s", server, export);
}

static int persist(const struct map *map)
{
	DECLARE_HOST_EDIT(edit);
	int err = host_edit_begin(&edit);

	if (err)
		return err;
	if (!config_server(&edit.config, map->name.server))
		return no_such_server(map->name.server);
	if (!config_map(&edit.config, &map->name) &&
	    room_check(edit.config.map_count, MAX_MAPS, "persistent maps"))
		return -ERANGE;
	map_write(&edit.ini, map);
	return host_edit_stage(&edit) ?: file_commit(&edit.file);
}

static void undo_map(struct netlink *nl, const struct disk_name *name)
{
	struct error cause;

	error_save(&cause);
	if (disk_unmap(nl, name, false, 0, NULL))
		note("%s/%s stays mapped: %s", name->server, name->export,
		     error_text());
	error_restore(&cause);
}

static void print_disk(const struct args *args, const struct attrs *disk)
{
	struct disk_name name = node_disk_name(disk);
	DECLARE_JSON(row, row_new());
	DECLARE_HOST_CONFIG(config);

	if (!args->option[OPT_JSON]) {
		puts(node_path(disk).s);
		return;
	}
	host_config_load(&config);
	disk_row(row, disk, config_map(&config, &name));
	print_json(row);
}

static bool is_successor(const struct attrs *disk)
{
	return get_u32(disk, RBDMA_A_ROLE) == RBDMA_ROLE_SUCCESSOR &&
	       get_u32(disk, RBDMA_A_DISK_STATE) != RBDMA_DISK_FAILED;
}

static int map_export(const struct args *args)
{
	struct map map = {
		.read_only = args->option[OPT_RO],
		.host_use = args->option[OPT_HOST_USE],
	};
	const struct attrs *before;
	struct nl_msg *msg;
	DECLARE_REPLIES(disks);
	DECLARE_REPLIES(reply);
	DECLARE_NETLINK(nl);
	int err = disk_name_parse(args->operand[0], &map.name) ?:
			  args_number(args, OPT_FAIL_AFTER, MAX_SECONDS,
				      &map.fail_after);

	if (!err)
		err = connection_open(&nl, map.name.server) ?:
			      netlink_dump(&nl, RBDMA_CMD_DISK_GET, &disks);
	if (err)
		return err;
	before = replies_find_disk(&disks, &map.name);
	msg = map_message(&nl, &map);
	if (args->option[OPT_FAIL_AFTER] && !map.fail_after)
		put_u32(msg, RBDMA_A_FAIL_AFTER, 0);
	put_flag(msg, RBDMA_A_HANDOVER, args->option[OPT_HANDOVER]);
	put_flag(msg, RBDMA_A_FAILOVER, args->option[OPT_FAILOVER]);
	if (args->option[OPT_PERSIST])
		put_u32(msg, RBDMA_A_PERSISTENT, 1);
	put_timeout(msg, args->timeout_ms);
	err = netlink_call(&nl, msg, &reply);
	/* The ack was lost, so the map may have been made. */
	if (err == -ENOBUFS && !before)
		undo_map(&nl, &map.name);
	if (err) {
		explain(&nl, args, &map.name, before && !is_successor(before),
			err);
		return err;
	}
	map.fail_after = get_u32(reply.item, RBDMA_A_FAIL_AFTER);
	err = args->option[OPT_PERSIST] ? persist(&map) : 0;
	if (err) {
		if (!before)
			undo_map(&nl, &map.name);
		return err;
	}
	node_wait(reply.item);
	print_disk(args, reply.item);
	return 0;
}

const struct command map_commands[] = {
	{
		.name = "map",
		.operands = "SERVER/EXPORT",
		.summary = "Make an export a local disk, and print its path",
		.details =
			"--handover is for a migration: the first write fences the present writer, even a live one.",
		.options = OPT(RO) | OPT(HANDOVER) | OPT(FAILOVER) |
			   OPT(PERSIST) | OPT(HOST_USE) | OPT(FAIL_AFTER) |
			   OPT(TIMEOUT) | OPT(JSON),
		.run = map_export,
	},
	{},
};
