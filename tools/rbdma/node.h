/* SPDX-License-Identifier: GPL-2.0 */
/* Until its callers include the new header. */
#include "lib/reconcile/host_node.h"
