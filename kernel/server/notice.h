/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_NOTICE_H
#define RBDMA_SERVER_NOTICE_H

struct rbdma_nexus;

void rbdma_notice_send_if_outdated(struct rbdma_nexus *nexus);

#endif
