// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/device.h"
#include "lib/base/program.h"
#include "lib/base/stack.h"
#include "lib/config/state_dir.h"

#define UNFINISHED "unfinished"

/*
 * rbdmad may still be storing one last record. Its copy goes first, since a copy that
 * is newer than its record would show a loss.
 */
static const char *const config_files[] = { "last-writers", "hosts",
					    "server.conf", NULL };
static const char *const state_files[] = {
	"records", "contents", "stopped", "volumes.conf", "term", "seen", NULL
};

static bool dir_has(const char *dir, const char *name)
{
	char *path __autofree = format("%s/%s", dir, name);

	return file_exists(path);
}

int state_dir_resolve(const char *given, char **dir)
{
	struct stat info;

	*dir = realpath(given, NULL);
	if (!*dir) {
		int err = fail_errno("cannot use %s", given);

		error_hint(
			"It has to be a directory that exists. Is its pool imported, and its filesystem mounted?");
		return err;
	}
	if (stat(*dir, &info) || !S_ISDIR(info.st_mode))
		return fail(EINVAL, "%s is not a directory", given);
	if ((*dir)[strcspn(*dir, "*?[\\\n")])
		return fail(
			EINVAL,
			"the name of a state directory cannot have any of * ? [ \\");
	return 0;
}

static int check_dataset(const char *dir)
{
	char *dataset __autofree = file_dataset(dir);
	static const char *const shares[] = { "sharenfs", "sharesmb", NULL };

	if (!dataset)
		return fail(EIO, "'zfs list %s' failed", dir);
	if (dataset_has(dataset, "sync", "disabled")) {
		error_set(
			"%s has sync=disabled, so a power cut could undo a fence",
			dataset);
		error_hint("zfs set sync=standard %s", dataset);
		return -EMEDIUMTYPE;
	}
	for (const char *const *share = shares; *share; share++) {
		if (dataset_has(dataset, *share, "off"))
			continue;
		error_set("%s is shared, and would give the hosts' keys away",
			  dataset);
		error_hint("zfs set %s=off %s", *share, dataset);
		return -EACCES;
	}
	return 0;
}

int state_dir_check_safe(const char *dir)
{
	struct stat info;

	if (stat(dir, &info))
		return fail_errno("cannot use %s", dir);
	if (info.st_uid || (info.st_mode & 0022)) {
		error_set("others than root can change %s", dir);
		error_hint("chown root %s; chmod go-w %s", dir, dir);
		return -EACCES;
	}
	return file_is_on_zfs(dir) ? check_dataset(dir) : 0;
}

int state_dir_check_finished(const char *dir)
{
	if (!dir_has(dir, UNFINISHED))
		return 0;
	error_set(
		"'rbdma state move %s' did not end, so no other machine can serve from there",
		dir);
	error_hint(
		"Run it again where it began. If that machine was serving from there, and is gone, delete the file '%s'.",
		UNFINISHED);
	return -EBUSY;
}

int state_dir_read(struct server_config *config, const char *dir)
{
	char *conf __autofree = format("%s/server.conf", dir);
	char *volumes __autofree = format("%s/volumes.conf", dir);
	int err = state_dir_check_finished(dir);

	if (err)
		return err;
	err = ini_load(&config->ini, conf)		  ?:
		      ini_load(&config->volumes, volumes) ?:
		      server_config_parse(config);
	if (err || config->has_id)
		return err;
	error_set("%s holds no server's state", dir);
	error_hint("Is its pool imported, and its filesystem mounted?");
	return -ENOENT;
}

static void find_files(struct words *paths, const char *config,
		       const char *state)
{
	for (const char *const *name = config_files; *name; name++)
		files_find(paths, "%s/%s", config, *name);
	for (const char *const *name = state_files; *name; name++)
		files_find(paths, "%s/%s", state, *name);
}

