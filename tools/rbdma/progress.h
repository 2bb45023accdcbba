/* SPDX-License-Identifier: GPL-2.0 */
/* One line on the terminal that says how far a long command has got. */
#ifndef RBDMA_PROGRESS_H
#define RBDMA_PROGRESS_H

#include <stdint.h>

/*
 * Draws it, if standard error is a terminal. @total is an estimate, or 0 for none.
 * This fails once the user has interrupted the command.
 */
int progress_show(uint64_t done, uint64_t total);
void progress_clear(void);

#endif /* RBDMA_PROGRESS_H */
