/* Makes a known number of very short calls: in `calls N [THREADS]`, each thread enters leaf() N times and pair() N/2
 * times. It prints a result, and the seconds that the slowest thread took. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noipa))

enum { MAX_THREADS = 64 };

static long count;

KEEP static unsigned long leaf(unsigned long x)
{
    return (x ^ (x >> 7)) * 0x9e3779b97f4a7c15UL + 1;
}

KEEP static unsigned long pair(unsigned long x)
{
    return leaf(leaf(x)) + 3;
}

static void *run(void *unused)
{
    (void)unused;
    unsigned long x = 1;
    for (long i = 0; i < count / 2; i++)
        x = pair(x);
    return (void *)x;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    count = argc > 1 ? strtol(argv[1], NULL, 10) : 4000000;
    long threads = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    pthread_t others[MAX_THREADS];
    double start = now();
    for (long i = 1; i < threads; i++)
        if (i == MAX_THREADS || pthread_create(&others[i], NULL, run, NULL) != 0)
            return 1;
    void *result = run(NULL);
    for (long i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    printf("%p %.9f\n", result, now() - start);
    return 0;
}
