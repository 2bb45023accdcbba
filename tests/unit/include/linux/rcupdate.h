/* SPDX-License-Identifier: GPL-2.0 */
#ifndef STAND_IN_RCUPDATE_H
#define STAND_IN_RCUPDATE_H

#include <linux/compiler.h>

#define rcu_assign_pointer WRITE_ONCE
#define rcu_dereference_raw READ_ONCE

#endif
