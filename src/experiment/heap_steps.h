/* The contents of a heap_row. docs/format.md specifies them. The numbers are stored in files: never change one.
 *
 * Addresses are not stored. A live block has a slot instead: the one that was vacated last, or else a new one. So a
 * reader needs no more than an array to pair a free with its allocation. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "base/varint.h"

/* What delays are counted in. */
#define HEAP_TICK MICROSECOND

enum heap_end {
    HEAP_GOES_ON = 0,  /* in a later row */
    HEAP_EXITED = 1,   /* its process ended, in whatever way */
    HEAP_REPLACED = 2, /* by exec */
    HEAP_LEFT = 3,     /* the recording ended first */
};

static inline uint64_t heap_step_of_allocation(uint32_t site)
{
    return (uint64_t)site << 1;
}

/* `previous` is the slot of the row's previous free, or 0. */
static inline uint64_t heap_step_of_free(uint32_t slot, uint32_t previous)
{
    return zigzag_encode((uint64_t)slot - previous) << 1 | 1;
}

static inline bool heap_step_is_free(uint64_t step)
{
    return step & 1;
}

static inline uint64_t heap_step_site(uint64_t step)
{
    return step >> 1;
}

static inline uint64_t heap_step_slot(uint64_t step, uint64_t previous)
{
    return previous + zigzag_decode(step >> 1);
}
