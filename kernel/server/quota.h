/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_QUOTA_H
#define RBDMA_SERVER_QUOTA_H

#include <linux/types.h>

struct rbdma_server_request;

bool rbdma_quota_suspected(const struct rbdma_server_request *req, int err);
void rbdma_quota_probe(struct rbdma_server_request *req);

#endif
