#include "query/call_tree.h"

void call_tree_init(struct call_tree *tree)
{
    *tree = (struct call_tree){0};
    vec_push(&tree->nodes, (struct call_node){.function = ID_NONE});
}

void call_tree_deinit(struct call_tree *tree)
{
    vec_deinit(&tree->nodes);
    id_map_deinit(&tree->children);
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t function)
{
    uint32_t next = (uint32_t)tree->nodes.count;
    /* Most nodes have one child, which then needs no entry in the map. */
    uint32_t *first = &tree->nodes.items[parent].first_child;
    if (*first == CALL_TREE_ROOT)
        *first = next;
    uint32_t child = *first == next || tree->nodes.items[*first].function == function
                         ? *first
                         : id_map_intern(&tree->children, id_pair(parent, function), next);
    if (child == next)
        vec_push(&tree->nodes, (struct call_node){.parent = parent, .function = function});
    return child;
}

struct sibling_order {
    const struct call_node *nodes;
    const char *const *names;
};

static int compare_siblings(const void *left, const void *right, void *context)
{
    const struct sibling_order *order = context;
    const struct call_node *a = &order->nodes[*(const uint32_t *)left];
    const struct call_node *b = &order->nodes[*(const uint32_t *)right];
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    int by_name = strcmp(order->names[a->function], order->names[b->function]);
    return by_name ? by_name : COMPARE(a->function, b->function);
}

/* Sets each node's total, and for now its `end` to the size of its subtree. Parents come before their children. */
static void sum_subtrees(struct call_node *nodes, uint32_t count)
{
    for (uint32_t i = count; i-- > 0;) {
        nodes[i].total += nodes[i].self;
        nodes[i].end++;
        if (i != CALL_TREE_ROOT) {
            nodes[nodes[i].parent].total += nodes[i].total;
            nodes[nodes[i].parent].end += nodes[i].end;
        }
    }
}

/* Puts the children of node N in children[starts[N]] to children[starts[N + 1] - 1]. */
static void group_children(const struct call_node *nodes, uint32_t count, uint32_t *starts, uint32_t *children)
{
    for (uint32_t i = 1; i < count; i++)
        starts[nodes[i].parent]++;
    for (uint32_t i = 0; i < count; i++)
        starts[i + 1] += starts[i];
    for (uint32_t i = 1; i < count; i++)
        children[--starts[nodes[i].parent]] = i;
}

void call_tree_finish(struct call_tree *tree, const char *const *names)
{
    id_map_deinit(&tree->children);
    uint32_t count = (uint32_t)tree->nodes.count;
    SCOPED_FREE struct call_node *old = tree->nodes.items;
    SCOPED_FREE uint32_t *starts = xcalloc((size_t)count + 1, sizeof *starts);
    SCOPED_FREE uint32_t *children = xcalloc(count, sizeof *children);
    SCOPED_FREE uint32_t *places = xcalloc(count, sizeof *places);
    sum_subtrees(old, count);
    group_children(old, count, starts, children);

    struct call_node *nodes = xcalloc(count, sizeof *nodes);
    struct sibling_order order = {old, names};
    for (uint32_t i = 0; i < count; i++) {
        struct call_node node = old[i];
        node.parent = places[node.parent];
        node.depth = i == CALL_TREE_ROOT ? 0 : nodes[node.parent].depth + 1;
        node.end += places[i];
        nodes[places[i]] = node;

        if (starts[i + 1] - starts[i] > 1)
            qsort_r(children + starts[i], starts[i + 1] - starts[i], sizeof *children, compare_siblings, &order);
        uint32_t place = places[i] + 1;
        for (uint32_t at = starts[i]; at < starts[i + 1]; at++) {
            places[children[at]] = place;
            place += old[children[at]].end;
        }
    }
    tree->nodes.items = nodes;
    tree->nodes.capacity = count;
}
