#include "util/id_map.h"

#include "util/memory.h"

static size_t home_of(const struct id_map *map, uint64_t key)
{
    key = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
    key = (key ^ key >> 29) * 0xbf58476d1ce4e5b9;
    return (key >> 32) & (map->capacity - 1);
}

/* The slot that holds the key, or the free one where it belongs. */
static struct id_map_slot *slot_for(const struct id_map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->slots[at].id_plus_one && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static void grow(struct id_map *map)
{
    struct id_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = xcalloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].id_plus_one)
            *slot_for(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

static struct id_map_slot *claim(struct id_map *map, uint64_t key, uint32_t id)
{
    if (map->count >= map->capacity / 4 * 3)
        grow(map);
    struct id_map_slot *slot = slot_for(map, key);
    if (!slot->id_plus_one) {
        *slot = (struct id_map_slot){key, id + 1};
        map->count++;
    }
    return slot;
}

void id_map_deinit(struct id_map *map)
{
    free(map->slots);
    *map = (struct id_map){0};
}

uint32_t id_map_get(const struct id_map *map, uint64_t key)
{
    return map->capacity ? slot_for(map, key)->id_plus_one - 1 : ID_NONE;
}

void id_map_set(struct id_map *map, uint64_t key, uint32_t id)
{
    claim(map, key, id)->id_plus_one = id + 1;
}

uint32_t id_map_intern(struct id_map *map, uint64_t key, uint32_t next_id)
{
    return claim(map, key, next_id)->id_plus_one - 1;
}

void id_map_remove(struct id_map *map, uint64_t key)
{
    if (id_map_get(map, key) == ID_NONE)
        return;
    /* Later entries of the run move back into the hole, unless that would put them before their home. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot_for(map, key) - map->slots);
    for (size_t at = (hole + 1) & mask; map->slots[at].id_plus_one; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].id_plus_one = 0;
    map->count--;
}
