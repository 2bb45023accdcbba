/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_SERVER_RECEIVE_H
#define RBDMA_SERVER_RECEIVE_H

struct rbdma_capsule;
struct rbdma_queue;

int rbdma_receive_capsule(struct rbdma_queue *base,
			  const struct rbdma_capsule *cap);
void rbdma_receive_frame_end(struct rbdma_queue *base);

#endif
