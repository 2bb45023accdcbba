// SPDX-License-Identifier: GPL-2.0
/*
 * A guest's process 1: runs commands for tests/lab/agent.py, many at a time.
 *
 * A job's standard streams are files, /run/lab/ID.{0,1,2}, so that a daemon
 * which inherits them holds nothing up, and a running job's output can be read.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_JOBS 1024

/*
 * To the guest: a signal for the job in @code, or else 0, a command and its
 * input. From the guest: the job's exit status, output and error output.
 */
struct header {
	uint32_t id;
	uint32_t code;
	uint32_t length[2];
};

struct job {
	pid_t pid;
	uint32_t id;
};

static struct job jobs[MAX_JOBS];
static int port;

static void read_all(int fd, void *buffer, size_t length)
{
	for (ssize_t n; length; buffer += n, length -= n) {
		n = read(fd, buffer, length);
		if (n <= 0)
			err(1, "read");
	}
}

static void write_all(int fd, const void *buffer, size_t length)
{
	for (ssize_t n; length; buffer += n, length -= n) {
		n = write(fd, buffer, length);
		if (n <= 0)
			err(1, "write");
	}
}

static void copy(int to, int from, size_t length)
{
	static char buffer[32768];

	for (size_t n; length; length -= n) {
		n = length < sizeof(buffer) ? length : sizeof(buffer);
		read_all(from, buffer, n);
		write_all(to, buffer, n);
	}
}

static const char *stream_path(uint32_t id, int stream)
{
	static char path[32];

	snprintf(path, sizeof(path), "/run/lab/%u.%d", id, stream);
	return path;
}

static int stream_open(uint32_t id, int stream)
{
	int flags = O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC;
	int fd = open(stream_path(id, stream), flags, 0600);

	if (fd < 0)
		err(1, "%s", stream_path(id, stream));
	return fd;
}

static struct job *job_find(pid_t pid)
{
	for (int i = 0; i < MAX_JOBS; i++)
		if (jobs[i].pid == pid)
			return &jobs[i];
	return NULL;
}

static void job_exec(uint32_t id, const char *command)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	for (int stream = 0; stream < 3; stream++)
		dup2(stream_open(id, stream), stream);
	execl("/bin/sh", "sh", "-ec", command, NULL);
	err(127, "/bin/sh");
}

static void job_start(const struct header *request)
{
	char *command = calloc(request->length[0] + 1, 1);
	int input = stream_open(request->id, 0);
	struct job *job = job_find(0);

	if (!command || !job)
		errx(1, "no room for another job");
	read_all(port, command, request->length[0]);
	copy(input, port, request->length[1]);
	close(input);

	job->id = request->id;
	job->pid = fork();
	if (job->pid < 0)
		err(1, "fork");
	if (!job->pid)
		job_exec(job->id, command);
	free(command);
}

static void job_signal(const struct header *request)
{
	/* A job that has only just started has no process group yet. */
	for (int i = 0; i < MAX_JOBS; i++)
		if (jobs[i].pid && jobs[i].id == request->id &&
		    kill(-jobs[i].pid, request->code))
			kill(jobs[i].pid, request->code);
}

static void job_finish(struct job *job, int status)
{
	struct header reply = { .id = job->id };
	int output[2];

	reply.code = WIFEXITED(status) ? WEXITSTATUS(status) :
					 128 + WTERMSIG(status);
	for (int i = 0; i < 2; i++) {
		struct stat file;

		output[i] = stream_open(job->id, i + 1);
		fstat(output[i], &file);
		reply.length[i] = file.st_size;
	}
	write_all(port, &reply, sizeof(reply));
	for (int i = 0; i < 2; i++) {
		copy(port, output[i], reply.length[i]);
		close(output[i]);
	}
	for (int stream = 0; stream < 3; stream++)
		unlink(stream_path(job->id, stream));
	job->pid = 0;
}

static void serve_request(void)
{
	struct header request;

	read_all(port, &request, sizeof(request));
	if (request.code)
		job_signal(&request);
	else
		job_start(&request);
}

static void reap_children(int signals)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	read_all(signals, &info, sizeof(info));
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		struct job *job = job_find(pid);

		if (job)
			job_finish(job, status);
	}
}

int main(int argc, char **argv)
{
	struct header hello = {};
	sigset_t child;
	int signals;

	if (argc != 2)
		errx(2, "usage: lab-agent PORT");
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	signals = signalfd(-1, &child, SFD_CLOEXEC);
	port = open(argv[1], O_RDWR | O_CLOEXEC);
	if (port < 0 || signals < 0)
		err(1, "%s", argv[1]);

	/* Tests run guests out of memory, and still need answers. */
	mlockall(MCL_CURRENT);
	write_all(port, &hello, sizeof(hello));
	for (;;) {
		struct pollfd fds[] = { { port, POLLIN }, { signals, POLLIN } };

		poll(fds, 2, -1);
		if (fds[0].revents & POLLIN)
			serve_request();
		if (fds[1].revents)
			reap_children(signals);
	}
}
