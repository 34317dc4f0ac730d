/* Meters its own CPU time with setitimer and SIGPROF, and checks the ticks against clock().
   Answer: the tick count is plausible; the time is in main > metered > burn. */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <time.h>

#include "burn.h"

static volatile sig_atomic_t ticks;

static void on_tick(int sig)
{
    (void)sig;
    ticks++;
}

__attribute__((noipa)) unsigned long metered(unsigned long x)
{
    struct itimerval on = {{0, 20000}, {0, 20000}};
    struct itimerval off = {{0, 0}, {0, 0}};
    setitimer(ITIMER_PROF, &on, NULL);
    x = burn(x, 200000000);
    setitimer(ITIMER_PROF, &off, NULL);
    return x;
}

int main(void)
{
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick}, NULL);
    clock_t begin = clock();
    unsigned long x = metered(1);
    long due = (clock() - begin) / (CLOCKS_PER_SEC / 50);
    printf("%016lx, ticks %s\n", x, ticks < due / 3 ? "too few" : ticks > due * 2 ? "too many" : "plausible");
    return 0;
}
