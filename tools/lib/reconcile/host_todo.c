// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "lib/reconcile/host_todo.h"
#include "lib/reconcile/lock.h"

int todo_load(struct host_config *todo)
{
	host_config_free(todo);
	return ini_load(&todo->ini, TODO_FILE) ?: host_sections_parse(todo);
}

static void print_server(FILE *out, const struct server *server)
{
	fprintf(out, "[server %s]\n", server->name);
	for (size_t i = 0; i < server->path_count; i++) {
		char *line __autofree = path_line(&server->path[i]);

		if (server->path[i].soft)
			fprintf(out, "path = %s\n", line);
	}
}

/* map_write() would search the whole file for each of thousands of maps. */
static void print_map(FILE *out, const struct map *map)
{
	fprintf(out,
		"[map %s]\nread-only = %s\nhost-use = %s\nfail-after = %u\n",
		disk_name_text(&map->name).s, bool_text(map->read_only),
		bool_text(map->host_use), map->fail_after);
}

/* A file that is rewritten makes rbdmad start over, so that is done only for a change. */
int todo_store(const struct host_config *todo)
{
	char *text __autofree = NULL;
	char *old __autofree = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	for (size_t i = 0; i < todo->server_count; i++)
		print_server(out, &todo->server[i]);
	for (size_t i = 0; i < todo->map_count; i++)
		print_map(out, &todo->map[i]);
	if (fclose(out))
		out_of_memory();
	file_read(TODO_FILE, &old);
	return streq(old ?: "", text) ? 0 : file_write(TODO_FILE, text, 0644);
}

/* A shutdown calls this, so it waits for the lock only if there is work to do. */
void todo_cancel_maps(void)
{
	int lock __autoclose = -1;
	DECLARE_HOST_CONFIG(todo);
	int err = todo_load(&todo);

	if (!err && todo.map_count) {
		lock = config_lock("host");
		err = lock < 0 ? lock : todo_load(&todo);
		todo.map_count = 0;
		err = err ?: todo_store(&todo);
	}
	if (err)
		note("rbdmad may still make persistent maps: %s", error_text());
}
