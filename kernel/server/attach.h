/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_ATTACH_H
#define RBDMA_SERVER_ATTACH_H

struct rbdma_nexus;
struct rbdma_server_request;

/* These need rbdma_server_lock. */
void rbdma_attach_receive(struct rbdma_nexus *nexus,
			  struct rbdma_server_request *req);
void rbdma_attach_try_answer(struct rbdma_nexus *nexus);
void rbdma_attach_cancel(struct rbdma_nexus *nexus);
void rbdma_attach_reset(struct rbdma_nexus *nexus);

#endif
