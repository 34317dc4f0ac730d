/* Time is a count of nanoseconds in a uint64_t, everywhere. */
#pragma once

#include <stdint.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define TIME_NEVER UINT64_MAX

/* The time from `start` to `end`, or 0 if `end` comes first. */
static inline uint64_t time_between(uint64_t start, uint64_t end)
{
    return end > start ? end - start : 0;
}

/* `amount` times `part` over `whole`, with no overflow on the way; 0 if `whole` is. */
static inline uint64_t share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    uint64_t product;
    if (!whole)
        return 0;
    return __builtin_mul_overflow(amount, part, &product) ? (uint64_t)((unsigned __int128)amount * part / whole)
                                                          : product / whole;
}
