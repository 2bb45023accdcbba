// SPDX-License-Identifier: GPL-2.0
/*
 * When the server's state comes, goes or moves, rbdmad replaces itself with a new run
 * of its program. So no thread can keep anything that it knew of the last state.
 */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/reconcile/server.h"
#include "rbdmad/daemon.h"

#define CHILDREN_MS 10000
#define POLL_MS 20

static int fifo;
static char *program;

static void *await_restart(void *argv)
{
	while (poll(&(struct pollfd){ .fd = fifo }, 1, -1) <= 0)
		;
	execv(program, argv);
	note("cannot run %s again: %m", program);
	_exit(EXIT_FAILURE);
}

/* A "zfs" of the last run would keep the pool from being exported. */
static void await_children(void)
{
	int64_t deadline = now_ms() + CHILDREN_MS;
	pid_t pid;

	while ((pid = waitpid(-1, NULL, WNOHANG)) >= 0 && now_ms() < deadline)
		if (!pid)
			sleep_ms(POLL_MS);
}

/*
 * The lock keeps a command from changing the directories before the FIFO is there.
 * The FIFO gets its name only once it has a reader, so that no command takes rbdmad for absent.
 */
int restart_prepare(char **argv)
{
	int lock __autoclose = lock_take("restart", true);

	if (lock < 0)
		return lock;
	program = realpath("/proc/self/exe", NULL);
	if (!program)
		return fail_errno("cannot find this program's file");
	await_children();
	dirs_find();
	unlink(RESTART_FIFO "~");
	fifo = mkfifo(RESTART_FIFO "~", 0600) ?:
						open(RESTART_FIFO "~",
						     O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fifo < 0 || rename(RESTART_FIFO "~", RESTART_FIFO))
		return fail_errno("cannot create " RESTART_FIFO);
	thread_start(await_restart, argv);
	return 0;
}
