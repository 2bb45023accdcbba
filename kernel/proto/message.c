// SPDX-License-Identifier: GPL-2.0
/*
 * The codec of the handshake and of admin commands' payloads. It also compiles
 * in userspace.
 */
#include <linux/errno.h>
#include <linux/export.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "proto/decode.h"
#include "proto/message.h"

/* A release is only shown, so odd characters are replaced and not refused. */
static void rbdma_release_decode(char *release, const char *wire)
{
	int i;

	memset(release, 0, RBDMA_RELEASE_SIZE);
	for (i = 0; i < RBDMA_RELEASE_SIZE - 1 && wire[i]; i++)
		release[i] = wire[i] > ' ' && wire[i] <= '~' ? wire[i] : '?';
}

void rbdma_offer_encode(struct rbdma_wire_offer *wire,
			enum rbdma_transport_id transport, const u8 *nonce)
{
	*wire = (struct rbdma_wire_offer){
		.magic = cpu_to_le32(RBDMA_MAGIC),
		.version = cpu_to_le16(RBDMA_PROTOCOL_VERSION),
		.transport = cpu_to_le16(transport),
	};
	memcpy(wire->nonce, nonce, sizeof(wire->nonce));
}

/* The offer is kept in its wire form, since the proofs cover its bytes. */
int rbdma_offer_decode(struct rbdma_wire_offer *wire, const void *buf,
		       u32 length)
{
	if (!rbdma_decode(wire, sizeof(*wire), RBDMA_OFFER_SIZE, buf, length) ||
	    le32_to_cpu(wire->magic) != RBDMA_MAGIC ||
	    !le16_to_cpu(wire->version))
		return -EPROTO;
	return 0;
}
EXPORT_SYMBOL_GPL(rbdma_offer_decode);

void rbdma_hello_encode(struct rbdma_wire_hello *wire,
			const struct rbdma_hello *hello)
{
	*wire = (struct rbdma_wire_hello){
		.features = cpu_to_le64(hello->features),
		.instance = cpu_to_le64(hello->instance),
		.flags = cpu_to_le32(hello->flags),
	};
	strscpy_pad(wire->host, hello->host, sizeof(wire->host));
	strscpy_pad(wire->release, hello->release, sizeof(wire->release));
}
EXPORT_SYMBOL_GPL(rbdma_hello_encode);

int rbdma_hello_decode(struct rbdma_hello *hello, const void *buf, u32 length)
{
	struct rbdma_wire_hello wire;

	if (!rbdma_decode(&wire, sizeof(wire), RBDMA_HELLO_MIN, buf, length))
		return -EPROTO;
	hello->features = le64_to_cpu(wire.features);
	hello->instance = le64_to_cpu(wire.instance);
	hello->flags = le32_to_cpu(wire.flags);
	memcpy(hello->host, wire.host, sizeof(hello->host));
	rbdma_release_decode(hello->release, wire.release);
	return hello->instance && rbdma_name_valid(hello->host) ? 0 : -EPROTO;
}
EXPORT_SYMBOL_GPL(rbdma_hello_decode);

void rbdma_welcome_encode(struct rbdma_wire_welcome *wire,
			  const struct rbdma_welcome *welcome)
{
	*wire = (struct rbdma_wire_welcome){
		.features = cpu_to_le64(welcome->features),
		.session = cpu_to_le64(welcome->session),
		.status = cpu_to_le16(welcome->status),
		.credits = cpu_to_le16(welcome->credits),
		.max_queues = cpu_to_le16(welcome->max_queues),
		.term = cpu_to_le64(welcome->term),
	};
	memcpy(wire->server_id, welcome->server_id, sizeof(wire->server_id));
	strscpy_pad(wire->release, welcome->release, sizeof(wire->release));
}
EXPORT_SYMBOL_GPL(rbdma_welcome_encode);

