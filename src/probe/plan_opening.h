/* Studies a function's first instructions: which may be displaced, which bytes may be overwritten, and which of its own
 * branches lead there. */
#pragma once

#include "probe/plan_private.h"

/* A loop at the very start of a function is displaced whole if it ends within this many bytes. */
enum { LONGEST_OPENING = 48 };

/* What is needed while a plan is made. */
struct planner {
    struct plan *plan;
    const struct code_map *map;
    struct decoder *decoder;
    struct code_bits kept;
    struct code_bits claimed; /* padding that a site has taken */
};

struct opening {
    uint64_t address;     /* of the function */
    uint64_t start;       /* of the first instruction here */
    uint64_t limit;       /* nothing from here on may be overwritten */
    const char *obstacle; /* what is at the limit, as a refusal */
    struct movable instructions[LONGEST_OPENING];
    size_t count;
    VEC(struct retarget) branches; /* the function's own that lead into the opening */
};

/* Reuses the opening's memory. With `keeps_mark` it starts after the function's entry mark, and is false if there is
 * none. */
bool opening_study(struct opening *opening, const struct planner *planner, const struct function *function,
                   bool keeps_mark);
/* Whether these bytes are padding that nothing leads into and no site has taken. */
bool planner_padding_is_free(const struct planner *planner, uint64_t start, uint64_t end);
