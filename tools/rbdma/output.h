/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Commands build JSON rows, and the text is drawn from those. A row always has
 * all of its keys; what is not known is null.
 */
#ifndef RBDMA_OUTPUT_H
#define RBDMA_OUTPUT_H

#include <json.h>

#include "lib/netlink/netlink.h"
#include "rbdma/command.h"

#define DECLARE_JSON(name, value) \
	struct json_object *(name)__cleanup(json_free) = (value)

#define for_each_row(row, rows) \
	for (size_t row##_at = 0; ((row) = rows_at(rows, row##_at)); row##_at++)

enum unit {
	UNIT_NONE,
	UNIT_BYTES,
	UNIT_BYTE_RATE,
	UNIT_MS,
	UNIT_US,
};

/* A table ends with an empty column. */
struct column {
	const char *title;
	const char *key;
	enum unit unit;
	bool optional; /* left out where it is empty in every row */
};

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
/* These copy an attribute, which may be absent. */
void row_attr_number(struct json_object *row, const char *key,
		     const struct attrs *attrs, int type);
void row_attr_id(struct json_object *row, const char *key,
		 const struct attrs *attrs, int type);

struct json_object *row_get(struct json_object *row, const char *key);
const char *row_text(struct json_object *row, const char *key);
bool row_in_state(struct json_object *row, const char *state);

struct text bytes_text(uint64_t bytes);
void print_json(struct json_object *json);
/* For a stream: on one line, and at once. */
void print_json_line(struct json_object *json);
void print_table(struct json_object *rows, const struct column *columns);
/* A table, or with --json an array. */
void print_rows(const struct args *args, struct json_object *rows,
		const struct column *columns);
/* One row, with a line for each column. */
void print_fields(struct json_object *row, const struct column *columns);

#endif /* RBDMA_OUTPUT_H */
