#include "object/code_scopes.h"

#include "object/die_ranges.h"

void scope_cache_deinit(struct scope_cache *cache)
{
    vec_for(function, &cache->functions)
        range_index_deinit(function);
    vec_deinit(&cache->functions);
    vec_deinit(&cache->scopes);
    id_map_deinit(&cache->by_function);
    cache->memory = 0;
}

/* Through the function that the cache holds last. */
struct walk {
    struct scope_cache *cache;
    const struct dwarf_unit *unit;
    uintptr_t furthest;
};

static uint32_t add_scope(struct walk *walk, Dwarf_Die *die, uint32_t parent)
{
    struct scope_cache *cache = walk->cache;
    uint32_t id = (uint32_t)cache->scopes.count;
    vec_push(&cache->scopes, (struct code_scope){*die, parent});
    die_ranges_index(die_ranges_of(die, walk->unit->split), walk->unit->lowest_code, vec_last(&cache->functions), id);
    cache->memory += sizeof(struct code_scope);
    return id;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DWARF_MAX_DEPTH
static void add_calls(struct walk *walk, Dwarf_Die *parent, uint32_t scope, int depth)
{
    die_for_children(die, parent) {
        if (depth == DWARF_MAX_DEPTH || !die_advances(&die, &walk->furthest))
            return;
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine)
            add_calls(walk, &die, add_scope(walk, &die, scope), depth + 1);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            add_calls(walk, &die, scope, depth + 1);
    }
}

uint32_t scope_cache_find(struct scope_cache *cache, const struct dwarf_unit *unit, uint64_t address)
{
    Dwarf_Die body;
    if (!dwarf_unit_function(unit, address, &body))
        return ID_NONE;
    uint32_t id = id_map_intern(&cache->by_function, die_key(&body), (uint32_t)cache->functions.count);
    if (id == cache->functions.count) {
        vec_push(&cache->functions, (struct range_index){0});
        struct walk walk = {cache, unit};
        add_calls(&walk, &body, add_scope(&walk, &body, ID_NONE), 0);
        range_index_sort(vec_last(&cache->functions));
        cache->memory += range_index_memory(vec_last(&cache->functions));
    }
    const struct range *range = range_index_find(&cache->functions.items[id], address);
    return range ? range->id : ID_NONE;
}
