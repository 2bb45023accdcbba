/* SPDX-License-Identifier: GPL-2.0 */
/* Finds what was probably meant by a name that does not exist. */
#ifndef RBDMA_LIB_SPELLING_H
#define RBDMA_LIB_SPELLING_H

#include "lib/base/util.h"

/* Returns the closest of @known, or NULL if none is a typing mistake away. */
const char *spelling_closest(const char *typed, const struct words *known);
/* Lists those that are equally close, each after @prefix, as in "a, b or c"; or NULL. */
char *spelling_nearest(const char *typed, const struct words *known,
		       const char *prefix);
/* Makes that list the hint of the pending error, if there is one. */
void spelling_hint(const char *typed, const struct words *known,
		   const char *prefix);

#endif /* RBDMA_LIB_SPELLING_H */
