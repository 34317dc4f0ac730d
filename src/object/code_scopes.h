/* Finds the calls that were inlined at an address of a function. A zeroed cache is empty. */
#pragma once

#include "object/dwarf_index.h"

/* A function's body, or a call that was inlined into it. */
struct code_scope {
    Dwarf_Die die;
    uint32_t parent; /* in the cache's `scopes`, or ID_NONE for the body */
};

struct scope_cache {
    VEC(struct code_scope) scopes;
    VEC(struct range_index) functions;
    struct id_map by_function;
    size_t memory;
};

void scope_cache_deinit(struct scope_cache *cache);
/* The innermost scope's place in `scopes`, or ID_NONE if no function of the unit covers the address. */
uint32_t scope_cache_find(struct scope_cache *cache, const struct dwarf_unit *unit, uint64_t address);
