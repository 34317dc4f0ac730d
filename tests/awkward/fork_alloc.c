/* Forks 40 children that allocate, while two other threads are busy allocating.
   Answer: all 40 succeed; only lose, called after the last fork, leaks (12345 bytes). */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

void *volatile kept;

__attribute__((noipa)) void *allocate_often(void *seed)
{
    unsigned long x = (unsigned long)seed;
    for (int i = 0; i < 60000; i++) {
        void *volatile p = malloc(1 + x % 4000);
        free(p);
        x = burn(x, 2000);
    }
    return (void *)x;
}

__attribute__((noipa)) void lose(void)
{
    kept = malloc(12345);
}

int main(void)
{
    pthread_t threads[2];
    void *results[2];
    int succeeded = 0;
    int status;
    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, allocate_often, (void *)i);
    for (int i = 0; i < 40; i++) {
        pid_t pid = fork();
        if (pid == 0) {
            void *volatile p = malloc(5000);
            free(p);
            _exit(0);
        }
        succeeded += pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
    }
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], &results[i]);
    lose();
    printf("%p %p, children succeeded: %d\n", results[0], results[1], succeeded);
    return 0;
}
