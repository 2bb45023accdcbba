/* SPDX-License-Identifier: GPL-2.0 */
#ifndef STAND_IN_LIST_H
#define STAND_IN_LIST_H

#include <linux/kernel.h>

struct list_head {
	struct list_head *next, *prev;
};

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	*head = (struct list_head){ head, head };
}

static inline void list_add(struct list_head *item, struct list_head *after)
{
	*item = (struct list_head){ .next = after->next, .prev = after };
	item->prev->next = item;
	item->next->prev = item;
}

static inline void list_add_tail(struct list_head *item, struct list_head *head)
{
	list_add(item, head->prev);
}

static inline void list_del(struct list_head *item)
{
	item->prev->next = item->next;
	item->next->prev = item->prev;
}

static inline void list_move(struct list_head *item, struct list_head *after)
{
	list_del(item);
	list_add(item, after);
}

static inline void list_move_tail(struct list_head *item,
				  struct list_head *head)
{
	list_del(item);
	list_add_tail(item, head);
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

#define list_first_entry(head, type, field) \
	((type *)step_back((head)->next, offsetof(type, field)))

struct list_walk {
	const struct list_head *head, *ahead;
	size_t offset;
};

static inline struct list_walk list_walk(const struct list_head *head,
					 size_t offset)
{
	return (struct list_walk){ head, head->next, offset };
}

/* Moves past the item before returning it, so that the caller may take it. */
static inline void *list_step(struct list_walk *walk)
{
	const struct list_head *link = walk->ahead;

	if (link == walk->head)
		return NULL;
	walk->ahead = link->next;
	return step_back(link, walk->offset);
}

#define list_for_each_entry_safe(item, spare, head, field)               \
	for (struct list_walk walk =                                     \
		     list_walk(head, offsetof(typeof(*(spare)), field)); \
	     ((item) = list_step(&walk));)

#endif
