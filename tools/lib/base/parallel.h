/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_LIB_PARALLEL_H
#define RBDMA_LIB_PARALLEL_H

#include "lib/base/util.h"

/*
 * Calls @run for each index below @count, in threads. A signal that has a
 * handler ends their waits, leaves the rest uncalled, and makes this fail.
 */
int run_parallel(size_t count, void (*run)(void *arg, size_t i), void *arg);

#endif /* RBDMA_LIB_PARALLEL_H */
