/* `cpu_usage KIND` uses up to 600 ms of CPU time in one of several ways, then prints what getrusage says of it and its
 * children: the user and the system time, in nanoseconds. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

KEEP static void read_zeros(void)
{
    static char block[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    while (thread_cpu_ns() < 600000000)
        if (read(zeros, block, sizeof block) < 0)
            abort();
}

/* Most of what this costs comes after the kernel has reported the exit. */
static void leave_memory(void)
{
    size_t size = (size_t)16 << 30;
    char *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 1 << 20)
        (void)*(volatile char *)(memory + at);
}

KEEP static void short_processes(void)
{
    for (int i = 0; i < 800; i++) {
        if (fork() == 0) {
            spin(0.6);
            _exit(0);
        }
        wait(NULL);
    }
}

KEEP static void *work(void *ms)
{
    spin(*(double *)ms);
    return NULL;
}

KEEP static void run_threads(int rounds, int at_once, double ms)
{
    pthread_t threads[64];
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < at_once; i++)
            if (pthread_create(&threads[i], NULL, work, &ms) != 0)
                abort();
        for (int i = 0; i < at_once; i++)
            pthread_join(threads[i], NULL);
    }
}

/* Fills the recorder's rings, and goes on to wait. */
static void work_and_sleep(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    spin(300);
    for (int i = 0; i < 3000; i++)
        usleep(1);
    usleep(300000);
}

static long long ns(struct timeval time)
{
    return time.tv_sec * 1000000000LL + time.tv_usec * 1000LL;
}

int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "";
    if (strcmp(kind, "user") == 0)
        spin(600);
    else if (strcmp(kind, "system") == 0)
        read_zeros();
    else if (strcmp(kind, "short-processes") == 0)
        short_processes();
    else if (strcmp(kind, "short-threads") == 0)
        run_threads(400, 2, 0.6);
    else if (strcmp(kind, "many-threads") == 0)
        run_threads(1, 60, 10);
    else if (strcmp(kind, "teardown") == 0)
        leave_memory();
    else if (strcmp(kind, "work-and-sleep") == 0)
        work_and_sleep();
    else
        return 2;

    struct rusage self;
    struct rusage children;
    getrusage(RUSAGE_SELF, &self);
    getrusage(RUSAGE_CHILDREN, &children);
    printf("%lld %lld\n", ns(self.ru_utime) + ns(children.ru_utime), ns(self.ru_stime) + ns(children.ru_stime));
    return 0;
}
