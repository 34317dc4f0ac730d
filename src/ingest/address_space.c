#include "ingest/address_space.h"

void address_space_clear(struct address_space *space, struct objects *objects)
{
    vec_for(mapping, &space->mappings)
        objects_release(objects, mapping->known);
    vec_deinit(&space->mappings);
    space->generation++;
}

void address_space_copy(struct address_space *space, const struct address_space *parent, struct objects *objects)
{
    vec_reserve(&space->mappings, parent->mappings.count);
    vec_for(mapping, &parent->mappings) {
        objects_retain(objects, mapping->known);
        vec_push(&space->mappings, *mapping);
    }
}

/* The index of the first mapping that ends after `address`. */
static size_t first_ending_after(const struct address_space *space, uint64_t address)
{
    size_t low = 0;
    for (size_t high = space->mappings.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (space->mappings.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool means_the_same(const struct mapping *a, const struct mapping *b)
{
    return a->known == b->known && a->start - a->offset == b->start - b->offset && a->can_unwind == b->can_unwind;
}

/* Puts `pieces` in place of the mappings from `first` up to `last`. */
static void splice(struct address_space *space, size_t first, size_t last, const struct mapping *pieces, size_t count)
{
    size_t after = space->mappings.count - last;
    vec_reserve(&space->mappings, first + count + after);
    struct mapping *items = space->mappings.items;
    memmove(items + first + count, items + last, after * sizeof *items);
    memcpy(items + first, pieces, count * sizeof *items);
    space->mappings.count = first + count + after;
}

bool address_space_map(struct address_space *space, struct mapping mapping, struct objects *objects)
{
    const struct mapping *items = space->mappings.items;
    size_t first = first_ending_after(space, mapping.start);
    size_t last = first;
    while (last < space->mappings.count && items[last].start < mapping.end)
        last++;
    if (last > first && items[first].start <= mapping.start && items[first].end >= mapping.end &&
        means_the_same(&items[first], &mapping))
        return false;

    struct mapping pieces[3];
    size_t count = 0;
    if (last > first && items[first].start < mapping.start) {
        pieces[count] = items[first];
        pieces[count++].end = mapping.start;
    }
    pieces[count++] = mapping;
    if (last > first && items[last - 1].end > mapping.end) {
        pieces[count] = items[last - 1];
        pieces[count].offset += mapping.end - pieces[count].start;
        pieces[count++].start = mapping.end;
    }

    for (size_t i = 0; i < count; i++)
        objects_retain(objects, pieces[i].known);
    for (size_t i = first; i < last; i++) {
        space->generation += !means_the_same(&items[i], &mapping);
        objects_release(objects, items[i].known);
    }
    splice(space, first, last, pieces, count);
    return true;
}

static bool holds(const struct address_space *space, size_t index, struct run_address address)
{
    return index < space->mappings.count && address.value >= space->mappings.items[index].start &&
           address.value < space->mappings.items[index].end;
}

const struct mapping *address_space_find(struct address_space *space, struct run_address address)
{
    if (!holds(space, space->last_found, address))
        space->last_found = first_ending_after(space, address.value);
    return holds(space, space->last_found, address) ? &space->mappings.items[space->last_found] : NULL;
}
