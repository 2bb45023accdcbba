// SPDX-License-Identifier: GPL-2.0
/* A worker's standard input and output, which rbdmad connects to the host. */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/volume/order.h"

#define PROGRESS_MS 1000

/* A line that lacks its end was cut short, and may mean something else. */
int connection_read_line(char **line)
{
	*line = must(calloc(1, MAX_REQUEST_SIZE + 1));
	if (fgets(*line, MAX_REQUEST_SIZE + 1, stdin) && strchr(*line, '\n'))
		return 0;
	return fail(EINVAL, "a request is one line of at most %d bytes",
		    MAX_REQUEST_SIZE);
}

static int host_has_gone(void)
{
	return fail(EPIPE, "the host has given up");
}

int order_check_wanted(void)
{
	struct pollfd output = { .fd = STDOUT_FILENO };

	return poll(&output, 1, 0) ? host_has_gone() : 0;
}

/* A host that does not read must not hold up a transfer, or prolong a pause. */
int order_progress(uint64_t done, uint64_t total)
{
	struct pollfd output = { .fd = STDOUT_FILENO, .events = POLLOUT };
	static int64_t next;
	DECLARE_JSON(message, NULL);

	if (now_ms() < next)
		return 0;
	next = now_ms() + PROGRESS_MS;
	if (poll(&output, 1, 0) > 0 && output.revents == POLLOUT) {
		message = row_new();
		row_number(message, "done", done);
		row_number(message, "total", total);
		print_json_line(message);
	}
	return order_check_wanted();
}

int chunk_send(const void *bytes, size_t size)
{
	printf("{\"data\":%zu}\n", size);
	fwrite(bytes, 1, size, stdout);
	return fflush(stdout) || ferror(stdout) ? host_has_gone() : 0;
}

void chunks_request(void)
{
	puts("{\"send\":true}");
	fflush(stdout);
}

static ssize_t read_chunk(void *bytes)
{
	char *line __autofree = NULL;
	DECLARE_JSON(message, NULL);
	struct json_object *data;
	int64_t size;

	if (connection_read_line(&line))
		return fail(EPIPE, "the host's stream has broken off");
	message = json_tokener_parse(line);
	data = row_get(message, "data");
	size = json_object_get_int64(data);
	if (!json_object_is_type(data, json_type_int) || size < 0 ||
	    size > MAX_CHUNK_SIZE)
		return fail(EINVAL, "a chunk of a stream has at most %d bytes",
			    MAX_CHUNK_SIZE);
	if (fread(bytes, 1, size, stdin) != (size_t)size)
		return fail(EPIPE, "the host's stream has broken off");
	return size;
}

/* The alarm ends the read, or a host that has died would keep its claim. */
ssize_t chunk_receive(void *bytes)
{
	ssize_t size;

	alarm(STALL_MS / 1000);
	size = read_chunk(bytes);
	alarm(0);
	return size;
}
