// SPDX-License-Identifier: GPL-2.0
/* A host may do to a volume what both its pool's and its export's list allow. */
#include "lib/volume/dataset.h"
#include "lib/volume/order.h"

static enum right list_right(const struct access_list *hosts, const char *host)
{
	const struct access *entry = access_find(hosts, host);

	if (!entry)
		return RIGHT_NONE;
	return entry->read_only ? RIGHT_READ : RIGHT_CHANGE;
}

static enum right lesser(enum right a, enum right b)
{
	return a < b ? a : b;
}

enum right pool_right(const struct order *order, const struct pool *pool)
{
	const struct request *request = &order->request;

	if (*request->pool && !streq(request->pool, pool->name))
		return RIGHT_NONE;
	return list_right(&pool->hosts, request->host);
}

enum right export_right(const struct order *order,
			const struct export_config *export)
{
	return list_right(&export->hosts, order->request.host);
}

/*
 * A clone that has no export, as after an interruption, holds its origin's data.
 * So its origin's list applies.
 */
enum right zvol_right(const struct order *order, const char *dataset,
		      const char *guid, const char *origin)
{
	const struct export_config *export;
	enum right right = RIGHT_CHANGE;
	bool exported = false;

	for (size_t i = 0; i < order->config.export_count; i++) {
		export = &order->config.export[i];
		if (!export_serves(export, dataset, guid))
			continue;
		exported = true;
		right = lesser(right, export_right(order, export));
	}
	export = exported ? NULL : origin_export(&order->config, origin);
	return export ? export_right(order, export) : right;
}

int refuse_change(const struct order *order, const char *name)
{
	error_set("the export's list does not let %s change %s",
		  order->request.host, name);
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
		  const struct export_config *origin)
{
	if (is_within(&origin->hosts, &pool->hosts)) {
		access_copy(list, &origin->allow);
		return;
	}
	if (is_within(&pool->hosts, &origin->hosts)) {
		access_copy(list, &pool->allow);
		return;
	}
	for (size_t i = 0; i < pool->hosts.count; i++) {
		const char *host = pool->hosts.entry[i].name;
		enum right right = lesser(list_right(&pool->hosts, host),
					  list_right(&origin->hosts, host));

		if (right != RIGHT_NONE)
			access_set(list, host, right == RIGHT_READ);
	}
}
