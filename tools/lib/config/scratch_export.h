/* SPDX-License-Identifier: GPL-2.0 */
/* The export that "rbdma selftest" makes for a while. */
#ifndef RBDMA_LIB_SCRATCH_EXPORT_H
#define RBDMA_LIB_SCRATCH_EXPORT_H

#include "lib/base/dirs.h"

#define SCRATCH_EXPORT "rbdma-selftest"
/* Its device is this link, which tells it from the admin's exports. */
#define SCRATCH_LINK RUN_DIR "/selftest.dev"

#endif /* RBDMA_LIB_SCRATCH_EXPORT_H */
