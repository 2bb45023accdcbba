// SPDX-License-Identifier: GPL-2.0
/* Whether a failover would work, and would lose nothing. */
#include "lib/base/program.h"
#include "lib/base/stack.h"
#include "lib/base/zfs_history.h"
#include "lib/config/state_dir.h"
#include "lib/volume/port.h"
#include "rbdma/cluster.h"
#include "rbdma/doctor/doctor.h"

static char *cluster_option(const char *name, const char *usual)
{
	return program_line(ARGV("crm_attribute", "--quiet", "--query",
				 "--name", name, "--default", usual));
}

static void check_fencing(struct doctor *doctor, const char *node)
{
	char *watchdog __autofree =
		cluster_option("stonith-watchdog-timeout", "0");
	DECLARE_PROGRAM(list);

	if (watchdog && strtol(watchdog, NULL, 10))
		return;
	if (!cluster_ask(&list, ARGV("stonith_admin", "--list", node,
				     "--output-as=xml")) &&
	    strstr(list.output, "<item"))
		return;
	found_problem(
		doctor,
		"no device can fence %s, so nothing takes over if it dies",
		node);
	found_fix(doctor, "Add one with 'pcs stonith create'.");
}

static void check_node(struct doctor *doctor, const struct words *roles,
		       const char *node)
{
	const char *role = cluster_role_of(roles, node);

	check_fencing(doctor, node);
	if (!role) {
		found_warning(doctor,
			      "%s is down, or has never run the resource agent",
			      node);
		found_fix(doctor, "See 'crm_mon -1'.");
	} else if (streq(role, "no-modules")) {
		found_problem(doctor, "%s lacks the modules for its kernel",
			      node);
		found_fix(
			doctor,
			"Run 'rbdma doctor' there, and then 'pcs resource refresh'.");
	}
}

/* Each line of "crm_node --list" has a number, a name and a state. */
static void check_cluster(struct doctor *doctor)
{
	char *fences __autofree = cluster_option("stonith-enabled", "true");
	DECLARE_PROGRAM(nodes);
	DECLARE_WORDS(lines);
	DECLARE_WORDS(roles);
	bool enabled = false;

	if (cluster_ask(&nodes, ARGV("crm_node", "--list"))) {
		found_error(doctor,
			    "systemctl enable --now corosync pacemaker");
		return;
	}
	if (!fences || bool_parse(fences, &enabled) || !enabled) {
		found_problem(
			doctor,
			"fencing is turned off, so both servers could write at once");
		found_fix(doctor, "pcs property set stonith-enabled=true");
	}
	cluster_roles(&roles);
	words_split(&lines, nodes.output, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		DECLARE_WORDS(fields);

		words_split(&fields, lines.word[i], " ");
		if (fields.count >= 2)
			check_node(doctor, &roles, fields.word[1]);
	}
}

/* "drbdsetup show" leaves out what is at its default, which is protocol C. */
static void check_drbd_resource(struct doctor *doctor,
				const struct words *words, size_t first)
{
	const char *name = words->word[first];
	bool fences = false, waits = true;

	for (size_t i = first + 1;
	     i + 1 < words->count && !streq(words->word[i], "resource"); i++) {
		if (streq(words->word[i], "fencing"))
			fences = !streq(words->word[i + 1], "dont-care");
		if (streq(words->word[i], "protocol"))
			waits = streq(words->word[i + 1], "C");
	}
	if (!waits) {
		found_problem(
			doctor,
			"DRBD's %s acknowledges writes that its peer lacks",
			name);
		found_fix(doctor, "Give it 'protocol C'.");
	}
	if (!fences) {
		found_problem(
			doctor,
			"DRBD's %s could be promoted with old data, after its link was down",
			name);
		found_fix(
			doctor,
			"Give it 'fencing resource-and-stonith', and the handlers for that.");
	}
}

static void check_drbd(struct doctor *doctor)
{
	DECLARE_PROGRAM(show);
	DECLARE_WORDS(words);

	if (!file_exists("/proc/drbd") ||
	    cluster_ask(&show, ARGV("drbdsetup", "show", "all")))
		return;
	words_split(&words, show.output, " \t\n;\"");
	for (size_t i = 0; i + 1 < words.count; i++)
		if (streq(words.word[i], "resource"))
			check_drbd_resource(doctor, &words, i + 1);
}

