/* Waits in the way that its argument names, and prints "FUNCTION NANOSECONDS" for what each part really took. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

#define TIMED(function, ...)                              \
    do {                                                  \
        long long start = now_ns();                       \
        function(__VA_ARGS__);                            \
        printf("%s %lld\n", #function, now_ns() - start); \
    } while (0)

KEEP static void nap(unsigned ms)
{
    usleep(ms * 1000);
}

KEEP static void fetch(unsigned ms)
{
    int ends[2];
    char byte = 0;
    if (pipe(ends) != 0)
        abort();
    if (fork() == 0) {
        usleep(ms * 1000);
        _exit(write(ends[1], &byte, 1) != 1);
    }
    if (read(ends[0], &byte, 1) != 1)
        abort();
}

static void three_ways(void)
{
    TIMED(nap, 300);
    TIMED(fetch, 200);
    TIMED(spin, 100);
    wait(NULL);
}

KEEP static void doze_briefly(void)
{
    usleep(500);
}

KEEP static void doze_longer(void)
{
    usleep(1500);
}

static void dozes(void)
{
    long long briefly = 0;
    long long longer = 0;
    for (int i = 0; i < 500; i++) {
        long long start = now_ns();
        doze_briefly();
        long long middle = now_ns();
        doze_longer();
        briefly += middle - start;
        longer += now_ns() - middle;
    }
    printf("doze_briefly %lld\ndoze_longer %lld\n", briefly, longer);
}

static pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument) != 0)
        abort();
    return thread;
}

static void *compete(void *unused)
{
    spin(200);
    return unused;
}

static void one_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    pthread_t rival = start_thread(compete, NULL);
    compete(NULL);
    pthread_join(rival, NULL);
}

KEEP static void *idle(void *unused)
{
    sleep(1000);
    return unused;
}

KEEP static void *heartbeat(void *unused)
{
    while (usleep(20000) == 0)
        continue;
    return unused;
}

KEEP static void *work(void *unused)
{
    TIMED(nap, 300);
    TIMED(spin, 100);
    return unused;
}

static void crowd(void)
{
    for (int i = 0; i < 200; i++)
        start_thread(idle, NULL);
    start_thread(heartbeat, NULL);
    pthread_join(start_thread(work, NULL), NULL);
}

static void *bounce(void *argument)
{
    const int *ends = argument;
    char byte = 0;
    for (int i = 0; i < 30000; i++)
        if (write(ends[1], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1)
            abort();
    return NULL;
}

static void ping_pong(void)
{
    int there[2];
    int back[2];
    if (pipe(there) != 0 || pipe(back) != 0)
        abort();
    int partners[2] = {there[0], back[1]};
    pthread_t partner = start_thread(bounce, partners);
    bounce((int[2]){back[0], there[1]});
    pthread_join(partner, NULL);
}

KEEP static int descend(int depth) /* NOLINT(misc-no-recursion) */
{
    volatile char room[200] = {0};
    if (depth)
        return descend(depth - 1) + room[0];
    TIMED(nap, 200);
    return room[1];
}

static void deep(void)
{
    descend(2000);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } WAYS[] = {{"three", three_ways}, {"dozes", dozes},         {"one-cpu", one_cpu},
                {"crowd", crowd},      {"ping-pong", ping_pong}, {"deep", deep}};
    for (size_t i = 0; argc > 1 && i < sizeof WAYS / sizeof WAYS[0]; i++)
        if (strcmp(argv[1], WAYS[i].name) == 0)
            WAYS[i].run();
    return 0;
}
