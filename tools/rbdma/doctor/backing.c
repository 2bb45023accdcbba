// SPDX-License-Identifier: GPL-2.0
/* Whether the backing devices can be had, and honour flushes. */
#include "rbdma/doctor/doctor.h"
#include "lib/reconcile/export.h"

static void check_flushes(struct doctor *doctor,
			  const struct export_config *export, dev_t number)
{
	const struct attrs *live = replies_find(&doctor->server.exports,
						RBDMA_A_EXPORT, export->name);
	DECLARE_STACK(stack);
	bool needs_commits;

	stack_read(&stack, number);
	for (size_t i = 0; i < stack.datasets.count; i++)
		words_add_once(&doctor->datasets, stack.datasets.word[i]);
	if (export->read_only ||
	    (!stack_check_durability(&stack, &needs_commits) && !needs_commits))
		return;
	error_prefix("export %s", export->name);
	if (needs_commits && !export->unsafe_sync &&
	    (has(live, RBDMA_A_IGNORES_FLUSHES) ||
	     !has(live, RBDMA_A_DEVICE))) {
		found_warning(
			doctor,
			"%s, so each flush waits for the whole pool to commit, and needs rbdmad",
			error_text());
		found_fix(doctor, "zfs set sync=standard %s",
			  stack.datasets.word[0]);
	} else if (export->unsafe_sync) {
		found_warning(doctor, "%s", error_text());
		found_fix(
			doctor,
			"Make it honour flushes, and run 'rbdma export set %s --safe-sync'.",
			export->name);
	} else {
		found_error(doctor, "See 'zpool status'.");
	}
}

static void check_export(struct doctor *doctor,
			 const struct export_config *export)
{
	const struct replies *exports = &doctor->server.exports;
	bool open = has(replies_find(exports, RBDMA_A_EXPORT, export->name),
			RBDMA_A_DEVICE);
	char *fix __autofree = format(
		"Import its pool, or run 'rbdma export set %s --device PATH'.",
		export->name);
	DECLARE_DEVICE(device);

	if (open ? export_check_device(export, &device) :
		   export_open_device(export, exports, &device)) {
		device_explain_absence(export->device);
		error_prefix("export %s", export->name);
		found_error(doctor, fix);
		return;
	}
	check_flushes(doctor, export, device.number);
}

void check_backing(struct doctor *doctor)
{
	const struct server_config *config = &doctor->server.config;

	for (size_t i = 0; i < config->export_count && !interrupted(); i++)
		if (!config->export[i].stopped)
			check_export(doctor, &config->export[i]);
}
