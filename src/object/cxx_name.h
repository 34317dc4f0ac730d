/* Spells out a C++ function that has no linkage name, as gcc leaves those local to a unit, in the demangler's style. */
#pragma once

#include "object/die_tree.h"
#include "util/buffer.h"

/* Appends its scopes, its name and its parameters. */
void cxx_name_append(struct die_tree *tree, Dwarf_Die function, struct buffer *name);
