/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An INI file as a list of lines, so that an edit leaves every other line as
 * its author wrote it. A section is known by the index of its heading.
 */
#ifndef RBDMA_LIB_INI_H
#define RBDMA_LIB_INI_H

#include "lib/base/file.h"

#define INI_FORMAT "1"

enum ini_kind {
	INI_BLANK,
	INI_COMMENT,
	INI_SECTION,
	INI_VALUE,
};

struct ini_line {
	enum ini_kind kind;
	char *text;
	const char *comment; /* the end of @text that follows the value */
	char *key; /* in lower case; of "[export vm100]", "export" */
	char *value; /* of "[export vm100]", "vm100" */
};

struct ini {
	char *path;
	struct ini_line *line;
	int count;
	bool crlf;
};

#define DECLARE_INI(name) struct ini name __cleanup(ini_free) = {}

int ini_parse(struct ini *ini, const char *path, const char *text);
/* A missing file reads as an empty one. */
int ini_load(struct ini *ini, const char *path);
/* Fills in the rest from @line->text. */
int ini_line_parse(struct ini_line *line);
void ini_line_free(struct ini_line *line);
void ini_copy(struct ini *copy, const struct ini *ini);
bool ini_equal(const struct ini *a, const struct ini *b);
/* Stages nothing if it is the same as @old. */
int ini_stage(const struct ini *ini, const struct ini *old,
	      struct staged *file);
char *ini_text(const struct ini *ini);
void ini_free(struct ini *ini);
/* Names the file and line in the pending error, and returns -EBADMSG. */
int ini_blame(const struct ini *ini, int line);
int ini_unknown(const struct ini_line *line);

/*
 * Calls @visit for each heading and value, but for the section [rbdma], which
 * holds the format version. Only the key @list may repeat in a section.
 */
int ini_walk(const struct ini *ini, const char *list,
	     int (*visit)(void *arg, const struct ini_line *section,
			  const struct ini_line *line),
	     void *arg);

/* These return -1 for none. The last two stay in the section of line @after. */
int ini_find_section(const struct ini *ini, const char *type, const char *name);
int ini_next_value(const struct ini *ini, int after);
int ini_find_key(const struct ini *ini, int after, const char *key);

/* Whether it would read back as it is. The edits take no other value. */
bool ini_can_hold(const char *value);
/* Finds the section, or adds it. */
int ini_section(struct ini *ini, const char *type, const char *name);
void ini_add(struct ini *ini, int section, const char *key, const char *value);
void ini_replace(struct ini *ini, int line, const char *value);
/* A @value that is NULL or empty removes the key. */
void ini_set(struct ini *ini, int section, const char *key, const char *value);
/* Adds no line for the @usual value, but keeps one that somebody wrote. */
void ini_set_option(struct ini *ini, int section, const char *key,
		    const char *value, const char *usual);
void ini_remove(struct ini *ini, int line);
void ini_remove_section(struct ini *ini, const char *type, const char *name);

#endif /* RBDMA_LIB_INI_H */
