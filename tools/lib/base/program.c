// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/program.h"

#define KILL_WAIT_MS 2000

int program_requester = -1;

static char *program_path(const char *name)
{
	static const char *const dirs[] = { "/usr/sbin", "/sbin",
					    "/usr/local/sbin", "/usr/bin",
					    NULL };

	for (const char *const *dir = dirs; *dir; dir++) {
		char *path = format("%s/%s", *dir, name);

		if (!access(path, X_OK))
			return path;
		free(path);
	}
	return NULL;
}

int program_spawn(pid_t *pid, const char *path, const char *const argv[],
		  const int *streams)
{
	/* Some of what they print is parsed. */
	static char *const environment[] = {
		"LC_ALL=C", "LVM_SUPPRESS_FD_WARNINGS=1",
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL
	};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int err;

	posix_spawn_file_actions_init(&actions);
	for (int i = 0; i < PROGRAM_STREAMS; i++)
		posix_spawn_file_actions_adddup2(&actions, streams[i], i);
	/* It would inherit the signals that rbdmad blocks, and not stop. */
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	err = posix_spawn(pid, path, &actions, &attributes, (char **)argv,
			  environment);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return err ? fail(EIO, "cannot run %s: %s", path, strerror(err)) : 0;
}

static int spawn(pid_t *pid, const char *const argv[], const int *streams)
{
	char *path __autofree = program_path(argv[0]);

	if (!path)
		return fail(ENOPKG, "%s is not installed", argv[0]);
	return program_spawn(pid, path, argv, streams);
}

/* Returns as poll() does. Without a pidfd, waitpid() waits with no limit. */
static int poll_end(pid_t pid, uint32_t timeout_ms, int requester)
{
	int fd __autoclose = (int)syscall(SYS_pidfd_open, pid, 0);
	int limit = timeout_ms > INT32_MAX ? INT32_MAX : (int)timeout_ms;
	struct pollfd fds[] = { { fd, POLLIN, 0 }, { requester, 0, 0 } };
	int ready = fd < 0 ? 1 : poll(fds, 2, limit ?: -1);

	return fds[1].revents ? -1 : ready;
}

/* One that hangs in the kernel, as on a dead pool, is left. */
static void stop(pid_t pid)
{
	kill(pid, SIGKILL);
	if (poll_end(pid, KILL_WAIT_MS, -1) > 0)
		waitpid(pid, NULL, 0);
}

static int await(struct program *program, const char *name)
{
	int ready =
		poll_end(program->pid, program->timeout_ms, program_requester);
	int status;

	if (ready <= 0) {
		stop(program->pid);
		return ready ? fail(EINTR, "interrupted") :
			       fail(EAGAIN, "%s took too long", name);
	}
	if (waitpid(program->pid, &status, 0) != program->pid)
		return fail(EINTR, "interrupted");
	program->status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
	return 0;
}

static char *stream_text(int fd)
{
	struct stat file;
	char *text;

	if (fd < 0 || fstat(fd, &file))
		return format("%s", "");
	text = must(calloc(file.st_size + 1, 1));
	if (pread(fd, text, file.st_size, 0) < 0)
		*text = '\0';
	return text;
}

static void collect(struct program *program)
{
	program->pid = 0;
	program->output = stream_text(program->streams[STDOUT_FILENO]);
	program->errors = stream_text(program->streams[STDERR_FILENO]);
	for (int i = 0; i < PROGRAM_STREAMS; i++)
		close_fd(&program->streams[i]);
}

/* Its streams are files in memory, so that none of them can fill up. */
int program_start(struct program *program, const char *const argv[], int which,
		  int fd)
{
	const char *input = program->input ?: "";
	int streams[PROGRAM_STREAMS], err = 0;

	program_free(program);
	for (int i = 0; i < PROGRAM_STREAMS; i++) {
		program->streams[i] = memfd_create(argv[0], MFD_CLOEXEC);
		if (program->streams[i] < 0)
			err = fail_errno("cannot run %s", argv[0]);
		streams[i] = i == which ? fd : program->streams[i];
	}
	if (!err && pwrite(program->streams[0], input, strlen(input), 0) < 0)
		err = fail_errno("cannot run %s", argv[0]);
	if (!err)
		err = spawn(&program->pid, argv, streams);
	if (err)
		collect(program);
	return err;
}

int program_wait(struct program *program, const char *name)
{
	int err = await(program, name);

	collect(program);
	return err;
}

int program_run(struct program *program, const char *const argv[])
{
	return program_start(program, argv, -1, -1) ?:
		       program_wait(program, argv[0]);
}

int program_pipe(struct program *program, const char *const argv[], int which)
{
	int theirs = which != STDIN_FILENO, ends[2], err;

	if (pipe2(ends, O_CLOEXEC))
		return fail_errno("cannot run %s", argv[0]);
	err = program_start(program, argv, which, ends[theirs]);
	close(ends[theirs]);
	if (err)
		close(ends[!theirs]);
	return err ?: ends[!theirs];
}

bool program_has_ended(const struct program *program)
{
	siginfo_t info = {};

	return waitid(P_PID, program->pid, &info,
		      WEXITED | WNOHANG | WNOWAIT) ||
	       info.si_pid;
}

int program_check(const struct program *program, const char *name)
{
	char *complaint __autofree = NULL;
	DECLARE_WORDS(lines);

	if (!program->status)
		return 0;
	words_split(&lines, program->errors, "\r\n");
	complaint = words_join(&lines, "; ");
	return fail(EIO, "%s: %s", name, lines.count ? complaint : "it failed");
}

void program_free(struct program *program)
{
	if (program->pid) {
		stop(program->pid);
		collect(program);
	}
	free(program->output);
	free(program->errors);
	program->output = NULL;
	program->errors = NULL;
}

char *program_line(const char *const argv[])
{
	DECLARE_PROGRAM(program);

	if (program_run(&program, argv) || program.status)
		return NULL;
	return format("%.*s", (int)strcspn(program.output, "\n"),
		      program.output);
}

int stream_start(struct stream *stream, const char *const argv[])
{
	char *path __autofree = program_path(argv[0]);
	int null __autoclose = open("/dev/null", O_RDWR | O_CLOEXEC);
	DECLARE_WORDS(words);
	int ends[2], err;

	if (!path)
		return fail(ENOPKG, "%s is not installed", argv[0]);
	if (null < 0 || pipe2(ends, O_CLOEXEC))
		return fail_errno("cannot run %s", argv[0]);
	/* posix_spawn() has no way to ask for that signal. */
	words_split(&words, "setpriv --pdeathsig KILL", " ");
	words_add(&words, path);
	while (*++argv)
		words_add(&words, *argv);
	err = spawn(&stream->pid, words_argv(&words),
		    (int[]){ null, ends[1], null });
	close(ends[1]);
	stream->output = must(fdopen(ends[0], "r"));
	if (err)
		stream_end(stream);
	return err;
}

bool stream_succeeded(struct stream *stream)
{
	int status;

	if (waitpid(stream->pid, &status, 0) != stream->pid)
		return false;
	stream->pid = 0;
	return !status;
}

void stream_end(struct stream *stream)
{
	if (stream->pid) {
		kill(stream->pid, SIGKILL);
		stream_succeeded(stream);
	}
	if (stream->output)
		fclose(stream->output);
	*stream = (struct stream){};
}
