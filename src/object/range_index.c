#include "object/range_index.h"

#include <stdbool.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

void range_index_deinit(struct range_index *index)
{
    vec_deinit(&index->ranges);
}

void range_index_add(struct range_index *index, uint64_t start, uint64_t size, uint32_t id)
{
    struct range none = {.id = ~id};
    struct range *last = index->ranges.count ? vec_last(&index->ranges) : &none;
    if (last->id == id && last->start + last->size == start && size <= UINT32_MAX - last->size)
        last->size += (uint32_t)size;
    else
        vec_push(&index->ranges, (struct range){.start = start, .size = (uint32_t)MIN(size, UINT32_MAX), .id = id});
}

static void sort_by_digit(const struct range *from, struct range *to, size_t count, unsigned shift)
{
    size_t places[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].start >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
}

/* Stable, and several times faster than qsort on the tens of thousands of symbols that a compiler has. */
static void radix_sort(struct range_index *index, uint64_t varying_bits)
{
    size_t count = index->ranges.count;
    SCOPED_FREE struct range *spare = xreallocarray(NULL, count, sizeof *spare);
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying_bits >> shift) % DIGITS == 0)
            continue;
        struct range *sorted = spare;
        sort_by_digit(index->ranges.items, sorted, count, shift);
        spare = index->ranges.items;
        index->ranges.items = sorted;
    }
    index->ranges.capacity = count;
}

void range_index_sort(struct range_index *index)
{
    uint64_t varying_bits = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < index->ranges.count; i++) {
        const struct range *range = &index->ranges.items[i];
        varying_bits |= range->start ^ range[-1].start;
        is_sorted &= range->start >= range[-1].start;
    }
    if (!is_sorted)
        radix_sort(index, varying_bits);

    uint64_t reach = 0;
    vec_for(range, &index->ranges)
        range->reach = reach = MAX(reach, range->start + range->size);
}

const struct range *range_index_find(const struct range_index *index, uint64_t address)
{
    const struct range *ranges = index->ranges.items;
    size_t after = 0;
    for (size_t high = index->ranges.count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (ranges[middle].start <= address)
            after = middle + 1;
        else
            high = middle;
    }
    for (; after > 0 && ranges[after - 1].reach > address; after--)
        if (address - ranges[after - 1].start < ranges[after - 1].size)
            return &ranges[after - 1];
    return NULL;
}
