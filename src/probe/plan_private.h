/* What a plan is made of. Its addresses are link addresses. */
#pragma once

#include "decode/jumps.h"
#include "decode/movable.h"
#include "probe/code_map.h"

/* How control leaves a function for its trampoline. */
enum entry_form {
    ENTRY_NONE,
    ENTRY_JUMP,
    ENTRY_SHORT_JUMP, /* to a hop */
    ENTRY_PUN,        /* or a trap, if it finds no island and traps are allowed */
    ENTRY_TRAP,
    ENTRY_SPARE, /* a jump that is made only if the pun before it needs other bytes to follow it */
};

/* A displaced instruction. */
struct move {
    struct movable instruction;
    uint32_t offset; /* of its copy in the trampoline */
};

/* A jump to the trampoline, for a short jump or branch that cannot reach that far. */
struct hop {
    uint64_t address;
    uint64_t target; /* the displaced instruction that it stands for; 0 for the prelude */
};

/* One of a function's own branches that stays in place, but leads to a displaced instruction. */
struct retarget {
    uint64_t address;
    uint64_t target;
    uint64_t hop; /* its address, or 0 if the branch reaches the trampoline */
    uint8_t size;
    uint8_t field_size;
};

/* A run of items in one of the plan's lists. */
struct slice {
    uint32_t first;
    uint32_t count;
};

struct site {
    struct site_request request;
    size_t number;       /* of the request; for a spare, of the one that it serves */
    const char *refusal; /* with ENTRY_NONE */
    enum entry_form form;
    uint64_t start;  /* of the entry jump, which an entry mark may precede */
    uint64_t end;    /* of the entry jump and the hops that follow it */
    uint64_t resume; /* the end of the displaced instructions */
    struct slice moves;
    struct slice hops; /* the entry's comes first */
    struct slice retargets;
    uint32_t offset; /* of the trampoline */
    uint32_t size;
};

struct plan {
    struct function_index *index;
    bool allows_traps;
    size_t request_count;
    VEC(struct site) sites; /* by address */
    VEC(struct move) moves;
    VEC(struct hop) hops;
    VEC(struct retarget) retargets;
    size_t code_size;
};

/* Declares `item` as a pointer to each of a site's moves, hops or retargets in turn. */
#define site_for(item, plan, site, list)                                                                              \
    for (__typeof__(*(plan)->list.items) *item = (site)->list.count ? &(plan)->list.items[(site)->list.first] : NULL; \
         item && item < &(plan)->list.items[(site)->list.first + (site)->list.count]; item++)

/* The offset of the copy that stands for a displaced instruction, or for the entry mark before them. False if `address`
 * is neither. */
static inline bool site_copy_of(const struct plan *plan, const struct site *site, uint64_t address, uint32_t *offset)
{
    if (address == site->request.function.address)
        address = site->start;
    site_for(move, plan, site, moves)
    {
        if (move->instruction.address == address) {
            *offset = move->offset;
            return true;
        }
    }
    return false;
}

/* Whether the trampoline ends with a jump back to `resume`. */
static inline bool site_jumps_back(const struct plan *plan, const struct site *site)
{
    return !plan->moves.items[site->moves.first + site->moves.count - 1].instruction.ends_flow;
}
