/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of "rbdma status" that find problems which no row's state shows. */
#ifndef RBDMA_STATUS_H
#define RBDMA_STATUS_H

#include "rbdma/view.h"

__printf(2, 3) void status_problem(struct json_object *status, const char *fmt,
				   ...);
__printf(2, 3) void status_notice(struct json_object *status, const char *fmt,
				  ...);

/* Adds the rows of the pools, and their problems. It waits for only so long. */
void status_add_pools(struct json_object *status,
		      const struct server_config *config);

void status_add_role(struct json_object *status,
		     const struct server_view *view);

/* Requests that are stuck or fail. @status has its rows already. */
void status_check_io(struct json_object *status);

/* What works now, but will not after a restart or at a change of writer. */
void status_check_server_files(struct json_object *status,
			       const struct server_view *view);
void status_check_host_files(struct json_object *status,
			     const struct host_view *view);
/* Fails if the state directory is full or cannot be written. */
int state_dir_check(void);

#endif /* RBDMA_STATUS_H */
