/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A function that fails returns a negative errno, and leaves a message for
 * people in its thread. Callers add what they know; the top one prints it.
 */
#ifndef RBDMA_LIB_ERROR_H
#define RBDMA_LIB_ERROR_H

#include <errno.h>

#define __printf(a, b) __attribute__((format(printf, a, b)))

/*
 * Sets the pending error, and clears its hint. The arguments may include
 * error_text().
 */
__printf(1, 2) void error_set(const char *fmt, ...);
/* Puts "prefix: " before the message. */
__printf(1, 2) void error_prefix(const char *fmt, ...);
/* Adds a sentence that tells the user what to do next. */
__printf(1, 2) void error_hint(const char *fmt, ...);
const char *error_text(void);
void error_print(void);

struct error {
	char text[1024];
	char hint[512];
};

/* These two keep the pending error across a clean-up that may overwrite it. */
void error_save(struct error *saved);
void error_restore(const struct error *saved);

__printf(1, 2) void note(const char *fmt, ...);
/* If this is set, it gets each note in place of standard error. */
extern void (*note_handler)(const char *text);

static inline int negative_errno(void)
{
	int err = -errno;

	return err < 0 ? err : -EIO;
}

#define fail(err, ...) (error_set(__VA_ARGS__), -(err))
#define fail_errno(fmt, ...) \
	(error_set(fmt ": %m", ##__VA_ARGS__), negative_errno())

#endif /* RBDMA_LIB_ERROR_H */
