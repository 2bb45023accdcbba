// SPDX-License-Identifier: GPL-2.0
/* A request's JSON becomes checked values here, and nowhere else. */
#include <ctype.h>

#include "lib/volume/order.h"

/* ZFS's limit for a whole name, dataset included. */
#define MAX_SNAPSHOT_NAME 255

int snapshot_name_check(const char *name)
{
	size_t length = 0;

	while (name[length] && (isalnum((unsigned char)name[length]) ||
				strchr("._-: ", name[length])))
		length++;
	if (length && length <= MAX_SNAPSHOT_NAME && !name[length])
		return 0;
	error_set("'%.40s' is not a valid name for a snapshot", name);
	error_hint("Use letters, digits and \"._-:\".");
	return -EINVAL;
}

static int take_name(struct json_object *json, const char *key,
		     const char **name)
{
	struct json_object *value = row_get(json, key);

	*name = row_text(json, key);
	if (!value)
		return 0;
	if (!json_object_is_type(value, json_type_string) ||
	    (size_t)json_object_get_string_len(value) != strlen(*name))
		return fail(EINVAL, "'%s' is not text", key);
	return streq(key, "snapshot") ? snapshot_name_check(*name) :
					name_check(*name);
}

static bool is_true(struct json_object *json, const char *key)
{
	struct json_object *value = row_get(json, key);

	return json_object_is_type(value, json_type_boolean) &&
	       json_object_get_boolean(value);
}

int request_parse(struct request *request, struct json_object *json)
{
	struct json_object *size;
	int64_t bytes;

	if (!json_object_is_type(json, json_type_object))
		return fail(EINVAL, "the request is not a JSON object");
	if (json_object_get_int64(row_get(json, "protocol")) != VOLUME_PROTOCOL)
		return fail(EPROTO,
			    "the server speaks only protocol %d; upgrade it",
			    VOLUME_PROTOCOL);
	if (take_name(json, "op", &request->op) ||
	    take_name(json, "pool", &request->pool) ||
	    take_name(json, "name", &request->name) ||
	    take_name(json, "snapshot", &request->snapshot) ||
	    take_name(json, "target", &request->target) ||
	    id_parse(row_text(json, "server"), &request->server_id))
		return -EINVAL;
	size = row_get(json, "size");
	bytes = json_object_get_int64(size);
	if (size && (!json_object_is_type(size, json_type_int) || bytes <= 0 ||
		     bytes > MAX_VOLUME_SIZE))
		return fail(EINVAL, "the size is out of range");
	request->size = (bytes + VOLUME_BLOCK_SIZE - 1) / VOLUME_BLOCK_SIZE *
			VOLUME_BLOCK_SIZE;
	request->read_only = is_true(json, "read_only");
	request->force = is_true(json, "force");
	request->sparse = is_true(json, "sparse");
	return 0;
}

enum right pool_right(const struct order *order, const struct pool *pool)
{
	const struct request *request = &order->request;

	if (*request->pool && !streq(request->pool, pool->name))
		return RIGHT_NONE;
	return list_right(&pool->hosts, request->host);
}
