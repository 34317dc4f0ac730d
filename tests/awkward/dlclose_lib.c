/* Library for dlclose.c, built twice with different NAME and BYTES.
   Each call of NAME does a fixed amount of work and leaks BYTES bytes. */
#include <stdlib.h>

#ifndef NAME
#define NAME work
#define BYTES 1
#endif

static void *volatile kept;

unsigned long NAME(unsigned long x)
{
    kept = malloc(BYTES);
    for (int i = 0; i < 200000; i++)
        x = (x ^ x >> 29) * 0x9e3779b97f4a7c15UL + BYTES;
    return x;
}
