/* SPDX-License-Identifier: GPL-2.0 */
/* What tells a block device from all others, across restarts. */
#ifndef RBDMA_LIB_IDENTITY_H
#define RBDMA_LIB_IDENTITY_H

#include <sys/types.h>

/* Sets *@identity, which is empty if the device has none. */
int identity_read(dev_t number, char **identity);
/* The same for a file or a directory. No copy or replica of it has that. */
int file_identity(const char *path, char **identity);
/* Returns NULL unless the disk is an RBD image. */
char *rbd_identity(dev_t number);
/* Returns the node of the loop device that has @identity now, or NULL. */
char *identity_find_loop(const char *identity);

#endif /* RBDMA_LIB_IDENTITY_H */
