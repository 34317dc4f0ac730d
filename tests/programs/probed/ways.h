/* What the programs for probes share. Each has several ways to run, and its first argument names one. */
#pragma once

#include <stdio.h>
#include <string.h>

/* The function keeps its name and its frame, and its calls stay calls. */
#ifdef __clang__
#define KEEP __attribute__((noinline, disable_tail_calls))
#else
#include "../spin.h"
#endif

struct way {
    const char *name;
    void (*run)(void);
};

/* clang-format off */
#define WAY(name) {#name, name}
/* clang-format on */

static char **program_arguments;
static volatile long effect;

KEEP static void step(void)
{
    effect = effect + 1;
}

static inline __attribute__((always_inline)) void steps(long count)
{
    while (count-- > 0)
        step();
}

/* The table ends with an empty row. */
static inline __attribute__((always_inline)) int run_way(char **arguments, const struct way *ways)
{
    program_arguments = arguments;
    setlinebuf(stdout);
    for (; arguments[1] && ways->name; ways++) {
        if (strcmp(arguments[1], ways->name) == 0) {
            ways->run();
            puts("done");
            return 0;
        }
    }
    return 2;
}
