/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What travels between a host and a server; Documentation/protocol.rst gives
 * the meaning, and the rules by which it may grow. A reserved field is sent as
 * zero, and is ignored.
 */
#ifndef RBDMA_WIRE_H
#define RBDMA_WIRE_H

#include <linux/types.h>
#include <uapi/rbdma.h>

#define RBDMA_MAGIC 0x414d4452 /* "RDMA" */
#define RBDMA_PROTOCOL_VERSION 1

#define RBDMA_NONCE_SIZE 32
#define RBDMA_PROOF_SIZE 32
#define RBDMA_RELEASE_SIZE 32
#define RBDMA_GREETING_MAX 1024
#define RBDMA_FRAME_SIZE 65536
#define RBDMA_PAYLOAD_ALIGN 64
#define RBDMA_MAX_CREDITS 1024
#define RBDMA_MAX_QUEUES 64
/* A path keeps one group of this many queues, and adds others while it is busy. */
#define RBDMA_GROUP_QUEUES 8
/* A host may add these to a path. To the server they are like the others. */
#define RBDMA_MAX_POLL_QUEUES 4
/* The most data that a request or a reply may carry in its frame. */
#define RBDMA_MAX_INLINE 32768
/* A ping carries this much each way, so that a wrong MTU shows. */
#define RBDMA_PING_SIZE (RBDMA_FRAME_SIZE - 1024)

/*
 * The sizes of the first release, which every later one accepts. A structure
 * grows at its end, by fields whose zero means what their absence did.
 */
#define RBDMA_HELLO_MIN 184
#define RBDMA_WELCOME_MIN 72
#define RBDMA_CAPSULE_MIN 56
#define RBDMA_ATTACH_MIN 176
#define RBDMA_ATTACH_RSP_MIN 96
#define RBDMA_ENTRY_MIN 296
/* An offer cannot grow: it comes padded, and the proofs cover just this much. */
#define RBDMA_OFFER_SIZE 40

/* The values of a capsule's type. opcode.c says what each I/O request is. */
enum rbdma_opcode {
	RBDMA_READ = 1,
	RBDMA_WRITE = 2,
	RBDMA_FLUSH = 3,
	RBDMA_DISCARD = 4,
	RBDMA_WRITE_ZEROES = 5,

	RBDMA_ATTACH = 32,
	RBDMA_DETACH = 33,
	RBDMA_LIST = 34,
	RBDMA_PING = 35,
	RBDMA_GOODBYE = 36,
	RBDMA_STOP = 37,

	RBDMA_REPLY = 128,
	RBDMA_NOTICE = 129,
};

enum rbdma_capsule_flags {
	RBDMA_F_FUA = 0x01,
	RBDMA_F_REMOTE =
		0x02, /* the data is in the host's region, at rkey and addr */
	RBDMA_F_NOUNMAP = 0x04,
	/* This is a read of data that a failed flush may drop. */
	RBDMA_F_UNFLUSHED = 0x08,
	/* This flush or FUA write would rather wait for a commit than flush. */
	RBDMA_F_COMMIT = 0x10,
	/* This flush can wait for the commit that the device makes by itself. */
	RBDMA_F_PATIENT = 0x20,
	RBDMA_F_KNOWN = 0x3f,
};

/* The ranges tell an old host what to do about a status that is new to it. */
enum rbdma_status {
	RBDMA_OK = 0,

	/* The request has failed. */
	RBDMA_ERR_IO = 1,
	RBDMA_ERR_NO_SPACE = 2,
	RBDMA_ERR_UNSUPPORTED = 3,
	RBDMA_ERR_MEDIUM = 4,
	RBDMA_ERR_TIMEOUT = 5,
	RBDMA_ERR_TARGET = 6,
	RBDMA_ERR_PROTECTION = 7,
	RBDMA_ERR_RANGE = 8,
	RBDMA_ERR_READ_ONLY = 9,

