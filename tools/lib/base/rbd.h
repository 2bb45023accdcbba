/* SPDX-License-Identifier: GPL-2.0 */
/* The block devices of Ceph's RBD images, and the links that rbdma-ceph makes to them. */
#ifndef RBDMA_LIB_RBD_H
#define RBDMA_LIB_RBD_H

#include "lib/base/file.h"

#define RBD_DIR RUN_DIR "/ceph"
/* "CLUSTER:POOL:IMAGE" follows this, with the id of each. */
#define RBD_IDENTITY "rbd:"

/* Returns the link to the device of @image, which exists while that may be used. */
char *rbd_link(const char *image);
/* Sets the pending error to what has kept @image from being mapped. */
void rbd_explain_absence(const char *image);
/*
 * Notes that the device of @image has returned an I/O error, and takes its link away. The
 * second function fails while new maps keep meeting such errors.
 */
void rbd_note_failure(const char *image);
int rbd_check_failures(const char *image);
/* Whether rbdma-ceph has mapped the device @node, such as /dev/rbd0p1. */
bool rbd_is_ours(const char *node);

/* Returns the image's id in the identity of a whole image, or "". */
const char *rbd_image_id(const char *identity);
/* Returns that id as a number, which is the guid of a volume on Ceph, or 0. */
uint64_t rbd_guid(const char *identity);

#endif /* RBDMA_LIB_RBD_H */
