/* A known amount of CPU time, whatever the speed and the load of the machine. */
#pragma once

#include <time.h>

/* The function keeps its name and its frame, and its calls stay calls. */
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static inline long long thread_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Computes in user space until this thread has used that many more milliseconds. */
KEEP __attribute__((unused)) static void spin(double ms)
{
    long long end = thread_cpu_ns() + (long long)(ms * 1e6);
    while (thread_cpu_ns() < end)
        for (int i = 0; i < 100000; i++)
            __asm__ volatile("");
}
