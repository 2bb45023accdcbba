/* SPDX-License-Identifier: GPL-2.0 */
/* A plain search tree: callers can see its order, but not its balance. */
#ifndef STAND_IN_RBTREE_H
#define STAND_IN_RBTREE_H

#include <linux/kernel.h>

struct rb_node {
	struct rb_node *rb_left, *rb_right;
	struct rb_node **slot; /* the pointer that leads here */
};

struct rb_root {
	struct rb_node *rb_node;
};

#define RB_ROOT ((struct rb_root){})
#define rb_entry container_of

static inline void rb_hang(struct rb_node **slot, struct rb_node *node)
{
	*slot = node;
	if (node)
		node->slot = slot;
}

static inline void rb_add(struct rb_node *node, struct rb_root *root,
			  bool (*less)(struct rb_node *a,
				       const struct rb_node *b))
{
	struct rb_node **slot = &root->rb_node;

	while (*slot)
		slot = less(node, *slot) ? &(*slot)->rb_left :
					   &(*slot)->rb_right;
	*node = (struct rb_node){};
	rb_hang(slot, node);
}

/* The right subtree goes to the far right of the left one. */
static inline void rb_erase(struct rb_node *node, struct rb_root *root)
{
	struct rb_node **slot = node->slot;

	rb_hang(slot, node->rb_left);
	while (*slot)
		slot = &(*slot)->rb_right;
	rb_hang(slot, node->rb_right);
}

#endif
