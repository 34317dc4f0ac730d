/* A hash map from 64-bit keys to 32-bit IDs. A zeroed one is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ID_NONE UINT32_MAX

struct __attribute__((packed, aligned(4))) id_map_slot {
    uint64_t key;
    uint32_t id_plus_one; /* 0 in a free slot */
};

struct id_map {
    struct id_map_slot *slots;
    size_t count;
    size_t capacity; /* 0 or a power of two */
};

void id_map_deinit(struct id_map *map);
/* The key's ID, or ID_NONE. */
uint32_t id_map_get(const struct id_map *map, uint64_t key);
void id_map_set(struct id_map *map, uint64_t key, uint32_t id);
/* The key's ID; a new key is given `next_id`. */
uint32_t id_map_intern(struct id_map *map, uint64_t key, uint32_t next_id);
void id_map_remove(struct id_map *map, uint64_t key);

static inline uint64_t id_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}
