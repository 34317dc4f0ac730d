/* Timers that the recorder reads while they run. A function's timer runs from its outermost entry in a thread to that
 * call's end, so recursion counts once. */
#include "agent/probe.h"

/* The phase is set outright, since a signal handler may have left an earlier change by longjmp. */
static void set_phase(struct wire_timer *timer, enum timer_phase phase)
{
    uint64_t sequence = atomic_load_explicit(&timer->sequence, memory_order_relaxed) / TIMER_PHASES * TIMER_PHASES;
    atomic_store_explicit(&timer->sequence, sequence + phase, memory_order_release);
    atomic_thread_fence(memory_order_release);
}

static void set_busy(struct wire_seat *seat, bool is_busy)
{
    atomic_signal_fence(memory_order_seq_cst);
    seat->is_busy = is_busy;
    atomic_signal_fence(memory_order_seq_cst);
}

static uint64_t cpu_stamp(void)
{
    const struct wire_desk *desk = probe_session->desk;
    return desk && desk->settings.mode == DESK_CPU_TIMERS ? kernel_clock(CLOCK_THREAD_CPUTIME_ID) : 0;
}

static struct wire_timer *running_timer(struct wire_seat *seat, uint32_t depth)
{
    return &seat->timers[seat->running[depth % MAX_TIMERS] % MAX_TIMERS];
}

static void start(struct wire_seat *seat, uint32_t probe, uint64_t slot)
{
    struct wire_timer *timer = &seat->timers[probe];
    seat->running[seat->running_count++ % MAX_TIMERS] = probe;
    /* The CPU time lies within the wall time, and so is never the greater. */
    uint64_t now = desk_stamp();
    uint64_t cpu = cpu_stamp();
    set_phase(timer, TIMER_STARTING);
    timer->slot = slot;
    timer->cpu_start = cpu;
    timer->start = now;
    set_phase(timer, TIMER_RUNNING);
}

/* Stops all but the outermost `kept`. */
static void stop_down_to(struct wire_seat *seat, uint32_t kept)
{
    uint64_t cpu = cpu_stamp();
    uint64_t now = desk_stamp();
    while (seat->running_count > kept) {
        struct wire_timer *timer = running_timer(seat, --seat->running_count);
        uint64_t duration = time_between(timer->start, now);
        set_phase(timer, TIMER_STOPPING);
        timer->slot = 0;
        timer->wall += duration;
        timer->longest = MAX(timer->longest, duration);
        timer->cpu += time_between(timer->cpu_start, cpu);
        set_phase(timer, TIMER_PHASES);
    }
}

/* Stops the timers of that slot, if it has any, and those that were started after them. */
static void stop_slot(struct wire_seat *seat, uint64_t slot)
{
    uint32_t depth = seat->running_count;
    while (depth && running_timer(seat, depth - 1)->slot != slot)
        depth--;
    if (!depth)
        return;
    while (depth && running_timer(seat, depth - 1)->slot == slot)
        depth--;
    stop_down_to(seat, depth);
}

static void enter(struct wire_seat *seat, struct probe_frame *frame, uint32_t probe)
{
    const struct wire_timer *timer = &seat->timers[probe];
    uint64_t slot = (uint64_t)&frame->return_address;
    bool is_tail = is_in_stub(frame->return_address);
    if (timer->slot && (slot < timer->slot || (slot == timer->slot && is_tail)))
        return;
    /* The call that it was running for has been left in some way that went unseen. */
    if (timer->slot)
        stop_slot(seat, timer->slot);
    if (!is_tail) {
        uint64_t stub = stub_find(frame->return_address, probe_frame_body(frame));
        if (!stub)
            return;
        frame->operand = stub;
        arch_local_add(&seat->open_stubs, 1);
    }
    start(seat, probe, slot);
}

__attribute__((used)) static void time_call(struct probe_registers *registers)
{
    struct probe_frame *frame = &registers->frame;
    uint32_t probe = frame->operand % MAX_TIMERS;
    frame->operand = probe_frame_body(frame);
    struct wire_seat *seat = seat_find();
    if (!seat || !seat->is_timing)
        return;
    arch_local_add((void *)&seat->timers[probe].calls, 1);
    if (seat->is_busy)
        return;
    set_busy(seat, true);
    enter(seat, frame, probe);
    set_busy(seat, false);
}
ARCH_DEFINE_ROUTINE(probe_time, time_call);

void timers_return(struct wire_seat *seat, uint64_t slot)
{
    set_busy(seat, true);
    stop_slot(seat, slot);
    set_busy(seat, false);
}

void timers_unwind(struct wire_seat *seat)
{
    if (seat->running_count)
        timers_return(seat, running_timer(seat, seat->running_count - 1)->slot);
}

void timers_escape(struct wire_seat *seat, uint64_t stack_pointer)
{
    set_busy(seat, true);
    uint32_t depth = seat->running_count;
    while (depth && running_timer(seat, depth - 1)->slot < stack_pointer)
        depth--;
    stop_down_to(seat, depth);
    set_busy(seat, false);
}
