/* Runs from a path, and under thread names, containing spaces, semicolons, quotes and non-ASCII text.
   Answer: the time is in named_worker > step > burn; 1000 calls of step leak 8 bytes each. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

void *volatile kept;

__attribute__((noipa)) unsigned long step(unsigned long x)
{
    kept = malloc(8);
    return burn(x, 200000) ^ x;
}

__attribute__((noipa)) void *named_worker(void *name)
{
    char seen[16];
    unsigned long x = *(unsigned char *)name;
    pthread_setname_np(pthread_self(), name);
    for (int i = 0; i < 250; i++)
        x = step(x);
    pthread_getname_np(pthread_self(), seen, sizeof seen);
    printf("%s: %016lx\n", seen, x);
    return NULL;
}

int main(int argc, char **argv)
{
    char *names[] = {"io; pool 1", "\"it's\" a\\b", "größe 作業", ") S 1 (<&>"};
    printf("argument: %s\n", argc > 1 ? argv[1] : "none");
    for (int i = 0; i < 4; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, named_worker, names[i]);
        pthread_join(thread, NULL);
    }
    return 0;
}
