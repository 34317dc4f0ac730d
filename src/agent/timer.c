#include "agent/timer.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/uio.h>

/* The upper half of a timer's value; the lower is its slot. */
#define TIMER_MARK UINT64_C(0x736f6e64)

/* The CPU time that it may take a thread to get from the agent back to where ptrace stopped it. */
#define LONGEST_ERRAND MILLISECOND

enum { MAX_STACK_COPY = 128 * 1024, MAX_NAPS = 500, SPARE_SIGNALS = 64 };

static int timer_signal;
static struct kernel_action displaced;
static _Atomic bool is_installed;
static _Atomic int ticks_in_progress;
static bool is_kernel_copy_denied;

ARCH_DEFINE_SIGNAL_RETURN(agent_signal_return);

/* Copies up to the first page that cannot be read: where a coroutine's stack ends, no one can say. */
static size_t copy_memory(void *to, uint64_t start, size_t size)
{
    if (!is_kernel_copy_denied) {
        struct iovec local = {to, size};
        struct iovec remote = {(void *)start, size};
        long count = SYSCALL(process_vm_readv, kernel_tid(), (long)&local, 1, (long)&remote, 1);
        if (count >= 0 || count == -EFAULT)
            return (size_t)MAX(count, 0);
        is_kernel_copy_denied = true;
    }
    size_t copied = 0;
    while (copied < size && kernel_can_read(start + copied)) {
        size_t piece = MIN(size - copied, ARCH_PAGE_SIZE - (start + copied) % ARCH_PAGE_SIZE);
        __builtin_memcpy((uint8_t *)to + copied, (const void *)(start + copied), piece);
        copied += piece;
    }
    return copied;
}

/* The fuller the ring, the less is copied. */
static size_t choose_copy_size(const struct agent_thread *thread, uint64_t start)
{
    size_t size = MIN(thread_spare_room(thread) / 3, MAX_STACK_COPY);
    if (start < thread->stack_top && thread->stack_top - start < size)
        return thread->stack_top - start;
    /* Most of what lies above a stack of unknown extent is something else. */
    return thread->stack_top ? size : MIN(size, MAX_STACK_COPY / 4);
}

static void take_sample(struct agent_thread *thread, const ucontext_t *context)
{
    struct wire_tick tick = {kernel_clock(CLOCK_THREAD_CPUTIME_ID), arch_context_follows_syscall(context)};
    arch_context_registers(context, tick.registers);
    /* In an epilogue, the unwind rules still point at registers that have been popped. */
    tick.stack_start = tick.registers[ARCH_SP] - ARCH_RED_ZONE;
    if (!kernel_can_read(tick.stack_start))
        tick.stack_start = tick.registers[ARCH_SP];

    size_t size = choose_copy_size(thread, tick.stack_start);
    struct record_header *record = record_begin(thread, RECORD_TICK, sizeof tick + size, FULL_DROP);
    if (!record) {
        thread->ticks_missed += !thread->is_recording;
        return;
    }
    struct wire_tick *payload = (struct wire_tick *)(record + 1);
    *payload = tick;
    size = copy_memory(payload + 1, tick.stack_start, size);
    record->value = (uint32_t)size;
    record_end(thread, record, sizeof tick + size);
    agent_session->has_unflushed_stacks = true;
}

static void report_missed_ticks(struct agent_thread *thread)
{
    struct record_header *record = record_begin(thread, RECORD_TICKS_MISSED, 0, FULL_DROP);
    if (!record)
        return;
    record->value = thread->ticks_missed;
    thread->ticks_missed = 0;
    record_end(thread, record, 0);
}

/* Returns false if the timer is not one of this agent's. */
static bool take_tick(uint32_t slot, int timer, const ucontext_t *context)
{
    if (!is_installed || !agent_session->link || slot >= agent_session->slot_count)
        return false;
    struct agent_thread *thread = &agent_session->threads[slot];
    if (thread->timer_plus_one != timer + 1)
        return false;
    if (!session_is_live()) {
        timer_stop_all();
    } else if (!thread_spare_room(thread)) {
        thread->ticks_missed += !agent_session->link->is_paused;
    } else if (!agent_session->link->is_paused) {
        if (thread->ticks_missed)
            report_missed_ticks(thread);
        take_sample(thread, arch_context_before_signals(context));
    }
    return true;
}

/* Does what would have been done without the agent. */
static void pass_on(int signal, siginfo_t *info, ucontext_t *context, bool is_tick)
{
    if (displaced.plain_handler == SIG_IGN || (displaced.plain_handler == SIG_DFL && is_tick))
        return;
    if (displaced.plain_handler == SIG_DFL) {
        kernel_sigaction(signal, &displaced, NULL);
        SYSCALL(tgkill, kernel_pid(), kernel_tid(), signal);
        return;
    }
    signal_set mask;
    __builtin_memcpy(&mask, &context->uc_sigmask, sizeof mask);
    kernel_sigmask(SIG_SETMASK, mask | displaced.mask | signal_bit(signal));
    displaced.handler(signal, info, context);
}

static bool is_from_timer(const siginfo_t *info)
{
    return info->si_code == SI_TIMER && (uint64_t)info->si_value.sival_ptr >> 32 == TIMER_MARK;
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    uint64_t value = (uint64_t)info->si_value.sival_ptr;
    bool is_tick = is_from_timer(info);
    ticks_in_progress++;
    bool is_taken = is_tick && take_tick((uint32_t)value, info->si_timerid, context);
    ticks_in_progress--;
    if (!is_taken)
        pass_on(signal, info, context, is_tick);
}

