// SPDX-License-Identifier: GPL-2.0
/* Takes everything out of the kernel, for a shutdown or an upgrade. */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/parallel.h"
#include "lib/reconcile/ceph.h"
#include "lib/reconcile/contents.h"
#include "lib/reconcile/host_node.h"
#include "lib/reconcile/host_todo.h"
#include "rbdma/connection.h"
#include "rbdma/restart.h"

#define POLL_MS 50
/* A netlink dump holds a reference to its module for a moment. */
#define REMOVE_TRIES 20

/*
 * Runs a call in a child, since a hung device can block it so that no signal
 * ends it.
 */
static int in_child(int (*run)(const char *arg), const char *arg,
		    uint32_t timeout_ms)
{
	int64_t deadline = now_ms() + timeout_ms;
	pid_t pid = fork();
	int status, err = 0;

	if (pid < 0)
		return fail_errno("cannot start a process");
	if (!pid) {
		close_range(0, ~0U, 0);
		_exit(run(arg));
	}
	while (!err && waitpid(pid, &status, WNOHANG) != pid)
		err = now_ms() < deadline ?
			      sleep_ms(POLL_MS) :
			      fail(EAGAIN,
				   "a device is slow or hung; it goes on");
	if (!err && WEXITSTATUS(status))
		return fail(WEXITSTATUS(status) == EWOULDBLOCK ? EBUSY : EIO,
			    "%s",
			    WEXITSTATUS(status) == EWOULDBLOCK ?
				    "it is in use" :
				    strerror(WEXITSTATUS(status)));
	return err;
}

static int sync_all(const char *arg __always_unused)
{
	sync();
	return 0;
}

static int remove_module(const char *name)
{
	for (int tries = 0; syscall(SYS_delete_module, name, O_NONBLOCK);
	     sleep_ms(POLL_MS))
		if (errno != EWOULDBLOCK || ++tries == REMOVE_TRIES)
			return errno == ENOENT ? 0 : errno;
	return 0;
}

static int unload_module(const char *name, uint32_t timeout_ms)
{
	int err =
		in_child(remove_module, name, timeout_ms ?: CHANGE_TIMEOUT_MS);

	if (err)
		error_prefix("cannot unload %s", name);
	return err;
}

struct unmapping {
	const struct args *args;
	const struct replies *disks;
	atomic_int err;
};

static void unmap_disk(void *arg, size_t i)
{
	struct unmapping *job = arg;
	struct disk_name name = node_disk_name(&job->disks->item[i]);
	uint32_t timeout_ms = job->args->timeout_ms;
	DECLARE_REPLIES(reply);
	DECLARE_NETLINK(nl);
	int err = netlink_open(&nl, RBDMA_GENL_NAME) ?:
			  disk_unmap(&nl, &name, false, timeout_ms, NULL);

	if (err && err != -EINTR && nl.socket && job->args->option[OPT_FORCE]) {
		err = disk_unmap(&nl, &name, true, timeout_ms, &reply);
		if (!err)
			note("%s: unmapped by force; gave up %ju unflushed bytes",
			     disk_name_text(&name).s,
			     (uintmax_t)get_u64(reply.item, RBDMA_A_UNFLUSHED));
	}
	if (err) {
		note("cannot unmap %s: %s", disk_name_text(&name).s,
		     error_text());
		job->err = err;
	}
}

static int check_closed(const struct replies *disks)
{
	for (size_t i = 0; i < disks->count; i++) {
		struct disk_name name = node_disk_name(&disks->item[i]);

		if (!get_u32(&disks->item[i], RBDMA_A_OPENERS))
			continue;
		error_set("%s is open", disk_name_text(&name).s);
		error_hint(
			"Stop or migrate what uses it, or use --force to fail its I/O.");
		return -EBUSY;
	}
	return 0;
}

