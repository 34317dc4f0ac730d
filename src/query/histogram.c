#include "query/histogram.h"

#include <string.h>

#include "util/memory.h"

enum { OCTAVE = 1 << HISTOGRAM_BITS };

void histogram_deinit(struct histogram *histogram)
{
    free(histogram->counts);
    *histogram = (struct histogram){0};
}

void histogram_widen(struct histogram *histogram, uint32_t bucket)
{
    struct histogram old = *histogram;
    uint32_t octave = bucket / OCTAVE * OCTAVE;
    histogram->first = old.size ? MIN(old.first, octave) : octave;
    histogram->size = MAX(old.first + old.size, octave + OCTAVE) - histogram->first;
    histogram->counts = xcalloc(histogram->size, sizeof *old.counts);
    if (old.size)
        memcpy(histogram->counts + (old.first - histogram->first), old.counts, old.size * sizeof *old.counts);
    free(old.counts);
}

static uint64_t middle_of(uint32_t bucket)
{
    if (bucket < 2 * OCTAVE)
        return bucket;
    uint32_t shift = bucket / OCTAVE - 1;
    return (uint64_t)(2 * (OCTAVE + bucket % OCTAVE) + 1) << (shift - 1);
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t all = 0;
    for (uint32_t i = 0; i < histogram->size; i++)
        all += histogram->counts[i];
    uint64_t so_far = 0;
    for (uint32_t i = 0; i < histogram->size; i++) {
        so_far += histogram->counts[i];
        if (so_far && so_far * 100 >= all * percent)
            return middle_of(histogram->first + i);
    }
    return 0;
}
