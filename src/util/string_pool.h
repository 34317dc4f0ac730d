/* Gives each distinct run of bytes an ID, counting from 0, and keeps one copy of it. A zeroed pool is empty. */
#pragma once

#include "util/arena.h"
#include "util/id_map.h"

struct string_pool {
    VEC(struct bytes) strings;
    struct id_map by_hash;
    struct arena arena;
};

void string_pool_deinit(struct string_pool *pool);
/* A new string gets the ID that string_pool_count gave before the call. */
uint32_t string_pool_intern(struct string_pool *pool, struct bytes string);
/* The string's ID, or ID_NONE. */
uint32_t string_pool_find(const struct string_pool *pool, struct bytes string);

static inline uint32_t string_pool_count(const struct string_pool *pool)
{
    return (uint32_t)pool->strings.count;
}

/* Ends in a NUL, and lives as long as the pool. */
static inline const char *string_pool_text(const struct string_pool *pool, uint32_t id)
{
    return (const char *)pool->strings.items[id].data;
}
