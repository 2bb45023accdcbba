// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/util.h"

void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void out_of_memory(void)
{
	note("out of memory");
	exit(EXIT_FAILURE);
}

void *must(void *allocated)
{
	if (!allocated)
		out_of_memory();
	return allocated;
}

char *vformat(const char *fmt, va_list ap)
{
	char *text;

	if (vasprintf(&text, fmt, ap) < 0)
		out_of_memory();
	return text;
}

char *format(const char *fmt, ...)
{
	va_list ap;
	char *text;

	va_start(ap, fmt);
	text = vformat(fmt, ap);
	va_end(ap);
	return text;
}

void append(char **text, const char *fmt, ...)
{
	size_t length = *text ? strlen(*text) : 0;
	va_list ap;
	char *tail;

	va_start(ap, fmt);
	tail = vformat(fmt, ap);
	va_end(ap);
	*text = must(realloc(*text, length + strlen(tail) + 1));
	memcpy(*text + length, tail, strlen(tail) + 1);
	free(tail);
}

void *grow(void *array, size_t count, size_t size)
{
	size_t room = 1;
	char *grown;

	/*
	 * With the size rounded up to a power of two, realloc() is mostly asked
	 * for what it gave last time. So filling an array takes linear time.
	 */
	while (room <= count)
		room *= 2;
	grown = must(reallocarray(array, room, size));
	memset(grown + count * size, 0, size);
	return grown;
}

void random_fill(void *bytes, size_t size)
{
	if (getentropy(bytes, size)) {
		note("no random numbers: %m");
		exit(EXIT_FAILURE);
	}
}

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int sleep_ms(unsigned int ms)
{
	struct timespec span = { ms / 1000, ms % 1000 * 1000000L };

	return nanosleep(&span, NULL) ? fail(EINTR, "interrupted") : 0;
}

void words_add(struct words *words, const char *word)
{
	words->word = grow(words->word, words->count, sizeof(*words->word));
	words->word[words->count++] = must(strdup(word));
}

void words_addf(struct words *words, const char *fmt, ...)
{
	va_list ap;

	words->word = grow(words->word, words->count, sizeof(*words->word));
	va_start(ap, fmt);
	words->word[words->count++] = vformat(fmt, ap);
	va_end(ap);
}

const char *const *words_argv(struct words *words)
{
	words->word = grow(words->word, words->count, sizeof(*words->word));
	return (const char *const *)words->word;
}

void words_add_once(struct words *words, const char *word)
{
	if (!words_have(words, word))
		words_add(words, word);
}

void words_split(struct words *words, const char *text, const char *separators)
{
	char *copy = must(strdup(text ?: ""));
	char *rest = copy, *word;

	while ((word = strsep(&rest, separators)))
		if (*word)
			words_add(words, word);
	free(copy);
}

bool words_have(const struct words *words, const char *word)
{
	for (size_t i = 0; i < words->count; i++)
		if (streq(words->word[i], word))
			return true;
	return false;
}

char *words_join(const struct words *words, const char *separator)
{
	char *text = must(strdup(""));

	for (size_t i = 0; i < words->count; i++)
		append(&text, "%s%s", i ? separator : "", words->word[i]);
	return text;
}

void words_free(struct words *words)
{
	for (size_t i = 0; i < words->count; i++)
		free(words->word[i]);
	free(words->word);
	*words = (struct words){};
}
