/* SPDX-License-Identifier: GPL-2.0 */
/* All commands, by where they are run. A @prefix is a noun such as "export ", or "". */
#ifndef RBDMA_CATALOG_H
#define RBDMA_CATALOG_H

#include "rbdma/command.h"

const struct command *catalog_find(const char *name);
bool catalog_has(const char *prefix);
/* Adds the words that can follow @prefix. */
void catalog_next_words(struct words *words, const char *prefix);
/* Lists the commands, as an error unless that was @asked. Returns the exit status. */
int catalog_print(const char *prefix, bool asked);

#endif /* RBDMA_CATALOG_H */
