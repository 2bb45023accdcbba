/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A ticket lets a host reach "volume serve". It is the server's public SSH keys
 * as lines of a known_hosts file, and then a private key in OpenSSH's format.
 */
#ifndef RBDMA_LIB_TICKET_H
#define RBDMA_LIB_TICKET_H

#include "lib/base/file.h"

/* The name that a ticket gives the server's SSH keys. */
#define SSH_ALIAS "rbdma-server"
#define TICKET_LOCK "ticket"

/* On the server, the key that goes into every ticket. */
char *ticket_source_path(void);
/* The caller holds TICKET_LOCK until the pool is stored. */
int ticket_make(char **ticket);
/* Takes the key out of root's authorized_keys, if the config has no pool. */
int ticket_withdraw(void);

/* The rest is for a host. This stores the ticket that is in the file @path. */
int ticket_store(const char *server, const char *path);
/* @part is "hosts" or "key". */
char *ticket_path(const char *server, const char *part);

#endif /* RBDMA_LIB_TICKET_H */
