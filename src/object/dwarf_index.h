/* Finds the unit and the function at an address. A unit is indexed when it is first hit. One
 * that .debug_aranges leaves out, as clang does with all, is found by its own ranges. */
#pragma once

#include "object/range_index.h"
#include "object/split_dwarf.h"
#include "util/id_map.h"

struct dwarf_function {
    void *entry; /* a whole Dwarf_Die takes four times the room */
    uint64_t start;
};

struct dwarf_unit {
    Dwarf_Die die;            /* with split DWARF, the skeleton */
    struct split_unit *split; /* or NULL */
    uint64_t lowest_code;
    int language;
    VEC(struct dwarf_function) functions;
    struct range_index by_address;
    struct id_map by_origin;
};

struct dwarf_unit_slot {
    Dwarf_Off offset;
    struct dwarf_unit *unit; /* NULL until it is hit */
};

struct dwarf_index {
    Dwarf *dwarf;
    uint64_t lowest_code;
    struct split_finder *splits;
    VEC(struct dwarf_unit_slot) slots;
    struct id_map by_offset;
    struct range_index by_address;
    bool has_all_units;
    Dwarf_CU *last_read; /* the furthest unit that libdw is known to have seen */
    Dwarf_Off read_up_to;
    size_t memory; /* what dwarf_index_forget would free */
};

/* Ranges that start below `lowest_code` are those of discarded functions. */
void dwarf_index_init(struct dwarf_index *index, Dwarf *dwarf, struct bytes aranges, uint64_t lowest_code,
                      struct split_finder *splits);
void dwarf_index_deinit(struct dwarf_index *index);
/* Destroys all units and functions. They are read again when they are next hit. */
void dwarf_index_forget(struct dwarf_index *index);
/* NULL if none covers the address. */
const struct dwarf_unit *dwarf_index_unit(struct dwarf_index *index, uint64_t address);

bool dwarf_unit_function(const struct dwarf_unit *unit, uint64_t address, Dwarf_Die *function);
/* A copy in this unit that is not inlined, or NULL. */
const struct dwarf_function *dwarf_unit_copy_of(const struct dwarf_unit *unit, const Dwarf_Die *origin);
