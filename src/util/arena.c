#include "util/arena.h"

#define BLOCK_SIZE (32 * KIB)

void arena_deinit(struct arena *arena)
{
    vec_for(block, &arena->blocks)
        free(*block);
    vec_deinit(&arena->blocks);
    *arena = (struct arena){0};
}

const char *arena_copy(struct arena *arena, struct bytes bytes)
{
    if (bytes.size >= arena->left) {
        arena->left = MAX(BLOCK_SIZE, bytes.size + 1);
        arena->next = xmalloc(arena->left);
        vec_push(&arena->blocks, arena->next);
    }
    char *copy = arena->next;
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    arena->next += bytes.size + 1;
    arena->left -= bytes.size + 1;
    return copy;
}
