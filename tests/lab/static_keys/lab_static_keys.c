// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel patches its own code when the first socket may draw on the memory
 * reserves, and again when the last one closes. Before 8.1, QEMU can crash a guest
 * whose other CPUs run that code at the time. This module is loaded while a guest
 * has one CPU, and keeps the code as it is with such a socket.
 */
#include <linux/module.h>
#include <net/sock.h>

static int __init static_keys_init(void)
{
	if (num_possible_cpus() > 1)
		static_branch_inc(&memalloc_socks_key);
	return 0;
}

module_init(static_keys_init);

MODULE_DESCRIPTION("Keeps a guest's kernel from patching its network code");
MODULE_LICENSE("GPL");
