#include <stdio.h>
#include <stdlib.h>

#include "mix.h"

INLINED unsigned long stir(unsigned long value)
{
    return mix(value) + mix(value + 1);
}

#define TEN(code) code code code code code code code code code code

/* --gc-sections leaves its description at address 0, from where it is long enough to reach over real code. */
void discarded(void);
void discarded(void)
{
    TEN(TEN(__asm__ volatile(".skip 160");))
}

static __attribute__((noinline, noreturn, cold)) void give_up(unsigned long value)
{
    fprintf(stderr, "%lu\n", mix(value));
    exit(1);
}

__attribute__((noinline, used)) unsigned long work(unsigned long value, unsigned long milliseconds)
{
    while ((unsigned long)clock() < milliseconds * 1000)
        value = stir(value);
    if (milliseconds > 100000)
        give_up(value); /* the last instruction */
    return value;
}
