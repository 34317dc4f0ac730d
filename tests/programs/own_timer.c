/* Computes before and after it has the C library make a timer that calls a function. */
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>

#include "spin.h"

static void on_time(union sigval done)
{
    sem_post(done.sival_ptr);
}

int main(void)
{
    static sem_t done;
    struct sigevent event = {.sigev_value.sival_ptr = &done, .sigev_notify = SIGEV_THREAD};
    event.sigev_notify_function = on_time;
    timer_t timer;
    sem_init(&done, 0, 0);
    spin(100);
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL);
    spin(100);
    printf("waited: %d\n", sem_wait(&done));
    return 0;
}
