/* Storage for many small strings that are freed together and never move. A zeroed one is empty. */
#pragma once

#include "base/cursor.h"
#include "util/vec.h"

struct arena {
    VEC(char *) blocks;
    char *next;
    size_t left;
};

void arena_deinit(struct arena *arena);
/* A copy of the bytes, followed by a NUL. */
const char *arena_copy(struct arena *arena, struct bytes bytes);
