/* Starts 500 threads, two at a time, each living for under a millisecond.
   Answer: the time is in task > burn; task is entered 500 times; make_note leaks 500 * 24 bytes. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

__attribute__((noipa)) unsigned long *make_note(unsigned long value)
{
    unsigned long *note = malloc(24);
    *note = value;
    return note;
}

__attribute__((noipa)) void *task(void *seed)
{
    return make_note(burn((unsigned long)seed, 450000));
}

int main(void)
{
    unsigned long sum = 0;
    for (long i = 0; i < 500; i += 2) {
        pthread_t threads[2];
        for (long j = 0; j < 2; j++)
            if (pthread_create(&threads[j], NULL, task, (void *)(i + j)))
                return 1;
        for (int j = 0; j < 2; j++) {
            void *note;
            pthread_join(threads[j], &note);
            sum += *(unsigned long *)note;
        }
    }
    printf("%016lx\n", sum);
    return 0;
}
