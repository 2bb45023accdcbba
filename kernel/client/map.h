/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_MAP_H
#define RBDMA_CLIENT_MAP_H

#include "common/job.h"
#include "disk.h"

/* A command's patience, and why it failed. */
struct rbdma_command {
	const struct genl_info *info;
	unsigned long deadline;
	bool patient; /* no timeout was given: a lease is worth waiting out */
	bool force;
	const char *why;
};

/* None of these is called with rbdma_lock. */
int rbdma_map_await_path(struct rbdma_connection *conn,
			 struct rbdma_command *cmd);
int rbdma_map_try_path(struct rbdma_connection *conn,
		       const struct sockaddr_storage *src,
		       const struct sockaddr_storage *dst, const u8 *key,
		       struct rbdma_command *cmd);
int rbdma_map_admin(struct rbdma_admin_cmd *admin, struct rbdma_command *cmd);
struct rbdma_disk *rbdma_map(struct rbdma_connection *conn,
			     const struct rbdma_map *map,
			     struct rbdma_command *cmd);
int rbdma_unmap(struct rbdma_disk *disk, struct rbdma_command *cmd,
		u64 *given_up);
void rbdma_unmap_unused_successor(struct rbdma_disk *disk);
int rbdma_rescan(struct rbdma_disk *disk, struct rbdma_command *cmd);

#endif
