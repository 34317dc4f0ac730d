/* Blocks under each kind of frame in turn. Before each wait it writes its callers, as backtrace() finds them, to
 * stdout: a count, then that many addresses. A byte on stdin ends the wait. */
#include <alloca.h>
#include <execinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define OPAQUE __attribute__((noinline))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

enum { MAX_CALLERS = 500 };

static volatile size_t small = 600;
static volatile size_t large = 300000;

OPAQUE static void block(void)
{
    static void *callers[MAX_CALLERS];
    size_t count = (size_t)backtrace(callers, MAX_CALLERS);
    char byte;
    if (write(STDOUT_FILENO, &count, sizeof count) < 0 || write(STDOUT_FILENO, callers, count * sizeof *callers) < 0 ||
        read(STDIN_FILENO, &byte, 1) != 1)
        _exit(1);
}

OPAQUE static void large_frame(void)
{
    char buffer[100000];
    block();
    KEEP(buffer);
}

OPAQUE static void with_alloca(size_t size, void (*next)(void))
{
    char *buffer = alloca(size);
    next();
    KEEP(buffer);
}

OPAQUE static void with_array(size_t size, int depth) // NOLINT(misc-no-recursion)
{
    char buffer[size];
    if (depth > 0)
        with_array(size, depth - 1);
    else
        block();
    KEEP(buffer);
}

OPAQUE static void realigned(void)
{
    _Alignas(256) char buffer[2048];
    block();
    KEEP(buffer);
}

OPAQUE static void realigned_with_alloca(void)
{
    _Alignas(64) char buffer[512];
    char *more = alloca(small);
    block();
    KEEP(buffer);
    KEEP(more);
}

static int compare_and_block(const void *a, const void *b)
{
    block();
    return a < b;
}

/* The sort leaves a whole chain of dead frames where the buffer then lies. */
OPAQUE static void over_dead_frames(void)
{
    int numbers[2] = {0};
    qsort(numbers, 2, sizeof *numbers, compare_and_block);
    char *buffer = alloca(8 * small);
    block();
    KEEP(buffer);
}

static void handle(int number)
{
    realigned();
    KEEP(number);
}

OPAQUE static void wipe_dead_frames(void)
{
    char buffer[50000] = {0};
    KEEP(buffer);
}

int main(void)
{
    static void (*volatile const kinds[])(void) = {block, large_frame, realigned, realigned_with_alloca,
                                                   over_dead_frames};
    /* An indirect call over the dead frames of an earlier one can leave the caller in doubt. */
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        kinds[i]();
        with_alloca(small, kinds[i]);
        with_alloca(large, kinds[i]);
    }
    wipe_dead_frames();
    kinds[3]();
    with_alloca(large, block);
    large_frame();
    realigned();
    realigned_with_alloca();
    over_dead_frames();
    with_array(small, 0);
    with_array(small, 100);
    return sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL) != 0 || raise(SIGUSR1) != 0;
}
