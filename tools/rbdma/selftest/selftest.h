/* SPDX-License-Identifier: GPL-2.0 */
/*
 * "rbdma selftest" runs on both machines. The server exports a scratch device in its
 * memory, and the host verifies and times I/O to that. Both use rbdma's own commands.
 */
#ifndef RBDMA_SELFTEST_H
#define RBDMA_SELFTEST_H

#include "lib/config/scratch_export.h"
#include "rbdma/output.h"

#define SCRATCH_BYTES (UINT64_C(256) << 20)
/* The device starts with this, and a host writes to no other. */
#define SCRATCH_SIGNATURE "This is the scratch device of rbdma selftest.\n"

/* selftest.c. Signals are held back, so that the clean-up can run. */
bool stop_is_asked(void);
/* Runs a program. @line, unless NULL, gets the first line that it prints. */
int run_step(char **line, const char *const argv[]);
/* Adds what describes this machine and its cards, with no name or address. */
void describe_machine(struct json_object *row);
void print_machine(struct json_object *row);

/* scratch.c */
int scratch_serve(uint32_t timeout_ms);

/* load.c. These fail at the first byte that is not as it was written. */
int load_verify(int fd);
int load_measure(int fd, struct json_object *rows);

#endif /* RBDMA_SELFTEST_H */
