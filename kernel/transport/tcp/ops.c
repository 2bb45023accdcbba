// SPDX-License-Identifier: GPL-2.0
/* The tables of operations of the two TCP transports, which differ only in TLS. */
#include "transport/tcp/tcp.h"

/* clang-format off */
#define RBDMA_TCP_OPS \
	.standby = true, \
	.open = rbdma_tcp_open, \
	.connect = rbdma_tcp_connect, \
	.accept = rbdma_tcp_accept, \
	.greet = rbdma_tcp_greet, \
	.start = rbdma_tcp_start, \
	.tick = rbdma_tcp_tick, \
	.stop = rbdma_tcp_stop, \
	.close = rbdma_tcp_close, \
	.destroy = rbdma_tcp_destroy, \
	.post_receive = rbdma_tcp_post_receive, \
	.stage_frame = rbdma_tcp_stage_frame, \
	.commit = rbdma_tcp_commit, \
	.expose = rbdma_tcp_expose, \
	.revoke = rbdma_tcp_revoke, \
	.discard = rbdma_tcp_discard, \
	.start_transfer = rbdma_tcp_start_transfer, \
	.post_transfer = rbdma_tcp_post_transfer, \
	.end_transfer = rbdma_tcp_end_transfer, \
	.listen = rbdma_tcp_listen, \
	.moved = rbdma_tcp_moved, \
	.unlisten = rbdma_tcp_unlisten
/* clang-format on */

const struct rbdma_transport rbdma_tcp_transport = {
	.id = RBDMA_TRANSPORT_TCP,
	.name = "tcp",
	.scheme = "tcp://",
	.encrypts = true,
	RBDMA_TCP_OPS,
};

const struct rbdma_transport rbdma_tcp_plain_transport = {
	.id = RBDMA_TRANSPORT_TCP_PLAIN,
	.name = "tcp-plain",
	.scheme = "tcp-plain://",
	RBDMA_TCP_OPS,
};
