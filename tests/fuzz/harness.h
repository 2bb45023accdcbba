/* SPDX-License-Identifier: GPL-2.0 */
/* What the targets share. Config and state are in a temporary directory. */
#ifndef RBDMA_FUZZ_HARNESS_H
#define RBDMA_FUZZ_HARNESS_H

#include "lib/config/ini.h"
#include "lib/base/value.h"

/* Each target has these two. The first calls seed() for some good inputs. */
void fuzz_seeds(void);
void fuzz_one(const char *data, size_t size);

void seed(const void *data, size_t size);
/* For a string literal, which may hold zeroes. */
#define SEED(literal) seed(literal, sizeof(literal) - 1)

void __noreturn broken(const char *file, int line, const char *property);
#define expect(...) \
	((__VA_ARGS__) ? (void)0 : broken(__FILE__, __LINE__, #__VA_ARGS__))

static inline bool same(const void *a, const void *b, size_t size)
{
	return !memcmp(a, b, size);
}

/* Takes what comes before the next zero byte off the input. */
char *take_text(const char **data, size_t *size);

/* Unlike file_write(), it writes any bytes. */
void put_file(const char *path, const void *data, size_t size);
void put_text(const char *path, const char *text);
void put_ini(const struct ini *ini);

/* The pending error has to name one of the lines, and what is wrong there. */
void expect_blame(int err, const char *path, const char *text);

#endif /* RBDMA_FUZZ_HARNESS_H */
