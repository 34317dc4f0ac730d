#include "object/dwarf_index.h"

/* Roughly what libdw keeps for a unit that it has seen. */
#define LIBDW_UNIT_SIZE (2 * KIB)

/* Returns the start of the first range, or 0 if the entry has no code. */
static uint64_t add_ranges(const struct dwarf_index *index, Dwarf_Die *die, struct range_index *ranges, size_t id)
{
    uint64_t first = 0;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        if (start >= index->lowest_code && end > start) {
            range_index_add(ranges, start, end - start, (uint32_t)id);
            first = first ? first : start;
        }
    }
    return first;
}

void dwarf_index_init(struct dwarf_index *index, Dwarf *dwarf, uint64_t lowest_code, struct warnings *warnings)
{
    *index = (struct dwarf_index){.lowest_code = lowest_code, .warnings = warnings};
    Dwarf_Off offset = 0;
    size_t header_size;
    for (Dwarf_Off next; dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0; offset = next) {
        Dwarf_Die die;
        if (dwarf_offdie(dwarf, offset + header_size, &die) &&
            add_ranges(index, &die, &index->by_address, index->units.count))
            vec_push(&index->units, (struct dwarf_unit){.die = die});
        index->memory += LIBDW_UNIT_SIZE;
    }
    range_index_sort(&index->by_address);
}

void dwarf_index_deinit(struct dwarf_index *index)
{
    vec_for(unit, &index->units) {
        vec_for(function, &unit->functions) {
            vec_deinit(&function->scopes);
            range_index_deinit(&function->by_address);
        }
        vec_deinit(&unit->functions);
        range_index_deinit(&unit->by_address);
        id_map_deinit(&unit->by_origin);
    }
    vec_deinit(&index->units);
    range_index_deinit(&index->by_address);
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block ||
           tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DWARF_MAX_DEPTH
static void index_functions(struct dwarf_index *index, struct dwarf_unit *unit, Dwarf_Die *parent, int depth)
{
    die_for_children(die, parent) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges))) {
            uint64_t start = add_ranges(index, &die, &unit->by_address, unit->functions.count);
            if (start) {
                Dwarf_Die origin = die_origin(die);
                id_map_intern(&unit->by_origin, die_key(&origin), (uint32_t)unit->functions.count);
                vec_push(&unit->functions, (struct dwarf_function){.die = die, .start = start});
            }
        }
        if (may_hold_functions(tag) && depth < DWARF_MAX_DEPTH)
            index_functions(index, unit, &die, depth + 1);
    }
}

static void warn_of_split_unit(struct dwarf_index *index, Dwarf_Die *skeleton)
{
    if (index->lacks_split_unit)
        return;
    index->lacks_split_unit = true;
    Dwarf_Attribute attribute;
    unsigned kind = dwarf_hasattr(skeleton, DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name;
    const char *name = dwarf_formstring(dwarf_attr(skeleton, kind, &attribute));
    struct error *err =
        error_create("inlined calls are not shown: %s is missing or of another build", name ? name : "a .dwo file");
    warnings_add(index->warnings, error_advise(err, "Keep the .dwo files where the compiler wrote them."));
}

static void index_unit(struct dwarf_index *index, struct dwarf_unit *unit)
{
    unit->is_indexed = true;
    Dwarf_Die root = unit->die;
    Dwarf_Die split;
    uint8_t type;
    if (dwarf_cu_info(root.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 && type == DW_UT_skeleton) {
        if (split.addr)
            root = split;
        else
            warn_of_split_unit(index, &root);
    }
    unit->language = dwarf_srclang(&root);
    index_functions(index, unit, &root, 0);
    range_index_sort(&unit->by_address);
    index->memory += unit->functions.capacity * sizeof(struct dwarf_function) + range_index_memory(&unit->by_address);
}

struct dwarf_unit *dwarf_index_unit(struct dwarf_index *index, uint64_t address)
{
    const struct range *range = range_index_find(&index->by_address, address);
    struct dwarf_unit *unit = range ? &index->units.items[range->id] : NULL;
    if (unit && !unit->is_indexed)
        index_unit(index, unit);
    return unit;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DWARF_MAX_DEPTH
static void index_calls(struct dwarf_index *index, struct dwarf_function *function, Dwarf_Die *parent, uint32_t scope,
                        int depth)
{
    if (depth == DWARF_MAX_DEPTH)
        return;
    die_for_children(die, parent) {
        int tag = dwarf_tag(&die);
        uint32_t next = (uint32_t)function->scopes.count;
        if (tag == DW_TAG_inlined_subroutine) {
            add_ranges(index, &die, &function->by_address, next);
            vec_push(&function->scopes, (struct code_scope){die, scope});
            index_calls(index, function, &die, next, depth + 1);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) {
            index_calls(index, function, &die, scope, depth + 1);
        }
    }
}

struct dwarf_function *dwarf_index_function(struct dwarf_index *index, struct dwarf_unit *unit, uint64_t address)
{
    const struct range *range = range_index_find(&unit->by_address, address);
    struct dwarf_function *function = range ? &unit->functions.items[range->id] : NULL;
    if (function && !function->scopes.count) {
        vec_push(&function->scopes, (struct code_scope){function->die, ID_NONE});
        index_calls(index, function, &function->die, 0, 0);
        range_index_sort(&function->by_address);
        index->memory +=
            function->scopes.capacity * sizeof(struct code_scope) + range_index_memory(&function->by_address);
    }
    return function;
}

const struct dwarf_function *dwarf_unit_copy_of(const struct dwarf_unit *unit, const Dwarf_Die *origin)
{
    uint32_t id = id_map_get(&unit->by_origin, die_key(origin));
    return id == ID_NONE ? NULL : &unit->functions.items[id];
}

uint32_t dwarf_function_scope(const struct dwarf_function *function, uint64_t address)
{
    const struct range *range = range_index_find(&function->by_address, address);
    return range ? range->id : 0;
}
