#include "util/string_pool.h"

#include <xxhash.h>

#include "util/buffer.h"

/* Looks the string up, leaving in `key` the place where it is or would go. Strings whose hashes collide take
 * consecutive keys. */
static uint32_t locate(const struct string_pool *pool, struct bytes string, uint64_t *key)
{
    for (*key = XXH3_64bits(string.data, string.size);; ++*key) {
        uint32_t id = id_map_get(&pool->by_hash, *key);
        if (id == ID_NONE || bytes_equal(pool->strings.items[id], string))
            return id;
    }
}

void string_pool_deinit(struct string_pool *pool)
{
    vec_deinit(&pool->strings);
    id_map_deinit(&pool->by_hash);
    arena_deinit(&pool->arena);
}

uint32_t string_pool_intern(struct string_pool *pool, struct bytes string)
{
    uint64_t key;
    uint32_t id = locate(pool, string, &key);
    if (id != ID_NONE)
        return id;
    id = string_pool_count(pool);
    vec_push(&pool->strings, (struct bytes){(const uint8_t *)arena_copy(&pool->arena, string), string.size});
    id_map_set(&pool->by_hash, key, id);
    return id;
}

uint32_t string_pool_find(const struct string_pool *pool, struct bytes string)
{
    uint64_t key;
    return locate(pool, string, &key);
}
