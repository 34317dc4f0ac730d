/* A program to inject into again and again. Until its input ends, threads compute with every kind of register and check
 * their results, while others wait and count what wakes them. Then it prints the number of faults. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "spin.h"

static _Atomic int faults;

KEEP static double mix(unsigned long x)
{
    double sum = 0;
    long double wide = 1;
    for (int i = 0; i < 100000; i++) {
        x = (x ^ x >> 29) * 0x9e3779b97f4a7c15UL + (x & 8 ? 1 : 3);
        sum += (double)(x >> 40);
        wide += sum / 7;
    }
    return sum + (double)wide;
}

KEEP static void *compute(void *unused)
{
    for (double expected = mix(1);;)
        faults += mix(1) != expected;
    return unused;
}

static void *wait_for_nothing(void *unused)
{
    struct epoll_event event;
    for (int set = epoll_create1(0);;)
        faults += epoll_wait(set, &event, 1, -1) != 0;
    return unused;
}

static void *doze(void *unused)
{
    for (;;)
        faults += usleep(20000) != 0;
    return unused;
}

static void *work_briefly(void *unused)
{
    spin(6);
    return unused;
}

/* It is mostly asleep, but has a timer, and each of its threads needs one too. */
static void *start_threads(void *unused)
{
    for (pthread_t thread; pthread_create(&thread, NULL, work_briefly, NULL) == 0; pthread_join(thread, NULL)) {
        spin(0.5);
        faults += usleep(7000) != 0;
    }
    return unused;
}

/* Each letter of the argument starts a thread: Computing, in Epoll, Dozing, or Starting others. */
int main(int argc, char **argv)
{
    pthread_t thread;
    void *(*const routines[128])(void *) = {
        ['c'] = compute, ['e'] = wait_for_nothing, ['d'] = doze, ['s'] = start_threads};
    for (const char *kind = argc > 1 ? argv[1] : ""; *kind; kind++)
        if (pthread_create(&thread, NULL, routines[*kind & 127], NULL) != 0)
            return 1;
    puts("ready");
    fflush(stdout);
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    while (epoll_wait(set, &event, 1, -1) != 1)
        faults++;
    printf("%d faults\n", faults);
    return 0;
}
