/* Has 100 functions called work_*, which its threads call in turn: `stalled THREADS`. For each line of stdin, it prints
 * the longest time in seconds that a thread has been held up since the line before. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define TEN(each, n) \
    each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define FIFTY(each, a, b, c, d, e) TEN(each, a) TEN(each, b) TEN(each, c) TEN(each, d) TEN(each, e)
#define HUNDRED(each) FIFTY(each, 10, 11, 12, 13, 14) FIFTY(each, 15, 16, 17, 18, 19)
#define DEFINE(n)                                                         \
    __attribute__((noipa)) static unsigned long work_##n(unsigned long x) \
    {                                                                     \
        return x * (n) + 1;                                               \
    }
#define CALL(n) x = work_##n(x);

HUNDRED(DEFINE)

static _Atomic long longest;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* It naps, so that waiting for a CPU is not taken for a pause. */
static void *run(void *unused)
{
    unsigned long x = 0;
    for (long before = now(); nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL) == 0;) {
        HUNDRED(CALL)
        long after = now();
        for (long known = longest; after - before > known;)
            atomic_compare_exchange_weak(&longest, &known, after - before);
        before = after;
    }
    return unused;
}

static void *answer(void *unused)
{
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout))
        printf("%.9f\n", (double)atomic_exchange(&longest, 0) / 1e9);
    exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 1; i > 1; i--)
        pthread_create(&thread, NULL, run, NULL);
    pthread_create(&thread, NULL, answer, NULL);
    run(NULL);
    return 1;
}
