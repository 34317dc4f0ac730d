/* Gives DWARF entries the way up that they lack. A zeroed tree is ready. */
#pragma once

#include "object/dwarf_file.h"
#include "util/id_map.h"

struct die_tree {
    VEC(void *) children;   /* for each parent visited, a run of its children's addresses in order */
    VEC(uint32_t) run_ends; /* in `children` */
    struct id_map runs;     /* by parent */
};

void die_tree_deinit(struct die_tree *tree);
/* False at the top of a unit. A definition's parent is that of its declaration. */
bool die_tree_parent(struct die_tree *tree, Dwarf_Die die, Dwarf_Die *parent);
