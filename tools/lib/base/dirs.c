// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <unistd.h>

#include "lib/base/file.h"

#define VAR_DIR "/var/lib/rbdma"
/* Nothing makes this directory, so a standby finds no config, and stores nothing. */
#define STANDBY_DIR RUN_DIR "/standby"

const char *config_dir = ETC_DIR, *state_dir = VAR_DIR;
const char *host_config_dir = ETC_DIR, *host_state_dir = VAR_DIR;
enum role server_role;

/* The server's directory as dirs_find() has seen it, or "" with ROLE_PLAIN. */
static char found_dir[PATH_MAX];

void dirs_set(const char *dir)
{
	config_dir = dir;
	state_dir = dir;
	host_config_dir = dir;
	host_state_dir = dir;
}

static bool follow(const char *link, char target[PATH_MAX])
{
	ssize_t length = readlink(link, target, PATH_MAX - 1);

	target[length < 0 ? 0 : length] = '\0';
	return length > 0;
}

static enum role find_role(char dir[PATH_MAX])
{
	if (access(PAIR_FILE, F_OK))
		return follow(ADOPTED_LINK, dir) ? ROLE_ADOPTED : ROLE_PLAIN;
	if (follow(ACTIVE_LINK, dir))
		return ROLE_ACTIVE;
	memcpy(dir, STANDBY_DIR, sizeof(STANDBY_DIR));
	return ROLE_STANDBY;
}

void dirs_find(void)
{
	static char given[PATH_MAX];
	bool has_option = follow(DIR_LINK, given);

	host_config_dir = has_option ? given : ETC_DIR;
	host_state_dir = has_option ? given : VAR_DIR;
	server_role = find_role(found_dir);
	config_dir = *found_dir ? found_dir : host_config_dir;
	state_dir = *found_dir ? found_dir : host_state_dir;
}

int dirs_check_current(void)
{
	char dir[PATH_MAX];

	find_role(dir);
	if (streq(dir, found_dir))
		return 0;
	return fail(EAGAIN,
		    "the server's state has just moved; run the command again");
}

int dirs_check_present(void)
{
	char *conf __autofree = format("%s/server.conf", config_dir);

	if (server_role == ROLE_STANDBY) {
		error_set("this server is on standby");
		error_hint("Run the command on the active one.");
		return -EBUSY;
	}
	if (server_role == ROLE_PLAIN || file_exists(conf))
		return 0;
	error_set("this server's state is in %s, which has no server.conf",
		  config_dir);
	error_hint("Import its pool, or mount it.");
	return -EAGAIN;
}

const char *side_config_dir(const char *side)
{
	return streq(side, "server") ? config_dir : host_config_dir;
}

const char *side_state_dir(const char *side)
{
	return streq(side, "server") ? state_dir : host_state_dir;
}
