// SPDX-License-Identifier: GPL-2.0
/* The RDMA transport's table of operations. */
#include "transport/rdma/rdma.h"

const struct rbdma_transport rbdma_rdma_transport = {
	.id = RBDMA_TRANSPORT_RDMA,
	.name = "rdma",
	.scheme = "",

	.open = rbdma_rdma_open,
	.connect = rbdma_rdma_connect,
	.accept = rbdma_rdma_accept,
	.greet = rbdma_rdma_greet,
	.start = rbdma_rdma_start,
	.stop = rbdma_rdma_stop,
	.close = rbdma_rdma_close,
	.destroy = rbdma_rdma_destroy,

	.poll = rbdma_rdma_poll,
	.locate = rbdma_rdma_locate,

	.map_buffer = rbdma_rdma_map_buffer,
	.unmap_buffer = rbdma_rdma_unmap_buffer,
	.post_receive = rbdma_rdma_post_receive,
	.stage_work = rbdma_rdma_stage_work,
	.stage_frame = rbdma_rdma_stage_frame,
	.commit = rbdma_rdma_commit,

	.expose = rbdma_rdma_expose,
	.revoke = rbdma_rdma_revoke,
	.discard = rbdma_rdma_discard,

	.start_transfer = rbdma_rdma_start_transfer,
	.post_transfer = rbdma_queue_push,
	.end_transfer = rbdma_rdma_end_transfer,

	.listen = rbdma_rdma_listen,
	.moved = rbdma_rdma_moved,
	.unlisten = rbdma_rdma_unlisten,
};
