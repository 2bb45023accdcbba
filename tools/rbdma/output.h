/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Commands build JSON rows, and the text is drawn from those. A row always has
 * all of its keys; what is not known is null.
 */
#ifndef RBDMA_OUTPUT_H
#define RBDMA_OUTPUT_H

#include "lib/base/row.h"
#include "lib/netlink/netlink.h"
#include "rbdma/command.h"

enum unit {
	UNIT_NONE,
	UNIT_BYTES,
	UNIT_BYTE_RATE,
	UNIT_MS,
	UNIT_US,
	UNIT_AGE, /* seconds */
};

/* A table ends with an empty column. */
struct column {
	const char *title;
	const char *key;
	enum unit unit;
	bool optional; /* left out where it is empty in every row */
};

/* These copy an attribute, which may be absent. */
void row_attr_number(struct json_object *row, const char *key,
		     const struct attrs *attrs, int type);
void row_attr_id(struct json_object *row, const char *key,
		 const struct attrs *attrs, int type);

bool row_in_state(struct json_object *row, const char *state);

void print_json(struct json_object *json);
/* For a stream: on one line, and at once. */
void print_table(struct json_object *rows, const struct column *columns);
/* A table, or with --json an array. */
void print_rows(const struct args *args, struct json_object *rows,
		const struct column *columns);
/* One row, with a line for each column. */
void print_fields(struct json_object *row, const struct column *columns);

#endif /* RBDMA_OUTPUT_H */
