// SPDX-License-Identifier: GPL-2.0
/*
 * Reading. inih cannot do this job: it cuts section names at 49 bytes, and
 * hides empty sections and comments from its caller.
 */
#include <ctype.h>

#include "lib/config/ini.h"
#include "lib/base/lookup.h"
#include "lib/base/value.h"

#define SPACES " \t"

static char *trimmed(const char *start, const char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (start < end && isspace((unsigned char)end[-1]))
		end--;
	return format("%.*s", (int)(end - start), start);
}

static char *keyword(const char *start, const char *end)
{
	/* These are also written as one word, as in "readonly". */
	static const char *const compounds[] = { "read-only", "block-size",
						 "host-use",  "fail-after",
						 "ssh-port",  NULL };
	char *word = trimmed(start, end);

	for (const char *const *compound = compounds; *compound; compound++) {
		if (same_keyword(word, *compound)) {
			free(word);
			return format("%s", *compound);
		}
	}
	for (char *c = word; *c; c++)
		*c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
	return word;
}

static char *unquoted(const char *start, const char *end)
{
	char *value = trimmed(start, end);
	size_t length = strlen(value);

	if (length >= 2 && strchr("\"'", *value) &&
	    value[length - 1] == *value) {
		memmove(value, value + 1, length - 2);
		value[length - 2] = '\0';
	}
	return value;
}

/* Returns where the line's content ends, before any spaces and comment. */
static const char *content_end(const char *start)
{
	const char *end = start;
	bool quoted = false;

	for (const char *c = start; *c; c++) {
		if (!quoted && strchr("#;", *c) &&
		    (c == start || strchr(SPACES "]", c[-1])))
			break;
		quoted ^= *c == '"';
		if (!strchr(SPACES, *c))
			end = c + 1;
	}
	return end;
}

static int parse_heading(struct ini_line *line, const char *start,
			 const char *end)
{
	const char *name;

	if (*--end != ']')
		return fail(EBADMSG, "a section heading must end with ']'");
	start += 1 + strspn(start + 1, SPACES);
	name = start + strcspn(start, SPACES "]");
	line->kind = INI_SECTION;
	line->key = keyword(start, name);
	line->value = unquoted(name, end);
	return 0;
}

int ini_line_parse(struct ini_line *line)
{
	const char *start = line->text + strspn(line->text, SPACES);
	const char *end = content_end(start);
	const char *equals = memchr(start, '=', end - start);

	line->comment = end;
	if (start == end) {
		line->kind = *start ? INI_COMMENT : INI_BLANK;
		return 0;
	}
	if (*start == '[')
		return parse_heading(line, start, end);
	if (!equals)
		return fail(
			EBADMSG,
			"expected 'key = value', a [section] or a # comment");
	line->kind = INI_VALUE;
	line->key = keyword(start, equals);
	line->value = unquoted(equals + 1, end);
	return 0;
}

int ini_parse(struct ini *ini, const char *path, const char *text)
{
	ini->path = format("%s", path);
	ini->crlf = strstr(text, "\r\n");
	while (*text) {
		int length = (int)strcspn(text, "\r\n");
		struct ini_line *line;

		ini->line = grow(ini->line, ini->count, sizeof(*line));
		line = &ini->line[ini->count++];
		line->text = format("%.*s", length, text);
		if (ini_line_parse(line))
			return ini_blame(ini, ini->count - 1);
		text += length;
		text += *text == '\r';
		text += *text == '\n';
	}
	return 0;
}

int ini_load(struct ini *ini, const char *path)
{
	char *text __autofree = NULL;
	int err = file_read(path, &text);

	if (err && err != -ENOENT)
		return err;
	return ini_parse(ini, path, text ?: "");
}

void ini_line_free(struct ini_line *line)
{
	free(line->text);
	free(line->key);
	free(line->value);
}

void ini_free(struct ini *ini)
{
	for (int i = 0; i < ini->count; i++)
		ini_line_free(&ini->line[i]);
	free(ini->line);
	free(ini->path);
	*ini = (struct ini){};
}

int ini_blame(const struct ini *ini, int line)
{
	error_prefix("%s:%d", ini->path, line + 1);
	return -EBADMSG;
}

int ini_unknown(const struct ini_line *line)
{
	return fail(EBADMSG, "unknown %s '%s'",
		    line->kind == INI_SECTION ? "section" : "key", line->key);
}

int ini_find_section(const struct ini *ini, const char *type, const char *name)
{
	for (int i = 0; i < ini->count; i++) {
		const struct ini_line *line = &ini->line[i];

		if (line->kind == INI_SECTION && streq(line->key, type) &&
		    streq(line->value, name))
			return i;
	}
	return -1;
}

int ini_next_value(const struct ini *ini, int after)
{
	for (int i = after + 1;
	     i < ini->count && ini->line[i].kind != INI_SECTION; i++)
		if (ini->line[i].kind == INI_VALUE)
			return i;
	return -1;
}

int ini_find_key(const struct ini *ini, int after, const char *key)
{
	for (int i = after; (i = ini_next_value(ini, i)) >= 0;)
		if (streq(ini->line[i].key, key))
			return i;
	return -1;
}

/* Returns the line of the first heading that is the same as line @i. */
static int first_heading(struct lookup *headings, const struct ini *ini, int i)
{
	char *heading __autofree =
		format("%s %s", ini->line[i].key, ini->line[i].value);

	return (int)lookup_add(headings, heading, i);
}

static int check_place(const struct ini *ini, struct lookup *headings,
		       int section, int i, const char *list)
{
	const struct ini_line *line = &ini->line[i];
	int first = i;

	if (section < 0)
		return fail(EBADMSG, "'%s' is outside any section", line->key);
	if (i == section)
		first = first_heading(headings, ini, i);
	else if (!streq(line->key, list))
		first = ini_find_key(ini, section, line->key);
	if (first != i)
		return fail(EBADMSG, "this repeats line %d", first + 1);
	return 0;
}

static int check_format(const struct ini_line *line)
{
	if (line->kind == INI_SECTION)
		return 0;
	if (!streq(line->key, "format"))
		return ini_unknown(line);
	if (!streq(line->value, INI_FORMAT))
		return fail(EBADMSG,
			    "this rbdma reads format " INI_FORMAT ", not '%s'",
			    line->value);
	return 0;
}

int ini_walk(const struct ini *ini, const char *list,
	     int (*visit)(void *arg, const struct ini_line *section,
			  const struct ini_line *line),
	     void *arg)
{
	DECLARE_LOOKUP(headings);
	int section = -1;

	for (int i = 0; i < ini->count; i++) {
		const struct ini_line *line = &ini->line[i];
		int err;

		if (line->kind == INI_SECTION)
			section = i;
		else if (line->kind != INI_VALUE)
			continue;
		if (check_place(ini, &headings, section, i, list))
			return ini_blame(ini, i);
		if (streq(ini->line[section].key, "rbdma"))
			err = check_format(line);
		else
			err = visit(arg, &ini->line[section], line);
		if (err)
			return ini_blame(ini, i);
	}
	return 0;
}