static int unmap_disks(struct netlink *nl, const struct args *args)
{
	DECLARE_REPLIES(disks);
	struct unmapping job = { args, &disks, 0 };
	int err = netlink_dump(nl, RBDMA_CMD_DISK_GET, &disks) ?:
			  check_closed(&disks);

	if (err == -EBUSY && args->option[OPT_FORCE]) {
		/* A mount that lacks _netdev is still there at shutdown. */
		err = in_child(sync_all, NULL,
			       args->timeout_ms ?: DEFAULT_TIMEOUT_MS);
		err = err == -EINTR ? err : 0;
	}
	if (err)
		return err;
	/* Until it is told to stop, rbdmad may add disks to those listed above. */
	todo_cancel_maps();
	err = netlink_dump(nl, RBDMA_CMD_DISK_GET, &disks) ?:
		      run_parallel(disks.count, unmap_disk, &job);
	if (!err && job.err) {
		error_set("the other disks are unmapped");
		error_hint(
			"Try again, use --force, or map the persistent ones again with 'rbdma apply'.");
	}
	return err ?: job.err;
}

/*
 * A disk that was unmapped by force and is still open keeps the module loaded.
 * So the servers are deleted here, which tells each of them that this host has
 * left.
 */
static int unload_host(const struct args *args)
{
	DECLARE_REPLIES(servers);
	DECLARE_NETLINK(nl);
	int err = netlink_open_if_loaded(&nl, RBDMA_GENL_NAME) ?:
			  unmap_disks(&nl, args);

	if (!err)
		err = netlink_dump(&nl, RBDMA_CMD_SERVER_GET, &servers);
	for (size_t i = 0; !err && i < servers.count; i++)
		err = server_delete(&nl, get_string(&servers.item[i],
						    RBDMA_A_SERVER));
	return err;
}

struct sealing {
	const struct server_config *config;
	const struct replies *exports;
};

static void seal_export(void *arg, size_t i)
{
	const struct sealing *job = arg;
	const struct attrs *live = &job->exports->item[i];
	const struct export_config *export =
		config_export(job->config, get_string(live, RBDMA_A_EXPORT));

	if (export && has(live, RBDMA_A_DEVICE))
		contents_seal(export, live);
}

/* Notes what the devices hold, so that a change is seen at the next start. */
int unload_server(uint32_t timeout_ms)
{
	DECLARE_SERVER_CONFIG(config);
	DECLARE_REPLIES(exports);
	DECLARE_NETLINK(nl);
	int err;

	if (!netlink_open_if_loaded(&nl, RBDMA_SERVER_GENL_NAME))
		netlink_dump(&nl, RBDMA_SERVER_CMD_EXPORT_GET, &exports);
	err = unload_module(RBDMA_SERVER_GENL_NAME, timeout_ms);
	if (err || server_config_load(&config))
		return err;
	err = run_parallel(exports.count, seal_export,
			   &(struct sealing){ &config, &exports });
	/* Nothing writes to them any more, and the next gateway blocklists them. */
	if (!err && ceph_unmap_all())
		note("RBD images stay mapped: %s", error_text());
	return err;
}

static int unload(const struct args *args)
{
	static const char *const modules[] = { RBDMA_SERVER_GENL_NAME,
					       RBDMA_GENL_NAME,
					       RBDMA_CORE_GENL_NAME, NULL };
	bool force = args->option[OPT_FORCE];
	struct failures failures = {};
	int err = unload_host(args);

	if (err && (!force || err == -EINTR))
		return err;
	failures_add(&failures, err);
	for (const char *const *name = modules; *name; name++) {
		err = name == modules ? unload_server(args->timeout_ms) :
					unload_module(*name, args->timeout_ms);
		if (err == -EBUSY && force && name > modules)
			note("%s", error_text());
		else
			failures_add(&failures, err);
		if (err)
			break;
	}
	return failures_end(&failures);
}

const struct command unload_commands[] = {
	{
		.name = "unload",
		.operands = "",
		.summary = "Flush and release all, and unload the modules",
		.details =
			"The config stays, and 'rbdma apply' brings all back with the installed modules.\n"
			"A server's hosts wait meanwhile. A host's disks must be closed; with --force\n"
			"their I/O fails, and writes that cannot be flushed are given up.",
		.options = OPT(FORCE) | OPT(TIMEOUT),
		.run = unload,
	},
	{},
};
