/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_SESSION_H
#define RBDMA_SERVER_SESSION_H

#include "proto/wire.h"

struct rbdma_host;
struct rbdma_server_queue;

/* These need rbdma_server_lock. */
enum rbdma_status rbdma_session_admit(struct rbdma_host *host, u64 instance);
void rbdma_session_end(struct rbdma_host *host);
void rbdma_session_add_queue(struct rbdma_host *host,
			     struct rbdma_server_queue *queue);
void rbdma_session_del_queue(struct rbdma_server_queue *queue);
void rbdma_session_close_queues(struct rbdma_host *host);

#endif