	/* Attach again, and then try again. */
	RBDMA_WAIT_FIRST = 64,
	RBDMA_WAIT_STALE = 64,
	/* Send the data by RDMA instead. Only this status needs no attach. */
	RBDMA_WAIT_USE_RDMA = 65,
	RBDMA_WAIT_EPOCH = 66,
	RBDMA_WAIT_DEVICE = 67,
	RBDMA_WAIT_STOPPED = 68,
	RBDMA_WAIT_DAEMON = 69,
	RBDMA_WAIT_CHANGE = 70,
	RBDMA_WAIT_LEASE = 71,
	RBDMA_WAIT_REPLAY = 72,
	RBDMA_WAIT_RECORD_LOST = 73,
	RBDMA_WAIT_INSTANCE = 74,

	/* An attach or a handshake is refused. */
	RBDMA_DENIED_FIRST = 128,
	RBDMA_DENIED_NO_EXPORT = 128,
	RBDMA_DENIED_READ_ONLY = 129,
	RBDMA_DENIED_BUSY = 130,
	RBDMA_DENIED_FENCED = 131,
	RBDMA_DENIED_HOST = 132,
	RBDMA_DENIED_KEY = 133,
	RBDMA_DENIED_COPY = 134,
	RBDMA_DENIED_LIMIT = 135,
	RBDMA_DENIED_HANDOVER = 136,
	RBDMA_DENIED_REPLACED = 137,
};

/* The private data of a connect and of its accept. InfiniBand has 56 bytes. */
struct rbdma_wire_offer {
	__le32 magic;
	__le16 version; /* the highest that the sender speaks */
	__le16 transport; /* an enum rbdma_transport_id */
	__u8 nonce[RBDMA_NONCE_SIZE];
};

/*
 * A hello and a welcome each have the bits of all the features that their sender
 * knows. Those that are in both are in force on that queue.
 */
enum rbdma_features {
	/* The server honours RBDMA_ATTACH_OPT_FAILOVER. */
	RBDMA_FEATURE_FAILOVER = 0x01,
	RBDMA_FEATURES_KNOWN = 0x01,
};

/*
 * The first message each way is a greeting: a proof, and then one of the next two
 * structures, all of which the proof covers.
 */
struct rbdma_wire_hello {
	__le64 features;
	__le64 instance;
	char host[RBDMA_NAME_SIZE];
	/*
	 * This is only shown to people. What a peer can do is in its features.
	 */
	char release[RBDMA_RELEASE_SIZE];
	__le32 flags;
	__le32 reserved;
};

enum rbdma_hello_flags {
	/* The host has not stored this key yet, so the old one has to last. */
	RBDMA_HELLO_CANDIDATE = 0x01,
};

struct rbdma_wire_welcome {
	__le64 features;
	__le64 session; /* changes when the server has forgotten the host */
	__u8 server_id[RBDMA_ID_SIZE];
	__le16 status;
	__le16 credits;
	__le16 max_queues;
	__le16 reserved;
	char release[RBDMA_RELEASE_SIZE];
	__le64 term; /* see RBDMA_A_TERM */
};

/*
 * Every later message is a frame: payloads, then capsules, then this. It is found
 * from the frame's end, so it cannot grow there.
 */
struct rbdma_wire_footer {
	__le32 capsules_offset;
	__le16 nr_capsules;
	__le16 capsule_size;
	__le16 credits;
	__le16 reserved;
	__le32 magic;
};

struct rbdma_wire_capsule {
	__u8 type;
	__u8 flags;
	__le16 status;
	__le32 disk; /* the host's number for it; a reply echoes it */
	__le32 tag; /* echoed */
	__le32 handle; /* the server's number for the export */
	__le64 generation; /* echoed */
	__le64 offset; /* in the reply to I/O: how much of addr was throttled */
	__le32 length;
	__le32 rkey;
	__le64 addr; /* in the reply to I/O: its nanoseconds in the server */
	__le32 payload_offset;
	__le32 payload_length;
};

