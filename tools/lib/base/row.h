/* SPDX-License-Identifier: GPL-2.0 */
/* JSON objects ("rows") and arrays of them, for replies and for output. */
#ifndef RBDMA_LIB_ROW_H
#define RBDMA_LIB_ROW_H

#include <json.h>

#include "lib/base/value.h"

#define DECLARE_JSON(name, value) \
	struct json_object *(name)__cleanup(json_free) = (value)

#define for_each_row(row, rows) \
	for (size_t row##_at = 0; ((row) = rows_at(rows, row##_at)); row##_at++)

void json_free(struct json_object **json);
struct json_object *row_new(void);
struct json_object *rows_new(void);
/* Appends an empty row, and returns it. */
struct json_object *rows_add(struct json_object *rows);
void rows_add_string(struct json_object *rows, const char *text);
/* Returns NULL past the end. */
struct json_object *rows_at(struct json_object *rows, size_t i);

/* Takes over @value, and returns it. */
struct json_object *row_set(struct json_object *row, const char *key,
			    struct json_object *value);
/* NULL and "" become null. */
void row_string(struct json_object *row, const char *key, const char *text);
void row_bool(struct json_object *row, const char *key, bool value);
void row_number(struct json_object *row, const char *key, uint64_t value);
/* With one decimal. */
void row_real(struct json_object *row, const char *key, double value);

struct json_object *row_get(struct json_object *row, const char *key);
const char *row_text(struct json_object *row, const char *key);
/* A key that is absent counts as false, and as 0. */
bool row_is(struct json_object *row, const char *key);
uint64_t row_u64(struct json_object *row, const char *key);

/* The text has no line break, and belongs to @json. */
const char *json_line(struct json_object *json);
void print_json_line(struct json_object *json);

/* A size as a table or a message shows it, such as "1.5 GiB". */
struct text bytes_text(uint64_t bytes);

#endif /* RBDMA_LIB_ROW_H */
