// SPDX-License-Identifier: GPL-2.0
#include <fnmatch.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/reconcile/host_request.h"
#include "lib/volume/call.h"
#include "lib/volume/order.h"
#include "lib/volume/tls.h"

#define CALL_TIMEOUT_MS 180000
#define CONNECT_MS 4000
#define GREETING_MS 15000
/* Keepalives do not find a dead path while sent data waits for its ACK. */
#define UNACKNOWLEDGED_MS 30000
/* This leaves some of the server's 16 turns for each host to its listings. */
#define CHANGES_AT_ONCE 12
/* This outlasts a restart of rbdmad, and its first look at a new pool. */
#define UNREACHABLE_MS 5000
#define FIRST_PAUSE_MS 100
#define LAST_PAUSE_MS 1600
#define TRIES 3

struct call {
	const char *op;
	struct token token;
	union address address[2 * RBDMA_MAX_PATHS];
	size_t address_count;
	int64_t deadline;
	bool has_timeout; /* Otherwise each sign of life moves the deadline. */
	progress_fn *progress;

	struct tls tls;
	FILE *input; /* reads from @tls */
	int input_error;
	bool sending; /* the server has asked for a stream, and lacks its end */
	uint64_t sent;
};

static void add_address(struct call *call, union address address)
{
	address.v4.sin_port = htons(VOLUME_PORT);
	for (size_t i = 0; i < call->address_count; i++)
		if (address_equal(&call->address[i], &address))
			return;
	call->address[call->address_count++] = address;
}

/* rbdmad is at the addresses of the paths. Those that are up are tried first. */
static void find_addresses(struct call *call, const struct attrs *live,
			   struct server server)
{
	struct attrs nest;
	struct path path;

	for (int i = 0; i < RBDMA_MAX_PATHS && get_path(live, i, &nest, &path);
	     i++)
		if (has(&nest, RBDMA_A_UP))
			add_address(call, path.destination.address);
	server_fill_paths(&server, &call->token);
	for (size_t i = 0; i < server.path_count; i++)
		add_address(call, server.path[i].destination.address);
}

static ssize_t read_input(void *cookie, char *bytes, size_t size)
{
	struct call *call = cookie;
	ssize_t got = tls_read(&call->tls, bytes, size);

	if (got <= 0)
		call->input_error = got ? (int)got : -ECONNRESET;
	return got < 0 ? -1 : got;
}

static void hang_up(struct call *call)
{
	if (call->input)
		fclose(call->input);
	call->input = NULL;
	call->input_error = 0;
	tls_close(&call->tls);
}

static int input_failure(const struct call *call)
{
	if (call->input_error == -ECONNRESET)
		return fail(ECONNRESET, "the connection has broken");
	return call->input_error ?: -ENOMEM;
}

static int read_message(struct call *call, struct json_object **message)
{
	char *line = NULL;
	size_t size = 0;

	if (getline(&line, &size, call->input) < 0 || call->input_error) {
		free(line);
		return input_failure(call);
	}
	*message = json_tokener_parse(line);
	free(line);
	if (!json_object_is_type(*message, json_type_object))
		return fail(EPROTO, "its answer is not rbdma's");
	return 0;
}

static void limit_step(struct call *call, uint32_t ms)
{
	int64_t limit = now_ms() + ms;

	call->tls.deadline = limit < call->deadline ? limit : call->deadline;
}

