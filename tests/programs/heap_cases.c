/* `heap_cases CASE...` runs the cases in turn. What each does to the heap is told beside it. Build with -fno-builtin.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc, bugprone-suspicious-realloc-usage, clang-analyzer-optin.portability.*) */
#define CASE __attribute__((noinline, noclone)) static void
#define SINK __attribute__((noinline, noclone)) static void *

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 4;

static void expect(int holds)
{
    if (!holds)
        abort();
}

/* 2 allocations, of 700 and 50 bytes. The first is leaked. */
CASE failures(void)
{
    void *block = malloc(700);
    errno = 0;
    expect(!realloc(block, too_much) && errno == ENOMEM);
    expect(!malloc(too_much) && !calloc(too_much, 16));
    void *aligned = &block;
    expect(posix_memalign(&aligned, 3, 10) == EINVAL);
    kept = realloc(realloc(NULL, 50), 0);
    free(NULL);
}

SINK hold_most(void)
{
    return kept = malloc(3000000);
}

SINK hold_some(void)
{
    return kept = malloc(1000);
}

SINK hold_later(void)
{
    return kept = malloc(2000000);
}

/* At the peak, hold_most has 3,000,000 bytes and hold_some 5,000. */
CASE peak(void)
{
    void *some[5];
    for (int i = 0; i < 5; i++)
        some[i] = hold_some();
    void *most = hold_most();
    usleep(30000);
    free(most);
    for (int i = 0; i < 5; i++)
        free(some[i]);
    free(hold_later());
}

/* 300 allocations of 24 bytes, of which 200 are temporary. */
CASE temporaries(void)
{
    for (int i = 0; i < 100; i++) {
        free(malloc(24));
        void *outer = malloc(24);
        free(malloc(24));
        free(outer);
    }
}

/* 5 MiB are mapped, beside a file and a block that the allocator maps. */
CASE mappings(void)
{
    expect(mmap(NULL, 5 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    expect(mmap(NULL, too_much, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    kept = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, memfd_create("file", 0), 0);
    free(malloc(64 << 20));
}

CASE lose(void)
{
    kept = malloc(111);
}

CASE lose_in_child(void)
{
    kept = malloc(222);
}

/* The child loses 222 bytes, frees one block of its parent's, and leaves the other, which the parent frees. */
CASE forks(void)
{
    void *blocks[] = {malloc(1000), malloc(2000)};
    if (fork() == 0) {
        free(blocks[0]);
        lose_in_child();
        _exit(0);
    }
    wait(NULL);
    free(blocks[0]);
    free(blocks[1]);
}

CASE execs(void)
{
    kept = malloc(4444);
    execl("/proc/self/exe", "heap_cases", "lose", NULL);
}

static void *do_nothing(void *argument)
{
    return argument;
}

/* Has the C library set up much of its own. Only a string of 6 bytes is the program's. */
CASE runtime(void)
{
    setlocale(LC_ALL, "C.UTF-8");
    time_t now = time(NULL);
    printf("%d\n", localtime(&now) != NULL);
    setenv("NAME", "value", 1);
    pthread_t thread;
    pthread_create(&thread, NULL, do_nothing, NULL);
    pthread_join(thread, NULL);
#ifndef STATIC
    kept = getpwuid(0);
    kept = dlopen("libstdc++.so.6", RTLD_NOW);
    kept = dlopen("libnowhere.so", RTLD_NOW);
#endif
    kept = strdup("hello");
}

static void *swap_blocks(void *shelf)
{
    for (size_t i = 0; i < 50000; i++)
        free(atomic_exchange((void *_Atomic *)shelf + i % 8, realloc(malloc(16), 100)));
    return NULL;
}

/* Threads free one another's blocks: 400,000 allocations of 23,200,000 bytes, of which 800 bytes are leaked. */
CASE threads(void)
{
    static void *_Atomic shelf[8];
    pthread_t ids[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&ids[i], NULL, swap_blocks, (void *)shelf);
    for (int i = 0; i < 4; i++)
        pthread_join(ids[i], NULL);
}

/* 2,000,000 allocations of 40 bytes, all temporary. */
CASE tiny(void)
{
    for (int i = 0; i < 2000000; i++)
        free(realloc(NULL, 40));
}

/* 40,000 allocations each of 1,000 and of 3,000 bytes. Half of the latter are leaked. */
CASE growing(void)
{
    for (int i = 0; i < 40000; i++) {
        kept = realloc(calloc(10, 100), 3000);
        if (i % 2)
            free(kept);
    }
}

CASE dies(void)
{
    raise(SIGKILL);
}

/* Says so, and waits for a line. */
CASE waits(void)
{
    char letter;
    expect(write(STDOUT_FILENO, "waiting\n", 8) == 8);
    while (read(STDIN_FILENO, &letter, 1) == 1 && letter != '\n')
        continue;
}

CASE frees(void)
{
    free(kept);
}

int main(int argc, char **argv)
{
#define ENTRY(name) \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } CASES[] = {ENTRY(failures), ENTRY(peak),  ENTRY(temporaries), ENTRY(mappings), ENTRY(lose),
                 ENTRY(forks),    ENTRY(execs), ENTRY(runtime),     ENTRY(threads),  ENTRY(tiny),
                 ENTRY(growing),  ENTRY(dies),  ENTRY(waits),       ENTRY(frees)};
    for (int i = 1; i < argc; i++)
        for (size_t at = 0; at < sizeof CASES / sizeof *CASES; at++)
            if (strcmp(argv[i], CASES[at].name) == 0)
                CASES[at].run();
    return 0;
}
/* NOLINTEND(clang-analyzer-unix.Malloc, bugprone-suspicious-realloc-usage, clang-analyzer-optin.portability.*) */
