// SPDX-License-Identifier: GPL-2.0
#include <time.h>

#include "lib/base/identity.h"
#include "lib/base/stack.h"
#include "lib/config/term.h"

static char *term_path(const char *dir)
{
	return format("%s/term", dir);
}

static int parse_term_line(void *arg, const struct ini_line *section,
			   const struct ini_line *line)
{
	struct term *term = arg;

	if (!streq(section->key, "term"))
		return ini_unknown(line);
	if (line->kind == INI_SECTION)
		return 0;
	if (streq(line->key, "number"))
		term->number = strtoull(line->value, NULL, 10);
	else if (streq(line->key, "identity"))
		term->identity = line->value;
	else if (streq(line->key, "dataset"))
		term->dataset = line->value;
	return 0;
}

int term_load(struct term *term, const char *dir)
{
	char *path __autofree = term_path(dir);
	int err;

	term->identity = "";
	term->dataset = "";
	err = ini_load(&term->ini, path) ?:
		      ini_walk(&term->ini, "", parse_term_line, term);
	if (!err && !term->number && file_exists(path))
		return fail(EBADMSG, "%s is corrupt", path);
	return err;
}

void term_free(struct term *term)
{
	ini_free(&term->ini);
}

int term_check_original(const struct term *term, const char *dir)
{
	char *identity __autofree = NULL;
	int err = *term->identity ? file_identity(dir, &identity) : 0;

	if (err || !identity || streq(identity, term->identity))
		return err;
	error_set("%s is a copy of a server's state, and may be out of date",
		  dir);
	error_hint(
		"If the original is lost, see 'rbdma state promote --help'.");
	return -ESTALE;
}

int term_check_dir(const char *dir)
{
	DECLARE_TERM(term);

	return term_load(&term, dir) ?: term_check_original(&term, dir);
}

int term_raise(struct term *term, const char *dir)
{
	char *dataset __autofree = file_is_on_zfs(dir) ? file_dataset(dir) :
							 NULL;
	char *path __autofree = term_path(dir);
	char *identity __autofree = NULL;
	char *text __autofree = NULL;
	int err = file_identity(dir, &identity);

	if (err)
		return err;
	term->number++;
	text = format(
		"[rbdma]\nformat = " INI_FORMAT
		"\n\n[term]\nnumber = %ju\nidentity = \"%s\"\ndataset = \"%s\"\n",
		(uintmax_t)term->number, identity, dataset ?: "");
	return file_write(path, text, 0644);
}

int term_leap(struct term *term, const char *dir)
{
	uint64_t now = (uint64_t)time(NULL) * 1000;

	if (term->number < now)
		term->number = now;
	return term_raise(term, dir);
}
