/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_ADMIN_H
#define RBDMA_SERVER_ADMIN_H

struct rbdma_capsule;
struct rbdma_server_request;

int rbdma_admin_receive(struct rbdma_server_request *req,
			const struct rbdma_capsule *cap);

#endif
