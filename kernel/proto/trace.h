/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The names of the opcodes in tracepoints. This has no include guard, because a
 * trace header is read several times, each time with other macros.
 */
#include "proto/wire.h"

/* clang-format off */
TRACE_DEFINE_ENUM(RBDMA_READ);
TRACE_DEFINE_ENUM(RBDMA_WRITE);
TRACE_DEFINE_ENUM(RBDMA_FLUSH);
TRACE_DEFINE_ENUM(RBDMA_DISCARD);
TRACE_DEFINE_ENUM(RBDMA_WRITE_ZEROES);
TRACE_DEFINE_ENUM(RBDMA_ATTACH);
TRACE_DEFINE_ENUM(RBDMA_DETACH);
TRACE_DEFINE_ENUM(RBDMA_LIST);
TRACE_DEFINE_ENUM(RBDMA_PING);
TRACE_DEFINE_ENUM(RBDMA_GOODBYE);
TRACE_DEFINE_ENUM(RBDMA_STOP);

#undef rbdma_show_opcode
#define rbdma_show_opcode(opcode) \
	__print_symbolic(opcode, \
			 { RBDMA_READ, "read" }, \
			 { RBDMA_WRITE, "write" }, \
			 { RBDMA_FLUSH, "flush" }, \
			 { RBDMA_DISCARD, "discard" }, \
			 { RBDMA_WRITE_ZEROES, "write-zeroes" }, \
			 { RBDMA_ATTACH, "attach" }, \
			 { RBDMA_DETACH, "detach" }, \
			 { RBDMA_LIST, "list" }, \
			 { RBDMA_PING, "ping" }, \
			 { RBDMA_GOODBYE, "goodbye" }, \
			 { RBDMA_STOP, "stop" })
/* clang-format on */
