// SPDX-License-Identifier: GPL-2.0
/* The workers share a POSIX lock, since the kernel names a process that holds one. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/volume/worker.h"

#define WORKERS_FILE RUN_DIR "/workers.lock"
#define POLL_MS 20

int worker_begin(void)
{
	struct flock lock = { .l_type = F_RDLCK };
	int fd = lock_open(WORKERS_FILE);

	if (fd < 0)
		return fd;
	setpgid(0, 0);
	if (fcntl(fd, F_SETLKW, &lock))
		return fail_errno("cannot lock " WORKERS_FILE);
	return 0;
}

static int kill_group(pid_t group, int64_t deadline)
{
	while (!kill(-group, SIGKILL)) {
		if (now_ms() >= deadline)
			return fail(EAGAIN,
				    "a volume command hangs, in process %d",
				    group);
		if (sleep_ms(POLL_MS))
			return -EINTR;
	}
	return 0;
}

int workers_end(uint32_t timeout_ms)
{
	int64_t deadline = now_ms() + timeout_ms;
	int fd = lock_open(WORKERS_FILE), err = 0;

	while (fd >= 0 && !err) {
		struct flock lock = { .l_type = F_WRLCK };

		if (!fcntl(fd, F_SETLK, &lock))
			break;
		if (fcntl(fd, F_GETLK, &lock))
			err = fail_errno("cannot read " WORKERS_FILE);
		else if (now_ms() >= deadline)
			err = fail(EAGAIN, "a volume command does not end");
		else if (lock.l_type != F_UNLCK && lock.l_pid > 1)
			err = kill_group(lock.l_pid, deadline);
	}
	if (err)
		close_fd(&fd);
	return err ?: fd;
}
