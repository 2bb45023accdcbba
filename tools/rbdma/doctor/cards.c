// SPDX-License-Identifier: GPL-2.0
/*
 * Checks RDMA devices and their ports. Most checks read sysfs, which works even
 * where libibverbs has no provider.
 */
#include <infiniband/verbs.h>

#include "rbdma/doctor/doctor.h"
#include "lib/base/interface.h"

static void check_device(struct doctor *doctor, struct ibv_device *device)
{
	struct ibv_context *context = ibv_open_device(device);
	struct ibv_device_attr attr;

	if (!context)
		return;
	if (!ibv_query_device(context, &attr) &&
	    !(attr.device_cap_flags & IBV_DEVICE_MEM_MGT_EXTENSIONS)) {
		found_problem(
			doctor,
			"%s, with firmware %s, cannot register memory as rbdma needs",
			ibv_get_device_name(device), attr.fw_ver);
		found_fix(
			doctor,
			"Update its firmware, as with 'mstflint -d PCI-ADDRESS -i IMAGE burn'.");
	}
	ibv_close_device(context);
}

static bool wants_rdma(const struct doctor *doctor)
{
	const struct server_config *config = &doctor->server.config;

	for (size_t i = 0; i < config->listener_count; i++)
		if (endpoint_is_rdma(&config->listener[i].endpoint))
			return true;
	for (size_t i = 0; i < doctor->host.config.server_count; i++) {
		struct server server = doctor_paths_in_use(doctor, i);

		for (size_t n = 0; n < server.path_count; n++)
			if (endpoint_is_rdma(&server.path[n].destination))
				return true;
	}
	return false;
}

void check_cards(struct doctor *doctor)
{
	struct ibv_device **devices;
	DECLARE_WORDS(known);
	int count = 0;

	files_find(&known, RDMA_CLASS "*");
	if (!known.count && !wants_rdma(doctor))
		return;
	if (!known.count) {
		found_problem(doctor, "this machine has no RDMA device");
		found_fix(
			doctor,
			"Load the card's driver, as with 'modprobe mlx4_ib'. With no card, replace the listeners and paths by ones with tcp:// ahead of their address.");
		return;
	}
	devices = ibv_get_device_list(&count);
	for (int i = 0; devices && i < count; i++)
		check_device(doctor, devices[i]);
	if (devices)
		ibv_free_device_list(devices);
	if ((size_t)count < known.count) {
		found_warning(
			doctor,
			"libibverbs sees %d of the %zu RDMA devices, so the firmware of the others is not checked",
			count, known.count);
		found_fix(doctor,
			  "apt install ibverbs-providers; modprobe ib_uverbs");
	}
}

static bool file_has(const char *dir, const char *name, const char *text)
{
	char *line __autofree =
		file_line("%s%s%s", dir, *name ? "/" : "", name);

	return line && strstr(line, text);
}

/*
 * An InfiniBand port that has a link stays in INIT until a subnet manager finds
 * it.
 */
static void check_manager(struct doctor *doctor, const char *port)
{
	char *gid __autofree = file_line("%s/gids/0", port);
	char *guid __autofree = format("0x");
	DECLARE_WORDS(groups);

	if (!file_has(port, "state", "INIT") ||
	    !file_has(port, "link_layer", "InfiniBand"))
		return;
	words_split(&groups, gid, ":");
	for (size_t i = groups.count / 2; i < groups.count; i++)
		append(&guid, "%s", groups.word[i]);
	found_problem(doctor, "%s has a link, but no subnet manager",
		      port + strlen(RDMA_CLASS));
	found_fix(
		doctor,
		"apt install opensm; opensm -B -g %s (one for each cable, if there is no switch)",
		guid);
}

static void check_interface(struct doctor *doctor, const char *name)
{
	char *dir __autofree = format("/sys/class/net/%s", name);

	if (file_has(dir, "carrier", "1"))
		return;
	found_problem(doctor, "%s has no link", name);
	found_fix(
		doctor,
		"ip link set %s up; then check the cable, and that both ports are in the same mode ('devlink port show')",
		name);
}

void check_ports(struct doctor *doctor)
{
	DECLARE_WORDS(ports);

	files_find(&ports, RDMA_CLASS "*/ports/*");
	for (size_t i = 0; i < ports.count; i++)
		check_manager(doctor, ports.word[i]);
	for (size_t i = 0; i < doctor->interfaces.count; i++)
		check_interface(doctor, doctor->interfaces.word[i]);
	for (size_t i = 0; i < doctor->tcp_interfaces.count; i++)
		if (!words_have(&doctor->interfaces,
				doctor->tcp_interfaces.word[i]))
			check_interface(doctor, doctor->tcp_interfaces.word[i]);
}

static uintmax_t link_width(const char *device, const char *which)
{
	return file_number(RDMA_CLASS "%s/device/%s_link_width", device, which);
}

void check_pcie(struct doctor *doctor)
{
	DECLARE_WORDS(devices);

	files_find(&devices, RDMA_CLASS "*");
	for (size_t i = 0; i < devices.count; i++) {
		const char *name = basename(devices.word[i]);
		uintmax_t width = link_width(name, "current");
		uintmax_t most = link_width(name, "max");

		if (!width || width >= most)
			continue;
		found_warning(doctor, "%s has %ju of its %ju PCIe lanes", name,
			      width, most);
		found_fix(
			doctor,
			"Move it to a wider slot; 'dmidecode -t slot' lists them.");
	}
}

static bool has_gid_of_type(const char *port, const char *type)
{
	DECLARE_WORDS(files);

	files_find(&files, "%s/gid_attrs/types/*", port);
	for (size_t i = 0; i < files.count; i++)
		if (file_has(files.word[i], "", type))
			return true;
	return false;
}

static void check_roce_port(struct doctor *doctor, const char *device,
			    const char *port)
{
	char *config __autofree =
		format("/sys/kernel/config/rdma_cm/%s/ports/%s", device,
		       basename(port));
	bool v2 = has_gid_of_type(port, "RoCE v2");

	if (!file_has(port, "link_layer", "Ethernet") ||
	    (v2 && !file_has(config, "default_roce_mode", "v1")))
		return;
	found_warning(
		doctor,
		"port %s of %s speaks RoCE v1, so it reaches no peer that speaks v2, and passes no router",
		basename(port), device);
	if (v2)
		found_fix(
			doctor,
			"echo 'RoCE v2' >%s/default_roce_mode, unless a peer has only v1",
			config);
	else
		found_fix(
			doctor,
			"On each peer that has both, make the same directory as %s, and write 'IB/RoCE v1' to default_roce_mode in it.",
			config);
}

void check_roce(struct doctor *doctor)
{
	for (size_t i = 0; i < doctor->devices.count; i++) {
		char *dir __autofree = NULL;
		const char *device = doctor->devices.word[i];
		DECLARE_WORDS(ports);

		dir = format(RDMA_CLASS "%s", device);
		/* sysfs shows an iWARP device's GIDs as "IB/RoCE v1" too. */
		if (file_has(dir, "node_type", "RNIC"))
			continue;
		files_find(&ports, "%s/ports/*", dir);
		for (size_t n = 0; n < ports.count; n++)
			if (file_has(ports.word[n], "state", "ACTIVE"))
				check_roce_port(doctor, device, ports.word[n]);
	}
}
