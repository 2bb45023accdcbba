/* SPDX-License-Identifier: GPL-2.0 */
/* The locks in /run/rbdma, with a bounded wait for commands. */
#ifndef RBDMA_LIB_LOCK_H
#define RBDMA_LIB_LOCK_H

#define LOCK_WAIT_SECONDS 120

/* How long config_lock() waits, if the program catches SIGALRM; 0 for ever. */
extern unsigned int lock_wait_seconds;
int config_lock(const char *name);

#endif /* RBDMA_LIB_LOCK_H */
