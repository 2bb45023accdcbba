/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_CLIENT_RECOVERY_H
#define RBDMA_CLIENT_RECOVERY_H

#include "connection.h"

extern const struct rbdma_connection_ops rbdma_recovery_ops;

#endif
