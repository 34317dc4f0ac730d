/* Leaves `outer` and `inner` without returning, 100 times. `after` follows each time, far down the stack, where only a
 * tool that has seen them end will not take it for their callee. */
#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdexcept>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ways.h"

enum { ROUNDS = 100 };

static jmp_buf escape;

struct guard {
    ~guard()
    {
        step();
    }
};

KEEP static void inner(void (*leave)())
{
    guard local;
    leave();
}

KEEP static void outer(void (*leave)())
{
    inner(leave);
}

KEEP static void after()
{
    effect = effect + 1;
}

KEEP static void go_on()
{
    volatile char *room = (volatile char *)alloca(100000 + (effect & 1));
    *room = 0;
    after();
}

static void raise_error()
{
    throw std::runtime_error("error");
}

static void throws()
{
    for (int i = 0; i < ROUNDS; i++) {
        try {
            outer(raise_error);
        } catch (const std::runtime_error &) {
            go_on();
        }
    }
}

KEEP static void pass_on()
{
    try {
        outer(raise_error);
    } catch (...) {
        throw;
    }
}

static void rethrows()
{
    for (int i = 0; i < ROUNDS; i++) {
        try {
            pass_on();
        } catch (const std::exception &) {
            go_on();
        }
    }
}

static void *in_thread(void *leave)
{
    struct last_words {
        ~last_words()
        {
            go_on();
        }
    } local;
    outer((void (*)())leave);
    return nullptr;
}

static void run_threads(void (*leave)(), bool cancel)
{
    for (int i = 0; i < ROUNDS; i++) {
        pthread_t thread;
        pthread_create(&thread, nullptr, in_thread, (void *)leave);
        if (cancel && usleep(i % 2 * 200) == 0)
            pthread_cancel(thread);
        pthread_join(thread, nullptr);
    }
}

static void cancels()
{
    run_threads([] { pause(); }, true);
}

static void exits_threads()
{
    run_threads([] { pthread_exit(nullptr); }, false);
}

static void jumps()
{
    for (volatile int i = 0; i < ROUNDS; i = i + 1) {
        if (setjmp(escape) == 0) /* NOLINT(cert-err52-cpp) */
            outer([] {
                step();
                longjmp(escape, 1); /* NOLINT(cert-err52-cpp) */
            });
        go_on();
    }
}

KEEP static pid_t split(int depth)
{
    pid_t child = depth ? split(depth - 1) : fork();
    effect = effect + 1;
    return child;
}

static void jumps_in_child()
{
    if (split(5) == 0)
        jumps();
    else
        wait(nullptr);
}

/* Prints whether the outermost frame is the same from within the calls. */
static void walks_stack()
{
    static void *frames[64];
    static int count;
    void *outermost = frames[backtrace(frames, 64) - 1];
    for (int i = 0; i < ROUNDS; i++) {
        outer([] { count = backtrace(frames, 64); });
        go_on();
    }
    printf("%d\n", frames[count - 1] == outermost);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const way WAYS[] = {WAY(throws), WAY(rethrows),       WAY(cancels),     WAY(exits_threads),
                               WAY(jumps),  WAY(jumps_in_child), WAY(walks_stack), {}};
    return run_way(argv, WAYS);
}
