#include "probe/placement_islands.h"

#include "decode/jumps.h"

_Static_assert((int)ISLAND_SIZE == (int)FAR_JUMP_SIZE, "an island is a far jump");

enum { ISLAND_PAGE_SIZE = 4096 };

/* The first island that ends after `address`. */
static size_t first_after(const struct placement *placement, uint64_t address)
{
    size_t low = 0;
    for (size_t high = placement->islands.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (placement->islands.items[middle].address + ISLAND_SIZE > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The first place from `address` on that no island and no trampoline has. */
static uint64_t next_vacancy(const struct placement *placement, uint64_t address)
{
    uint64_t code_start = placement->code_address - placement->code_address % ISLAND_PAGE_SIZE;
    uint64_t code_end = ((placement->code_address + placement->code.size - 1) | (ISLAND_PAGE_SIZE - 1)) + 1;
    for (size_t i = first_after(placement, address);; i++) {
        if (address + ISLAND_SIZE > code_start && address < code_end)
            address = code_end;
        if (i == placement->islands.count || address + ISLAND_SIZE <= placement->islands.items[i].address)
            return address;
        address = MAX(address, placement->islands.items[i].address + ISLAND_SIZE);
    }
}

static uint64_t find_room(const struct placement *placement, const struct plan_site *where, uint64_t start,
                          uint64_t end)
{
    for (const struct address_range *gap = where->gaps; gap && gap < where->gaps + where->gap_count; gap++) {
        if (gap->end <= start || gap->start >= end)
            continue;
        uint64_t first_page = ((MAX(gap->start, 1) - 1) | (ISLAND_PAGE_SIZE - 1)) + 1;
        uint64_t address = next_vacancy(placement, MAX(start, first_page));
        if (address < end && address + ISLAND_SIZE <= gap->end - gap->end % ISLAND_PAGE_SIZE)
            return address;
    }
    return 0;
}

uint64_t island_add(struct placement *placement, const struct plan_site *where, int64_t lowest, uint64_t count,
                    uint64_t target)
{
    if (lowest + (int64_t)count <= 0)
        return 0;
    uint64_t start = (uint64_t)MAX(lowest, 0);
    uint64_t end = (uint64_t)lowest + count;
    size_t neighbour = first_after(placement, start);
    uint64_t address = 0;
    if (neighbour < placement->islands.count)
        address = find_room(placement, where, MAX(start, placement->islands.items[neighbour].address), end);
    if (!address)
        address = find_room(placement, where, start, end);
    if (!address)
        return 0;

    size_t position = first_after(placement, address);
    vec_push(&placement->islands, (struct island){0});
    struct island *island = &placement->islands.items[position];
    memmove(island + 1, island, (placement->islands.count - 1 - position) * sizeof *island);
    island->address = address;
    far_jump_write(island->code, target);
    return address;
}

void island_remove(struct placement *placement, uint64_t address)
{
    size_t position = first_after(placement, address);
    struct island *island = &placement->islands.items[position];
    memmove(island, island + 1, (--placement->islands.count - position) * sizeof *island);
}
