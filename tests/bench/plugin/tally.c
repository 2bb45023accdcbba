// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that counts each instruction of an x86-64 guest with one CPU,
 * by function and by account. The guest runs no code for it.
 *
 * The CPU is always working for one account. A function may switch to another,
 * which then holds for all that it calls, until it returns. tally.py says which
 * functions do so, and reads the counts, through a file that both map.
 *
 * A plugin cannot read the guest's registers or memory, so it cannot walk a
 * stack. But it is told where a call stores its return address, and from where
 * a return loads one. So the caller's account is kept under that address. This
 * follows the guest through interrupts and from task to task, as each of them
 * resumes by returning from a call that it once made.
 */
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "qemu.h"

#define TALLY_ACCOUNTS 8
#define TALLY_FUNCTIONS (1 << 18)
/* Stacks that lie within 2 GiB of each other share no slot. */
#define TALLY_SLOTS (1 << 28)

/* The function is the owner of what it calls, down to the next such one. */
#define TALLY_OWNS 1
/* The account in which a callee ends stays in force after it has returned. */
#define TALLY_ADOPTS 2

struct tally_function {
	uint64_t start;
	uint8_t next_account[TALLY_ACCOUNTS];
	uint64_t flags;
	uint64_t calls;
	uint64_t itself[TALLY_ACCOUNTS];
	uint64_t owned[TALLY_ACCOUNTS];
};

/*
 * The functions are sorted by address, and the first starts at 0. Their writer
 * sets the generation to 0 before it changes them, and to a new value after.
 */
struct tally_file {
	uint64_t generation;
	uint64_t count;
	struct tally_function functions[TALLY_FUNCTIONS];
};

/* A run of instructions that QEMU has translated as one. */
struct tally_block {
	uint64_t start;
	uint64_t instructions;
	uint64_t generation;
	struct tally_function *function;
};

struct tally_context {
	uint32_t owner : 24;
	uint32_t account : 7;
	uint32_t restore : 1;
};

int qemu_plugin_version = 1;

static struct tally_file *file;
static struct tally_context *slots;
static struct tally_context context;

static struct tally_function *tally_find(uint64_t address)
{
	size_t low = 0, high = file->count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (file->functions[middle].start <= address)
			low = middle;
		else
			high = middle;
	}
	return &file->functions[low];
}

static void tally_execute(unsigned int cpu, void *data)
{
	uint64_t now = __atomic_load_n(&file->generation, __ATOMIC_ACQUIRE);
	struct tally_block *block = data;
	struct tally_function *function;

	if (!now)
		return;
	if (block->generation != now) {
		block->function = tally_find(block->start);
		block->generation = now;
	}
	function = block->function;

	context.account = function->next_account[context.account];
	context.restore = !(function->flags & TALLY_ADOPTS);
	if (function->flags & TALLY_OWNS)
		context.owner = function - file->functions;

	function->calls += block->start == function->start;
	function->itself[context.account] += block->instructions;
	file->functions[context.owner].owned[context.account] +=
		block->instructions;
}

/* The multiplier keeps distant parts of the address space apart. */
static struct tally_context *tally_slot(uint64_t address)
{
	return &slots[(address / 8 + (address >> 32) * 2654435761) %
		      TALLY_SLOTS];
}

static void tally_call(unsigned int cpu, uint32_t access, uint64_t address,
		       void *data)
{
	/* An indirect call may first load its target. */
	if (qemu_plugin_mem_is_store(access))
		*tally_slot(address) = context;
}

static void tally_return(unsigned int cpu, uint32_t access, uint64_t address,
			 void *data)
{
	const struct tally_context *caller = tally_slot(address);

	if (caller->restore)
		context = *caller;
}

static bool tally_is_prefix(uint8_t byte)
{
	return (byte & 0xf0) == 0x40 || byte == 0x2e || byte == 0x3e ||
	       byte == 0x66 || byte == 0xf2 || byte == 0xf3;
}

static qemu_access_fn *tally_decode(const struct qemu_plugin_insn *insn)
{
	const uint8_t *code = qemu_plugin_insn_data(insn);
	size_t left = qemu_plugin_insn_size(insn);

	for (; left && tally_is_prefix(*code); left--)
		code++;
	if (!left)
		return NULL;
	if (code[0] == 0xc3)
		return tally_return;
	if (code[0] == 0xe8 ||
	    (code[0] == 0xff && left > 1 && (code[1] >> 3 & 7) == 2))
		return tally_call;
	return NULL;
}

static void tally_translate(uint64_t id, struct qemu_plugin_tb *tb)
{
	/* QEMU does not say when it drops one block, so none is freed. */
	struct tally_block *block = calloc(1, sizeof(*block));
	struct qemu_plugin_insn *last;
	qemu_access_fn *on_access;

	if (!block)
		abort();
	block->start = qemu_plugin_tb_vaddr(tb);
	block->instructions = qemu_plugin_tb_n_insns(tb);
	qemu_plugin_register_vcpu_tb_exec_cb(tb, tally_execute,
					     QEMU_NO_REGISTERS, block);

	/* User space counts as one function, so its calls do not matter. */
	if ((int64_t)block->start >= 0)
		return;
	/* A call or a return always ends its block. */
	last = qemu_plugin_tb_get_insn(tb, block->instructions - 1);
	on_access = tally_decode(last);
	if (on_access)
		qemu_plugin_register_vcpu_mem_cb(last, on_access,
						 QEMU_NO_REGISTERS,
						 QEMU_LOADS_AND_STORES, NULL);
}

static void *tally_map_file(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	void *map = MAP_FAILED;

	if (fd < 0)
		return map;
	if (!ftruncate(fd, sizeof(*file)))
		map = mmap(NULL, sizeof(*file), PROT_READ | PROT_WRITE,
			   MAP_SHARED, fd, 0);
	close(fd);
	return map;
}

/* QEMU runs in the guest's directory, so each guest gets a file of its own. */
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	file = tally_map_file("tally");
	slots = mmap(NULL, TALLY_SLOTS * sizeof(*slots), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (file == MAP_FAILED || slots == MAP_FAILED) {
		perror("tally");
		return -1;
	}
	qemu_plugin_register_vcpu_tb_trans_cb(id, tally_translate);
	return 0;
}
