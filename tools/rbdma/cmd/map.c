// SPDX-License-Identifier: GPL-2.0
#include "lib/base/spelling.h"
#include "lib/reconcile/host_node.h"
#include "lib/reconcile/host_trial.h"
#include "rbdma/connection.h"
#include "rbdma/view.h"

#define EXPLAIN_TIMEOUT_MS 2000
/* A server hears from a host that is alive more often than this. */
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

/*
 * Returns false unless another host writes to the export. It keeps the pending
 * error.
 */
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

/*
 * Names the other host that writes to the export, or returns false if there is
 * none.
 */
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

	error_save(&cause);
	netlink_dump(nl, RBDMA_CMD_SERVER_GET, &servers);
	error_restore(&cause);
	return server_is_up(replies_find(&servers, RBDMA_A_SERVER, server));
}

static void explain_wait(struct netlink *nl, const struct disk_name *name)
{
	const char *server = name->server, *export = name->export;
	unsigned int silent;
	struct text host;

	/*
	 * A server holds a path back only while the lease of this host's last
	 * boot runs.
	 */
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
	char *prefix __autofree = format("%s/", server);
	char *guess __autofree = NULL;
	char *meant __autofree = NULL;
	struct text self = own_host_name(nl, server);
	DECLARE_REPLIES(exports);
	DECLARE_WORDS(names);

	server_discover(nl, server, EXPLAIN_TIMEOUT_MS, &exports);
	add_names(&names, &exports, RBDMA_A_EXPORT);
	meant = spelling_nearest(export, &names, prefix);
	if (meant && !words_have(&names, export))
		guess = format("Did you mean %s? If not, on", meant);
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

static void undo_map(struct netlink *nl, const struct disk_name *name)
{
	struct error cause;

	error_save(&cause);
	if (disk_unmap(nl, name, false, 0, NULL))
		note("%s/%s stays mapped: %s", name->server, name->export,
		     error_text());
	error_restore(&cause);
}

static bool is_successor(const struct attrs *disk)
{
	return get_u32(disk, RBDMA_A_ROLE) == RBDMA_ROLE_SUCCESSOR &&
	       get_u32(disk, RBDMA_A_DISK_STATE) != RBDMA_DISK_FAILED;
}

/* One run of the command. */
struct mapping {
	const struct args *args;
	struct netlink *nl;
	struct map map;
	const struct attrs *before; /* the disk that it found, or NULL */
	struct replies *reply;
};

/* The request carries the disk's settings only if @set is true. */
static int send_map(const struct mapping *job, bool set, bool persistent)
{
	const struct args *args = job->args;
	struct nl_msg *msg = map_message(job->nl, &job->map);
	int err;

	if (set && (persistent || args->option[OPT_FAIL_AFTER]))
		put_u32(msg, RBDMA_A_FAIL_AFTER, job->map.fail_after);
	if (set && persistent)
		put_u32(msg, RBDMA_A_PERSISTENT, 1);
	put_flag(msg, RBDMA_A_HANDOVER, args->option[OPT_HANDOVER]);
	put_flag(msg, RBDMA_A_FAILOVER, args->option[OPT_FAILOVER]);
	put_timeout(msg, args->timeout_ms);
	err = netlink_call(job->nl, msg, job->reply);
	/* The ack was lost, so the map may have been made. */
	if (err == -ENOBUFS && !job->before)
		undo_map(job->nl, &job->map.name);
	if (err)
		explain(job->nl, args, &job->map.name,
			job->before && !is_successor(job->before), err);
	return err;
}

static int begin_storing(struct change *change, const struct map *map)
{
	DECLARE_HOST_CONFIG(config);
	int err = host_begin(change, &config);

	if (!err && !config_server(&config, map->name.server))
		return no_such_server(map->name.server);
	if (!err && !config_map(&config, &map->name))
		err = room_check(config.map_count, MAX_MAPS, "persistent maps");
	return err;
}

/*
 * The map itself is the trial, and runs without the lock, since it may wait for a
 * lease. A disk that was there before gets its new settings once they are stored.
 */
static int map_and_store(const struct mapping *job)
{
	struct scope guard __cleanup(scope_free) = {};
	const struct map *map = &job->map;
	DECLARE_CHANGE(change, &host_side);
	int err = begin_storing(&change, map) ?:
			  map_trial_guard(&guard, &change, map);

	change_end(&change);
	/* A disk that this command has not made is not its to take out. */
	if (job->before)
		scope_remove_file(&guard);
	if (!err)
		err = send_map(job, !job->before, true);
	if (!err) {
		err = begin_storing(&change, map) ?:
						    host_store_map(&change, map);
		change_end(&change);
		if (err && !job->before)
			undo_map(job->nl, &map->name);
	}
	scope_remove_file(&guard);
	return err;
}

/*
 * A disk that host.conf describes is persistent, with or without --persist. So it
 * gets the stored settings, and a change to them is stored.
 */
static int make_map(struct mapping *job, const struct map *stored)
{
	const struct args *args = job->args;

	if (stored &&
	    (args->option[OPT_HANDOVER] || !map_fits(stored, &job->map)))
		stored = NULL;
	if (!args->option[OPT_FAIL_AFTER])
		job->map.fail_after =
			stored ? stored->fail_after :
				 get_u32(job->before, RBDMA_A_FAIL_AFTER);
	if (stored ? stored->fail_after != job->map.fail_after :
		     !!args->option[OPT_PERSIST])
		return map_and_store(job);
	return send_map(job, true, stored);
}

/* The reply to the map is older than settings that were stored after it. */
static void print_disk(const struct mapping *job)
{
	DECLARE_JSON(row, row_new());
	DECLARE_HOST_VIEW(view);

	if (!job->args->option[OPT_JSON]) {
		puts(node_path(job->reply->item).s);
		return;
	}
	host_view_take(&view);
	disk_row(row,
		 replies_find_disk(&view.disks, &job->map.name) ?:
			 job->reply->item,
		 config_map(&view.config, &job->map.name));
	print_json(row);
}

static int map_export(const struct args *args)
{
	DECLARE_HOST_CONFIG(config);
	DECLARE_REPLIES(disks);
	DECLARE_REPLIES(reply);
	DECLARE_NETLINK(nl);
	struct mapping job = {
		.args = args,
		.nl = &nl,
		.map.read_only = args->option[OPT_RO],
		.map.host_use = args->option[OPT_HOST_USE],
		.reply = &reply,
	};
	int err = disk_name_parse(args->operand[0], &job.map.name) ?:
			  args_number(args, OPT_FAIL_AFTER, MAX_SECONDS,
				      &job.map.fail_after);

	if (!err)
		err = connection_open(&nl, job.map.name.server) ?:
			      netlink_dump(&nl, RBDMA_CMD_DISK_GET, &disks);
	if (err)
		return err;
	job.before = replies_find_disk(&disks, &job.map.name);
	/* A mistake in the config must not keep a VM from starting. */
	host_config_load(&config);
	err = make_map(&job, config_map(&config, &job.map.name));
	if (err)
		return err;
	node_wait(reply.item);
	print_disk(&job);
	return 0;
}

const struct command map_commands[] = {
	{
		.name = "map",
		.operands = "SERVER/EXPORT",
		.example = "nas/vm100 --persist",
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
