/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What tally.c uses of version 1 of QEMU's plugin interface. Debian 12 ships no
 * header for it. A QEMU that has dropped this version refuses the plugin.
 */
#ifndef BENCH_QEMU_H
#define BENCH_QEMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define QEMU_NO_REGISTERS 0
#define QEMU_LOADS_AND_STORES 3

struct qemu_plugin_tb;
struct qemu_plugin_insn;

typedef void qemu_translate_fn(uint64_t id, struct qemu_plugin_tb *tb);
typedef void qemu_execute_fn(unsigned int cpu, void *data);
typedef void qemu_access_fn(unsigned int cpu, uint32_t access, uint64_t address,
			    void *data);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, qemu_translate_fn *fn);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb,
					  qemu_execute_fn *fn, int registers,
					  void *data);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_plugin_insn *insn,
				      qemu_access_fn *fn, int registers,
				      int accesses, void *data);

uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *tb);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
struct qemu_plugin_insn *
qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *tb, size_t index);
const void *qemu_plugin_insn_data(const struct qemu_plugin_insn *insn);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);
bool qemu_plugin_mem_is_store(uint32_t access);

/* The plugin defines these. */
extern int qemu_plugin_version;
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv);

#endif
