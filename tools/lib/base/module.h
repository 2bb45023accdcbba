/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RBDMA_LIB_MODULE_H
#define RBDMA_LIB_MODULE_H

int module_load(const char *name);

#endif /* RBDMA_LIB_MODULE_H */
