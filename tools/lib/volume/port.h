/* SPDX-License-Identifier: GPL-2.0 */
/* How "status" learns that rbdmad cannot listen for volume commands. */
#ifndef RBDMA_LIB_PORT_H
#define RBDMA_LIB_PORT_H

#include "lib/base/util.h"

/* For rbdmad. It keeps the pending error, or forgets the last if @err is 0. */
void volume_port_report(int err);
void volume_port_problems(struct words *problems);

#endif /* RBDMA_LIB_PORT_H */
