/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_BIO_H
#define RBDMA_SERVER_BIO_H

struct rbdma_server_request;

void rbdma_bio_submit(struct rbdma_server_request *req);

#endif
