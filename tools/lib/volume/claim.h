/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A volume command claims the names that it works on, for as long as it runs. Other
 * commands for those names wait, and syncs leave them alone. Commands for other
 * names go on, however long it takes.
 *
 * A claim is a lock on one byte of a file in /run, so it ends with its process.
 * It is taken before any pool's lock. Two names may share a byte, which only makes
 * one wait for the other.
 */
#ifndef RBDMA_LIB_CLAIM_H
#define RBDMA_LIB_CLAIM_H

#include "lib/base/lookup.h"

/* Claims all of @names or none, and returns a descriptor that holds them. */
int claims_take(const struct words *names, uint32_t wait_ms);
/* Notes which claims there are now, except those of @own, which may be -1. */
int claims_find(struct lookup *claims, int own);
void claims_add(struct lookup *claims, const char *name);
bool claims_have(const struct lookup *claims, const char *name);

#endif /* RBDMA_LIB_CLAIM_H */
