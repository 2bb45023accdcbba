/* SPDX-License-Identifier: GPL-2.0 */
#ifndef STAND_IN_EXPORT_H
#define STAND_IN_EXPORT_H

/* A test is one program. */
#define EXPORT_SYMBOL_GPL(...)
#define EXPORT_SYMBOL EXPORT_SYMBOL_GPL

#endif
