// SPDX-License-Identifier: GPL-2.0
/* Whether two interfaces in one subnet answer for each other. */
#include "rbdma/doctor/doctor.h"
#include "lib/base/interface.h"

#define IPV4_CONF "/proc/sys/net/ipv4/conf/"

/*
 * The kernel goes by the interface's setting or that for "all", whichever is
 * larger.
 */
static bool arp_at_least(const char *interface, const char *setting,
			 unsigned int least)
{
	return file_number(IPV4_CONF "%s/%s", interface, setting) >= least ||
	       file_number(IPV4_CONF "all/%s", setting) >= least;
}

static bool arp_is_strict(const char *interface)
{
	return arp_at_least(interface, "arp_ignore", 1) &&
	       arp_at_least(interface, "arp_announce", 2);
}

static bool share_subnet(const struct ifaddrs *a, const struct ifaddrs *b)
{
	union address second = interface_address(b);

	return second.any.sa_family == AF_INET &&
	       interface_subnet_has(a, &second);
}

void check_arp(struct doctor *doctor)
{
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return;
	for (const struct ifaddrs *a = all; a; a = a->ifa_next) {
		for (const struct ifaddrs *b = a->ifa_next; b;
		     b = b->ifa_next) {
			struct text first = interface_name(a),
				    second = interface_name(b);

			if (streq(first.s, second.s) || !share_subnet(a, b) ||
			    (!words_have(&doctor->interfaces, first.s) &&
			     !words_have(&doctor->interfaces, second.s)) ||
			    (arp_is_strict(first.s) && arp_is_strict(second.s)))
				continue;
			found_problem(
				doctor,
				"%s and %s are in one subnet, and answer each other's ARP",
				first.s, second.s);
			found_fix(
				doctor,
				"sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2 (and keep that in /etc/sysctl.d), or give each its own subnet");
		}
	}
	freeifaddrs(all);
}
