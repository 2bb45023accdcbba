// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/value.h"

#define MAX_FILE_MIB 16
#define READ_SIZE 16384
#define BOM "\xef\xbb\xbf"

static int sync_parent(const char *path)
{
	char *copy __autofree = format("%s", path);
	int fd __autoclose =
		open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || fsync(fd))
		return fail_errno("cannot sync the directory of %s", path);
	return 0;
}

static int make_parent(const char *path)
{
	char *copy __autofree = format("%s", path);

	return dir_make(dirname(copy));
}

int dir_make(const char *path)
{
	int err;

	if (!access(path, F_OK))
		return 0;
	err = errno == ENOENT ? make_parent(path) : 0;
	if (err)
		return err;
	if (mkdir(path, 0755) && errno != EEXIST)
		return fail_errno("cannot create %s", path);
	return sync_parent(path);
}

static int check_size(const char *path, size_t size)
{
	if (size > MAX_FILE_MIB << 20)
		return fail(EFBIG, "%s: a file has at most %d MiB", path,
			    MAX_FILE_MIB);
	return 0;
}

static int read_all(int fd, const char *path, char **text, size_t *length)
{
	ssize_t got;

	do {
		if (check_size(path, *length))
			return -EFBIG;
		*text = must(realloc(*text, *length + READ_SIZE + 1));
		got = read(fd, *text + *length, READ_SIZE);
		if (got < 0)
			return fail_errno("cannot read %s", path);
		*length += got;
		(*text)[*length] = '\0';
	} while (got);
	return 0;
}

/*
 * Some editors add a byte order mark, and text pasted from the web has no-break
 * spaces.
 */
static void drop_invisibles(char *text)
{
	const char *from = text + (starts_with(text, BOM) ? strlen(BOM) : 0);

	while (*from) {
		if (starts_with(from, NO_BREAK_SPACE)) {
			from += strlen(NO_BREAK_SPACE);
			*text++ = ' ';
		} else {
			*text++ = *from++;
		}
	}
	*text = '\0';
}

int file_read(const char *path, char **text)
{
	int fd __autoclose = streq(path, "-") ?
				     dup(STDIN_FILENO) :
				     open(path, O_RDONLY | O_CLOEXEC);
	size_t length = 0;
	int err;

	*text = NULL;
	if (fd < 0)
		return fail_errno("cannot read %s", path);
	err = read_all(fd, path, text, &length);
	if (!err && strlen(*text) != length)
		err = fail(EBADMSG,
			   "%s is binary or UTF-16; save it as UTF-8 text",
			   path);
	if (err) {
		free(*text);
		*text = NULL;
	} else {
		drop_invisibles(*text);
	}
	return err;
}

int file_read_word(const char *path, char **text)
{
	int err = file_read(path, text);
	char *end = *text;

	if (err)
		return err;
	for (const char *c = *text; *c; c++)
		if (!isspace((unsigned char)*c))
			*end++ = *c;
	*end = '\0';
	return 0;
}

static char *__printf(1, 0) first_line(const char *fmt, va_list ap)
{
	char *path __autofree = vformat(fmt, ap);
	struct error pending;
	char *text;

	error_save(&pending);
	if (!file_read(path, &text))
		text[strcspn(text, "\n")] = '\0';
	error_restore(&pending);
	return text;
}

char *file_line(const char *fmt, ...)
{
	va_list ap;
	char *text;

	va_start(ap, fmt);
	text = first_line(fmt, ap);
	va_end(ap);
	return text;
}

uintmax_t file_number(const char *fmt, ...)
{
	char *text __autofree = NULL;
	va_list ap;

	va_start(ap, fmt);
	text = first_line(fmt, ap);
	va_end(ap);
	return text ? strtoull(text, NULL, 10) : 0;
}

