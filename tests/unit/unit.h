/* What every unit test needs: cmocka, a seeded generator, and assertions on errors. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "util/error.h"

/* SplitMix64: the same seed gives the same numbers on every machine. */
static inline uint64_t next_random(uint64_t *seed)
{
    uint64_t x = *seed += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* A number whose width in bits is evenly spread, so that small and huge values both turn up. */
static inline uint64_t next_random_of_any_width(uint64_t *seed)
{
    uint64_t bits = next_random(seed);
    return bits >> next_random(seed) % 64;
}

static inline void assert_ok(struct error *err)
{
    if (!err)
        return;
    fail_msg("unexpected error: %s", error_message(err));
    abort(); /* cmocka does not declare that a failure never returns */
}

static inline void assert_error_mentions(struct error *err, const char *words)
{
    if (!err)
        fail_msg("no error, though one that mentions '%s' was due", words);
    else if (!strstr(error_message(err), words))
        fail_msg("'%s' does not mention '%s'", error_message(err), words);
    error_destroy(err);
}
