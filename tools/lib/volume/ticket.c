// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

#include "lib/base/program.h"
#include "lib/config/server_config.h"
#include "lib/reconcile/lock.h"
#include "lib/volume/ticket.h"

#define KEY_BEGIN "-----BEGIN OPENSSH PRIVATE KEY-----"
#define KEY_END "-----END OPENSSH PRIVATE KEY-----"

static int make_key(const char *path)
{
	char *next __autofree = format("%s.new", path);
	char *public __autofree = format("%s.pub", next);
	char *text __autofree = NULL;
	DECLARE_PROGRAM(keygen);
	int err =
		file_remove(next) ?:
			program_run(&keygen, ARGV("ssh-keygen", "-q", "-t",
						  "ed25519", "-N", "", "-C",
						  "rbdma-volumes", "-f", next));

	if (!err)
		err = program_check(&keygen, "ssh-keygen") ?:
			      file_read(next, &text);
	if (!err)
		err = file_write(path, text, 0600);
	unlink(next);
	unlink(public);
	return err;
}

static const char *home_of_root(void)
{
	const struct passwd *root = getpwuid(0);

	return root ? root->pw_dir : "/root";
}

static char *public_key(const char *path)
{
	return program_line(ARGV("ssh-keygen", "-y", "-f", path));
}

/*
 * Adds the key to root's authorized_keys. That file is appended to and not
 * replaced, since it may be a link into a cluster's filesystem.
 */
static int authorize(const char *key_path)
{
	char *key __autofree = public_key(key_path);
	char *self __autofree = must(realpath("/proc/self/exe", NULL));
	char *dir __autofree = format("%s/.ssh", home_of_root());
	char *path __autofree = format("%s/authorized_keys", dir);
	char *text __autofree = NULL;
	int fd __autoclose = -1;

	if (!key)
		return fail(EIO, "%s is no SSH key", key_path);
	if (!file_read(path, &text) && strstr(text, key))
		return 0;
	mkdir(dir, 0700);
	fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 ||
	    dprintf(fd, "%srestrict,command=\"%s volume serve\" %s\n",
		    text && *text && text[strlen(text) - 1] != '\n' ? "\n" : "",
		    self, key) < 0 ||
	    fsync(fd))
		return fail_errno("cannot write %s", path);
	return 0;
}

/* Other lines stay exactly as they are, so this does not use file_read(). */
static int unauthorize(const char *key_path)
{
	char *path __autofree =
		format("%s/.ssh/authorized_keys", home_of_root());
	char *key __autofree = public_key(key_path);
	char *kept __autofree = format("%s", "");
	char *line __autofree = NULL;
	bool found = false, failed;
	size_t size = 0;
	FILE *file;

	if (!key)
		return fail(EIO, "%s is no SSH key", key_path);
	file = fopen(path, "re");
	if (!file)
		return errno == ENOENT ? 0 : fail_errno("cannot read %s", path);
	while (getline(&line, &size, file) > 0) {
		if (strstr(line, key))
			found = true;
		else
			append(&kept, "%s", line);
	}
	failed = ferror(file);
	fclose(file);
	if (failed)
		return fail(EIO, "cannot read %s", path);
	/* With this mode, the file keeps the owner and the mode that it has. */
	return found ? file_write(path, kept, 0644) : 0;
}

static int add_host_keys(char **ticket)
{
	DECLARE_WORDS(files);

	files_find(&files, "/etc/ssh/ssh_host_*_key.pub");
	for (size_t i = 0; i < files.count; i++) {
		char *text __autofree = NULL;
		DECLARE_WORDS(words);

		file_read(files.word[i], &text);
		words_split(&words, text, "\n ");
		if (words.count >= 2)
			append(ticket, SSH_ALIAS " %s %s\n", words.word[0],
			       words.word[1]);
	}
	if (*ticket)
		return 0;
	error_set("this machine has no SSH host key");
	error_hint(
		"Install and start sshd, as with 'apt install openssh-server'.");
	return -ENOPKG;
}

char *ticket_source_path(void)
{
	return format("%s/volumes.ssh-key", config_dir);
}

int ticket_make(char **ticket)
{
	char *path __autofree = ticket_source_path();
	char *key __autofree = NULL;
	int err = add_host_keys(ticket) ?: dir_make(config_dir);

	if (!err && !file_exists(path))
		err = make_key(path);
	if (!err)
		err = authorize(path) ?: file_read(path, &key);
	if (!err)
		append(ticket, "%s", key);
	return err;
}

/* The key itself stays, so that the hosts' tickets serve a later pool too. */
int ticket_withdraw(void)
{
	char *path __autofree = ticket_source_path();
	int lock __autoclose = -1;
	DECLARE_SERVER_CONFIG(config);
	int err;

	if (!file_exists(path))
		return 0;
	lock = config_lock(TICKET_LOCK);
	err = lock < 0 ? lock : server_config_load(&config);
	return err || config.pool_count ? err : unauthorize(path);
}

char *ticket_path(const char *server, const char *part)
{
	return format("%s/servers/%s.ssh-%s", config_dir, server, part);
}

int ticket_store(const char *server, const char *path)
{
	char *hosts_path __autofree = ticket_path(server, "hosts");
	char *key_path __autofree = ticket_path(server, "key");
	char *hosts __autofree = NULL;
	char *text __autofree = NULL;
	char *key __autofree = NULL;
	DECLARE_WORDS(lines);
	int err = file_read(path, &text);

	if (err)
		return err;
	words_split(&lines, text, "\r\n");
	for (size_t i = 0; i < lines.count; i++) {
		char *line = lines.word[i] + strspn(lines.word[i], " \t");
		size_t length = strlen(line);

		while (length && strchr(" \t", line[length - 1]))
			line[--length] = '\0';
		if (length)
			append(starts_with(line, SSH_ALIAS " ") ? &hosts : &key,
			       "%s\n", line);
	}
	if (!hosts || !key || !starts_with(key, KEY_BEGIN) ||
	    !strstr(key, KEY_END)) {
		error_set("that is no ticket, or only a part of one");
		error_hint(
			"'rbdma pool add' prints it on the server, as often as you like.");
		return -EBADMSG;
	}
	return file_write(hosts_path, hosts, 0600) ?:
		       file_write(key_path, key, 0600);
}
