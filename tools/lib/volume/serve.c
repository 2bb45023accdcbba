// SPDX-License-Identifier: GPL-2.0
/*
 * Carries out a host's request. rbdmad starts a process for each, so that one which
 * hangs in ZFS, or dies, takes nothing else with it.
 */
#include <signal.h>
#include <unistd.h>

#include "lib/base/program.h"
#include "lib/base/status.h"
#include "lib/config/keys.h"
#include "lib/reconcile/server.h"
#include "lib/volume/order.h"

#define REQUEST_SECONDS 10

enum needs {
	NAME = 0x01,
	SNAPSHOT = 0x02,
	TARGET = 0x04,
	SIZE = 0x08,
	DESTINATION = 0x10,
};

static bool is_key_of(const struct request *request, enum key_age age)
{
	struct key key;

	return !host_key_load(request->host, age, &key) &&
	       !memcmp(&key, &request->key, sizeof(key));
}

/* The key may have been replaced since the host has proved it. */
static int check_host(const struct order *order)
{
	const struct request *request = &order->request;

	if (!config_host(&order->config, request->host) ||
	    !(is_key_of(request, KEY_PRESENT) || is_key_of(request, KEY_OLD)))
		return fail(EACCES, "the server has no host %s with this key",
			    request->host);
	if (!id_equal(&request->server_id, &order->config.id))
		return fail(EACCES,
			    "the server's id is %s, and not the token's",
			    id_text(&order->config.id).s);
	return 0;
}

/* A slip of the editor in a [pool] section must not let a host at any zvol. */
static int check_order(const struct order *order, bool changes)
{
	int err = check_host(order);

	for (size_t i = 0; !err && i < order->config.pool_count; i++) {
		const struct pool *pool = &order->config.pool[i];

		if (pool_right(order, pool) != RIGHT_NONE ||
		    (streq(pool->name, order->request.to) &&
		     list_right(&pool->hosts, order->request.host) !=
			     RIGHT_NONE))
			err = pool_check_applied(pool, changes);
	}
	return err;
}

static int add_pool(struct order *order, const struct pool *pool)
{
	struct json_object *row = rows_add(order->rows);

	return pool_row(row, pool) ?: pool_row_reserved(row, order, pool);
}

static int list(struct order *order, bool volumes)
{
	const struct request *request = &order->request;
	bool found = !*request->pool;
	int err = 0;

	/* Or listings of a pool that hangs would use up all of a host's turns. */
	program_requester = STDOUT_FILENO;
	for (size_t i = 0; !err && i < order->config.pool_count; i++) {
		const struct pool *pool = &order->config.pool[i];

		if (pool_right(order, pool) == RIGHT_NONE)
			continue;
		found = true;
		err = volumes ? zvol_rows(order->rows, order, pool) :
				add_pool(order, pool);
	}
	return found ? err : no_such_pool(order, request->pool);
}

static int op_list(struct order *order)
{
	return list(order, true);
}

static int op_pools(struct order *order)
{
	return list(order, false);
}

/*
 * The operations that RIGHT_READ is enough for check for themselves what such a
 * host may do.
 */
static const struct operation {
	const char *name;
	int (*run)(struct order *order);
	unsigned int needs; /* A set of enum needs. */
	enum right right;
} operations[] = {
	{ "ls", op_list, 0, RIGHT_READ },
	{ "pools", op_pools, 0, RIGHT_READ },
	{ "create", op_create, NAME | SIZE, RIGHT_CHANGE },
	{ "rm", op_remove, NAME, RIGHT_READ },
	{ "resize", op_resize, NAME | SIZE, RIGHT_CHANGE },
	{ "thin", op_thin, NAME, RIGHT_CHANGE },
	{ "set", op_set, NAME, RIGHT_CHANGE },
	{ "protect", op_protect, NAME, RIGHT_CHANGE },
	{ "unprotect", op_unprotect, NAME, RIGHT_CHANGE },
	{ "snapshot", op_snapshot, NAME | SNAPSHOT, RIGHT_READ },
	{ "rollback", op_rollback, NAME | SNAPSHOT, RIGHT_CHANGE },
	{ "clone", op_clone, NAME | SNAPSHOT | TARGET, RIGHT_READ },
	{ "rename", op_rename, NAME | TARGET, RIGHT_CHANGE },
	{ "copy", op_copy, NAME | TARGET, RIGHT_CHANGE },
	{ "move", op_move, NAME | DESTINATION, RIGHT_CHANGE },
	{ "flatten", op_flatten, NAME, RIGHT_CHANGE },
	{ "send", op_send, NAME | SNAPSHOT, RIGHT_READ },
	{ "receive", op_receive, NAME, RIGHT_CHANGE },
	{},
};