int rbdma_welcome_decode(struct rbdma_welcome *welcome, const void *buf,
			 u32 length)
{
	struct rbdma_wire_welcome wire;

	if (!rbdma_decode(&wire, sizeof(wire), RBDMA_WELCOME_MIN, buf, length))
		return -EPROTO;
	welcome->features = le64_to_cpu(wire.features);
	welcome->session = le64_to_cpu(wire.session);
	welcome->term = le64_to_cpu(wire.term);
	memcpy(welcome->server_id, wire.server_id, sizeof(wire.server_id));
	welcome->status = le16_to_cpu(wire.status);
	welcome->credits = le16_to_cpu(wire.credits);
	welcome->max_queues = le16_to_cpu(wire.max_queues);
	rbdma_release_decode(welcome->release, wire.release);
	if (welcome->status != RBDMA_OK)
		return 0;
	if (welcome->credits < 2 || welcome->credits > RBDMA_MAX_CREDITS ||
	    !welcome->max_queues)
		return -EPROTO;
	return 0;
}
EXPORT_SYMBOL_GPL(rbdma_welcome_decode);

void rbdma_attach_encode(struct rbdma_wire_attach *wire,
			 const struct rbdma_attach *attach)
{
	*wire = (struct rbdma_wire_attach){
		.map_id = cpu_to_le64(attach->map_id),
		.epoch = cpu_to_le64(attach->epoch),
		.cache_id = cpu_to_le64(attach->cache_id),
		.flags = cpu_to_le32(attach->flags),
		.options = cpu_to_le32(attach->options),
	};
	strscpy_pad(wire->export, attach->export, sizeof(wire->export));
	memcpy(wire->export_id, attach->export_id, sizeof(wire->export_id));
}
EXPORT_SYMBOL_GPL(rbdma_attach_encode);

int rbdma_attach_decode(struct rbdma_attach *attach, const void *buf,
			u32 length)
{
	struct rbdma_wire_attach wire;

	if (!rbdma_decode(&wire, sizeof(wire), RBDMA_ATTACH_MIN, buf, length))
		return -EPROTO;
	memcpy(attach->export, wire.export, sizeof(wire.export));
	memcpy(attach->export_id, wire.export_id, sizeof(wire.export_id));
	attach->map_id = le64_to_cpu(wire.map_id);
	attach->epoch = le64_to_cpu(wire.epoch);
	attach->cache_id = le64_to_cpu(wire.cache_id);
	attach->flags = le32_to_cpu(wire.flags);
	attach->options = le32_to_cpu(wire.options);
	return attach->map_id && rbdma_name_valid(attach->export) ? 0 : -EPROTO;
}
EXPORT_SYMBOL_GPL(rbdma_attach_decode);

void rbdma_attach_rsp_encode(struct rbdma_wire_attach_rsp *wire,
			     const struct rbdma_attach_rsp *attach_rsp)
{
	*wire = (struct rbdma_wire_attach_rsp){
		.epoch = cpu_to_le64(attach_rsp->epoch),
		.cache_id = cpu_to_le64(attach_rsp->cache_id),
		.size = cpu_to_le64(attach_rsp->size),
		.handle = cpu_to_le32(attach_rsp->handle),
		.flags = cpu_to_le32(attach_rsp->flags),
		.logical_block_size =
			cpu_to_le32(attach_rsp->logical_block_size),
		.physical_block_size =
			cpu_to_le32(attach_rsp->physical_block_size),
		.io_min = cpu_to_le32(attach_rsp->io_min),
		.io_opt = cpu_to_le32(attach_rsp->io_opt),
		.max_transfer = cpu_to_le32(attach_rsp->max_transfer),
		.max_discard = cpu_to_le32(attach_rsp->max_discard),
		.discard_granularity =
			cpu_to_le32(attach_rsp->discard_granularity),
		.max_write_zeroes = cpu_to_le32(attach_rsp->max_write_zeroes),
		.window_requests = cpu_to_le32(attach_rsp->window_requests),
		.window_inline = cpu_to_le32(attach_rsp->window_inline),
		.role = attach_rsp->role,
		.cache = attach_rsp->cache,
	};
	memcpy(wire->export_id, attach_rsp->export_id, sizeof(wire->export_id));
}
EXPORT_SYMBOL_GPL(rbdma_attach_rsp_encode);

