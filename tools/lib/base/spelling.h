/* SPDX-License-Identifier: GPL-2.0 */
/* Finds what was probably meant by a name that does not exist. */
#ifndef RBDMA_LIB_SPELLING_H
#define RBDMA_LIB_SPELLING_H

#include "lib/base/util.h"

/* Returns the closest of @known, or NULL if none is a typing mistake away. */
const char *spelling_closest(const char *typed, const struct words *known);

#endif /* RBDMA_LIB_SPELLING_H */
