/* SPDX-License-Identifier: GPL-2.0 */
#include "lib/volume/ticket.h"
#include "lib/volume/zfs.h"
#include "rbdma/view.h"
