/* SPDX-License-Identifier: GPL-2.0 */
/* A server's key files. During a rotation a host also has an old key. */
#ifndef RBDMA_LIB_KEYS_H
#define RBDMA_LIB_KEYS_H

#include "lib/base/value.h"

enum key_age {
	KEY_PRESENT,
	KEY_OLD,
};

char *host_key_path(const char *host, enum key_age age);
bool host_key_exists(const char *host, enum key_age age);
int host_key_load(const char *host, enum key_age age, struct key *key);
int host_key_store(const char *host, enum key_age age, const struct key *key);
int host_key_draw(const char *host);
int host_key_remove(const char *host, enum key_age age);
/* Removes both. */
int host_key_forget(const char *host);

#endif /* RBDMA_LIB_KEYS_H */
