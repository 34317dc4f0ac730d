/* A tree of calls with a value at each node: built in any order, then laid out so that every walk is a plain loop. */
#pragma once

#include "util/id_map.h"
#include "util/vec.h"

/* The node above the outermost frames. It has no function. */
enum { CALL_TREE_ROOT = 0 };

struct call_node {
    uint32_t parent;
    uint32_t function;
    uint64_t self;
    /* Set by call_tree_finish. */
    uint64_t total;
    union {
        uint32_t depth;       /* 0 for the root, 1 for outermost frames */
        uint32_t first_child; /* until then */
    };
    uint32_t end; /* the first node after its descendants */
};

struct call_tree {
    VEC(struct call_node) nodes;
    struct id_map children; /* other than the first of each node */
};

void call_tree_init(struct call_tree *tree);
void call_tree_deinit(struct call_tree *tree);

/* The node for a call of `function` from `parent`, which is added if it is new. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t function);

/* Ends the building, and renumbers the nodes in depth-first order. Siblings go by falling total, then by their entry in
 * `names`, which is indexed by function. */
void call_tree_finish(struct call_tree *tree, const char *const *names);

/* Counts each stack once, however often it passes through the thing that is being summed. A zeroed one is empty. */
struct cost {
    uint64_t self;
    uint64_t total;
    uint32_t counted_until;
};

/* Nodes must be added in rising order. */
static inline void cost_add_node(struct cost *cost, const struct call_tree *tree, uint32_t index)
{
    const struct call_node *node = &tree->nodes.items[index];
    cost->self += node->self;
    if (index >= cost->counted_until) {
        cost->total += node->total;
        cost->counted_until = node->end;
    }
}
