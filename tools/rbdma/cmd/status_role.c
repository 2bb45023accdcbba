// SPDX-License-Identifier: GPL-2.0
/* Where the server's state is, and whether any machine serves from it. */
#include <unistd.h>

#include "lib/config/state_dir.h"
#include "lib/config/term.h"
#include "rbdma/cluster.h"
#include "rbdma/cmd/status.h"

/* Pacemaker answers only root. */
static void check_partner(struct json_object *status)
{
	const char *active = NULL;
	DECLARE_WORDS(roles);

	if (geteuid()) {
		status_notice(status, "this server is on standby");
		return;
	}
	if (cluster_roles(&roles)) {
		status_problem(
			status,
			"this server is on standby, and Pacemaker cannot say whether the other is active: %s",
			error_text());
		return;
	}
	for (size_t i = 0; i < roles.count; i += 2)
		if (streq(roles.word[i + 1], "active"))
			active = roles.word[i];
	if (active)
		status_notice(status,
			      "this server is on standby, and %s is active",
			      active);
	else
		status_problem(
			status,
			"no server of this pair is active; see 'crm_mon -1'");
}

static void check_state(struct json_object *status,
			const struct server_view *view)
{
	char *ignored __autofree = format("%s/server.conf", host_config_dir);

	if (server_role != ROLE_PLAIN && !streq(config_dir, host_config_dir) &&
	    file_exists(ignored))
		status_problem(
			status,
			"%s has no effect, since this server's config is with its storage; remove it",
			ignored);
	if (server_role == ROLE_STANDBY)
		return;
	/* Only a state that is not being served can be a copy. */
	if (dirs_check_present() || state_dir_check_finished(state_dir) ||
	    (!has(view->module.item, RBDMA_A_SERVER_ID) &&
	     term_check_dir(state_dir)))
		status_problem(status, "%s", error_text());
}

void status_add_role(struct json_object *status, const struct server_view *view)
{
	bool standby = server_role == ROLE_STANDBY;

	row_string(status, "pair",
		   !is_in_pair() ? NULL :
		   standby	 ? "standby" :
				   "active");
	row_string(status, "state_directory",
		   server_role == ROLE_PLAIN || standby ? NULL : state_dir);
	check_state(status, view);
	if (standby)
		check_partner(status);
}