int rbdma_attach_rsp_decode(struct rbdma_attach_rsp *attach_rsp,
			    const void *buf, u32 length)
{
	struct rbdma_wire_attach_rsp wire;

	if (!rbdma_decode(&wire, sizeof(wire), RBDMA_ATTACH_RSP_MIN, buf,
			  length) ||
	    wire.role > RBDMA_ROLE_SUCCESSOR || wire.cache > RBDMA_CACHE_NONE)
		return -EPROTO;
	*attach_rsp = (struct rbdma_attach_rsp){
		.epoch = le64_to_cpu(wire.epoch),
		.cache_id = le64_to_cpu(wire.cache_id),
		.size = le64_to_cpu(wire.size),
		.handle = le32_to_cpu(wire.handle),
		.flags = le32_to_cpu(wire.flags),
		.logical_block_size = le32_to_cpu(wire.logical_block_size),
		.physical_block_size = le32_to_cpu(wire.physical_block_size),
		.io_min = le32_to_cpu(wire.io_min),
		.io_opt = le32_to_cpu(wire.io_opt),
		.max_transfer = le32_to_cpu(wire.max_transfer),
		.max_discard = le32_to_cpu(wire.max_discard),
		.discard_granularity = le32_to_cpu(wire.discard_granularity),
		.max_write_zeroes = le32_to_cpu(wire.max_write_zeroes),
		.window_requests = le32_to_cpu(wire.window_requests),
		.window_inline = le32_to_cpu(wire.window_inline),
		.role = wire.role,
		.cache = wire.cache,
	};
	memcpy(attach_rsp->export_id, wire.export_id, sizeof(wire.export_id));
	return 0;
}
EXPORT_SYMBOL_GPL(rbdma_attach_rsp_decode);

/* Whether the block layer can be given these limits. */
bool rbdma_attach_rsp_usable(const struct rbdma_attach_rsp *attach_rsp)
{
	u32 limits = attach_rsp->io_min | attach_rsp->io_opt |
		     attach_rsp->max_transfer | attach_rsp->max_discard |
		     attach_rsp->discard_granularity |
		     attach_rsp->max_write_zeroes;

	return rbdma_block_size_valid(attach_rsp->logical_block_size) &&
	       rbdma_block_size_valid(attach_rsp->physical_block_size) &&
	       attach_rsp->physical_block_size >=
		       attach_rsp->logical_block_size &&
	       !((limits | attach_rsp->size) &
		 (attach_rsp->logical_block_size - 1)) &&
	       !(limits >> 31) && !(attach_rsp->size >> 63) &&
	       attach_rsp->max_transfer >= RBDMA_FRAME_SIZE &&
	       attach_rsp->window_requests &&
	       (!attach_rsp->max_discard ||
		(attach_rsp->discard_granularity &&
		 attach_rsp->discard_granularity <= attach_rsp->max_discard));
}
EXPORT_SYMBOL_GPL(rbdma_attach_rsp_usable);

void rbdma_entry_encode(struct rbdma_wire_entry *wire,
			const struct rbdma_entry *entry)
{
	*wire = (struct rbdma_wire_entry){
		.size = cpu_to_le64(entry->size),
		.flags = cpu_to_le32(entry->flags),
		.state = cpu_to_le32(entry->state),
		.holder_silent_ms = cpu_to_le32(entry->holder_silent_ms),
	};
	strscpy_pad(wire->export, entry->export, sizeof(wire->export));
	strscpy_pad(wire->holder, entry->holder, sizeof(wire->holder));
	memcpy(wire->export_id, entry->export_id, sizeof(wire->export_id));
}
EXPORT_SYMBOL_GPL(rbdma_entry_encode);

int rbdma_entry_decode(struct rbdma_entry *entry, const void *buf, u32 length)
{
	struct rbdma_wire_entry wire;

	if (!rbdma_decode(&wire, sizeof(wire), RBDMA_ENTRY_MIN, buf, length) ||
	    !rbdma_name_valid(wire.export) ||
	    (wire.holder[0] && !rbdma_name_valid(wire.holder)))
		return -EPROTO;
	memcpy(entry->export, wire.export, sizeof(wire.export));
	memcpy(entry->holder, wire.holder, sizeof(wire.holder));
	memcpy(entry->export_id, wire.export_id, sizeof(wire.export_id));
	entry->size = le64_to_cpu(wire.size);
	entry->flags = le32_to_cpu(wire.flags);
	entry->state = le32_to_cpu(wire.state);
	entry->holder_silent_ms = le32_to_cpu(wire.holder_silent_ms);
	return 0;
}
EXPORT_SYMBOL_GPL(rbdma_entry_decode);
