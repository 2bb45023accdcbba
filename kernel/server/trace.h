/* SPDX-License-Identifier: GPL-2.0 */
/* The server's tracepoints. Documentation/monitoring.rst describes them. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rbdma_server

#if !defined(RBDMA_SERVER_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RBDMA_SERVER_TRACE_H

#include <linux/tracepoint.h>

#include "host.h"
#include "proto/trace.h"
#include "request.h"

/* clang-format off */
/*
 * The host, its number for the disk and the tag identify a request in each of
 * these events. The host's own tracepoints show the same tag.
 */
TRACE_EVENT(rbdma_server_request_receive,
	TP_PROTO(const struct rbdma_server_request *req),
	TP_ARGS(req),
	TP_STRUCT__entry(
		__array(char, host, RBDMA_NAME_SIZE)
		__field(u64, offset)
		__field(u64, generation)
		__field(u32, disk)
		__field(u32, tag)
		__field(u32, length)
		__field(u8, type)
		__field(u8, flags)
	),
	TP_fast_assign(
		memcpy(__entry->host, req->queue->host->name, RBDMA_NAME_SIZE);
		__entry->offset = req->offset;
		__entry->generation = req->send.cap.generation;
		__entry->disk = req->send.cap.disk;
		__entry->tag = req->send.cap.tag;
		__entry->length = req->length;
		__entry->type = req->type;
		__entry->flags = req->flags;
	),
	TP_printk("%s disk=%u tag=%x %s %llu+%u flags=%x generation=%llu",
		  __entry->host, __entry->disk, __entry->tag,
		  rbdma_show_opcode(__entry->type),
		  __entry->offset, __entry->length, __entry->flags,
		  __entry->generation)
);

TRACE_EVENT(rbdma_server_request_submit,
	TP_PROTO(const struct rbdma_server_request *req),
	TP_ARGS(req),
	TP_STRUCT__entry(
		__array(char, host, RBDMA_NAME_SIZE)
		__array(char, export, RBDMA_NAME_SIZE)
		__field(u32, disk)
		__field(u32, tag)
	),
	TP_fast_assign(
		memcpy(__entry->host, req->queue->host->name, RBDMA_NAME_SIZE);
		memcpy(__entry->export, req->nexus->export->name,
		       RBDMA_NAME_SIZE);
		__entry->disk = req->send.cap.disk;
		__entry->tag = req->send.cap.tag;
	),
	TP_printk("%s disk=%u tag=%x export=%s", __entry->host, __entry->disk,
		  __entry->tag, __entry->export)
);

/* A notice leaves by the same way as a reply, but it answers no request. */
TRACE_EVENT_CONDITION(rbdma_server_request_answer,
	TP_PROTO(const struct rbdma_server_request *req),
	TP_ARGS(req),
	TP_CONDITION(req->send.cap.type == RBDMA_REPLY),
	TP_STRUCT__entry(
		__array(char, host, RBDMA_NAME_SIZE)
		__field(u32, disk)
		__field(u32, tag)
		__field(u16, status)
	),
	TP_fast_assign(
		memcpy(__entry->host, req->queue->host->name, RBDMA_NAME_SIZE);
		__entry->disk = req->send.cap.disk;
		__entry->tag = req->send.cap.tag;
		__entry->status = req->send.cap.status;
	),
	TP_printk("%s disk=%u tag=%x status=%u", __entry->host, __entry->disk,
		  __entry->tag, __entry->status)
);

DECLARE_EVENT_CLASS(rbdma_server_cache,
	TP_PROTO(const struct rbdma_export *export, u64 cache_id),
	TP_ARGS(export, cache_id),
	TP_STRUCT__entry(
		__array(char, export, RBDMA_NAME_SIZE)
		__field(u64, cache_id)
	),
	TP_fast_assign(
		memcpy(__entry->export, export->name, RBDMA_NAME_SIZE);
		__entry->cache_id = cache_id;
	),
	TP_printk("%s cache_id=%llx", __entry->export, __entry->cache_id)
);