/* The mark names the server, and the two directories that its files come from. */
static char *mark_text(const struct id *server)
{
	return format("%s\n%s\n%s\n", id_text(server).s, config_dir, state_dir);
}

/* What an earlier move of this very server has left may be replaced. */
int state_dir_check_free(const char *dir, const struct id *server)
{
	char *mark __autofree = format("%s/" UNFINISHED, dir);
	char *own __autofree = mark_text(server);
	char *text __autofree = NULL;
	DECLARE_WORDS(paths);

	find_files(&paths, dir, dir);
	files_find(&paths, "%s/pending", dir);
	files_find(&paths, "%s", mark);
	if (!paths.count || (!file_read(mark, &text) && streq(text, own)))
		return 0;
	error_set("%s exists already", paths.word[0]);
	error_hint(
		"Use an empty directory. To serve from this one, see 'rbdma state adopt --help'.");
	return -EEXIST;
}

static int run_words(struct words *argv)
{
	DECLARE_PROGRAM(program);

	return program_run(&program, words_argv(argv)) ?:
		       program_check(&program, argv->word[0]);
}

static int state_dir_clear(const char *config, const char *state)
{
	DECLARE_WORDS(argv);

	words_split(&argv, "rm -rf --", " ");
	find_files(&argv, config, state);
	files_find(&argv, "%s/pending/server-*", state);
	return run_words(&argv);
}

/* A link, such as one into a git checkout, would lead nowhere on another machine. */
static int copy_files(struct words *argv, const char *dir)
{
	words_add(argv, dir);
	return dir_make(dir) ?: run_words(argv);
}

static int copy_pending(const char *dir)
{
	char *target __autofree = format("%s/pending", dir);
	DECLARE_WORDS(argv);
	size_t options;

	words_split(&argv, "cp -RL --preserve=mode --", " ");
	options = argv.count;
	files_find(&argv, "%s/pending/server-*[^~]", state_dir);
	return argv.count > options ? copy_files(&argv, target) : 0;
}

/* With some kinds of ACL, a file does not get the mode that it is made with. */
static int check_keys_secret(const char *dir)
{
	DECLARE_WORDS(keys);
	struct stat key;

	files_find(&keys, "%s/hosts/*key", dir);
	for (size_t i = 0; i < keys.count; i++)
		if (chmod(keys.word[i], 0600) || stat(keys.word[i], &key) ||
		    (key.st_mode & 0077))
			return fail(EACCES, "%s cannot keep a key secret", dir);
	return 0;
}

int state_dir_fill(const char *dir, const struct id *server)
{
	char *mark __autofree = format("%s/" UNFINISHED, dir);
	char *text __autofree = mark_text(server);
	int fd __autoclose = open(dir, O_RDONLY | O_CLOEXEC);
	DECLARE_WORDS(argv);
	struct error cause;
	int err = file_write(mark, text, 0644) ?: state_dir_clear(dir, dir);

	if (err)
		return err;
	words_split(&argv, "cp -RL --preserve=mode --", " ");
	find_files(&argv, config_dir, state_dir);
	err = copy_files(&argv, dir)	?:
		      copy_pending(dir) ?:
					  check_keys_secret(dir);
	if (!err && syncfs(fd))
		err = fail_errno("cannot sync %s", dir);
	error_save(&cause);
	if (err && !state_dir_clear(dir, dir))
		file_remove(mark);
	error_restore(&cause);
	return err;
}

int state_dir_finish(const char *dir)
{
	char *mark __autofree = format("%s/" UNFINISHED, dir);
	char *text __autofree = NULL;
	DECLARE_WORDS(lines);
	int err = file_read(mark, &text);

	if (err)
		return err == -ENOENT ? 0 : err;
	words_split(&lines, text, "\n");
	if (lines.count != 3 || words_have(&lines, dir))
		return fail(EBADMSG, "%s is corrupt", mark);
	return state_dir_clear(lines.word[1], lines.word[2]) ?:
							       file_remove(mark);
}
