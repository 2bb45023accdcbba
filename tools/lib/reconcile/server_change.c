// SPDX-License-Identifier: GPL-2.0
#include "lib/reconcile/server_change.h"

/* The kernel has an id already if an earlier first command was taken back. */
static int draw_server_id(struct change *change)
{
	struct ini *ini = &change->next.conf;
	struct netlink *nl = &change->nl;
	DECLARE_REPLIES(module);
	struct id id;
	int err = netlink_call(nl, netlink_message(nl, RBDMA_SERVER_CMD_GET),
			       &module);

	if (err)
		return err;
	id = get_id(module.item, RBDMA_A_SERVER_ID);
	if (!has(module.item, RBDMA_A_SERVER_ID))
		id_draw(&id);
	ini_set(ini, ini_section(ini, "server", ""), "id", id_text(&id).s);
	return 0;
}

int server_change_begin(struct server_change *edit)
{
	struct change *change = &edit->change;
	int err = change_begin(change) ?:
			  server_config_borrow(&edit->old, &change->old.conf,
					       &change->old.volumes);

	change->intent = edit;
	return err || edit->old.has_id ? err : draw_server_id(change);
}

int server_change_commit(struct server_change *edit)
{
	return change_commit(&edit->change);
}

void server_change_end(struct server_change *edit)
{
	server_config_free(&edit->old);
	change_end(&edit->change);
}

static struct ini *file_of(struct server_change *edit,
			   const struct export_config *export)
{
	return export->volume ? &edit->change.next.volumes :
				&edit->change.next.conf;
}

/*
 * Where the export's section is now. A caller that edits many goes from the last
 * to the first, so that no edit moves a section that has yet to be found.
 */
static int section_of(struct server_change *edit,
		      const struct export_config *export)
{
	struct ini *ini = file_of(edit, export);
	int at = export->section;

	if (at < ini->count && ini->line[at].kind == INI_SECTION &&
	    streq(ini->line[at].key, "export") &&
	    streq(ini->line[at].value, export->name))
		return at;
	return ini_section(ini, "export", export->name);
}

void export_edit_write(struct server_change *edit,
		       const struct export_config *export)
{
	export_write(file_of(edit, export), export);
	scope_add(&edit->change.scope, "export", export->name);
}

void export_edit_remove(struct server_change *edit, const char *name)
{
	ini_remove_section(&edit->change.next.conf, "export", name);
	ini_remove_section(&edit->change.next.volumes, "export", name);
	scope_add(&edit->change.scope, "export", name);
}

static void set_stopped(struct server_change *edit,
			const struct export_config *export,
			enum stopped stopped)
{
	if (stopped != export->stopped)
		export_write_stopped(file_of(edit, export),
				     section_of(edit, export), stopped);
	scope_add(&edit->change.scope, "export", export->name);
}

void export_edit_stop(struct server_change *edit, const char *name)
{
	const struct server_config *old = &edit->old;

	if (name)
		set_stopped(edit, config_export(old, name), STOPPED_BY_NAME);
	for (size_t i = old->export_count; !name && i--;) {
		const struct export_config *each = &old->export[i];

		set_stopped(edit, each, each->stopped ?: STOPPED_WITH_ALL);
	}
}

void export_edit_start(struct server_change *edit, const char *name)
{
	const struct server_config *old = &edit->old;

	if (name)
		set_stopped(edit, config_export(old, name), STOPPED_NO);
	for (size_t i = old->export_count; !name && i--;)
		if (old->export[i].stopped != STOPPED_BY_NAME)
			set_stopped(edit, &old->export[i], STOPPED_NO);
}

static void take_off_list(struct ini *ini, int section,
			  const struct access_list *allow, const char *name)
{
	char *text __autofree = NULL;
	DECLARE_ACCESS_LIST(list);

	access_copy(&list, allow);
	if (!access_remove(&list, name))
		return;
	text = access_text(&list);
	ini_set(ini, section, "allow", text);
}

void host_edit_remove(struct server_change *edit, const char *name)
{
	const struct server_config *old = &edit->old;
	struct ini *conf = &edit->change.next.conf;

	for (size_t i = old->export_count; i--;)
		take_off_list(file_of(edit, &old->export[i]),
			      section_of(edit, &old->export[i]),
			      &old->export[i].allow, name);
	for (size_t i = 0; i < old->pool_count; i++)
		take_off_list(conf,
			      ini_section(conf, "pool", old->pool[i].name),
			      &old->pool[i].allow, name);
	ini_remove_section(conf, "host", name);
	scope_add(&edit->change.scope, "host", name);
}
