/* SPDX-License-Identifier: GPL-2.0 */
/* Runs the system's programs, with no shell and whatever PATH is. */
#ifndef RBDMA_LIB_PROGRAM_H
#define RBDMA_LIB_PROGRAM_H

#include <stdio.h>

#include "lib/base/util.h"

#define PROGRAM_STREAMS 3

struct program {
	const char *input; /* may be NULL */
	uint32_t timeout_ms; /* 0 for none */
	/* What it left. */
	char *output, *errors;
	int status;
	/* While it runs: its process, and the files that take what it prints. */
	pid_t pid;
	int streams[PROGRAM_STREAMS];
};

#define DECLARE_PROGRAM(name) struct program name __cleanup(program_free) = {}
#define ARGV(...) ((const char *[]){ __VA_ARGS__, NULL })

/* If the other end of this descriptor is closed, a wait for a program fails. */
extern int program_requester;

/* Starts the file @path, with three descriptors for its standard streams. */
int program_spawn(pid_t *pid, const char *path, const char *const argv[],
		  const int *streams);

/* Succeeds if it ran to its end, whatever its exit status. */
int program_run(struct program *program, const char *const argv[]);
/* These two are the halves of that. Its standard stream @which is @fd, unless -1. */
int program_start(struct program *program, const char *const argv[], int which,
		  int fd);
int program_wait(struct program *program, const char *name);
/* Starts it with a pipe as that stream, and returns the pipe's other end. */
int program_pipe(struct program *program, const char *const argv[], int which);
bool program_has_ended(const struct program *program);
/* Makes its complaint the error, unless its exit status was 0. */
int program_check(const struct program *program, const char *name);
/* Kills it, if it still runs. */
void program_free(struct program *program);

/* Returns the first line that it printed, or NULL if it failed. */
char *program_line(const char *const argv[]);

/* A program whose output is long, or never ends. It dies with its thread. */
struct stream {
	pid_t pid;
	FILE *output;
};

#define DECLARE_STREAM(name) struct stream name __cleanup(stream_end) = {}

int stream_start(struct stream *stream, const char *const argv[]);
/* Waits for it to end. */
bool stream_succeeded(struct stream *stream);
/* Kills it, if it still runs. */
void stream_end(struct stream *stream);

#endif /* RBDMA_LIB_PROGRAM_H */
