/* The hooks on condition variables, semaphores, barriers and joins, and on the end of a lock's life. */
#include "agent/lock.h"

static void await_condition(struct wire_seat *seat, struct probe_registers *registers, struct lock_use use)
{
    struct lock_use mutex = {registers->arguments[1], use.caller, .flags = LOCK_MUTEX};
    if (!mutex.address)
        return;
    lock_give_tag(seat, &mutex);
    lock_release(seat, mutex.address, LOCK_MUTEX);
    /* It is taken again after all that the thread still holds. */
    if (lock_order_is_new(seat, &mutex)) {
        struct call_place place = hook_place(registers);
        lock_write_ask(seat, &mutex, &place);
    }
    mutex.flags |= LOCK_HAS_STACK;
    use.flags |= LOCK_IS_BUSY;
    lock_await(seat, registers, use, &mutex);
}

static void await_semaphore(struct wire_seat *seat, struct probe_registers *registers, struct lock_use use)
{
    if (lock_looks_busy(seat, &use)) {
        use.flags |= LOCK_IS_BUSY;
    } else if (lock_spend_heat(use.address)) {
        struct call_place place = hook_place(registers);
        use.flags |= LOCK_HAS_STACK;
        lock_write_ask(seat, &use, &place);
    } else {
        return;
    }
    lock_await(seat, registers, use, NULL);
}

static bool has_ended(const struct wire_seat *seat, uint64_t thread)
{
    uint64_t word = thread + GLIBC_TID_OFFSET;
    return lock_is_of_glibc(seat) && kernel_can_read(word) && *(const volatile int32_t *)word <= 0;
}

__attribute__((used)) static void on_wait(struct probe_registers *registers)
{
    struct lock_use use;
    struct wire_seat *seat = lock_begin(registers, &use);
    if (!seat)
        return;
    enum lock_kind kind = lock_use_kind(&use);
    if (kind == LOCK_CONDITION) {
        await_condition(seat, registers, use);
    } else if (kind == LOCK_SEMAPHORE) {
        await_semaphore(seat, registers, use);
    } else if (kind == LOCK_BARRIER || !has_ended(seat, use.address)) {
        use.flags |= LOCK_IS_BUSY;
        lock_await(seat, registers, use, NULL);
    }
}
ARCH_DEFINE_ROUTINE(probe_lock_wait, on_wait);

/* A thread that is woken while the signaller holds its mutex goes on to wait for that, inside the C library. */
__attribute__((used)) static void on_signal(struct probe_registers *registers)
{
    struct lock_use use = {registers->arguments[0]};
    struct wire_seat *seat = hook_begin(registers, &use.flags);
    if (!seat || !seat->locks.held_count || !lock_cell(use.address)->waiters)
        return;
    for (uint32_t i = 0; i < MIN(seat->locks.held_count, MAX_HELD_LOCKS); i++)
        seat->locks.held[i].flags |= LOCK_IS_WATCHED;
    lock_write_with_held(seat, LOCK_EVENT_SIGNAL, &use, NULL);
}
ARCH_DEFINE_ROUTINE(probe_lock_signal, on_signal);

/* Only for what has no tag. */
__attribute__((used)) static void on_forget(struct probe_registers *registers)
{
    struct lock_use use = {registers->arguments[0]};
    struct wire_seat *seat = hook_begin(registers, &use.flags);
    if (!seat || !lock_cell(use.address)->is_told)
        return;
    if (lock_kind_has_holder(lock_use_kind(&use)))
        lock_epoch++;
    hook_write(seat, LOCK_EVENT_FORGET, &use, sizeof use, NULL);
}
ARCH_DEFINE_ROUTINE(probe_lock_forget, on_forget);