/*
 * Reading a snapshot takes long, and needs no claim: ZFS keeps the snapshot
 * meanwhile. So a template can be copied many times at once.
 */
static void choose_names(struct order *order, const struct operation *op)
{
	const struct request *request = &order->request;

	if (op->run != op_send && (op->run != op_copy || !*request->snapshot))
		words_add(&order->names, request->name);
	if (op->needs & TARGET)
		words_add_once(&order->names, request->target);
	for (size_t i = 0; op->run == op_snapshot && i < request->other_count;
	     i++)
		words_add_once(&order->names, request->other[i]);
}

static int carry_out(struct order *order)
{
	struct request *request = &order->request;
	const struct operation *op = operations;
	unsigned int given = (*request->name ? NAME : 0) |
			     (*request->snapshot ? SNAPSHOT : 0) |
			     (*request->target ? TARGET : 0) |
			     (request->size ? SIZE : 0) |
			     (*request->to ? DESTINATION : 0);
	int err;

	while (op->name && !streq(op->name, request->op))
		op++;
	if (!op->name)
		return fail(EOPNOTSUPP,
			    "the server does not know '%s'; upgrade it",
			    request->op);
	if (op->needs & ~given)
		return fail(EINVAL, "'%s' lacks a name or a size", op->name);
	if (!(op->needs & TARGET))
		request->target = "";
	order->needed = op->right;
	choose_names(order, op);
	err = server_config_load(&order->config) ?:
						   check_order(order, op->needs);
	/* The host may have been removed while this waited for a pool. */
	if (!err && op->needs)
		err = order_prepare(order) ?: check_order(order, true);
	/* A request that was given up must not overtake those sent after it. */
	return err ?: order_check_wanted() ?: op->run(order);
}

static void send_note(const char *text)
{
	DECLARE_JSON(message, row_new());

	row_string(message, "note", text);
	print_json_line(message);
}

static void send_reply(struct json_object *rows, int err)
{
	DECLARE_JSON(reply, row_new());
	struct error cause = {};

	if (err)
		error_save(&cause);
	row_set(reply, "rows", rows);
	row_number(reply, "status", exit_status(err));
	row_string(reply, "error", cause.text);
	row_string(reply, "hint", cause.hint);
	print_json_line(reply);
}

static int read_sender(struct request *request, char **line)
{
	char *rest;
	int err = connection_read_line(line);

	if (err)
		return err;
	rest = *line;
	request->host = strsep(&rest, " ");
	return name_check(request->host) ?:
		       key_parse(strsep(&rest, "\n") ?: "", &request->key);
}

static void on_alarm(int number __always_unused)
{
}

/* The alarm ends the process while it reads, and later only a wait. */
static int read_request(struct request *request, struct json_object **json)
{
	char *line __autofree = NULL;
	int err;

	puts("{\"ready\":true}");
	fflush(stdout);
	alarm(REQUEST_SECONDS);
	err = connection_read_line(&line);
	alarm(0);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	lock_wait_seconds = LOCK_WAIT_SECONDS;
	if (err)
		return err;
	*json = json_tokener_parse(line);
	return request_parse(request, *json);
}

void volume_serve(void)
{
	char *sender __autofree = NULL;
	struct order order = { .rows = rows_new(), .claims = -1 };
	DECLARE_JSON(json, NULL);
	int err;

	note_handler = send_note;
	signal(SIGPIPE, SIG_IGN);
	err = read_sender(&order.request, &sender)	  ?:
		      read_request(&order.request, &json) ?:
							    carry_out(&order);
	/* The host's next command must not find the volume still taken. */
	close_fd(&order.claims);
	send_reply(order.rows, err);
	words_free(&order.names);
	words_free(&order.pools);
	server_config_free(&order.config);
}
