// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>

#include "lib/config/ini.h"

static void insert(struct ini *ini, int at, const char *text)
{
	struct ini_line line = { .text = format("%s", text) };

	ini_line_parse(&line);
	ini->line = grow(ini->line, ini->count, sizeof(line));
	memmove(&ini->line[at + 1], &ini->line[at],
		(ini->count - at) * sizeof(line));
	ini->line[at] = line;
	ini->count++;
}

void ini_remove(struct ini *ini, int line)
{
	ini_line_free(&ini->line[line]);
	ini->count--;
	memmove(&ini->line[line], &ini->line[line + 1],
		(ini->count - line) * sizeof(*ini->line));
}

/* Comments after the last value are taken to be about the next section. */
static int last_value(const struct ini *ini, int section)
{
	int last = section;

	for (int i = section; (i = ini_next_value(ini, i)) >= 0;)
		last = i;
	return last;
}

int ini_section(struct ini *ini, const char *type, const char *name)
{
	char *text __autofree =
		format("[%s%s%s]", type, *name ? " " : "", name);
	int section = ini_find_section(ini, type, name);

	if (section >= 0)
		return section;
	if (!ini->count) {
		insert(ini, 0, "[rbdma]");
		insert(ini, 1, "format = " INI_FORMAT);
	}
	if (ini->line[ini->count - 1].kind != INI_BLANK)
		insert(ini, ini->count, "");
	insert(ini, ini->count, text);
	return ini->count - 1;
}

void ini_remove_section(struct ini *ini, const char *type, const char *name)
{
	int section = ini_find_section(ini, type, name);

	if (section < 0)
		return;
	for (int i = last_value(ini, section); i >= section; i--)
		ini_remove(ini, i);
	if (section && ini->line[section - 1].kind == INI_BLANK &&
	    (section == ini->count || ini->line[section].kind == INI_BLANK))
		ini_remove(ini, section - 1);
}

bool ini_can_hold(const char *value)
{
	for (const char *c = value; *c; c++)
		if (iscntrl((unsigned char)*c) || *c == '"')
			return false;
	return !strstr(value, NO_BREAK_SPACE);
}

static char *quoted(const char *value)
{
	bool bare = !*value ||
		    (!strpbrk(value, "#;") && !strchr(" '", *value) &&
		     value[strlen(value) - 1] != ' ');

	return format(bare ? "%s" : "\"%s\"", value);
}

void ini_add(struct ini *ini, int section, const char *key, const char *value)
{
	char *safe __autofree = quoted(value);
	char *text __autofree = format("%s = %s", key, safe);

	insert(ini, last_value(ini, section) + 1, text);
}

void ini_replace(struct ini *ini, int line, const char *value)
{
	char *safe __autofree = quoted(value);
	char *text __autofree = NULL;
	const struct ini_line *old = &ini->line[line];

	if (streq(old->value, value))
		return;
	/* Only after a ']' does a comment need no space before it. */
	text = format("%.*s= %s%s%s", (int)strcspn(old->text, "="), old->text,
		      safe, strspn(old->comment, "#;") ? " " : "",
		      old->comment);
	ini_remove(ini, line);
	insert(ini, line, text);
}

void ini_set(struct ini *ini, int section, const char *key, const char *value)
{
	int line = ini_find_key(ini, section, key);

	if (line < 0) {
		if (value && *value)
			ini_add(ini, section, key, value);
	} else if (value && *value) {
		ini_replace(ini, line, value);
	} else {
		ini_remove(ini, line);
	}
}

void ini_set_option(struct ini *ini, int section, const char *key,
		    const char *value, const char *usual)
{
	if (!streq(value, usual) || ini_find_key(ini, section, key) >= 0)
		ini_set(ini, section, key, value);
}

char *ini_text(const struct ini *ini)
{
	const char *newline = ini->crlf ? "\r\n" : "\n";
	size_t size = 1;
	char *text, *end;

	for (int i = 0; i < ini->count; i++)
		size += strlen(ini->line[i].text) + strlen(newline);
	text = must(calloc(1, size));
	end = text;
	for (int i = 0; i < ini->count; i++)
		end = stpcpy(stpcpy(end, ini->line[i].text), newline);
	return text;
}

bool ini_equal(const struct ini *a, const struct ini *b)
{
	for (int i = 0; i < a->count && i < b->count; i++)
		if (!streq(a->line[i].text, b->line[i].text))
			return false;
	return a->count == b->count;
}

int ini_stage(const struct ini *ini, const struct ini *old, struct staged *file)
{
	char *text __autofree = ini_equal(ini, old) ? NULL : ini_text(ini);

	return text ? file_stage(file, ini->path, text, 0644) : 0;
}

void ini_copy(struct ini *copy, const struct ini *ini)
{
	copy->path = format("%s", ini->path);
	copy->crlf = ini->crlf;
	for (int i = 0; i < ini->count; i++)
		insert(copy, i, ini->line[i].text);
}
