// SPDX-License-Identifier: GPL-2.0
/* Whether RoCE has lost packets, and whether PFC or ECN were at work. */
#include <fnmatch.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include "rbdma/doctor/doctor.h"
#include "lib/base/interface.h"

/*
 * The counters of lost packets, by the names that mlx4, mlx5, bnxt_re and rxe
 * give them.
 */
static const char *const losses[] = { "rq_num_oos",
				      "sq_num_oos",
				      "packet_seq_err",
				      "out_of_sequence",
				      "local_ack_timeout_err",
				      "seq_err_naks_rcvd",
				      "to_retransmits",
				      "rcvd_seq_err",
				      "out_of_seq_request",
				      NULL };
static const char *const notices[] = { "np_cnp_sent", "rp_cnp_handled",
				       "rx_cnp_pkts", "tx_cnp_pkts", NULL };

static uintmax_t card_counters(const char *device, const char *const *names)
{
	uintmax_t sum = 0;
	DECLARE_WORDS(files);

	for (; *names; names++)
		files_find(&files, RDMA_CLASS "%s/ports/*/hw_counters/%s",
			   device, *names);
	for (size_t i = 0; i < files.count; i++)
		sum += file_number("%s", files.word[i]);
	return sum;
}

static bool ask_driver(const char *interface, void *request)
{
	int fd __autoclose = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq wrapper = { .ifr_data = request };

	snprintf(wrapper.ifr_name, sizeof(wrapper.ifr_name), "%s", interface);
	return !ioctl(fd, SIOCETHTOOL, &wrapper);
}

/*
 * Adds up the counters of pause frames that "ethtool -S" shows, for one
 * priority or for all.
 */
static uintmax_t pause_frames(const char *interface)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };
	struct ethtool_gstrings *names __autofree = NULL;
	struct ethtool_stats *values __autofree = NULL;
	uintmax_t sum = 0;

	if (!ask_driver(interface, &info))
		return 0;
	/*
	 * The number of counters may grow before the kernel fills them in, so
	 * leave room.
	 */
	names = must(calloc(2 * info.n_stats + 1, ETH_GSTRING_LEN));
	values = must(calloc(2 * info.n_stats + 1, sizeof(*values->data)));
	*names = (struct ethtool_gstrings){ .cmd = ETHTOOL_GSTRINGS,
					    .string_set = ETH_SS_STATS,
					    .len = info.n_stats };
	*values = (struct ethtool_stats){ .cmd = ETHTOOL_GSTATS,
					  .n_stats = info.n_stats };
	if (!ask_driver(interface, names) || !ask_driver(interface, values))
		return 0;
	for (size_t i = 0; i < names->len && i < values->n_stats; i++) {
		char *name __autofree =
			format("%.*s", ETH_GSTRING_LEN,
			       names->data + i * ETH_GSTRING_LEN);

		if (!fnmatch("?x_*pause*", name, 0) &&
		    !strstr(name, "duration") && !strstr(name, "transition"))
			sum += values->data[i];
	}
	return sum;
}

void check_loss(struct doctor *doctor)
{
	for (size_t i = 0; i < doctor->interfaces.count; i++) {
		char *device __autofree =
			interface_rdma_device(doctor->interfaces.word[i]);
		const char *name = doctor->interfaces.word[i];
		uintmax_t lost = device ? card_counters(device, losses) : 0;

		if (!lost)
			continue;
		found_warning(
			doctor,
			"%s (%s) has counted %ju lost packets, with %ju pause frames (PFC) and %ju congestion notices (ECN)",
			device, name, lost, pause_frames(name),
			card_counters(device, notices));
		found_fix(
			doctor,
			"If that grows under load, make priority 3 lossless on the switch and on both ends ('dcb app add dev %s dscp-prio 26:3; dcb pfc set dev %s prio-pfc 3:on'), and run 'rbdma server set SERVER --tos 106' on each host.",
			name, name);
	}
}
