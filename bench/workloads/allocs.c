/* `allocs N [THREADS]` makes N malloc calls in make_node(), under stacks 8 to 23 frames deep, and frees them all. With
 * THREADS, that many threads share the calls. lose_blocks() then leaks exactly 100 blocks of 1000 bytes. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noipa))
enum { SLOTS = 4096, MAX_THREADS = 64 };

static _Thread_local void *live[SLOTS];

KEEP static void make_node(unsigned long i)
{
    free(live[i % SLOTS]);
    live[i % SLOTS] = malloc(16 + i * 2654435761UL % 240);
}

KEEP static void descend(unsigned long depth, unsigned long i) /* NOLINT(misc-no-recursion) */
{
    if (depth)
        descend(depth - 1, i);
    else
        make_node(i);
    __asm__ volatile("");
}

KEEP static void *churn(void *count)
{
    for (unsigned long i = 0; i < *(unsigned long *)count; i++)
        descend(6 + i % 16, i);
    for (int i = 0; i < SLOTS; i++)
        free(live[i]);
    return NULL;
}

KEEP static void lose_blocks(void)
{
    for (int i = 0; i < 100; i++) {
        void *block = malloc(1000);
        __asm__ volatile("" : : "r"(block) : "memory");
    } /* NOLINT(clang-analyzer-unix.Malloc) */
}

int main(int argc, char **argv)
{
    unsigned long count = argc > 1 ? strtoul(argv[1], NULL, 10) : 5000000;
    unsigned long thread_count = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    if (thread_count > MAX_THREADS)
        return 2;
    if (thread_count)
        count /= thread_count;
    else
        churn(&count);
    pthread_t threads[MAX_THREADS];
    for (unsigned long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, churn, &count);
    for (unsigned long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    lose_blocks();
    puts("done");
    return 0;
}
