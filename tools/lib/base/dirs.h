/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where config and state are kept. A host's always stay with its machine. A server's
 * may be in a *state directory* on its storage, and so pass from machine to machine.
 */
#ifndef RBDMA_LIB_DIRS_H
#define RBDMA_LIB_DIRS_H

#include <stdbool.h>

#define RUN_DIR "/run/rbdma"
#define ETC_DIR "/etc/rbdma"
/* A link to the argument of "rbdmad --dir". It outlives the daemon. */
#define DIR_LINK RUN_DIR "/dir"
/* A link to the state directory that this machine serves from, at every boot. */
#define ADOPTED_LINK ETC_DIR "/state"
/* While this file exists, the machine serves only when its cluster says so. */
#define PAIR_FILE ETC_DIR "/pair"
/* A link to the state directory that the cluster has given to this machine. */
#define ACTIVE_LINK RUN_DIR "/active"

enum role {
	ROLE_PLAIN, /* a server's files are beside a host's */
	ROLE_ADOPTED,
	ROLE_ACTIVE,
	ROLE_STANDBY, /* the server's directories do not exist */
};

/* The server's two, and the host's two. */
extern const char *config_dir, *state_dir;
extern const char *host_config_dir, *host_state_dir;
extern enum role server_role;

/* Puts all config and state under @dir. */
void dirs_set(const char *dir);
/* Sets the variables above from the links. No other thread may be running. */
void dirs_find(void);
/*
 * Fails if the server's directories are no longer those that dirs_find() has found.
 * They change only under the server's lock.
 */
int dirs_check_current(void);
/* Fails if the server's config cannot be changed on this machine now. */
int dirs_check_present(void);

/* @side is "server" or "host". */
const char *side_config_dir(const char *side);
const char *side_state_dir(const char *side);

static inline bool is_in_pair(void)
{
	return server_role == ROLE_ACTIVE || server_role == ROLE_STANDBY;
}

#endif /* RBDMA_LIB_DIRS_H */
