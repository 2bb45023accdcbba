// SPDX-License-Identifier: GPL-2.0
#include "lib/base/spelling.h"
#include "lib/volume/dataset.h"
#include "lib/volume/order.h"

enum right list_right(const struct access_list *hosts, const char *host)
{
	const struct access *entry = access_find(hosts, host);

	if (!entry)
		return RIGHT_NONE;
	return entry->read_only ? RIGHT_READ : RIGHT_CHANGE;
}

enum right pool_right(const struct order *order, const struct pool *pool)
{
	const struct request *request = &order->request;

	if (*request->pool && !streq(request->pool, pool->name))
		return RIGHT_NONE;
	return list_right(&pool->hosts, request->host);
}

enum right lesser_right(enum right a, enum right b)
{
	return a < b ? a : b;
}

/*
 * A clone that has no export, as after an interruption, holds its origin's data.
 * So its origin's list applies.
 */
enum right zvol_right(const struct server_config *config, const char *host,
		      const char *dataset, uint64_t guid, const char *origin)
{
	const struct export_config *export;
	enum right right = RIGHT_CHANGE;
	bool exported = false;

	for (size_t i = 0; i < config->export_count; i++) {
		export = &config->export[i];
		if (!export_serves(export, dataset, guid))
			continue;
		exported = true;
		right = lesser_right(right, list_right(&export->hosts, host));
	}
	export = exported ? NULL : origin_export(config, origin);
	return export ? list_right(&export->hosts, host) : right;
}

int refuse_change(const char *host, const char *name)
{
	error_set("the export's list does not let %s change %s", host, name);
	error_hint("See 'rbdma export ls' on the server.");
	return -EACCES;
}

/* Whether @a gives no host more than @b does. */
static bool is_within(const struct access_list *a, const struct access_list *b)
{
	for (size_t i = 0; i < a->count; i++)
		if (list_right(a, a->entry[i].name) >
		    list_right(b, a->entry[i].name))
			return false;
	return true;
}

/* Where one list is the narrower, it is taken as written, with its groups. */
void clone_access(struct access_list *list, const struct pool *pool,
		  const struct access_list *allow,
		  const struct access_list *hosts)
{
	if (is_within(hosts, &pool->hosts)) {
		access_copy(list, allow);
		return;
	}
	if (is_within(&pool->hosts, hosts)) {
		access_copy(list, &pool->allow);
		return;
	}
	for (size_t i = 0; i < pool->hosts.count; i++) {
		const char *host = pool->hosts.entry[i].name;
		enum right right = lesser_right(list_right(&pool->hosts, host),
						list_right(hosts, host));

		if (right != RIGHT_NONE)
			access_set(list, host, right == RIGHT_READ);
	}
}

void hint_pool(const struct order *order, const char *name)
{
	const struct server_config *config = &order->config;
	DECLARE_WORDS(names);

	for (size_t i = 0; i < config->pool_count; i++)
		if (list_right(&config->pool[i].hosts, order->request.host) !=
		    RIGHT_NONE)
			words_add(&names, config->pool[i].name);
	spelling_hint(name, &names, "");
}

int no_such_pool(const struct order *order, const char *name)
{
	error_set("there is no pool %s for %s", name, order->request.host);
	hint_pool(order, name);
	return -ENOENT;
}