enum rbdma_attach_flags {
	RBDMA_ATTACH_WRITE = 0x01,
	RBDMA_ATTACH_CLAIM = 0x02,
	RBDMA_ATTACH_HANDOVER = 0x04,
	RBDMA_ATTACH_TAKEOVER = 0x08,
	RBDMA_ATTACH_CLEAN = 0x10, /* no acknowledged write is unflushed */
	RBDMA_ATTACH_KNOWN = 0x1f,
};

/* A server refuses a flag that it does not know, but ignores such an option. */
enum rbdma_attach_options {
	/* With HANDOVER: refuse the claim rather than make it a successor. */
	RBDMA_ATTACH_OPT_FAILOVER = 0x01,
};

/* The payload of an attach and of a detach. */
struct rbdma_wire_attach {
	char export[RBDMA_NAME_SIZE];
	__u8 export_id[RBDMA_ID_SIZE]; /* zeroes until the host knows it */
	__le64 map_id;
	__le64 epoch;
	__le64 cache_id;
	__le32 flags;
	__le32 options;
};

enum rbdma_export_flags {
	RBDMA_EXPORT_F_READ_ONLY = 0x01,
	RBDMA_EXPORT_F_SHARED = 0x02,
	RBDMA_EXPORT_F_ROTATIONAL = 0x04,
	RBDMA_EXPORT_F_SUCCESSOR_FLUSH = 0x08, /* this successor may flush */
	/* The device commits by itself, so RBDMA_F_COMMIT and _PATIENT may be sent. */
	RBDMA_EXPORT_F_COMMITS = 0x10,
};

/* The response to an attach. With RBDMA_WAIT_EPOCH only id and epoch are set. */
struct rbdma_wire_attach_rsp {
	__u8 export_id[RBDMA_ID_SIZE];
	__le64 epoch;
	__le64 cache_id;
	__le64 size;
	__le32 handle;
	__le32 flags;
	__le32 logical_block_size;
	__le32 physical_block_size;
	__le32 io_min;
	__le32 io_opt;
	__le32 max_transfer;
	__le32 max_discard;
	__le32 discard_granularity;
	__le32 max_write_zeroes;
	__le32 window_requests;
	__le32 window_inline;
	__u8 role;
	__u8 cache;
	__u8 reserved[6];
};

/*
 * The answer to a list is an array of these. Its capsule has their size in
 * length, and in offset where to go on, or 0 at the end.
 */
struct rbdma_wire_entry {
	char export[RBDMA_NAME_SIZE];
	char holder[RBDMA_NAME_SIZE];
	__u8 export_id[RBDMA_ID_SIZE];
	__le64 size;
	__le32 flags;
	__le32 state;
	__le32 holder_silent_ms;
	__le32 reserved;
};

/* Over TCP, large data moves in chunks of this size, but for its last one. */
#define RBDMA_DATA_CHUNK 65536

enum rbdma_message_type {
	RBDMA_MSG_OFFER = 1,
	RBDMA_MSG_REJECT = 2,
	RBDMA_MSG_GREETING = 3,
	RBDMA_MSG_FRAME = 4,
	RBDMA_MSG_FETCH = 5, /* The server asks for the data of a write. */
	RBDMA_MSG_DATA = 6,
	RBDMA_MSG_ACK = 7,
};

enum rbdma_message_flags {
	/* The server is to answer this frame soon, if only with an ACK. */
	RBDMA_MSG_F_ACK = 0x01,
};

/*
 * Over TCP, this goes ahead of each message. The length is that of the body. But a
 * FETCH and an ACK have no body, and in a FETCH or a DATA it is all that the
 * transfer has yet to move.
 */
struct rbdma_wire_header {
	__u8 type;
	__u8 flags;
	__le16 reserved;
	__le32 length;
	/* In a FETCH or a DATA, these two are those of the request's capsule. */
	__le32 disk;
	__le32 tag;
};

#endif
