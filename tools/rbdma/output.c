// SPDX-License-Identifier: GPL-2.0
#include <libsmartcols.h>

#include "rbdma/output.h"

void row_attr_number(struct json_object *row, const char *key,
		     const struct attrs *attrs, int type)
{
	if (!has(attrs, type))
		row_set(row, key, NULL);
	else if (nla_len(attrs->a[type]) == sizeof(uint64_t))
		row_number(row, key, get_u64(attrs, type));
	else
		row_number(row, key, get_u32(attrs, type));
}

void row_attr_id(struct json_object *row, const char *key,
		 const struct attrs *attrs, int type)
{
	struct id id = get_id(attrs, type);

	row_string(row, key, has(attrs, type) ? id_text(&id).s : NULL);
}

bool row_in_state(struct json_object *row, const char *state)
{
	return streq(row_text(row, "state"), state);
}

static char *duration_text(double us)
{
	if (us < 1000)
		return format("%.0f us", us);
	return us < 1e6 ? format("%.1f ms", us / 1e3) :
			  format("%.1f s", us / 1e6);
}

static char *age_text(uintmax_t seconds)
{
	uintmax_t minutes = seconds / 60, hours = minutes / 60;

	if (hours >= 48)
		return format("%ju days", hours / 24);
	if (hours)
		return format("%ju h %ju min", hours, minutes % 60);
	return minutes ? format("%ju min", minutes) : format("%ju s", seconds);
}

/* Returns NULL for an empty cell. */
static char *cell_text(struct json_object *row, const struct column *column)
{
	struct json_object *value = row_get(row, column->key), *item;
	char *text = NULL;

	if (!value)
		return NULL;
	if (column->unit == UNIT_BYTES)
		return format("%s",
			      bytes_text(json_object_get_uint64(value)).s);
	if (column->unit == UNIT_BYTE_RATE)
		return format("%s/s",
			      bytes_text(json_object_get_uint64(value)).s);
	if (column->unit == UNIT_MS)
		return format("%d s", json_object_get_int(value) / 1000);
	if (column->unit == UNIT_AGE)
		return age_text(json_object_get_uint64(value));
	if (column->unit == UNIT_US)
		return duration_text(json_object_get_double(value));
	if (json_object_is_type(value, json_type_boolean)) {
		if (json_object_get_boolean(value))
			return format("yes");
		return column->optional ? NULL : format("no");
	}
	if (!json_object_is_type(value, json_type_array))
		return format("%s", json_object_get_string(value));
	for (size_t i = 0; (item = rows_at(value, i)); i++)
		append(&text, "%s%s", i ? "," : "",
		       json_object_get_string(item));
	return text;
}

static bool column_shows(struct json_object *rows, const struct column *column)
{
	struct json_object *row;

	for (size_t i = 0; column->optional && (row = rows_at(rows, i)); i++) {
		char *text __autofree = cell_text(row, column);

		if (text)
			return true;
	}
	return !column->optional;
}

void print_table(struct json_object *rows, const struct column *columns)
{
	struct libscols_table *table = must(scols_new_table());
	size_t count = json_object_array_length(rows);

	/* A narrow terminal should fold lines, not lose the last columns. */
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	scols_table_set_column_separator(table, "  ");
	for (const struct column *column = columns; column->key; column++)
		must(scols_table_new_column(
			table, column->title, 0,
			column_shows(rows, column) ? 0 : SCOLS_FL_HIDDEN));
	for (size_t i = 0; i < count; i++) {
		struct libscols_line *line =
			must(scols_table_new_line(table, NULL));

		for (size_t n = 0; columns[n].key; n++) {
			char *text __autofree =
				cell_text(rows_at(rows, i), &columns[n]);

			if (scols_line_set_data(line, n, text ?: "-"))
				out_of_memory();
		}
	}
	if (count)
		scols_print_table(table);
	scols_unref_table(table);
}

void print_json(struct json_object *json)
{
	puts(json_object_to_json_string_ext(
		json, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
			      JSON_C_TO_STRING_NOSLASHESCAPE));
}

void print_rows(const struct args *args, struct json_object *rows,
		const struct column *columns)
{
	if (args->option[OPT_JSON])
		print_json(rows);
	else
		print_table(rows, columns);
}

void print_fields(struct json_object *row, const struct column *columns)
{
	for (const struct column *column = columns; column->key; column++) {
		char *text __autofree = cell_text(row, column);

		if (text || !column->optional)
			printf("%-16s%s\n", column->title, text ?: "-");
	}
}
