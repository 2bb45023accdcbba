/* SPDX-License-Identifier: GPL-2.0 */
/* What Pacemaker knows of a pair's machines. The resource agent keeps that up to date. */
#ifndef RBDMA_CLUSTER_H
#define RBDMA_CLUSTER_H

#include "lib/base/program.h"

/* Runs a program that may hang with the cluster. Fails unless its status is 0. */
int cluster_ask(struct program *program, const char *const argv[]);

/*
 * Adds two words for each node that is up: its name, and "active", "standby" or
 * "no-modules".
 */
int cluster_roles(struct words *roles);
/* Returns the role of a node in that list, or NULL. */
const char *cluster_role_of(const struct words *roles, const char *node);

#endif /* RBDMA_CLUSTER_H */
