/* Walks the address ranges of a DWARF entry. The lists of a split unit are read here, since they count from an address
 * in the skeleton, which libdw cannot be told of. */
#pragma once

#include "object/range_index.h"
#include "object/split_dwarf.h"

struct die_ranges {
    uint64_t start;
    uint64_t end;

    Dwarf_Die *die;
    uint64_t base;
    ptrdiff_t next;                 /* libdw's place */
    const struct split_unit *split; /* NULL if libdw does the reading */
    struct cursor list;
    uint16_t version;
    uint8_t address_size;
};

/* `split` is the unit that holds the entry, or NULL if that is not split. */
struct die_ranges die_ranges_of(Dwarf_Die *die, const struct split_unit *split);
/* Adds them to an index under `id`, except those of discarded functions, which start below `lowest_code`. Returns the
 * start of the first, or 0 if the entry has no code. */
uint64_t die_ranges_index(struct die_ranges ranges, uint64_t lowest_code, struct range_index *index, uint32_t id);
