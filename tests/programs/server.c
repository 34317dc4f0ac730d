/* A program to attach to. It prints its ID, and obeys the lines of stdin, answering each with "done":
 *   first, second  compute 100 ms in the function of that name     thread, child  do so in a new one
 *   pool           do so in a thread that has run from the start   sleepers       start 100 idle threads
 *   retire         end the first thread, and go on in another      swarm          run 800 children of 0.6 ms
 * At the end it prints how often a wait was interrupted. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static sem_t has_work;
static sem_t has_finished;
static _Atomic int interruptions;

#define WORK(name)                       \
    KEEP static void *name(void *unused) \
    {                                    \
        spin(100);                       \
        return unused;                   \
    }
WORK(first)
WORK(second)
WORK(in_new_thread)
WORK(in_child)
WORK(in_pool)

KEEP static void *pool(void *unused)
{
    while (sem_wait(&has_work) == 0) {
        in_pool(NULL);
        sem_post(&has_finished);
    }
    interruptions++;
    return unused;
}

KEEP static void *sleeper(void *unused)
{
    struct epoll_event event;
    int set = epoll_create1(0);
    while (epoll_wait(set, &event, 1, -1) < 0 && errno == EINTR)
        interruptions++;
    return unused;
}

KEEP static void swarm(void)
{
    for (int i = 0; i < 800; i++) {
        if (fork() == 0) {
            spin(0.6);
            _exit(0);
        }
        wait(NULL);
    }
}

static pthread_t start_thread(void *(*run)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL) != 0)
        abort();
    return thread;
}

static void obey(const char *line)
{
    if (strcmp(line, "first\n") == 0) {
        first(NULL);
    } else if (strcmp(line, "second\n") == 0) {
        second(NULL);
    } else if (strcmp(line, "thread\n") == 0) {
        pthread_join(start_thread(in_new_thread), NULL);
    } else if (strcmp(line, "child\n") == 0) {
        if (fork() == 0)
            _exit(in_child(NULL) != NULL);
        wait(NULL);
    } else if (strcmp(line, "swarm\n") == 0) {
        swarm();
    } else if (strcmp(line, "pool\n") == 0) {
        sem_post(&has_work);
        sem_wait(&has_finished);
    } else if (strcmp(line, "sleepers\n") == 0) {
        for (int i = 0; i < 100; i++)
            start_thread(sleeper);
    }
}

KEEP static void *serve(void *unused)
{
    char line[64];
    while (fgets(line, sizeof line, stdin)) {
        obey(line);
        puts("done");
        if (strcmp(line, "retire\n") == 0) {
            start_thread(serve);
            pthread_exit(unused);
        }
    }
    printf("%d interruptions\n", interruptions);
    exit(0);
}

int main(void)
{
    setlinebuf(stdout);
    sem_init(&has_work, 0, 0);
    sem_init(&has_finished, 0, 0);
    start_thread(pool);
    start_thread(sleeper);
    printf("%d\n", getpid());
    serve(NULL);
}
