// SPDX-License-Identifier: GPL-2.0
/*
 * Carries out a host's request. The SSH key leads only here, and is the same for
 * all hosts. What a request may do depends on the host's own key, which it carries.
 */
#include <poll.h>
#include <unistd.h>

#include "lib/config/keys.h"
#include "lib/reconcile/server.h"
#include "lib/volume/order.h"

enum needs {
	NAME = 0x01,
	SNAPSHOT = 0x02,
	TARGET = 0x04,
	SIZE = 0x08,
};

static bool is_key_of(const struct request *request, enum key_age age)
{
	uint8_t difference = 0;
	struct key key;

	if (host_key_load(request->host, age, &key))
		return false;
	/* The comparison takes the same time, however many bytes match. */
	for (size_t i = 0; i < sizeof(key.bytes); i++)
		difference |= key.bytes[i] ^ request->key.bytes[i];
	return !difference;
}

static int check_host(const struct order *order)
{
	const struct request *request = &order->request;

	if (config_host(&order->config, request->host) &&
	    (is_key_of(request, KEY_PRESENT) || is_key_of(request, KEY_OLD)))
		return 0;
	return fail(EACCES, "the server has no host %s with this key",
		    request->host);
}

/* A slip of the editor in a [pool] section must not let a host at any zvol. */
static int check_order(const struct order *order, bool changes)
{
	int err = check_host(order);

	for (size_t i = 0; !err && i < order->config.pool_count; i++)
		if (pool_right(order, &order->config.pool[i]) != RIGHT_NONE)
			err = pool_check_applied(&order->config.pool[i],
						 changes);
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

	for (size_t i = 0; !err && i < order->config.pool_count; i++) {
		const struct pool *pool = &order->config.pool[i];

		if (pool_right(order, pool) == RIGHT_NONE)
			continue;
		found = true;
		err = volumes ? zvol_rows(order->rows, order, pool) :
				add_pool(order, pool);
	}
	return found ? err :
		       fail(ENOENT, "there is no pool %s for %s", request->pool,
			    request->host);
}

static int op_list(struct order *order)
{
	return list(order, true);
}

static int op_pools(struct order *order)
{
	return list(order, false);
}

/* An operation that needs a name changes something, and the others only read. */
static const struct operation {
	const char *name;
	int (*run)(struct order *order);
	enum needs needs;
} operations[] = {
	{ "ls", op_list, 0 },
	{ "pools", op_pools, 0 },
	{ "create", op_create, NAME | SIZE },
	{ "rm", op_remove, NAME },
	{ "resize", op_resize, NAME | SIZE },
	{ "thin", op_thin, NAME },
	{ "snapshot", op_snapshot, NAME | SNAPSHOT },
	{ "rollback", op_rollback, NAME | SNAPSHOT },
	{ "clone", op_clone, NAME | SNAPSHOT | TARGET },
	{ "rename", op_rename, NAME | TARGET },
	{},
};

static int carry_out(struct order *order)
{
	struct pollfd output = { .fd = STDOUT_FILENO };
	const struct request *request = &order->request;
	const struct operation *op = operations;
	enum needs given = (*request->name ? NAME : 0) |
			   (*request->snapshot ? SNAPSHOT : 0) |
			   (*request->target ? TARGET : 0) |
			   (request->size ? SIZE : 0);
	int err;

	while (op->name && !streq(op->name, request->op))
		op++;
	if (!op->name)
		return fail(EOPNOTSUPP,
			    "the server does not know '%s'; upgrade it",
			    request->op);
	if (op->needs & ~given)
		return fail(EINVAL, "'%s' lacks a name or a size", op->name);
	err = server_config_load(&order->config) ?:
						   check_order(order, op->needs);
	/* The host may have been removed while this waited for a pool. */
	if (!err && op->needs)
		err = order_prepare(order) ?: check_order(order, true);
	if (err)
		return err;
	/* A request that was given up must not overtake those sent after it. */
	if (poll(&output, 1, 0))
		return fail(EPIPE, "the host has given up");
	return op->run(order);
}

int volume_serve(const char *text, struct json_object *rows)
{
	DECLARE_JSON(json, json_tokener_parse(text));
	struct order order = { .rows = rows, .name_lock = -1 };
	int err = request_parse(&order.request, json) ?: carry_out(&order);

	for (size_t i = 0; i < order.locked.count; i++)
		close(order.lock[i]);
	free(order.lock);
	close_fd(&order.name_lock);
	words_free(&order.locked);
	server_config_free(&order.config);
	return err;
}
