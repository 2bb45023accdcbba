/* SPDX-License-Identifier: GPL-2.0 */
#ifndef STAND_IN_COMPILER_H
#define STAND_IN_COMPILER_H

/* A test has one thread. */
#define READ_ONCE(variable) (variable)
#define WRITE_ONCE(variable, value) ((variable) = (value))

#define likely(condition) (condition)
#define unlikely(condition) (condition)

#endif
