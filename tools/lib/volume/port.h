/* SPDX-License-Identifier: GPL-2.0 */
/* Whether the port for volume commands is open, on this machine or on another. */
#ifndef RBDMA_LIB_PORT_H
#define RBDMA_LIB_PORT_H

#include "lib/base/address.h"

/* Probes a TCP listener's own port, or that of volume commands beside an RDMA one. */
int endpoint_probe(const struct endpoint *endpoint);

/* For rbdmad. It keeps the pending error, or forgets the last if @err is 0. */
void volume_port_report(int err);
void volume_port_problems(struct words *problems);

#endif /* RBDMA_LIB_PORT_H */
