// SPDX-License-Identifier: GPL-2.0
/*
 * Makes each call of some kernel functions take a known number of instructions
 * more. The benchmark checks its count of instructions against that.
 */
#include <linux/kprobes.h>
#include <linux/module.h>

#define BURDEN_MAX_FUNCTIONS 8

static char *functions[BURDEN_MAX_FUNCTIONS];
static unsigned int function_count;
module_param_array(functions, charp, &function_count, 0444);
MODULE_PARM_DESC(functions, "The functions to burden");

static unsigned int instructions[BURDEN_MAX_FUNCTIONS];
module_param_array(instructions, uint, NULL, 0644);
MODULE_PARM_DESC(instructions, "What to add to a call of each");

static struct kprobe probes[BURDEN_MAX_FUNCTIONS];

static int burden_spin(struct kprobe *probe, struct pt_regs *regs)
{
	unsigned int turns = READ_ONCE(instructions[probe - probes]) / 2;

	/* This is in assembly, so that a turn is exactly two instructions. */
	if (turns)
		asm volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
	return 0;
}

static void burden_remove(unsigned int count)
{
	while (count--)
		unregister_kprobe(&probes[count]);
}

static int __init burden_init(void)
{
	unsigned int i;
	int err;

	for (i = 0; i < function_count; i++) {
		probes[i].symbol_name = functions[i];
		probes[i].pre_handler = burden_spin;
		err = register_kprobe(&probes[i]);
		if (err) {
			burden_remove(i);
			return err;
		}
	}
	return 0;
}

static void __exit burden_exit(void)
{
	burden_remove(function_count);
}

module_init(burden_init);
module_exit(burden_exit);
MODULE_DESCRIPTION("A known CPU cost for rbdma's benchmark to find");
MODULE_LICENSE("GPL");
