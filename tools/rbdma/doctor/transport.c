// SPDX-License-Identifier: GPL-2.0
/* Which transports are in use, and whether a card goes unused. */
#include "lib/base/interface.h"
#include "rbdma/doctor/doctor.h"
#include "rbdma/transport.h"

/* Every card of this vendor can do RDMA, once the driver for that is loaded. */
#define MELLANOX "0x15b3"

static void add_summary(struct doctor *doctor, struct json_object *row,
			const char *transport)
{
	if (transport && *transport)
		append(&doctor->summary, "%s%s over %s",
		       doctor->summary ? ", " : "", row_text(row, "name"),
		       transport);
}

static void check_driver(struct doctor *doctor, const char *interface)
{
	char *vendor __autofree =
		file_line("/sys/class/net/%s/device/vendor", interface);
	char *device __autofree = interface_rdma_device(interface);

	if (device || !vendor || !streq(vendor, MELLANOX))
		return;
	found_warning(
		doctor,
		"%s carries TCP, and is a card whose RDMA driver is not loaded",
		interface);
	found_fix(
		doctor,
		"Run 'modprobe -a mlx4_ib mlx5_ib'. Then add the address again, with rdma:// ahead of it.");
}

void check_transport(struct doctor *doctor)
{
	DECLARE_JSON(hosts, host_rows(&doctor->server));
	DECLARE_JSON(servers, server_rows(&doctor->host));
	struct json_object *row;
	DECLARE_WORDS(sentences);

	for_each_row(row, hosts)
		add_summary(doctor, row, row_text(row, "transport"));
	for_each_row(row, servers)
		add_summary(doctor, row, server_transport(row));

	tcp_beside_card(&sentences, hosts, servers);
	for (size_t i = 0; i < sentences.count; i++) {
		found_warning(doctor, "%s", sentences.word[i]);
		found_fix(
			doctor,
			"If both ends have a card, run 'rbdma listen add rdma://ADDR' on the server and 'rbdma path add SERVER rdma://ADDR' on the host. If that path exists, see its state and priority in 'rbdma path ls'.");
	}
	for (size_t i = 0; i < doctor->tcp_interfaces.count; i++)
		check_driver(doctor, doctor->tcp_interfaces.word[i]);
}
