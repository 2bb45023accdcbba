// SPDX-License-Identifier: GPL-2.0
/* A request's JSON becomes checked values here, and nowhere else. */
#include <ctype.h>

#include "lib/volume/order.h"
#include "lib/volume/scratch.h"

/* ZFS's limit for a whole name, dataset included. */
#define MAX_SNAPSHOT_NAME 255

int snapshot_name_check(const char *name)
{
	size_t length = 0;

	if (starts_with(name, SCRATCH_SNAPSHOT))
		return fail(EINVAL, "names that start with " SCRATCH_SNAPSHOT
				    " are rbdma's own");
	while (name[length] && (isalnum((unsigned char)name[length]) ||
				strchr("._-: ", name[length])))
		length++;
	if (length && length <= MAX_SNAPSHOT_NAME && !name[length])
		return 0;
	error_set("'%.40s' is not a valid name for a snapshot", name);
	error_hint("Use letters, digits and \"._-:\".");
	return -EINVAL;
}

static int take_text(struct json_object *value, const char *key,
		     const char **text)
{
	*text = json_object_get_string(value) ?: "";
	if (json_object_is_type(value, json_type_string) &&
	    (size_t)json_object_get_string_len(value) == strlen(*text))
		return 0;
	return fail(EINVAL, "'%.40s' is not text", key);
}

static int take_name(struct json_object *json, const char *key,
		     int (*check)(const char *name), const char **name)
{
	struct json_object *value = row_get(json, key);

	*name = "";
	return value ? take_text(value, key, name) ?: check(*name) : 0;
}

static int take_others(struct request *request, struct json_object *json)
{
	if (json && !json_object_is_type(json, json_type_array))
		return fail(EINVAL, "'others' is not a list");
	for (size_t i = 0; json && i < json_object_array_length(json); i++) {
		if (room_check(i + 1, MAX_SNAPSHOT_VOLUMES,
			       "volumes in one snapshot") ||
		    take_text(rows_at(json, i), "others", &request->other[i]) ||
		    name_check(request->other[i]))
			return -EINVAL;
		request->other_count++;
	}
	return 0;
}

/* Unlike another key, an option that is not known must not be ignored. */
static int take_options(struct volume_options *options,
			struct json_object *json)
{
	const char *text;

	if (!json)
		return 0;
	if (!json_object_is_type(json, json_type_object))
		return fail(EINVAL, "'options' is not an object");
	json_object_object_foreach(json, key, value) {
		int which = volume_option_find(key);

		if (which < 0)
			return fail(
				EINVAL,
				"the server does not know the option '%.40s'; upgrade it",
				key);
		if (take_text(value, key, &text) ||
		    volume_option_parse(options, which, text))
			return -EINVAL;
	}
	return 0;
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
	if (take_name(json, "op", name_check, &request->op) ||
	    take_name(json, "pool", name_check, &request->pool) ||
	    take_name(json, "name", name_check, &request->name) ||
	    take_name(json, "snapshot", snapshot_name_check,
		      &request->snapshot) ||
	    take_name(json, "base", snapshot_name_check, &request->base) ||
	    take_name(json, "target", name_check, &request->target) ||
	    take_name(json, "to", name_check, &request->to) ||
	    take_others(request, row_get(json, "others")) ||
	    take_options(&request->options, row_get(json, "options")) ||
	    id_parse(row_text(json, "server"), &request->server_id))
		return -EINVAL;
	size = row_get(json, "size");
	bytes = json_object_get_int64(size);
	if (size && (!json_object_is_type(size, json_type_int) || bytes <= 0 ||
		     bytes > MAX_VOLUME_SIZE))
		return fail(EINVAL, "the size is out of range");
	request->size = bytes;
	request->read_only = is_true(json, "read_only");
	request->force = is_true(json, "force");
	return 0;
}
