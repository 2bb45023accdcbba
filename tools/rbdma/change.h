/* SPDX-License-Identifier: GPL-2.0 */
/* Until cmd/pool.c calls server_edit() itself. */
#ifndef RBDMA_CHANGE_H
#define RBDMA_CHANGE_H

#include "rbdma/server_edit.h"

struct old_change {
	const struct args *args;
	struct server_config old;
	struct ini *ini;
};

static int (*old_edit)(struct old_change *change);

static inline int old_make(struct server_change *edit, const struct args *args)
{
	return old_edit(&(struct old_change){ args, edit->old,
					      &edit->change.next.conf });
}

#define change old_change
#define change_run(args, edit) (old_edit = (edit), server_edit(args, old_make))

#endif /* RBDMA_CHANGE_H */
