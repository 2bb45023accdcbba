// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/error.h"

static __thread struct error last;
void (*note_handler)(const char *text);

void error_set(const char *fmt, ...)
{
	struct error next = {};
	int saved = errno;
	va_list ap;

	va_start(ap, fmt);
	vsnprintf(next.text, sizeof(next.text), fmt, ap);
	va_end(ap);
	last = next;
	errno = saved;
}

void error_prefix(const char *fmt, ...)
{
	struct error cause = last;
	char prefix[sizeof(last.text)];
	va_list ap;

	va_start(ap, fmt);
	vsnprintf(prefix, sizeof(prefix), fmt, ap);
	va_end(ap);
	error_set("%s: %s", prefix, cause.text);
	memcpy(last.hint, cause.hint, sizeof(last.hint));
}

void error_hint(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	vsnprintf(last.hint, sizeof(last.hint), fmt, ap);
	va_end(ap);
}

const char *error_text(void)
{
	return last.text;
}

void error_save(struct error *saved)
{
	*saved = last;
}

void error_restore(const struct error *saved)
{
	last = *saved;
}

void error_print(void)
{
	int indent = (int)strlen(program_invocation_short_name) + 2;

	if (*last.hint)
		note("%s\n%*s%s", last.text, indent, "", last.hint);
	else
		note("%s", last.text);
}

/*
 * Each message is a single write, so that those of several threads do not mix.
 */
void note(const char *fmt, ...)
{
	char text[2 * sizeof(last)];
	va_list ap;

	va_start(ap, fmt);
	vsnprintf(text, sizeof(text), fmt, ap);
	va_end(ap);
	if (note_handler)
		note_handler(text);
	else
		fprintf(stderr, "%s: %s\n", program_invocation_short_name,
			text);
}