static int open_socket(struct call *call, const union address *address)
{
	struct tls *tls = &call->tls;
	static const int patience = UNACKNOWLEDGED_MS;
	int error, err;

	limit_step(call, CONNECT_MS);
	tls->fd = socket(address->any.sa_family,
			 SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (tls->fd < 0 ||
	    setsockopt(tls->fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &patience,
		       sizeof(patience)) ||
	    connect(tls->fd, &address->any, address_size(address)))
		error = errno;
	else
		error = 0;
	if (error == EINPROGRESS) {
		err = tls_wait(tls, POLLOUT);
		if (err == -EINTR)
			return err;
		if (err || getsockopt(tls->fd, SOL_SOCKET, SO_ERROR, &error,
				      &(socklen_t){ sizeof(error) }))
			error = ETIMEDOUT;
	}
	if (!error)
		return 0;
	error_set("cannot connect to %s: %s", address_text(address).s,
		  strerror(error));
	error_hint(
		"The server needs a pool, and a running rbdmad of release 0.2 or later. Its firewall has to admit TCP port %d.",
		VOLUME_PORT);
	return -EHOSTUNREACH;
}

/* A server that is at one of its limits closes the connection before it is ready. */
static int dial(struct call *call, const union address *address)
{
	DECLARE_JSON(greeting, NULL);
	struct tls *tls = &call->tls;
	int err;

	hang_up(call);
	err = open_socket(call, address);
	if (err)
		return err;
	limit_step(call, GREETING_MS);
	tls->key = call->token.key;
	memcpy(tls->host, call->token.host, sizeof(tls->host));
	call->input = must(fopencookie(
		call, "r", (cookie_io_functions_t){ .read = read_input }));
	err = tls_connect(tls) ?: read_message(call, &greeting);
	if (err == -EACCES)
		return fail(EACCES, "%s has no host %s with this key",
			    address_host_text(address).s, call->token.host);
	if (err == -ECONNRESET)
		return fail(EBUSY, "it is busy with other volume commands");
	if (err == -EAGAIN)
		return fail(EHOSTUNREACH, "%s does not answer",
			    address_text(address).s);
	return err;
}

/* Another machine may have one address, so a refusal does not end the round. */
static int dial_any(struct call *call)
{
	int err = fail(EHOSTUNREACH, "it has no path");
	struct error cause;

	error_save(&cause);
	for (size_t i = 0; i < call->address_count; i++) {
		int own = dial(call, &call->address[i]);

		if (own != -EHOSTUNREACH && own != -EACCES && own != -EBUSY)
			return own;
		if (!i || (own != -EHOSTUNREACH && err != -EBUSY)) {
			err = own;
			error_save(&cause);
		}
	}
	error_restore(&cause);
	return err;
}

/* Many commands that poll fast would slow those that run. */
static int back_off(const struct call *call, unsigned int *pause_ms, int err)
{
	if (now_ms() + *pause_ms >= call->deadline)
		return err;
	if (sleep_ms(*pause_ms))
		return -EINTR;
	if (*pause_ms < LAST_PAUSE_MS)
		*pause_ms *= 2;
	return 0;
}

/* Returns a descriptor that holds one of the CHANGES_AT_ONCE slots. */
static int take_slot(const struct call *call, const char *server)
{
	unsigned int pause_ms = FIRST_PAUSE_MS;
	int err = 0;

	while (!err) {
		for (int i = 0; i < CHANGES_AT_ONCE; i++) {
			char *name __autofree = format("call-%s-%d", server, i);
			int lock = lock_take(name, false);

			if (lock != -EBUSY)
				return lock;
		}
		err = back_off(call, &pause_ms,
			       fail(EAGAIN, "other commands are ahead"));
	}
	return err;
}

static int await_turn(struct call *call)
{
	int64_t reachable_by = now_ms() + UNREACHABLE_MS;
	unsigned int pause_ms = FIRST_PAUSE_MS;
	int err;

	do {
		err = dial_any(call);
		if (err == -EBUSY)
			reachable_by = now_ms() + UNREACHABLE_MS;
		else if (err != -EHOSTUNREACH || now_ms() >= reachable_by)
			return err;
		err = back_off(call, &pause_ms, err);
	} while (!err);
	return err;
}

static void renew_deadline(struct call *call)
{
	if (!call->has_timeout)
		call->deadline =
			now_ms() + (call->sending ? STALL_MS : CALL_TIMEOUT_MS);
	call->tls.deadline = call->deadline;
}

static int receive_chunk(struct call *call, uint64_t size)
{
	char *bytes __autofree = must(malloc(MAX_CHUNK_SIZE));

	if (size > MAX_CHUNK_SIZE)
		return fail(EPROTO, "its answer is not rbdma's");
	if (fread(bytes, 1, size, call->input) != size)
		return input_failure(call);
	if (fwrite(bytes, 1, size, stdout) != size)
		return fail_errno("cannot write the stream");
	return 0;
}

/* Every chunk but the last is full, so the first has the stream's whole header. */
static int send_chunk(struct call *call)
{
	char *bytes __autofree = must(malloc(MAX_CHUNK_SIZE));
	char *line __autofree = NULL;
	size_t size = fread(bytes, 1, MAX_CHUNK_SIZE, stdin);
	struct stat file = {};
	int err;

	if (ferror(stdin))
		return fail_errno("cannot read the stream");
	line = format("{\"data\":%zu}\n", size);
	renew_deadline(call);
	err = tls_write(&call->tls, line, strlen(line)) ?:
		      tls_write(&call->tls, bytes, size);
	/* The server may have refused the stream, and then its answer says why. */
	call->sending = size && !err;
	call->sent += size;
	fstat(STDIN_FILENO, &file);
	return err && err != -ECONNRESET ?
		       err :
		       call->progress(call->sent, file.st_size);
}

/* A pool that is busy may take no data for much longer than a network would. */
static void begin_sending(struct call *call)
{
	static const int patience = STALL_MS;

	setsockopt(call->tls.fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &patience,
		   sizeof(patience));
	call->sending = true;
}

static int take_message(struct call *call, struct json_object **reply)
{
	DECLARE_JSON(message, NULL);
	int err = read_message(call, &message);

	if (err)
		return err;
	if (json_object_is_type(row_get(message, "rows"), json_type_array))
		*reply = json_object_get(message);
	else if (row_get(message, "note"))
		note("%s", row_text(message, "note"));
	else if (row_get(message, "done"))
		return call->progress(row_u64(message, "done"),
				      row_u64(message, "total"));
	else if (row_get(message, "data") && streq(call->op, "send"))
		return receive_chunk(call, row_u64(message, "data"));
	else if (row_is(message, "send") && streq(call->op, "receive"))
		begin_sending(call);
	return 0;
}

static int exchange(struct call *call, struct json_object *request,
		    struct json_object **reply)
{
	char *line __autofree = format("%s\n", json_line(request));
	struct pollfd input = { call->tls.fd, POLLIN, 0 };
	int err;

	renew_deadline(call);
	err = tls_write(&call->tls, line, strlen(line));
	while (!err && !*reply) {
		renew_deadline(call);
		if (call->sending && !poll(&input, 1, 0))
			err = send_chunk(call);
		else
			err = take_message(call, reply);
	}
	return err;
}

/*
 * A broken connection is tried again. But a request that destroys is sent only
 * once: by the second time, the name may be another volume's. A stream cannot be
 * taken back, and a second copy would find its name taken.
 */
static bool may_repeat(const char *op)
{
	return fnmatch("@(rm|rollback|copy|send|receive)", op, FNM_EXTMATCH);
}

static int try_request(struct call *call, struct json_object *request,
		       struct json_object **reply)
{
	int tries = may_repeat(call->op) ? TRIES : 1;
	int err;

	do {
		err = await_turn(call);
		if (err)
			return err;
		err = exchange(call, request, reply);
	} while (err == -ECONNRESET && --tries);
	if (err != -ECONNRESET && err != -EAGAIN)
		return err;
	error_hint("It may or may not have been done. Run it again.");
	return err == -EAGAIN ? err : -EHOSTUNREACH;
}

int call_server(const struct server *server, const struct attrs *live,
		struct json_object *request, uint32_t timeout_ms,
		progress_fn *progress, struct json_object **reply)
{
	int slot __autoclose = -1;
	const char *op = row_text(request, "op");
	struct call call __cleanup(hang_up) = {
		.deadline = now_ms() + (timeout_ms ?: CALL_TIMEOUT_MS),
		.has_timeout = timeout_ms,
		.op = op,
		.progress = progress,
		.tls.fd = -1,
	};
	int err = server_token_load(server->name, &call.token) ?: tls_load();

	if (err)
		return err;
	row_number(request, "protocol", VOLUME_PROTOCOL);
	row_string(request, "server", id_text(&call.token.server_id).s);
	find_addresses(&call, live, *server);
	if (!streq(op, "ls") && !streq(op, "pools")) {
		slot = take_slot(&call, server->name);
		err = slot < 0 ? slot : 0;
	}
	/* The wait for a turn does not count, unless the caller set the limit. */
	if (!err)
		err = try_request(&call, request, reply);
	if (err)
		error_prefix("%s", server->name);
	return err;
}
