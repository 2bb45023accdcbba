/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the attributes of a request may hold. Each command has its own policy,
 * and netlink refuses the rest: an attribute that was ignored today could never
 * be given a meaning. A command with no policy takes none.
 */
#ifndef RBDMA_POLICY_H
#define RBDMA_POLICY_H

#include <linux/in.h>
#include <net/netlink.h>
#include <uapi/rbdma.h>

/* A job copies info->attrs whole, so each policy spans every attribute. */
#define RBDMA_POLICY_SIZE (RBDMA_A_MAX + 1)

/* clang-format off */
#define RBDMA_NLA_STRING(size) { .type = NLA_NUL_STRING, .len = (size) - 1 }
/* clang-format on */
#define RBDMA_NLA_NAME RBDMA_NLA_STRING(RBDMA_NAME_SIZE)
#define RBDMA_NLA_ID NLA_POLICY_EXACT_LEN(RBDMA_ID_SIZE)
#define RBDMA_NLA_KEY NLA_POLICY_EXACT_LEN(RBDMA_KEY_SIZE)
#define RBDMA_NLA_ADDR NLA_POLICY_MIN_LEN(sizeof(struct sockaddr_in))

#endif
