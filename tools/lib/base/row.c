// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "lib/base/row.h"

#define REPLACEMENT "\xef\xbf\xbd"

void json_free(struct json_object **json)
{
	json_object_put(*json);
}

struct json_object *row_new(void)
{
	return must(json_object_new_object());
}

struct json_object *rows_new(void)
{
	return must(json_object_new_array());
}

/* The length of the character at @text, or 0 if that is not UTF-8. */
static size_t utf8_length(const unsigned char *text)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
	uint32_t code = *text & (0x7f >> length);

	if (*text < 0x80)
		return 1;
	if (*text < 0xc0 || *text >= 0xf8)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	if (code < least[length] || code > 0x10ffff ||
	    (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

/* A path may hold any bytes, and json-c would pass them on as they are. */
static struct json_object *string_new(const char *text)
{
	char *valid __autofree =
		must(calloc(strlen(text) + 1, strlen(REPLACEMENT)));
	char *end = valid;

	while (*text) {
		size_t length = utf8_length((const unsigned char *)text);

		end = length ? mempcpy(end, text, length) :
			       stpcpy(end, REPLACEMENT);
		text += length ?: 1;
	}
	return must(json_object_new_string(valid));
}

static struct json_object *rows_append(struct json_object *rows,
				       struct json_object *value)
{
	if (json_object_array_add(rows, must(value)))
		out_of_memory();
	return value;
}

struct json_object *rows_add(struct json_object *rows)
{
	return rows_append(rows, row_new());
}

void rows_add_string(struct json_object *rows, const char *text)
{
	rows_append(rows, string_new(text));
}

struct json_object *rows_at(struct json_object *rows, size_t i)
{
	return json_object_array_get_idx(rows, i);
}

struct json_object *row_set(struct json_object *row, const char *key,
			    struct json_object *value)
{
	if (json_object_object_add(row, key, value))
		out_of_memory();
	return value;
}

void row_string(struct json_object *row, const char *key, const char *text)
{
	row_set(row, key, text && *text ? string_new(text) : NULL);
}

void row_bool(struct json_object *row, const char *key, bool value)
{
	row_set(row, key, must(json_object_new_boolean(value)));
}

void row_number(struct json_object *row, const char *key, uint64_t value)
{
	row_set(row, key, must(json_object_new_uint64(value)));
}

void row_real(struct json_object *row, const char *key, double value)
{
	char *text __autofree = format("%.1f", value);

	row_set(row, key, must(json_object_new_double_s(value, text)));
}

struct json_object *row_get(struct json_object *row, const char *key)
{
	return json_object_object_get(row, key);
}

const char *row_text(struct json_object *row, const char *key)
{
	return json_object_get_string(row_get(row, key)) ?: "";
}

bool row_is(struct json_object *row, const char *key)
{
	return json_object_get_boolean(row_get(row, key));
}

uint64_t row_u64(struct json_object *row, const char *key)
{
	return json_object_get_uint64(row_get(row, key));
}

const char *json_line(struct json_object *json)
{
	return json_object_to_json_string_ext(json,
					      JSON_C_TO_STRING_NOSLASHESCAPE);
}

void print_json_line(struct json_object *json)
{
	puts(json_line(json));
	fflush(stdout);
}

struct text bytes_text(uint64_t bytes)
{
	const char *unit = "KMGTPE";
	double size = (double)bytes / 1024;
	struct text text;

	for (; size >= 1024; unit++)
		size /= 1024;
	if (bytes < 1024)
		sprintf(text.s, "%u B", (unsigned int)bytes);
	else
		sprintf(text.s, "%.*f %ciB", size != (int)size, size, *unit);
	return text;
}
