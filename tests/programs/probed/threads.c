/* Calls from many threads, and from signal handlers that interrupt other calls. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "ways.h"

enum { SIGNALS = 1000, SIGNAL_STACK_SIZE = 64 * 1024 };

static volatile long signals;
static sigjmp_buf escape;

KEEP static void *worker(void *count)
{
    steps((long)count);
    return NULL;
}

static void run_together(int threads, void *(*routine)(void *), void *argument)
{
    pthread_t ids[threads];
    for (int i = 0; i < threads; i++)
        if (pthread_create(&ids[i], NULL, routine, argument) != 0)
            exit(3);
    for (int i = 0; i < threads; i++)
        pthread_join(ids[i], NULL);
}

static void races(void)
{
    run_together(8, worker, (void *)200000);
}

static void churns(void)
{
    for (long rounds = program_arguments[2] ? strtol(program_arguments[2], NULL, 10) : 1500; rounds > 0; rounds--)
        run_together(3, worker, (void *)10);
}

static void *outlive_main(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    usleep(60000);
    run_together(2, worker, (void *)50);
    puts("done");
    return NULL;
}

static void ends_main_thread(void)
{
    pthread_t id;
    worker((void *)50);
    pthread_create(&id, NULL, outlive_main, (void *)pthread_self());
    pthread_exit(NULL);
}

KEEP static void handle(void)
{
    signals = signals + 1;
}

static void on_alarm(int signal)
{
    (void)signal;
    if (signals < SIGNALS)
        handle();
}

static void on_alarm_escape(int signal)
{
    on_alarm(signal);
    siglongjmp(escape, 1);
}

static void mask_alarm(int how)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGALRM);
    pthread_sigmask(how, &set, NULL);
}

/* Says on stderr how many steps it has made. */
KEEP static long interrupted(void)
{
    static volatile long count;
    sigsetjmp(escape, 1);
    mask_alarm(SIG_UNBLOCK);
    for (; signals < SIGNALS; count = count + 1)
        step();
    mask_alarm(SIG_BLOCK);
    fprintf(stderr, "steps %ld\n", count);
    return 77;
}

static void *take_signals(void *stack)
{
    if (stack)
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    interrupted();
    return NULL;
}

static void storm(void (*handler)(int), void *stack)
{
    mask_alarm(SIG_BLOCK);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK | SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 60}, {0, 60}}, NULL);
    run_together(1, take_signals, stack);
}

static void is_interrupted(void)
{
    storm(on_alarm, NULL);
}

static void is_interrupted_from_above(void)
{
    char stack[SIGNAL_STACK_SIZE];
    storm(on_alarm, stack);
}

static void escapes_from_below(void)
{
    static char stack[SIGNAL_STACK_SIZE];
    storm(on_alarm_escape, stack);
}

static void escapes_from_above(void)
{
    char stack[SIGNAL_STACK_SIZE];
    storm(on_alarm_escape, stack);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_way(argv, (struct way[]){WAY(races),
                                        WAY(churns),
                                        WAY(ends_main_thread),
                                        WAY(is_interrupted),
                                        WAY(is_interrupted_from_above),
                                        WAY(escapes_from_below),
                                        WAY(escapes_from_above),
                                        {0}});
}
