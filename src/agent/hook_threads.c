/* Follows threads from their first instruction to their last destructor. */
#include <pthread.h>
#include <sys/prctl.h>
#include <threads.h>

#include "agent/hooks.h"
#include "agent/symbols.h"
#include "agent/timer.h"

/* Its destructor sees every way in which a thread can end. Its value is the number of rounds left to wait. */
static pthread_key_t end_key;
static __typeof__(pthread_setspecific) *set_specific;

void write_farewell(struct agent_thread *thread, enum record_kind kind, uint32_t value)
{
    struct wire_farewell farewell = {0};
    SYSCALL(prctl, PR_GET_NAME, (long)farewell.name);
    farewell.cpu_time = kernel_clock(CLOCK_THREAD_CPUTIME_ID);
    record_write(thread, kind, value, (struct bytes){(const uint8_t *)&farewell, sizeof farewell});
}

static void on_thread_end(void *rounds)
{
    /* The program's own destructors come first. */
    if ((uintptr_t)rounds > 1) {
        set_specific(end_key, (void *)((uintptr_t)rounds - 1));
        return;
    }
    struct agent_thread *thread = agent_is_retired ? NULL : thread_current();
    if (!thread)
        return;
    timer_stop(thread);
    write_farewell(thread, RECORD_THREAD_END, 0);
    signal_stack_take_back(thread);
    thread_release(thread);
}

void hook_threads(void)
{
    __typeof__(pthread_key_create) *create_key = symbol_next("pthread_key_create").address;
    if (create_key && create_key(&end_key, on_thread_end) == 0)
        set_specific = symbol_next("pthread_setspecific").address;
}

void enter_thread(struct agent_thread *thread, uint64_t routine, uint64_t stack_top)
{
    thread->stack_top = stack_top;
    thread_begin(thread, kernel_tid(), routine);
    /* The last round is left to sanitizers, which take the thread apart in it. */
    if (set_specific)
        set_specific(end_key, (void *)(TSS_DTOR_ITERATIONS - 1));
    if (agent_session->settings.timer_period)
        signal_stack_lend(thread);
    timer_start(thread);
}

/* Not inlined, so that its callers have no variables in memory, and end in a jump that leaves no frame behind. */
__attribute__((noinline)) static void enter_new_thread(struct agent_thread *thread)
{
    /* glibc puts a thread's control block above its stack. */
    enter_thread(thread, (uint64_t)thread->routine, arch_thread_pointer());
}

static void *start_posix_thread(void *slot)
{
    struct agent_thread *thread = slot;
    enter_new_thread(thread);
    return ((void *(*)(void *))thread->routine)(thread->argument);
}

static int start_c11_thread(void *slot)
{
    struct agent_thread *thread = slot;
    enter_new_thread(thread);
    return ((thrd_start_t)thread->routine)(thread->argument);
}

static struct agent_thread *prepare_thread(void *routine, void *argument)
{
    struct agent_thread *thread = set_specific && session_is_live() ? thread_claim() : NULL;
    if (thread) {
        thread->routine = routine;
        thread->argument = argument;
    }
    return thread;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved. */

HOOK int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument)
{
    struct agent_thread *thread = prepare_thread(routine, argument);
    if (!thread)
        return NEXT(pthread_create)(handle, attributes, routine, argument);
    int result = NEXT(pthread_create)(handle, attributes, start_posix_thread, thread);
    if (result != 0)
        thread_release(thread);
    return result;
}

HOOK int thrd_create(thrd_t *handle, thrd_start_t routine, void *argument)
{
    struct agent_thread *thread = prepare_thread(routine, argument);
    if (!thread)
        return NEXT(thrd_create)(handle, routine, argument);
    int result = NEXT(thrd_create)(handle, start_c11_thread, thread);
    if (result != thrd_success)
        thread_release(thread);
    return result;
}

/* On the first call, glibc installs its own handler for the signal that the timers use. */
HOOK int pthread_cancel(pthread_t handle)
{
    int result = NEXT(pthread_cancel)(handle);
    if (session_is_live())
        timer_reinstall();
    return result;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
