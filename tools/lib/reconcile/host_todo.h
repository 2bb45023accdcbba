/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The parts of host.conf that rbdmad keeps working on: the persistent maps that
 * it has yet to make, and the paths that need a soft RDMA device. Each plan
 * copies them to this file, in the format of host.conf. rbdmad reads only the
 * copy, so an edit by hand does not reach it before "apply".
 *
 * Whoever writes the file holds the host's config lock.
 */
#ifndef RBDMA_LIB_HOST_TODO_H
#define RBDMA_LIB_HOST_TODO_H

#include "lib/config/host_config.h"

#define TODO_FILE RUN_DIR "/host.todo"

int todo_load(struct host_config *todo);
int todo_store(const struct host_config *todo);
/*
 * Stops rbdmad from making any persistent map until the next plan asks for it.
 * It takes the lock itself, and prints its error.
 */
void todo_cancel_maps(void);

#endif /* RBDMA_LIB_HOST_TODO_H */
