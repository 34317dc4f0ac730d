/* Allocates and writes from stacks that are hard to follow. Each argument names a case. */
#define _GNU_SOURCE
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noipa))

enum { STACK_SIZE = 64 * 1024 };

static int sink;
static volatile int signals;

APART static void leaf(void)
{
    free(malloc(10));
    write(sink, "x", 1);
}

APART static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        leaf();
}

APART static void shallow_after_deep(int depth)
{
    if (depth)
        shallow_after_deep(depth - 1);
    if (depth == 0 || depth == 69900)
        leaf();
}

APART static void deep(void)
{
    descend(1500);
    descend(3);
    shallow_after_deep(70000);
}

/* Its callee's frame is always in the same place, and its own is not. What it skips keeps old return addresses. */
APART static void reach_down_to(char *floor)
{
    char *volatile room = alloca((size_t)((char *)__builtin_frame_address(0) - floor));
    leaf();
}

APART static void long_way(char *floor)
{
    volatile char room[512];
    room[0] = 0;
    reach_down_to(floor);
}

APART static void same_place(void)
{
    void (*volatile ways[])(char *) = {long_way, reach_down_to};
    for (volatile int i = 0; i < 20; i++)
        ways[i % 2]((char *)__builtin_frame_address(0) - 4096);
}

static ucontext_t home, away;

APART static void coroutine(void)
{
    for (;;) {
        leaf();
        swapcontext(&away, &home);
    }
}

static char *map_stacks(size_t count)
{
    return mmap(NULL, count * STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

APART static void other_coroutine(void)
{
    leaf();
}

static void start_coroutine(void (*function)(void), void *stack)
{
    getcontext(&away);
    away.uc_stack = (stack_t){stack, 0, STACK_SIZE};
    away.uc_link = &home;
    makecontext(&away, function, 0);
    swapcontext(&home, &away);
}

APART static void coroutines(void)
{
    char *stacks = map_stacks(2);
    start_coroutine(coroutine, stacks);
    for (int i = 1; i < 100; i++) {
        leaf();
        swapcontext(&home, &away);
    }
    start_coroutine(other_coroutine, stacks);
}

APART static void on_signal(int signal)
{
    write(sink, "s", 1);
    signals++;
}

APART static void interrupted(void)
{
    raise(SIGALRM);
}

/* What lies above the stack goes away between two signals. */
APART static void lone_stack(void)
{
    char *stacks = map_stacks(2);
    signal(SIGALRM, on_signal);
    start_coroutine(interrupted, stacks);
    munmap(stacks + STACK_SIZE, STACK_SIZE);
    start_coroutine(interrupted, stacks);
}

static void tick(void (*handler)(int), long microseconds)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK | SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

APART static void storm(void)
{
    long rounds = 0;
    for (tick(on_signal, 200); signals < 500; rounds++)
        leaf();
    tick(SIG_IGN, 0);
    printf("%ld %d\n", rounds, signals);
}

APART static void storm_aside(void)
{
    sigaltstack(&(stack_t){map_stacks(1), 0, STACK_SIZE}, NULL);
    storm();
}

static sigjmp_buf way_out;

static void jump_out(int signal)
{
    siglongjmp(way_out, 1);
}

APART static void after_jumps(void)
{
    leaf();
}

APART static void jumps(void)
{
    if (!sigsetjmp(way_out, 1))
        tick(jump_out, 200);
    if (++signals < 500)
        for (;;)
            write(sink, "j", 1);
    tick(SIG_IGN, 0);
    after_jumps();
}

APART static void *brief(void *unused)
{
    leaf();
    return NULL;
}

APART static void churn(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    for (int i = 0; i < 100; i++) {
        pthread_t threads[6];
        for (int j = 0; j < 6; j++)
            pthread_create(&threads[j], &small, brief, NULL);
        for (int j = 0; j < 6; j++)
            pthread_join(threads[j], NULL);
    }
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

APART static void clean_up(void *unused)
{
    pthread_mutex_unlock(&lock);
    leaf();
}

APART static void *block(void *pipe)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    char byte;
    pthread_mutex_lock(&lock);
    pthread_cleanup_push(clean_up, NULL);
    if (pipe)
        read(*(int *)pipe, &byte, 1);
    else
        pthread_cond_wait(&never, &lock);
    pthread_cleanup_pop(0);
    return NULL;
}

APART static void cancel(void)
{
    int ends[2];
    pipe(ends);
    for (int i = 0; i < 10; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, block, i % 2 ? ends : NULL);
        usleep(2000);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
}

/* Records of many lengths, for many laps of the ring. */
APART static void laps(void)
{
    for (int i = 0; i < 50000; i++)
        descend(i * 7 % 61);
}

APART static void killed(void)
{
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
#define CASE(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } CASES[] = {CASE(deep),  CASE(same_place), CASE(coroutines), CASE(storm),  CASE(storm_aside), CASE(jumps),
                 CASE(churn), CASE(cancel),     CASE(laps),       CASE(killed), CASE(lone_stack)};
    sink = open("/dev/null", O_WRONLY);
    for (int i = 1; i < argc; i++)
        for (size_t j = 0; j < sizeof CASES / sizeof *CASES; j++)
            if (strcmp(argv[i], CASES[j].name) == 0)
                CASES[j].run();
    return 0;
}
