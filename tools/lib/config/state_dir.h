/* SPDX-License-Identifier: GPL-2.0 */
/* A state directory has all of a server's files, so that they can be on its storage. */
#ifndef RBDMA_LIB_STATE_DIR_H
#define RBDMA_LIB_STATE_DIR_H

#include "lib/config/server_config.h"

/* Sets *@dir to the absolute name of a directory that exists. */
int state_dir_resolve(const char *given, char **dir);
/* Fails if a power cut could undo what is stored there, or others could get at it. */
int state_dir_check_safe(const char *dir);
/* Fails unless @dir has a server's whole state. @config gets what that says. */
int state_dir_read(struct server_config *config, const char *dir);

/*
 * These are the steps of a move from the server's present directories. Until the last
 * has run, @dir is marked so that no other machine serves from it.
 */
int state_dir_check_free(const char *dir, const struct id *server);
int state_dir_fill(const char *dir, const struct id *server);
/* Once the server uses @dir, this deletes the files where they were. */
int state_dir_finish(const char *dir);
int state_dir_check_finished(const char *dir);

#endif /* RBDMA_LIB_STATE_DIR_H */
