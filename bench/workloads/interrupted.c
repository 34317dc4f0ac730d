/* `interrupted MILLISECONDS KIB` watches the clock with that much of its stack in use, and prints the part of the time
 * that interruptions took from it. Unlike a run's length, this hardly depends on how fast a shared host runs it. */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* In nanoseconds. A longer gap is no interrupt, but the host or another task. */
enum { SHORTEST_GAP = 1000, LONGEST_GAP = 200000 };

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long duration = strtol(argv[1], NULL, 10) * 1000000;
    size_t depth = strtoul(argv[2], NULL, 10) * 1024;
    char *ballast = memset(alloca(depth), 1, depth);
    __asm__ volatile("" : : "r"(ballast) : "memory");

    long taken = 0;
    for (long last = now(), end = last + duration; last < end;) {
        long gap = now() - last;
        taken += gap > SHORTEST_GAP && gap < LONGEST_GAP ? gap : 0;
        last += gap;
    }
    printf("%f\n", (double)taken / (double)duration);
    return 0;
}
