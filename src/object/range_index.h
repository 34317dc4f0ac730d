/* Finds which of many address ranges holds an address. They may nest and overlap. A zeroed index is empty. */
#pragma once

#include <stdint.h>

#include "util/vec.h"

struct range {
    uint64_t start;
    uint64_t reach; /* the highest end of this range and of those before it */
    uint32_t size;
    uint32_t id;
};

struct range_index {
    VEC(struct range) ranges;
};

void range_index_deinit(struct range_index *index);
/* A range that continues the last one, under the same ID, extends it. */
void range_index_add(struct range_index *index, uint64_t start, uint64_t size, uint32_t id);
/* Orders the ranges by their start, and otherwise as they were added. Due between adding and finding. */
void range_index_sort(struct range_index *index);
/* The last range in that order to hold the address, which of nested ones is the innermost, or NULL. */
const struct range *range_index_find(const struct range_index *index, uint64_t address);

static inline size_t range_index_memory(const struct range_index *index)
{
    return index->ranges.capacity * sizeof(struct range);
}
