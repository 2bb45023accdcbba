/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_LEASE_H
#define RBDMA_SERVER_LEASE_H

#include "writer.h"

struct rbdma_host;

/* These need rbdma_server_lock. */
u32 rbdma_lease_silent_ms(const struct rbdma_host *host);
enum rbdma_presence rbdma_lease_host_presence(const struct rbdma_host *host);
bool rbdma_lease_instance_ended(const struct rbdma_host *host, u64 instance);
enum rbdma_presence rbdma_lease_presence(const struct rbdma_writer *writer);
void rbdma_lease_assume_instance(struct rbdma_host *host, u64 instance);
void rbdma_lease_restart_all(void);
bool rbdma_lease_elapsed_since(unsigned long since);
bool rbdma_lease_resumes_due(unsigned long created, unsigned long since);

#endif
