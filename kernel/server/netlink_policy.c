// SPDX-License-Identifier: GPL-2.0
/* The attributes that each command takes. */
#include "netlink.h"
#include "transport/endpoint.h"

static const struct nla_policy rbdma_allow_policy[] = {
	[RBDMA_A_HOST] = RBDMA_NLA_NAME,
	[RBDMA_A_READ_ONLY] = { .type = NLA_FLAG },
};

static const struct nla_policy rbdma_writer_policy[] = {
	[RBDMA_A_HOST] = RBDMA_NLA_NAME,
	[RBDMA_A_INSTANCE] = { .type = NLA_U64 },
	[RBDMA_A_MAP_ID] = { .type = NLA_U64 },
	[RBDMA_A_ROLE] = NLA_POLICY_RANGE(NLA_U32, RBDMA_ROLE_HOLDER,
					  RBDMA_ROLE_SUCCESSOR),
};

static const struct nla_policy rbdma_record_policy[] = {
	[RBDMA_A_EPOCH] = { .type = NLA_U64 },
	[RBDMA_A_WRITER] = NLA_POLICY_NESTED(rbdma_writer_policy),
	[RBDMA_A_KNOWN_EPOCH] = { .type = NLA_U64 },
	[RBDMA_A_HOST] = RBDMA_NLA_NAME,
};

const struct nla_policy rbdma_server_policies[][RBDMA_POLICY_SIZE] = {
	[RBDMA_SERVER_CMD_SET] = {
		[RBDMA_A_SERVER_ID] = RBDMA_NLA_ID,
		[RBDMA_A_TERM] = { .type = NLA_U64 },
	},
	[RBDMA_SERVER_CMD_LISTEN_ADD] = {
		RBDMA_POLICY_ENDPOINT,
		[RBDMA_A_FORCE] = { .type = NLA_FLAG },
	},
	[RBDMA_SERVER_CMD_LISTEN_DEL] = {
		RBDMA_POLICY_ENDPOINT,
	},
	[RBDMA_SERVER_CMD_HOST_SET] = {
		[RBDMA_A_HOST] = RBDMA_NLA_NAME,
		[RBDMA_A_KEY] = RBDMA_NLA_KEY,
		[RBDMA_A_OLD_KEY] = RBDMA_NLA_KEY,
	},
	[RBDMA_SERVER_CMD_HOST_DEL] = {
		[RBDMA_A_HOST] = RBDMA_NLA_NAME,
		[RBDMA_A_FORCE] = { .type = NLA_FLAG },
		[RBDMA_A_TIMEOUT_MS] = { .type = NLA_U32 },
	},
	[RBDMA_SERVER_CMD_EXPORT_SET] = {
		[RBDMA_A_EXPORT] = RBDMA_NLA_NAME,
		[RBDMA_A_EXPORT_ID] = RBDMA_NLA_ID,
		[RBDMA_A_DEVICE_PATH] = RBDMA_NLA_STRING(RBDMA_DEVICE_PATH_SIZE),
		[RBDMA_A_DEVICE] = { .type = NLA_U32 },
		[RBDMA_A_READ_ONLY] = { .type = NLA_FLAG },
		[RBDMA_A_SHARED] = { .type = NLA_FLAG },
		[RBDMA_A_STOPPED] = { .type = NLA_FLAG },
		[RBDMA_A_CACHE] = NLA_POLICY_MAX(NLA_U32, RBDMA_CACHE_DETECT),
		[RBDMA_A_BLOCK_SIZE] = { .type = NLA_U32 },
		[RBDMA_A_IOPS] = { .type = NLA_U32 },
		[RBDMA_A_BANDWIDTH] = { .type = NLA_U64 },
		[RBDMA_A_EXACT_SIZE] = { .type = NLA_U64 },
		[RBDMA_A_ALLOW] = NLA_POLICY_NESTED(rbdma_allow_policy),
		[RBDMA_A_RECORD] = NLA_POLICY_NESTED(rbdma_record_policy),
		[RBDMA_A_CONTENTS] = { .type = NLA_U32 },
		[RBDMA_A_POOL] = RBDMA_NLA_STRING(RBDMA_POOL_SIZE),
		[RBDMA_A_IGNORES_FLUSHES] = { .type = NLA_FLAG },
		[RBDMA_A_NETWORKED] = { .type = NLA_FLAG },
		[RBDMA_A_FORCE] = { .type = NLA_FLAG },
		[RBDMA_A_TIMEOUT_MS] = { .type = NLA_U32 },
	},
	[RBDMA_SERVER_CMD_EXPORT_DEL] = {
		[RBDMA_A_EXPORT] = RBDMA_NLA_NAME,
		[RBDMA_A_FORCE] = { .type = NLA_FLAG },
		[RBDMA_A_TIMEOUT_MS] = { .type = NLA_U32 },
	},
	[RBDMA_SERVER_CMD_EXPORT_RELEASE] = {
		[RBDMA_A_EXPORT] = RBDMA_NLA_NAME,
		[RBDMA_A_FORCE] = { .type = NLA_FLAG },
	},
	[RBDMA_SERVER_CMD_EXPORT_GRANT] = {
		[RBDMA_A_EXPORT] = RBDMA_NLA_NAME,
		[RBDMA_A_HOST] = RBDMA_NLA_NAME,
		[RBDMA_A_TIMEOUT_MS] = { .type = NLA_U32 },
	},
	[RBDMA_SERVER_CMD_FENCE] = {
		[RBDMA_A_HOST] = RBDMA_NLA_NAME,
		[RBDMA_A_EXPORT] = RBDMA_NLA_NAME,
		[RBDMA_A_TIMEOUT_MS] = { .type = NLA_U32 },
	},
	[RBDMA_SERVER_CMD_RECORD_STORED] = {
		[RBDMA_A_EXPORT] = RBDMA_NLA_NAME,
		[RBDMA_A_EXPORT_ID] = RBDMA_NLA_ID,
		[RBDMA_A_EPOCH] = { .type = NLA_U64 },
	},
	[RBDMA_SERVER_CMD_COMMITTED] = {
		[RBDMA_A_EXPORT] = RBDMA_NLA_NAME,
		[RBDMA_A_TICKET] = { .type = NLA_U64 },
	},
	[RBDMA_SERVER_CMD_KEY_CHECK] = {
		[RBDMA_A_HOST] = RBDMA_NLA_NAME,
		[RBDMA_A_KEY] = RBDMA_NLA_KEY,
	},
};
