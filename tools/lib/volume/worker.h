/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each volume command has a process on the server, which outlives rbdmad. It would
 * keep its pool busy, and go on changing the state, after the server has stopped.
 */
#ifndef RBDMA_LIB_WORKER_H
#define RBDMA_LIB_WORKER_H

#include <stdint.h>

/* Makes this process one, until it exits. It waits while the server restarts. */
int worker_begin(void);
/*
 * Kills them all, and the programs that they have started. No other one begins until
 * the descriptor that this returns is closed.
 */
int workers_end(uint32_t timeout_ms);

#endif /* RBDMA_LIB_WORKER_H */