DEFINE_EVENT(rbdma_server_cache, rbdma_server_new_cache_id,
	TP_PROTO(const struct rbdma_export *export, u64 cache_id),
	TP_ARGS(export, cache_id)
);

DEFINE_EVENT(rbdma_server_cache, rbdma_server_flush_start,
	TP_PROTO(const struct rbdma_export *export, u64 cache_id),
	TP_ARGS(export, cache_id)
);

TRACE_EVENT(rbdma_server_flush_end,
	TP_PROTO(const struct rbdma_export *export, int err),
	TP_ARGS(export, err),
	TP_STRUCT__entry(
		__array(char, export, RBDMA_NAME_SIZE)
		__field(int, err)
	),
	TP_fast_assign(
		memcpy(__entry->export, export->name, RBDMA_NAME_SIZE);
		__entry->err = err;
	),
	TP_printk("%s error=%d", __entry->export, __entry->err)
);

TRACE_DEFINE_ENUM(RBDMA_SERVER_EXPORT_READY);
TRACE_DEFINE_ENUM(RBDMA_SERVER_EXPORT_WAITING);
TRACE_DEFINE_ENUM(RBDMA_SERVER_EXPORT_STOPPED);
TRACE_DEFINE_ENUM(RBDMA_SERVER_EXPORT_CLOSING);
TRACE_DEFINE_ENUM(RBDMA_SERVER_EXPORT_REMOVED);

TRACE_EVENT(rbdma_server_export_state,
	TP_PROTO(const struct rbdma_export *export),
	TP_ARGS(export),
	TP_STRUCT__entry(
		__array(char, export, RBDMA_NAME_SIZE)
		__field(u8, state)
	),
	TP_fast_assign(
		memcpy(__entry->export, export->name, RBDMA_NAME_SIZE);
		__entry->state = export->state;
	),
	TP_printk("%s %s", __entry->export,
		  __print_symbolic(__entry->state,
				   { RBDMA_SERVER_EXPORT_READY, "ready" },
				   { RBDMA_SERVER_EXPORT_WAITING, "waiting" },
				   { RBDMA_SERVER_EXPORT_STOPPED, "stopped" },
				   { RBDMA_SERVER_EXPORT_CLOSING, "closing" },
				   { RBDMA_SERVER_EXPORT_REMOVED, "removed" }))
);

TRACE_DEFINE_ENUM(RBDMA_CHANGE_NONE);
TRACE_DEFINE_ENUM(RBDMA_CHANGE_DRAINING);
TRACE_DEFINE_ENUM(RBDMA_CHANGE_STORING);

/* During a change this shows the next record, and after it the one in force. */
TRACE_EVENT(rbdma_server_record_change,
	TP_PROTO(const struct rbdma_export *export,
		 const struct rbdma_writers *record),
	TP_ARGS(export, record),
	TP_STRUCT__entry(
		__array(char, export, RBDMA_NAME_SIZE)
		__array(char, holder, RBDMA_NAME_SIZE)
		__field(u64, epoch)
		__field(u32, writers)
		__field(u8, step)
		__field(bool, lost)
	),
	TP_fast_assign(
		const struct rbdma_writer *holder =
			rbdma_writers_role(record, RBDMA_ROLE_HOLDER);

		memcpy(__entry->export, export->name, RBDMA_NAME_SIZE);
		strscpy_pad(__entry->holder, holder ? holder->host : "-",
			    RBDMA_NAME_SIZE);
		__entry->epoch = record->epoch;
		__entry->writers = record->count;
		__entry->step = export->change.step;
		__entry->lost = record->lost;
	),
	TP_printk("%s %s epoch=%llu holder=%s writers=%u lost=%d",
		  __entry->export,
		  __print_symbolic(__entry->step,
				   { RBDMA_CHANGE_DRAINING, "draining" },
				   { RBDMA_CHANGE_STORING, "storing" },
				   { RBDMA_CHANGE_NONE, "in-force" }),
		  __entry->epoch, __entry->holder, __entry->writers,
		  __entry->lost)
);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH server
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
