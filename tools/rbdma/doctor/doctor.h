/* SPDX-License-Identifier: GPL-2.0 */
/* The checks of "rbdma doctor". They change nothing. */
#ifndef RBDMA_DOCTOR_H
#define RBDMA_DOCTOR_H

#include "rbdma/view.h"

struct doctor {
	const struct args *args;
	struct server_view server;
	struct host_view host;
	/* The interfaces and RDMA devices that listeners and paths use. */
	struct words interfaces, devices;
	struct words tcp_interfaces; /* TCP's are kept apart from those */
	struct words datasets; /* of ZFS, beneath the exports */
	const char *check; /* the one at hand */
	char *summary; /* what that has seen, for its "ok" line; may be NULL */
	struct json_object *findings;
};

/* Something does not work, or data is at risk. */
__printf(2, 3) void found_problem(struct doctor *doctor, const char *fmt, ...);
/* Something works, but is slow or is likely to fail later. */
__printf(2, 3) void found_warning(struct doctor *doctor, const char *fmt, ...);
/* Says how to fix the finding before it. Each finding needs one. */
__printf(2, 3) void found_fix(struct doctor *doctor, const char *fmt, ...);
/* Reports the pending error as a problem, and its hint as the fix. */
void found_error(struct doctor *doctor, const char *otherwise);

/* network.c */
struct server doctor_paths_in_use(const struct doctor *doctor, size_t index);
void check_addresses(struct doctor *doctor);
void check_paths(struct doctor *doctor);
/* transport.c */
void check_transport(struct doctor *doctor);
/* arp.c */
void check_arp(struct doctor *doctor);
/* cards.c */
void check_cards(struct doctor *doctor);
void check_ports(struct doctor *doctor);
void check_roce(struct doctor *doctor);
void check_pcie(struct doctor *doctor);
/* loss.c */
void check_loss(struct doctor *doctor);
/* modules.c */
void check_modules(struct doctor *doctor);
void check_signing(struct doctor *doctor);
void check_next_kernel(struct doctor *doctor);
void check_versions(struct doctor *doctor);
/* truenas.c */
bool is_truenas(void);
/* Whether rbdma-start has a sysext image for that kernel. */
bool image_is_kept(const char *kernel);
void check_truenas_boot(struct doctor *doctor, const char *running);
/* keys.c */
void check_keys(struct doctor *doctor);
/* backing.c */
void check_backing(struct doctor *doctor);
/* pair.c */
void check_pair(struct doctor *doctor);
/* zfs.c */
void check_zfs(struct doctor *doctor);

#endif /* RBDMA_DOCTOR_H */
