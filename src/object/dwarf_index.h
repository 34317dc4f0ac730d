/* Finds the unit, the function and the inlined calls at an address. Each is indexed when it is first hit. Units are
 * found by their own ranges, since .debug_aranges may be absent or partial. */
#pragma once

#include "object/dwarf_file.h"
#include "object/range_index.h"
#include "object/warnings.h"
#include "util/id_map.h"

/* A function's body, or a call that was inlined into it. */
struct code_scope {
    Dwarf_Die die;
    uint32_t parent; /* among the scopes of the same function, or ID_NONE for the body */
};

struct dwarf_function {
    Dwarf_Die die;
    uint64_t start;
    VEC(struct code_scope) scopes;
    struct range_index by_address;
};

struct dwarf_unit {
    Dwarf_Die die; /* with split DWARF, the skeleton */
    int language;
    bool is_indexed;
    VEC(struct dwarf_function) functions;
    struct range_index by_address;
    struct id_map by_origin;
};

struct dwarf_index {
    uint64_t lowest_code;
    struct warnings *warnings;
    bool lacks_split_unit;
    VEC(struct dwarf_unit) units;
    struct range_index by_address;
    size_t memory;
};

/* Ranges that start below `lowest_code` are those of discarded functions. */
void dwarf_index_init(struct dwarf_index *index, Dwarf *dwarf, uint64_t lowest_code, struct warnings *warnings);
void dwarf_index_deinit(struct dwarf_index *index);
/* These give NULL if nothing covers the address. */
struct dwarf_unit *dwarf_index_unit(struct dwarf_index *index, uint64_t address);
struct dwarf_function *dwarf_index_function(struct dwarf_index *index, struct dwarf_unit *unit, uint64_t address);
/* A copy in this unit that is not inlined, or NULL. */
const struct dwarf_function *dwarf_unit_copy_of(const struct dwarf_unit *unit, const Dwarf_Die *origin);
/* The number of the innermost scope. */
uint32_t dwarf_function_scope(const struct dwarf_function *function, uint64_t address);
