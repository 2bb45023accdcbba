// SPDX-License-Identifier: GPL-2.0
/*
 * Release 0.1 sent volume commands over SSH. This takes away the login that it gave
 * to the hosts, and deletes that login's keys on servers and hosts.
 */
#include <pwd.h>

#include "lib/base/file.h"
#include "lib/base/program.h"
#include "rbdmad/daemon.h"

/* Other lines stay exactly as they are, so this does not use file_read(). */
static int remove_lines(const char *path, const char *key)
{
	char *kept __autofree = format("%s", "");
	char *line = NULL;
	FILE *file = fopen(path, "re");
	bool found = false, failed;
	size_t size = 0;

	/* On Proxmox it is a link, into a filesystem that is mounted late. */
	if (!file && errno == ENOENT && lstat(path, &(struct stat){}))
		return 0;
	if (!file)
		return fail_errno("cannot read %s", path);
	while (getline(&line, &size, file) > 0) {
		if (strstr(line, key))
			found = true;
		else
			append(&kept, "%s", line);
	}
	free(line);
	failed = ferror(file);
	fclose(file);
	if (failed)
		return fail(EIO, "cannot read %s", path);
	/* With this mode, the file keeps the owner and the mode that it has. */
	return found ? file_write(path, kept, 0644) : 0;
}

static char *authorized_keys_path(void)
{
	const struct passwd *root = getpwuid(0);

	return format("%s/.ssh/authorized_keys", root ? root->pw_dir : "/root");
}

/*
 * The line is found by its key. The nodes of a Proxmox cluster share the file, and
 * another of them may be a server that has yet to be upgraded.
 */
static int remove_login(const char *key_path)
{
	char *path __autofree = authorized_keys_path();
	char *key __autofree =
		program_line(ARGV("ssh-keygen", "-y", "-f", key_path));

	if (!key || !*key)
		return fail(
			EIO,
			"ssh-keygen cannot read %s; delete that file, and the line with 'volume serve' in %s",
			key_path, path);
	return remove_lines(path, key) ?: file_remove(key_path);
}

void upgrade_remove_ssh(void)
{
	char *key __autofree = format("%s/volumes.ssh-key", host_config_dir);
	DECLARE_WORDS(tickets);

	if (file_exists(key) && remove_login(key))
		error_print();
	files_find(&tickets, "%s/servers/*.ssh-key", host_config_dir);
	files_find(&tickets, "%s/servers/*.ssh-hosts", host_config_dir);
	for (size_t i = 0; i < tickets.count; i++)
		if (file_remove(tickets.word[i]))
			error_print();
}
