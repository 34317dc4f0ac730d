/* Turns the stamps of one thread's call records into times.
 *
 * A reading of the clocks is off by more than a short call takes. So a new one is followed only as far as the gap
 * between two records can hide, unless it is far off. */
#pragma once

#include "ingest/call_trace.h"

enum { CALL_CLOCK_SCALE_BITS = 56 };

/* A zeroed one is ready to be set. */
struct call_clock {
    uint64_t stamp;
    uint64_t time;
    int64_t scale; /* the time for each stamp, in fixed point */
    struct call_record last;
};

/* Prepares for the next records, of which there is at least one. */
void call_clock_set(struct call_clock *clock, struct stamp_clock reading, const struct call_record *records,
                    size_t count);

/* It may be before the recording's start, or garbage. */
static inline int64_t call_clock_time(const struct call_clock *clock, const struct call_record *record)
{
    /* Scaled so that the answer is the upper half of the product. */
    int64_t stamps = call_record_age(record, clock->stamp) * (1 << (64 - CALL_CLOCK_SCALE_BITS));
    int64_t age = (int64_t)((__int128)stamps * clock->scale >> 64);
    return (int64_t)(clock->time - (uint64_t)age);
}
