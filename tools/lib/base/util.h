/* SPDX-License-Identifier: GPL-2.0 */
/* Memory, time and lists of words. Running out of memory ends the program. */
#ifndef RBDMA_LIB_UTIL_H
#define RBDMA_LIB_UTIL_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/error.h"

#define __cleanup(fn) __attribute__((cleanup(fn)))
#define __noreturn __attribute__((noreturn))
#define __always_unused __attribute__((unused))
#define __autofree __cleanup(free_pointer)
#define __autoclose __cleanup(close_fd)

/* A function of a library from dlopen(), with the type that its header gives. */
#define DLSYM(library, function) ((typeof(function) *)dlsym(library, #function))

void free_pointer(void *pointer);
void close_fd(int *fd);

void __noreturn out_of_memory(void);
void *must(void *allocated);
char *__printf(1, 0) vformat(const char *fmt, va_list ap);
char *__printf(1, 2) format(const char *fmt, ...);
__printf(2, 3) void append(char **text, const char *fmt, ...);
/* Returns the array with room for one more element, which is zeroed. */
void *grow(void *array, size_t count, size_t size);
void random_fill(void *bytes, size_t size);

#define NSEC_PER_SEC INT64_C(1000000000)

int64_t now_ms(void);
/* Fails if a signal arrives. */
int sleep_ms(unsigned int ms);

static inline bool streq(const char *a, const char *b)
{
	return !strcmp(a, b);
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), part = strlen(suffix);

	return length >= part && streq(text + length - part, suffix);
}

struct words {
	char **word;
	size_t count;
};

#define DECLARE_WORDS(name) struct words name __cleanup(words_free) = {}

void words_add(struct words *words, const char *word);
__printf(2, 3) void words_addf(struct words *words, const char *fmt, ...);
/* Returns the words with a NULL after them. That lasts until one is added. */
const char *const *words_argv(struct words *words);
void words_add_once(struct words *words, const char *word);
/* Adds the parts of @text, which may be NULL. */
void words_split(struct words *words, const char *text, const char *separators);
bool words_have(const struct words *words, const char *word);
char *words_join(const struct words *words, const char *separator);
void words_free(struct words *words);

#endif /* RBDMA_LIB_UTIL_H */
