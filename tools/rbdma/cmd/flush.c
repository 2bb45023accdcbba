// SPDX-License-Identifier: GPL-2.0
/* Makes a host's writes durable, which may mean waiting for a server. */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/reconcile/host_node.h"
#include "rbdma/command.h"

#define POLL_MS 250

/* A disk that had unflushed writes when the command began. */
struct flush {
	struct disk_name name;
	pid_t child; /* that is in fsync(), or 0 */
	bool announced;
	int last_error; /* of an fsync(), so that it is reported only once */
	bool done;
};

/* Writes that wait for the server would be lost by a shutdown too. */
static bool has_writes(const struct attrs *disk)
{
	char *counts __autofree = file_line("/sys/block/rbdma%u/inflight",
					    get_u32(disk, RBDMA_A_INDEX));
	DECLARE_WORDS(reads_writes);

	words_split(&reads_writes, counts, " ");
	return get_u64(disk, RBDMA_A_UNFLUSHED) ||
	       (reads_writes.count == 2 && !streq(reads_writes.word[1], "0"));
}

static bool has_failed(const struct attrs *disk)
{
	return get_u32(disk, RBDMA_A_DISK_STATE) == RBDMA_DISK_FAILED;
}

/*
 * This runs in a child, since no signal ends an fsync() that waits for the
 * server.
 */
static int start_fsync(struct flush *flush, const struct attrs *disk)
{
	pid_t pid = fork();
	int fd;

	if (pid < 0)
		return fail_errno("cannot start a process");
	if (!pid) {
		close_range(0, ~0U, 0);
		fd = open(node_path(disk).s, O_RDONLY);
		_exit(fd < 0 || fsync(fd) ? errno : 0);
	}
	flush->child = pid;
	return 0;
}

/* The kernel reports a failed writeback only once, so this has to show it. */
static void reap(struct flush *flush)
{
	int status, error;

	if (!flush->child || waitpid(flush->child, &status, WNOHANG) <= 0)
		return;
	error = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
	if (error && error != flush->last_error)
		note("a flush of %s failed: %s", disk_name_text(&flush->name).s,
		     strerror(error));
	flush->last_error = error;
	flush->child = 0;
	flush->done = !error;
}

/* Sets @flush->done once there is nothing more to wait for. */
static int advance(struct flush *flush, const struct attrs *disk)
{
	if (disk && has_failed(disk)) {
		flush->done = true;
		return fail(EIO, "%s has failed: %s",
			    disk_name_text(&flush->name).s,
			    get_string(disk, RBDMA_A_REASON));
	}
	reap(flush);
	flush->done |= !disk || (!flush->child && !has_writes(disk));
	if (flush->done || flush->child)
		return 0;
	if (get_u32(disk, RBDMA_A_DISK_STATE) == RBDMA_DISK_LIVE)
		return start_fsync(flush, disk);
	if (!flush->announced)
		note("%s has unflushed writes, and waits: %s",
		     disk_name_text(&flush->name).s,
		     get_string(disk, RBDMA_A_REASON));
	flush->announced = true;
	return 0;
}

static int timed_out(const struct flush *flushes, size_t count)
{
	char *list __autofree = NULL;

	for (size_t i = 0; i < count; i++)
		if (!flushes[i].done)
			append(&list, "%s%s", list ? ", " : "",
			       disk_name_text(&flushes[i].name).s);
	error_set("writes are still unflushed on %s", list);
	error_hint("'rbdma status' says why.");
	return -EAGAIN;
}

static int await_all(struct netlink *nl, struct flush *flushes, size_t count,
		     uint32_t timeout_ms)
{
	int64_t deadline = now_ms() + timeout_ms;
	struct failures failures = {};
	bool waiting;
	int err;

	do {
		DECLARE_REPLIES(disks);

		waiting = false;
		err = netlink_dump(nl, RBDMA_CMD_DISK_GET, &disks);
		for (struct flush *f = flushes; !err && f < flushes + count;
		     f++) {
			if (!f->done)
				failures_add(
					&failures,
					advance(f, replies_find_disk(
							   &disks, &f->name)));
			waiting |= !f->done;
		}
		if (waiting && timeout_ms && now_ms() >= deadline)
			err = timed_out(flushes, count);
		else if (waiting)
			err = interrupted() ? fail(EINTR, "interrupted") :
					      sleep_ms(POLL_MS);
	} while (waiting && !err);
	failures_add(&failures, err);
	return failures_end(&failures);
}

static int flush_all(const struct args *args)
{
	struct flush *flushes __autofree = NULL;
	size_t count = 0;
	DECLARE_REPLIES(disks);
	DECLARE_NETLINK(nl);
	int err = netlink_open_if_loaded(&nl, RBDMA_GENL_NAME) ?:
			  netlink_dump(&nl, RBDMA_CMD_DISK_GET, &disks);

	for (size_t i = 0; !err && i < disks.count; i++) {
		const struct attrs *disk = &disks.item[i];

		if (has_failed(disk) || !has_writes(disk))
			continue;
		flushes = grow(flushes, count, sizeof(*flushes));
		flushes[count++].name = node_disk_name(disk);
	}
	return err ?: await_all(&nl, flushes, count, args->timeout_ms);
}

const struct command flush_commands[] = {
	{
		.name = "flush",
		.operands = "",
		.example = "--timeout 5m",
		.summary = "Make the writes of all disks durable",
		.details =
			"A disk with unflushed writes waits for its server, by default for ever.\n"
			"The others are left alone.",
		.options = OPT(TIMEOUT),
		.run = flush_all,
	},
	{},
};
