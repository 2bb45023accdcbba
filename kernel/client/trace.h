/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rbdma

#if !defined(RBDMA_CLIENT_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RBDMA_CLIENT_TRACE_H

#include <linux/tracepoint.h>

#include "connection.h"
#include "disk.h"
#include "proto/trace.h"

/* clang-format off */
TRACE_DEFINE_ENUM(RBDMA_PATH_DOWN);
TRACE_DEFINE_ENUM(RBDMA_PATH_CONNECTING);
TRACE_DEFINE_ENUM(RBDMA_PATH_UP);

TRACE_EVENT(rbdma_path_state,
	TP_PROTO(const struct rbdma_path *path, enum rbdma_path_state state),
	TP_ARGS(path, state),
	TP_STRUCT__entry(
		__array(char, server, RBDMA_NAME_SIZE)
		__field(u32, path)
		__field(u8, state)
	),
	TP_fast_assign(
		memcpy(__entry->server, path->conn->name, RBDMA_NAME_SIZE);
		__entry->path = path->id;
		__entry->state = state;
	),
	TP_printk("%s:%u %s", __entry->server, __entry->path,
		  __print_symbolic(__entry->state,
				   { RBDMA_PATH_DOWN, "down" },
				   { RBDMA_PATH_CONNECTING, "connecting" },
				   { RBDMA_PATH_UP, "up" }))
);

TRACE_DEFINE_ENUM(RBDMA_DISK_ATTACHING);
TRACE_DEFINE_ENUM(RBDMA_DISK_REPLAYING);
TRACE_DEFINE_ENUM(RBDMA_DISK_LIVE);
TRACE_DEFINE_ENUM(RBDMA_DISK_FAILED);
TRACE_DEFINE_ENUM(RBDMA_DISK_DETACHING);

/* This names the export, since a disk has no index before its first attach. */
TRACE_EVENT(rbdma_disk_state,
	TP_PROTO(const struct rbdma_disk *disk),
	TP_ARGS(disk),
	TP_STRUCT__entry(
		__array(char, server, RBDMA_NAME_SIZE)
		__array(char, export, RBDMA_NAME_SIZE)
		__field(u64, unflushed)
		__field(u8, state)
	),
	TP_fast_assign(
		memcpy(__entry->server, disk->conn->name, RBDMA_NAME_SIZE);
		memcpy(__entry->export, disk->config.export, RBDMA_NAME_SIZE);
		__entry->unflushed = rbdma_replay_unflushed(disk);
		__entry->state = disk->io.state;
	),
	TP_printk("%s/%s %s unflushed=%llu", __entry->server, __entry->export,
		  __print_symbolic(__entry->state,
				   { RBDMA_DISK_ATTACHING, "attaching" },
				   { RBDMA_DISK_REPLAYING, "replaying" },
				   { RBDMA_DISK_LIVE, "live" },
				   { RBDMA_DISK_FAILED, "failed" },
				   { RBDMA_DISK_DETACHING, "detaching" }),
		  __entry->unflushed)
);

TRACE_DEFINE_ENUM(RBDMA_FROM_BLOCK);
TRACE_DEFINE_ENUM(RBDMA_FROM_REPLAY);
TRACE_DEFINE_ENUM(RBDMA_FROM_FLUSHER);

TRACE_EVENT(rbdma_request_issue,
	TP_PROTO(const struct rbdma_client_request *req),
	TP_ARGS(req),
	TP_STRUCT__entry(
		__field(u64, offset)
		__field(int, disk)
		__field(u32, tag)
		__field(u32, length)
		__field(u32, path)
		__field(u8, type)
		__field(u8, origin)
		__field(bool, rdma)
	),
	TP_fast_assign(
		__entry->offset = req->offset;
		__entry->disk = req->disk->block.index;
		__entry->tag = req->send.cap.tag;
		__entry->length = req->length;
		__entry->path = req->queue->path->id;
		__entry->type = req->type;
		__entry->origin = req->origin;
		__entry->rdma = rbdma_request_remote(req);
	),
	TP_printk("rbdma%d tag=%x %s %llu+%u from=%s path=%u rdma=%d",
		  __entry->disk, __entry->tag,
		  rbdma_show_opcode(__entry->type),
		  __entry->offset, __entry->length,
		  __print_symbolic(__entry->origin,
				   { RBDMA_FROM_BLOCK, "block" },
				   { RBDMA_FROM_REPLAY, "replay" },
				   { RBDMA_FROM_FLUSHER, "flusher" }),
		  __entry->path, __entry->rdma)
);

TRACE_EVENT(rbdma_request_settle,
	TP_PROTO(const struct rbdma_client_request *req, u16 status),
	TP_ARGS(req, status),
	TP_STRUCT__entry(
		__field(int, disk)
		__field(u32, tag)
		__field(u16, status)
	),
	TP_fast_assign(
		__entry->disk = req->disk->block.index;
		__entry->tag = req->send.cap.tag;
		__entry->status = status;
	),
	TP_printk("rbdma%d tag=%x status=%u", __entry->disk, __entry->tag,
		  __entry->status)
);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH client
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