void files_find(struct words *paths, const char *fmt, ...)
{
	char *pattern __autofree = NULL;
	glob_t found;
	va_list ap;

	va_start(ap, fmt);
	pattern = vformat(fmt, ap);
	va_end(ap);
	if (glob(pattern, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		words_add(paths, found.gl_pathv[i]);
	globfree(&found);
}

bool file_exists(const char *path)
{
	return !access(path, F_OK) || errno != ENOENT;
}

bool file_changed(const char *path, struct stat *seen)
{
	struct stat old = *seen;

	memset(seen, 0, sizeof(*seen));
	stat(path, seen);
	return seen->st_ino != old.st_ino ||
	       memcmp(&seen->st_ctim, &old.st_ctim, sizeof(old.st_ctim));
}

static int write_all(int fd, const char *text)
{
	size_t left = strlen(text);

	while (left) {
		ssize_t done = write(fd, text, left);

		if (done < 0)
			return -1;
		text += done;
		left -= done;
	}
	return 0;
}

static int set_access(int fd, const char *path, mode_t mode)
{
	struct stat old;

	if (mode == 0600 || stat(path, &old))
		return fchmod(fd, mode);
	return fchown(fd, old.st_uid, old.st_gid) ?:
		       fchmod(fd, old.st_mode & 0777);
}

int file_stage(struct staged *file, const char *path, const char *text,
	       mode_t mode)
{
	int fd __autoclose = -1;
	int err = check_size(path, strlen(text)) ?: make_parent(path);

	if (err)
		return err;
	/*
	 * If @path is a symbolic link, as into a git checkout, its target is
	 * replaced.
	 */
	file->path = realpath(path, NULL) ?: format("%s", path);
	file->temporary = format("%s.tmp~", file->path);
	unlink(file->temporary);
	fd = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		  0600);
	if (fd < 0 || set_access(fd, path, mode) || write_all(fd, text) ||
	    fsync(fd)) {
		err = fail_errno("cannot write %s", path);
		file_discard(file);
	}
	return err;
}

int file_commit(struct staged *file)
{
	if (!file->temporary)
		return 0;
	if (rename(file->temporary, file->path))
		return fail_errno("cannot replace %s", file->path);
	free(file->temporary);
	file->temporary = NULL;
	return sync_parent(file->path);
}

void file_discard(struct staged *file)
{
	if (file->temporary)
		unlink(file->temporary);
	free(file->temporary);
	free(file->path);
	*file = (struct staged){};
}

int file_write(const char *path, const char *text, mode_t mode)
{
	DECLARE_STAGED(file);

	return file_stage(&file, path, text, mode) ?: file_commit(&file);
}

int file_overwrite(const char *path, const char *text)
{
	int fd __autoclose = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write_all(fd, text) ||
	    ftruncate(fd, (off_t)strlen(text)) || fsync(fd))
		return fail_errno("cannot write %s", path);
	return 0;
}

int file_remove(const char *path)
{
	if (!unlink(path))
		return sync_parent(path);
	return errno == ENOENT ? 0 : fail_errno("cannot remove %s", path);
}

int link_write(const char *path, const char *target)
{
	char *temporary __autofree = format("%s~", path);
	int err = make_parent(path);

	if (err)
		return err;
	unlink(temporary);
	if (symlink(target, temporary) || rename(temporary, path))
		return fail_errno("cannot create %s", path);
	return sync_parent(path);
}

struct text stamp_text(const char *path)
{
	struct text text = {};

	return readlink(path, text.s, sizeof(text.s) - 1) > 0 ? text :
								(struct text){};
}

bool stamp_is(const char *path, uint32_t number)
{
	return streq(stamp_text(path).s, number_text(number).s);
}

int stamp_set(const char *path, uint32_t number)
{
	if (stamp_is(path, number))
		return 0;
	unlink(path);
	if (symlink(number_text(number).s, path))
		return fail_errno("cannot create %s", path);
	return 0;
}

/* Only root may open the file, since whoever can open it can hold the lock. */
int lock_open(const char *path)
{
	int err = dir_make(RUN_DIR);
	int fd = err ?: open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	return fd >= 0 || err ? fd : fail_errno("cannot open %s", path);
}

int lock_take(const char *name, bool wait)
{
	char *path __autofree = format(RUN_DIR "/%s.lock", name);
	int fd = lock_open(path);

	if (fd < 0)
		return fd;
	if (!flock(fd, wait ? LOCK_EX : LOCK_EX | LOCK_NB))
		return fd;
	close(fd);
	return fail(EBUSY, "another process holds %s", path);
}
