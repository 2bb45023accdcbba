/* SPDX-License-Identifier: GPL-2.0 */
/* The handshake and admin commands' payloads, as checked values. See wire.h. */
#ifndef RBDMA_MESSAGE_H
#define RBDMA_MESSAGE_H

#include "common/name.h"
#include "proto/wire.h"

struct rbdma_hello {
	u64 features;
	u64 instance;
	u32 flags;
	char host[RBDMA_NAME_SIZE];
	char release[RBDMA_RELEASE_SIZE];
};

struct rbdma_welcome {
	u64 features;
	u64 session;
	u64 term;
	u8 server_id[RBDMA_ID_SIZE];
	u16 status;
	u16 credits;
	u16 max_queues;
	char release[RBDMA_RELEASE_SIZE];
};

struct rbdma_attach {
	char export[RBDMA_NAME_SIZE];
	u8 export_id[RBDMA_ID_SIZE];
	u64 map_id;
	u64 epoch;
	u64 cache_id;
	u32 flags;
	u32 options;
};

struct rbdma_attach_rsp {
	u8 export_id[RBDMA_ID_SIZE];
	u64 epoch;
	u64 cache_id;
	u64 size;
	u32 handle;
	u32 flags;
	u32 logical_block_size;
	u32 physical_block_size;
	u32 io_min;
	u32 io_opt;
	u32 max_transfer;
	u32 max_discard;
	u32 discard_granularity;
	u32 max_write_zeroes;
	u32 window_requests;
	u32 window_inline;
	enum rbdma_role role;
	enum rbdma_cache cache;
};

struct rbdma_entry {
	char export[RBDMA_NAME_SIZE];
	char holder[RBDMA_NAME_SIZE]; /* empty if there is none */
	u8 export_id[RBDMA_ID_SIZE];
	u64 size;
	u32 flags;
	u32 state;
	u32 holder_silent_ms;
};

static inline bool rbdma_block_size_valid(u32 size)
{
	return size >= 512 && size <= 4096 && !(size & (size - 1));
}

/* Whether every write is durable by the time that it is acknowledged. */
static inline bool
rbdma_attach_rsp_write_through(const struct rbdma_attach_rsp *attach_rsp)
{
	return attach_rsp->cache == RBDMA_CACHE_WRITE_THROUGH ||
	       attach_rsp->cache == RBDMA_CACHE_NONE;
}

/* Each _decode() returns 0 or -EPROTO. */
void rbdma_offer_encode(struct rbdma_wire_offer *wire,
			enum rbdma_transport_id transport, const u8 *nonce);
int rbdma_offer_decode(struct rbdma_wire_offer *wire, const void *buf,
		       u32 length);
void rbdma_hello_encode(struct rbdma_wire_hello *wire,
			const struct rbdma_hello *hello);
int rbdma_hello_decode(struct rbdma_hello *hello, const void *buf, u32 length);
void rbdma_welcome_encode(struct rbdma_wire_welcome *wire,
			  const struct rbdma_welcome *welcome);
int rbdma_welcome_decode(struct rbdma_welcome *welcome, const void *buf,
			 u32 length);
void rbdma_attach_encode(struct rbdma_wire_attach *wire,
			 const struct rbdma_attach *attach);
int rbdma_attach_decode(struct rbdma_attach *attach, const void *buf,
			u32 length);
void rbdma_attach_rsp_encode(struct rbdma_wire_attach_rsp *wire,
			     const struct rbdma_attach_rsp *attach_rsp);
int rbdma_attach_rsp_decode(struct rbdma_attach_rsp *attach_rsp,
			    const void *buf, u32 length);
bool rbdma_attach_rsp_usable(const struct rbdma_attach_rsp *attach_rsp);
void rbdma_entry_encode(struct rbdma_wire_entry *wire,
			const struct rbdma_entry *entry);
int rbdma_entry_decode(struct rbdma_entry *entry, const void *buf, u32 length);

#endif
