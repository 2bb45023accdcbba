// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <sys/param.h>

#include "lib/base/spelling.h"

#define LETTERS_PER_MISTAKE 6
#define MAX_MISTAKES 2
#define MAX_NEAREST 4

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/*
 * Whether adding, dropping, changing or swapping up to @edits letters turns @a
 * into @b.
 */
static bool within_edits(const char *a, const char *b, size_t edits)
{
	for (; *a && same_letter(*a, *b); b++)
		a++;
	if (!*a || !*b)
		return strlen(a) + strlen(b) <= edits;
	if (!edits--)
		return false;
	if (same_letter(a[0], b[1]) && same_letter(a[1], b[0]) &&
	    within_edits(a + 2, b + 2, edits))
		return true;
	return within_edits(a + 1, b, edits) || within_edits(a, b + 1, edits) ||
	       within_edits(a + 1, b + 1, edits);
}

/* Fills @near with the first of @known that need the fewest edits, and counts them. */
static size_t find_nearest(const char *typed, const struct words *known,
			   const char *near[MAX_NEAREST])
{
	size_t length = strlen(typed), count = 0;
	size_t most = MIN(1 + length / LETTERS_PER_MISTAKE, MAX_MISTAKES);

	/* With as many edits as letters, nothing of the name would be left. */
	for (size_t edits = 0; !count && edits <= most && edits < length;
	     edits++)
		for (size_t i = 0; i < known->count && count < MAX_NEAREST; i++)
			if (within_edits(typed, known->word[i], edits))
				near[count++] = known->word[i];
	return count;
}

const char *spelling_closest(const char *typed, const struct words *known)
{
	const char *near[MAX_NEAREST];

	return find_nearest(typed, known, near) ? near[0] : NULL;
}

char *spelling_nearest(const char *typed, const struct words *known,
		       const char *prefix)
{
	const char *near[MAX_NEAREST];
	size_t count = find_nearest(typed, known, near);
	char *text = NULL;

	for (size_t i = 0; i < count; i++) {
		if (i)
			append(&text, "%s", i + 1 == count ? " or " : ", ");
		append(&text, "%s%s", prefix, near[i]);
	}
	return text;
}

void spelling_hint(const char *typed, const struct words *known,
		   const char *prefix)
{
	char *meant __autofree = spelling_nearest(typed, known, prefix);

	if (meant && !words_have(known, typed))
		error_hint("Did you mean %s?", meant);
}
