/* Picks the rows that tell the most about a call tree that is too large for a screen.
 *
 * Direct recursion is folded, and the heaviest nodes are taken. Of those, a node that only passes its cost on to one
 * callee gets no row unless there is room to spare. */
#pragma once

#include "query/profile.h"

struct outline_row {
    uint32_t function;
    uint64_t self;
    uint64_t total;
    uint32_t skipped; /* the frames between it and the row that it is called from */
    uint32_t level;   /* the forks above it; an only child stays at its parent's level */
    bool starts_branch;
    bool is_last_branch; /* of those that start at the same fork */
};

struct outline {
    VEC(struct outline_row) rows; /* in depth-first order */
    size_t left_out;              /* nodes */
};

/* It has at most `limit` rows, which is 1 or more. */
struct outline outline_make(const struct profile *profile, size_t limit);
void outline_deinit(struct outline *outline);
