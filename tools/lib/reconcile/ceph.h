/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An export of an RBD image needs that mapped into this kernel. The program rbdma-ceph
 * does so, after it has blocklisted the gateway that had the image before. It may take
 * long, so it never runs under the server's lock: commands map ahead of their change,
 * and rbdmad maps for the exports that wait.
 */
#ifndef RBDMA_LIB_CEPH_H
#define RBDMA_LIB_CEPH_H

#include "lib/config/server_config.h"

/* Runs a verb of rbdma-ceph. @lines may be NULL, and a @timeout_ms of 0 is none. */
int ceph_run(struct words *lines, const char *const argv[],
	     uint32_t timeout_ms);

/* Adds the image of an export on Ceph to a list for ceph_map(). */
void ceph_want(struct words *wanted, const struct export_config *export);
/* Maps those, or maps them anew if Ceph has shut this machine out. */
int ceph_map(const struct words *wanted);

/*
 * These three are for commands, and keep the images mapped until ceph_unmap_unused() or
 * the end of the process. With the first, one that has no owner becomes this server's.
 */
int ceph_claim_image(const char *image);
/* @guid is 0 for a volume that has just got its name. */
int ceph_map_volume(const char *image, uint64_t guid);
/* It maps for the export @name in the config, or for all if that is NULL. */
int ceph_map_exports(const char *name);

/* Unmaps the images that no export in the kernel has. */
int ceph_unmap_unused(void);
/* The same, after the server's module has been unloaded. */
int ceph_unmap_all(void);
/* As ceph_unmap_unused(), but it only notes a failure, and keeps the command's own error. */
void ceph_end_command(void);

#endif /* RBDMA_LIB_CEPH_H */
