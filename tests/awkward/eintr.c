/* Waits in poll, epoll_wait and nanosleep, on idle threads and between bursts of work, counting EINTR.
   Answer: no wait is ever interrupted; the time is in main > serve > burn. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <time.h>

#include "burn.h"

static atomic_int interrupted[3], done;
static int epoll_fd;

static void wait_once(long how, int ms)
{
    struct epoll_event event;
    int r = how == 0   ? poll(NULL, 0, ms)
            : how == 1 ? epoll_wait(epoll_fd, &event, 1, ms)
                       : nanosleep(&(struct timespec){0, ms * 1000000L}, NULL);
    if (r < 0 && errno == EINTR)
        interrupted[how]++;
}

static void *idle(void *how)
{
    while (!done)
        wait_once((long)how, 10);
    return NULL;
}

__attribute__((noipa)) unsigned long serve(unsigned long x)
{
    for (int i = 0; i < 600; i++) {
        x = burn(x, 280000);
        wait_once(i % 3, i % 10 == 0);
    }
    return x;
}

int main(void)
{
    pthread_t threads[3];
    epoll_fd = epoll_create1(0);
    for (long i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, idle, (void *)i);
    unsigned long x = serve(1);
    done = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("%016lx, EINTR: poll %d, epoll_wait %d, nanosleep %d\n", x, interrupted[0], interrupted[1], interrupted[2]);
    return 0;
}
