#include "object/die_tree.h"

void die_tree_deinit(struct die_tree *tree)
{
    vec_deinit(&tree->children);
    vec_deinit(&tree->run_ends);
    id_map_deinit(&tree->runs);
}

/* The child whose subtree holds `address`, or NULL. */
static void *child_toward(struct die_tree *tree, Dwarf_Die *parent, const void *address)
{
    uint32_t run = id_map_intern(&tree->runs, die_key(parent), (uint32_t)tree->run_ends.count);
    if (run == tree->run_ends.count) {
        die_for_children(child, parent)
            vec_push(&tree->children, child.addr);
        vec_push(&tree->run_ends, (uint32_t)tree->children.count);
    }
    size_t first = run ? tree->run_ends.items[run - 1] : 0;
    size_t after = first;
    for (size_t high = tree->run_ends.items[run]; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (tree->children.items[middle] <= address)
            after = middle + 1;
        else
            high = middle;
    }
    return after > first ? tree->children.items[after - 1] : NULL;
}

bool die_tree_parent(struct die_tree *tree, Dwarf_Die die, Dwarf_Die *parent)
{
    die_follow(&die, DW_AT_specification, &die);
    if (!dwarf_diecu(&die, parent, NULL, NULL))
        return false;
    for (int depth = 0; depth < DWARF_MAX_DEPTH; depth++) {
        void *child = child_toward(tree, parent, die.addr);
        if (!child || child == die.addr)
            return child && depth > 0;
        *parent = (Dwarf_Die){.addr = child, .cu = die.cu};
    }
    return false;
}