static bool is_in_front(void)
{
    struct kernel_action current = {0};
    return kernel_sigaction(timer_signal, NULL, &current) && current.handler == on_signal;
}

void timer_reinstall(void)
{
    static const struct kernel_action ACTION = {
        {on_signal}, SA_SIGINFO | SA_RESTART | SA_ONSTACK | KERNEL_SA_RESTORER, agent_signal_return, ~(signal_set)0};
    struct kernel_action current = {0};
    if (!is_installed || !kernel_sigaction(timer_signal, NULL, &current) || current.handler == on_signal)
        return;
    displaced = current;
    kernel_sigaction(timer_signal, &ACTION, NULL);
}

static bool is_null_or_readable(const struct kernel_action *action)
{
    return !action || (kernel_can_read((uint64_t)action) && kernel_can_read((uint64_t)&action->mask));
}

bool timer_swap_displaced(int signal, const struct kernel_action *action, struct kernel_action *old)
{
    /* A child of vfork has handlers of its own, and no timer. */
    if (!is_installed || signal != timer_signal || agent_is_retired || agent_session->pid != kernel_pid() ||
        !is_in_front() || !is_null_or_readable(action) || !is_null_or_readable(old))
        return false;
    struct kernel_action before = displaced;
    if (action)
        displaced = *action;
    if (old)
        *old = before;
    return true;
}

void timer_install(int signal)
{
    if (!agent_session->settings.timer_period)
        return;
    timer_signal = signal;
    /* A fork may have copied the count while another thread was in the handler. */
    ticks_in_progress = 0;
    is_installed = true;
    timer_reinstall();
}

bool timer_uninstall(void)
{
    if (!is_installed)
        return ticks_in_progress == 0;
    is_installed = false;
    if (!agent_session->link)
        ticks_in_progress = 0;
    timer_stop_all();
    for (int i = 0; i < MAX_NAPS && ticks_in_progress; i++)
        kernel_nap();
    if (is_in_front()) {
        /* Ignoring a signal discards the ticks that are pending, which would now be fatal. */
        if (displaced.plain_handler == SIG_DFL)
            kernel_sigaction(timer_signal, &(struct kernel_action){.plain_handler = SIG_IGN}, NULL);
        kernel_sigaction(timer_signal, &displaced, NULL);
    }
    return ticks_in_progress == 0;
}

/* `delay` is under a second. */
static void arm(int timer, uint64_t delay)
{
    uint64_t period = agent_session->settings.timer_period;
    struct itimerspec times = {{(time_t)(period / SECOND), (long)(period % SECOND)}, {0, (long)delay}};
    SYSCALL(timer_settime, timer, 0, (long)&times);
}

void timer_spare_caller(void)
{
    if (!timer_signal)
        return;
    const struct agent_thread *thread = agent_session ? thread_find(kernel_tid()) : NULL;
    int timer_plus_one = thread ? thread->timer_plus_one : 0;
    if (timer_plus_one)
        arm(timer_plus_one - 1, LONGEST_ERRAND);
    signal_set set = signal_bit(timer_signal);
    siginfo_t info = {0};
    while (SYSCALL(rt_sigtimedwait, (long)&set, (long)&info, (long)&(struct timespec){0}, sizeof set) > 0) {
        if (!is_from_timer(&info)) {
            SYSCALL(rt_tgsigqueueinfo, kernel_pid(), kernel_tid(), timer_signal, (long)&info);
            break;
        }
    }
}

/* A timer holds one of the user's pending signals. Without any left, the program could not cancel a thread. */
static bool can_afford_timer(uint64_t slot)
{
    struct rlimit limit = {RLIM_INFINITY};
    SYSCALL(prlimit64, 0, RLIMIT_SIGPENDING, 0, (long)&limit);
    return SPARE_SIGNALS + 2 * slot < limit.rlim_cur;
}

void timer_start(struct agent_thread *thread)
{
    if (!is_installed || thread->timer_plus_one)
        return;
    uint64_t slot = (uint64_t)(thread - agent_session->threads);
    struct sigevent event = {.sigev_value.sival_ptr = (void *)(TIMER_MARK << 32 | slot),
                             .sigev_signo = timer_signal,
                             .sigev_notify = SIGEV_THREAD_ID,
                             ._sigev_un._tid = thread->tid};
    /* What pthread_getcpuclockid gives. */
    clockid_t clock = (clockid_t)(~(unsigned)thread->tid << 3 | 6);
    int timer = 0;
    long result = can_afford_timer(slot) ? SYSCALL(timer_create, clock, (long)&event, (long)&timer) : -EAGAIN;
    if (result != 0) {
        record_write(thread, RECORD_NO_TIMER, (uint32_t)-result, (struct bytes){0});
        return;
    }
    thread->timer_plus_one = timer + 1;

    /* The first tick of the kernel's that finds the thread running is to give a sample, however short its life. A timer
     * that is due at once would fire here and now, and could interrupt a thread that is asleep. */
    arm(timer, 20 * MICROSECOND);
}

void timer_stop(struct agent_thread *thread)
{
    int timer_plus_one = atomic_exchange(&thread->timer_plus_one, 0);
    if (timer_plus_one)
        SYSCALL(timer_delete, timer_plus_one - 1);
}

void timer_stop_all(void)
{
    for (uint32_t slot = 0; slot < agent_session->slot_count; slot++)
        timer_stop(&agent_session->threads[slot]);
}