static void check_multihost(struct doctor *doctor, const char *pool)
{
	char *multihost __autofree = program_line(
		ARGV("zpool", "get", "-Ho", "value", "multihost", pool));
	DECLARE_PROGRAM(disks);

	if (!multihost || streq(multihost, "on") ||
	    cluster_ask(&disks, ARGV("zpool", "list", "-vHLP", pool)) ||
	    strstr(disks.output, "/dev/drbd"))
		return;
	found_problem(doctor, "nothing keeps both machines from importing %s",
		      pool);
	found_fix(
		doctor,
		"Run 'zgenhostid' on both, and then 'zpool set multihost=on %s'.",
		pool);
}

static void check_pools(struct doctor *doctor)
{
	DECLARE_WORDS(pools);

	for (size_t i = 0; i < doctor->datasets.count; i++)
		words_add_once(&pools,
			       dataset_pool(doctor->datasets.word[i]).s);
	for (size_t i = 0; i < pools.count; i++)
		check_multihost(doctor, pools.word[i]);
}

static void check_hosts_seen(struct doctor *doctor, const char *machine)
{
	char *unseen __autofree = NULL;
	const struct server_config *config = &doctor->server.config;

	for (size_t i = 0; i < config->host_count; i++) {
		char *path __autofree = format("%s/seen/%s/%s", state_dir,
					       machine, config->host[i].name);

		if (!file_exists(path))
			append(&unseen, "%s%s", unseen ? ", " : "",
			       config->host[i].name);
	}
	if (!unseen)
		return;
	found_warning(doctor, "%s has never been reached by %s", machine,
		      unseen);
	found_fix(
		doctor,
		"See that 'rbdma path ls' there has a path to it, and try a planned switch.");
}

static void check_other_machines(struct doctor *doctor)
{
	const struct server_config *config = &doctor->server.config;
	DECLARE_WORDS(machines);
	DECLARE_WORDS(paths);

	if (!config->remote_count) {
		found_problem(doctor, "no listener is for the other machine");
		found_fix(doctor, "rbdma listen add ADDR --on MACHINE");
	}
	for (size_t i = 0; i < config_all_listeners(config); i++)
		if (*config->listener[i].machine.name)
			words_add_once(&machines,
				       config->listener[i].machine.name);
	files_find(&paths, "%s/seen/*", state_dir);
	for (size_t i = 0; i < paths.count; i++)
		words_add_once(&machines, strrchr(paths.word[i], '/') + 1);
	for (size_t i = 0; i < machines.count; i++)
		if (!streq(machines.word[i], this_machine().name))
			check_hosts_seen(doctor, machines.word[i]);
}

/* Nothing listens on a standby, so a refusal is the best answer that it can give. */
static void check_standby_paths(struct doctor *doctor, size_t index)
{
	struct server server = doctor_paths_in_use(doctor, index);
	const struct attrs *live = replies_find(&doctor->host.servers,
						RBDMA_A_SERVER, server.name);

	for (size_t i = 0; i < server.path_count; i++) {
		const struct path *path = &server.path[i];
		int err = leads_to_standby(&server, live, path) ?
				  endpoint_probe(&path->destination) :
				  0;

		if (!err || err == -ECONNREFUSED)
			continue;
		found_warning(doctor, "the standby of %s does not answer: %s",
			      server.name, error_text());
		found_fix(
			doctor,
			"See that it is on, and that no cable or firewall is in the way.");
	}
}

void check_pair(struct doctor *doctor)
{
	for (size_t i = 0; i < doctor->host.config.server_count; i++)
		check_standby_paths(doctor, i);
	if (server_role != ROLE_PLAIN && server_role != ROLE_STANDBY &&
	    (dirs_check_present() || state_dir_check_safe(state_dir)))
		found_error(doctor, "See 'rbdma status'.");
	if (!is_in_pair())
		return;
	check_cluster(doctor);
	check_drbd(doctor);
	if (server_role == ROLE_STANDBY)
		return;
	check_pools(doctor);
	check_other_machines(doctor);
}
