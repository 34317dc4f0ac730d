#pragma once

#include <time.h>

#define INLINED static inline __attribute__((always_inline))

/* Computes for that much CPU time. */
unsigned long work(unsigned long value, unsigned long milliseconds);

INLINED unsigned long mix(unsigned long value)
{
    for (int i = 0; i < 100000; i++)
        value = (value ^ value >> 7) * 2654435761U + 1;
    return value;
}
