/* SPDX-License-Identifier: GPL-2.0 */
/* Network interfaces, their RDMA devices, and soft ones for those with none. */
#ifndef RBDMA_LIB_INTERFACE_H
#define RBDMA_LIB_INTERFACE_H

#include <ifaddrs.h>

#include "lib/base/address.h"

#define RDMA_CLASS "/sys/class/infiniband/"
/* The names of the devices that soft_add() makes begin with this. */
#define SOFT_PREFIX "soft_"

/* Calls getifaddrs(), and sets the pending error if that fails. */
int interfaces_list(struct ifaddrs **all);
/* Returns the interface's name, without a label such as ":1". */
struct text interface_name(const struct ifaddrs *entry);
/*
 * Returns the entry's address. Its family is AF_UNSPEC unless it is an IP
 * address.
 */
union address interface_address(const struct ifaddrs *entry);
/* Fails with EADDRNOTAVAIL if no interface has the address. */
int interface_of_address(const union address *address, struct text *name);
/* Finds the interface that the path leaves by. No packet is sent. */
int interface_of_path(const struct path *path, struct text *name);
/*
 * As interface_of_path(), but it does not follow a default route. At boot that
 * route may only stand in for an interface whose address is late.
 */
int interface_of_soft_path(const struct path *path, struct text *name);
/*
 * Opens a TCP connection, and closes it again. It fails with ECONNREFUSED if the
 * machine answers but nothing listens there.
 */
int address_probe(const union address *address, uint32_t timeout_ms);
bool interface_subnet_has(const struct ifaddrs *entry,
			  const union address *address);
/* Returns the name of the interface's RDMA device, or NULL. */
char *interface_rdma_device(const char *name);
bool machine_has_rdma_device(void);
/* Returns the name of any RDMA device that soft_add() did not make, or NULL. */
char *machine_rdma_card(void);

/*
 * Gives an interface that has no RDMA device a soft one, and then adds the
 * interface to @made.
 */
int soft_add(const char *interface, enum soft soft, struct words *made);
/* Takes back what soft_add() has made, and keeps the pending error. */
void soft_remove(const char *interface);
/* Whether a device that soft_add() has made can no longer make connections. */
bool soft_is_stuck(const char *interface);
/* Whether the path's interface has a device that soft_add() did not make. */
bool soft_is_needless(const struct path *path);

#endif /* RBDMA_LIB_INTERFACE_H */
