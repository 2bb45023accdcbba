/* SPDX-License-Identifier: GPL-2.0 */
/* How files are read, replaced and locked. */
#ifndef RBDMA_LIB_FILE_H
#define RBDMA_LIB_FILE_H

#include <sys/stat.h>

#include "lib/base/dirs.h"
#include "lib/base/value.h"

/* file_read() turns this character into a plain space. */
#define NO_BREAK_SPACE "\xc2\xa0"

/* Makes a directory, and its parents too. */
int dir_make(const char *path);

/* Reads text, without a byte order mark. A @path of "-" is standard input. */
int file_read(const char *path, char **text);
/* As file_read(), but it drops all white space, as for a key or a token. */
int file_read_word(const char *path, char **text);
/* Returns the first line of a small file, as in sysfs, or NULL. */
char *__printf(1, 2) file_line(const char *fmt, ...);
/* Returns that line as a decimal number, or 0. */
uintmax_t __printf(1, 2) file_number(const char *fmt, ...);
/* Adds the paths that match a shell pattern. */
__printf(2, 3) void files_find(struct words *paths, const char *fmt, ...);
/*
 * Returns false only if the file is known to be absent, and true after any
 * other error.
 */
bool file_exists(const char *path);
/* Whether the file has changed since @seen was taken. It then updates @seen. */
bool file_changed(const char *path, struct stat *seen);

/*
 * A file's next contents, durable but not yet in place. All that can run out
 * of space happens in file_stage(), before the kernel is told of a change.
 * Writers of one file must hold its lock.
 */
struct staged {
	char *path;
	char *temporary;
};

#define DECLARE_STAGED(name) struct staged name __cleanup(file_discard) = {}

/* A file that exists keeps its owner and mode, unless @mode is 0600. */
int file_stage(struct staged *file, const char *path, const char *text,
	       mode_t mode);
/* Does nothing if nothing is staged. */
int file_commit(struct staged *file);
void file_discard(struct staged *file);
int file_write(const char *path, const char *text, mode_t mode);
/*
 * Rewrites a small file that exists, in the space that it has. A crash can tear
 * it, so this is for a file with a checksum, on a filesystem that is full.
 */
int file_overwrite(const char *path, const char *text);
/* Removes a file durably. It is no error if the file is absent. */
int file_remove(const char *path);
/* Makes or replaces a symbolic link, durably. */
int link_write(const char *path, const char *target);

/*
 * A stamp in /run holds one number. It is a symbolic link to that number, which
 * needs no space if /run is full.
 */
struct text stamp_text(const char *path);
bool stamp_is(const char *path, uint32_t number);
int stamp_set(const char *path, uint32_t number);

/* Opens a file in RUN_DIR that is there only to be locked. */
int lock_open(const char *path);
/* Returns a descriptor that holds the lock. Any signal ends the wait. */
int lock_take(const char *name, bool wait);

#endif /* RBDMA_LIB_FILE_H */
