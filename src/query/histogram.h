/* Counts numbers in buckets that grow with them, so that its memory follows their spread and not their count. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

/* Numbers below 2 << HISTOGRAM_BITS have a bucket each. Any other is within 0.8% of its bucket's middle. */
enum { HISTOGRAM_BITS = 6 };

/* A zeroed one is empty. */
struct histogram {
    uint64_t *counts;
    uint32_t first; /* the bucket of counts[0] */
    uint32_t size;
};

void histogram_deinit(struct histogram *histogram);
void histogram_widen(struct histogram *histogram, uint32_t bucket);
/* The smallest number that at least `percent` of all are no larger than; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);

static inline void histogram_add(struct histogram *histogram, uint64_t number)
{
    uint32_t shift = 63 - HISTOGRAM_BITS - (uint32_t)__builtin_clzll(number | 1 << HISTOGRAM_BITS);
    uint32_t bucket = (shift << HISTOGRAM_BITS) + (uint32_t)(number >> shift);
    if (unlikely(bucket - histogram->first >= histogram->size))
        histogram_widen(histogram, bucket);
    histogram->counts[bucket - histogram->first]++;
}
