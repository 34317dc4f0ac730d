/* Keeps the timer's signal frames off stacks that may have no room for them, and its handler in place. */
#include "agent/hooks.h"
#include "agent/symbols.h"
#include "agent/timer.h"

enum {
    /* Handlers of the program's that ask for an alternate stack will run on it too. Only its odd size tells it from one
     * of the program's, also in the child of a fork. */
    LENT_STACK_SIZE = 256 * 1024 - 80,
    LENT_MAPPING_SIZE = 256 * 1024 + ARCH_PAGE_SIZE,
    /* An alternate stack below this size may not hold a tick on top of a handler of the program's. */
    ROOMY_STACK_SIZE = 32 * 1024,
    /* One below this may not hold a tick at all. */
    USABLE_STACK_SIZE = 5 * 1024,
};

static _Atomic bool has_small_stacks;

static stack_t current_stack(void)
{
    stack_t stack = {0};
    SYSCALL(sigaltstack, 0, (long)&stack);
    return stack;
}

static void switch_to_lent_stack(struct agent_thread *thread)
{
    if (!thread->signal_stack && (thread->signal_stack = kernel_allocate(LENT_MAPPING_SIZE)))
        SYSCALL(mprotect, (long)thread->signal_stack, ARCH_PAGE_SIZE, PROT_NONE);
    if (thread->signal_stack)
        SYSCALL(sigaltstack, (long)&(stack_t){(char *)thread->signal_stack + ARCH_PAGE_SIZE, 0, LENT_STACK_SIZE});
}

void signal_stack_lend(struct agent_thread *thread)
{
    if (current_stack().ss_flags & SS_DISABLE)
        switch_to_lent_stack(thread);
}

void signal_stack_take_back(struct agent_thread *thread)
{
    if (thread->signal_stack && current_stack().ss_size == LENT_STACK_SIZE)
        SYSCALL(sigaltstack, (long)&(stack_t){.ss_flags = SS_DISABLE});
}

/* Holds ticks back while the signal's handler is on an alternate stack. */
static void shield_handler(int signal)
{
    struct kernel_action action = {0};
    if (!kernel_sigaction(signal, NULL, &action) || !(action.flags & SA_ONSTACK) ||
        action.mask & signal_bit(WIRE_SIGNAL_GLIBC))
        return;
    action.mask |= signal_bit(WIRE_SIGNAL_GLIBC);
    kernel_sigaction(signal, &action, NULL);
}

static void adapt_to_stack(struct agent_thread *thread)
{
    stack_t stack = current_stack();
    if (stack.ss_flags & SS_DISABLE || stack.ss_size < USABLE_STACK_SIZE)
        switch_to_lent_stack(thread);
    else if (stack.ss_size < ROOMY_STACK_SIZE && !atomic_exchange(&has_small_stacks, true))
        for (int signal = 1; signal < NSIG; signal++)
            shield_handler(signal);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved. */

HOOK int sigaltstack(const stack_t *stack, stack_t *old)
{
    struct agent_thread *thread = stack && session_is_live() ? thread_find(kernel_tid()) : NULL;
    bool has_ticks = thread && thread->timer_plus_one;
    signal_set mask = has_ticks ? kernel_sigmask(SIG_BLOCK, signal_bit(WIRE_SIGNAL_GLIBC)) : 0;
    int result = NEXT(sigaltstack)(stack, old);
    if (result == 0 && old && old->ss_size == LENT_STACK_SIZE)
        *old = (stack_t){.ss_flags = SS_DISABLE};
    if (has_ticks) {
        adapt_to_stack(thread);
        kernel_sigmask(SIG_SETMASK, mask);
    }
    return result;
}

HOOK int sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    int result = NEXT(sigaction)(signal, action, old);
    if (result == 0 && action && has_small_stacks)
        shield_handler(signal);
    return result;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* Launchers reset every signal through syscall(), to reach those that the C library keeps for itself. All other uses of
 * that function pass by with a jump: a clone may return on another stack, and a futex is in a hurry. */

static long find_syscall(long number, long a, long b, long c, long d, long e, long f);
__attribute__((used)) static __typeof__(find_syscall) *_Atomic next_syscall = find_syscall;

static long find_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    next_syscall = symbol_next("syscall").address;
    return next_syscall(number, a, b, c, d, e, f);
}

void hook_signals(void)
{
    next_syscall = symbol_next("syscall").address;
}

__attribute__((used)) static long on_raw_sigaction(long number, int signal, const struct kernel_action *action,
                                                   struct kernel_action *old, size_t set_size)
{
    if (set_size == sizeof(signal_set) && timer_swap_displaced(signal, action, old))
        return 0;
    return next_syscall(number, signal, (long)action, (long)old, (long)set_size, 0, 0);
}

ARCH_DEFINE_DIVERSION(syscall, SYS_rt_sigaction, on_raw_sigaction, next_syscall);
