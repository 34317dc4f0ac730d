/* Where control can arrive in an object's code, and where it never does.
 *
 * Symbols, FDEs and sections cut the code into regions. A region is swept, which is to say decoded from its start, only
 * if it is near a function that is asked about or seems to refer to one. */
#pragma once

#include "probe/code_bits.h"
#include "probe/function_index.h"
#include "probe/plan.h"

/* How far around a function's start the map is complete: short branches lead there, and short jumps from those. */
enum { MAP_REACH_BEFORE = 160, MAP_REACH_AFTER = 336 };

struct code_map {
    struct function_index *index;
    size_t symbol_count;             /* that it was made with */
    VEC(struct address_range) areas; /* that hold instructions */
    struct code_bits starts;         /* of regions */
    struct code_bits cold;           /* starts of parts that were split off a function */
    struct code_bits covered;        /* by a symbol or an FDE */
    struct code_bits entries;        /* of the functions that have been asked about */
    struct code_bits complete;       /* all references to these are known */
    struct code_bits swept;          /* by the region's start */

    /* The sweeps find these. */
    struct code_bits instructions;
    struct code_bits branched; /* the target of some direct branch or jump */
    /* Reached in a way that cannot be changed. A region's start is marked only if its own jump table leads there. */
    struct code_bits pinned;
    struct code_bits padding; /* no instruction runs on into it, and it lasts to the end of its region */
};

/* The index's map, made complete around the requested functions. NULL if the object has no code that could be mapped.
 */
const struct code_map *code_map_prepare(struct function_index *index, const struct site_request *requests,
                                        size_t count);
void code_map_destroy(struct code_map *map);

static inline uint64_t code_map_region_end(const struct code_map *map, uint64_t address)
{
    return code_bits_next(&map->starts, address + 1, map->starts.start + map->starts.size);
}

/* From an address to the end of its region. */
struct bytes code_map_region(const struct code_map *map, uint64_t address);
/* Does nothing the second time. `start` is that of a region. */
void code_map_sweep(struct code_map *map, uint64_t start);
