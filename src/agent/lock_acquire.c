/* The hook on functions that acquire a lock, and the end of every wait. */
#include "agent/lock.h"

/* A lock goes back to the fast path after so many acquisitions that did not wait. */
enum { FULL_HEAT = 4096 };
/* In stamps: tens of microseconds. */
enum { SHORTEST_UNFORESEEN_WAIT = 100000 };

/* What a pending call's values hold. */
struct lock_call {
    struct lock_use use;
    struct lock_use mutex; /* that a condition variable takes again */
    uint64_t start;        /* if the call is timed for want of a sure sign */
};
_Static_assert(sizeof(struct lock_call) <= sizeof((struct pending_call){0}.values), "it must fit");

void lock_on_return(struct wire_seat *seat, const struct pending_call *pending, uint64_t result, bool was_left)
{
    struct lock_call call;
    __builtin_memcpy(&call, pending->values, sizeof call);
    enum lock_kind kind = lock_use_kind(&call.use);
    bool has_succeeded = !was_left && ((int)result == 0 || (int)result == EOWNERDEAD);
    uint64_t elapsed = call.start ? desk_stamp() - call.start : 0;
    if (call.use.flags & LOCK_IS_BUSY) {
        seat->locks.awaited = 0;
        lock_cell(call.use.address)->waiters--;
    }
    if (has_succeeded && lock_kind_has_holder(kind))
        lock_add_held(seat, call.use);
    /* Even a thread that is cancelled gets it back. */
    if (call.mutex.address && !lock_find_held(seat, call.mutex.address))
        lock_add_held(seat, call.mutex);

    struct lock_outcome outcome = {call.use.address, elapsed >= SHORTEST_UNFORESEEN_WAIT ? elapsed : 0, has_succeeded,
                                   kind == LOCK_BARRIER && (int)result < 0 && lock_is_of_glibc(seat)};
    if (call.use.flags & LOCK_IS_BUSY || outcome.unforeseen_wait || (call.use.flags & LOCK_HAS_STACK && !has_succeeded))
        hook_write(seat, LOCK_EVENT_DONE, &outcome, sizeof outcome, NULL);
}

static void begin_wait(struct wire_seat *seat, struct lock_use *use, const struct lock_use *mutex,
                       const struct call_place *place)
{
    struct lock_cell *cell = lock_cell(use->address);
    cell->waiters++;
    if (lock_kind_has_holder(lock_use_kind(use)) || lock_use_kind(use) == LOCK_SEMAPHORE)
        cell->heat = FULL_HEAT;
    seat->locks.awaited = use->address;
    if (mutex) {
        lock_give_tag(seat, use);
        hook_write(seat, LOCK_EVENT_ASK, (struct lock_use[]){*use, *mutex}, 2 * sizeof *use, place);
    } else {
        lock_write_ask(seat, use, place);
    }
}

void lock_await(struct wire_seat *seat, struct probe_registers *registers, struct lock_use use,
                const struct lock_use *mutex)
{
    struct pending_call *pending = hook_await_return(seat, registers, lock_on_return);
    if (!pending)
        return;
    struct lock_call call = {0};
    __builtin_memcpy(pending->values, &call, sizeof call);
    if (use.flags & LOCK_IS_BUSY)
        begin_wait(seat, &use, mutex, &pending->place);
    else if (use.flags & LOCK_HAS_STACK && !(use.flags & LOCK_IS_TRY) && lock_is_hot(use.address))
        call.start = desk_stamp();
    call.use = use;
    call.mutex = mutex ? *mutex : call.mutex;
    __builtin_memcpy(pending->values, &call, sizeof call);
}

LOCK_INLINE uint8_t *site_visits(struct wire_seat *seat, const struct probe_registers *registers)
{
    uint64_t site = registers->frame.return_address + ((uint64_t)registers << 20);
    return &seat->locks.site_visits[lock_mix(site) >> (64 - LOCK_SITE_BITS)];
}

/* A probe on the same function must see the call. */
LOCK_INLINE bool may_take(const struct probe_registers *registers, const struct lock_use *use)
{
    return glibc_can_take(use->address, lock_use_kind(use)) && !probe_frame_has_next_prelude(&registers->frame);
}

/* Whether the call is sure not to wait, because the thread holds the lock already. */
static bool is_reentry(struct wire_seat *seat, const struct lock_use *use)
{
    const struct glibc_mutex *mutex = (const struct glibc_mutex *)use->address;
    enum lock_kind kind = lock_use_kind(use);
    if (!lock_is_of_glibc(seat))
        return kind == LOCK_MUTEX && *(const uint32_t *)use->address & GLIBC_TYPE_MASK &&
               lock_find_held(seat, use->address);
    if (kind == LOCK_RWLOCK)
        return ((const struct glibc_rwlock *)use->address)->writer == seat->tid;
    uint32_t type = kind == LOCK_MUTEX ? mutex->kind & GLIBC_TYPE_MASK : 0;
    return (type == GLIBC_RECURSIVE || type == GLIBC_ERROR_CHECK) && mutex->owner == seat->tid;
}

/* The first few acquisitions at each place have their stacks too, so that a program which locks seldom has them all. */
static bool wants_stack(struct wire_seat *seat, const struct probe_registers *registers, const struct lock_use *use)
{
    uint8_t *visits = site_visits(seat, registers);
    if (*visits >= STACKS_OF_SITE)
        return lock_spend_heat(use->address) || lock_order_is_new(seat, use);
    ++*visits;
    return true;
}

LOCK_INLINE uint32_t read_tag(const struct lock_use *use)
{
    _Atomic uint32_t *word = glibc_tag_word(use->address, lock_use_kind(use));
    return likely(word) ? atomic_load_explicit(word, memory_order_relaxed) : 0;
}

__attribute__((noinline)) static void acquire_slowly(struct probe_registers *registers)
{
    struct lock_use use;
    struct wire_seat *seat = lock_begin(registers, &use);
    if (!seat)
        return;
    if (use.flags & LOCK_IS_WRAPPER) {
        *site_visits(seat, registers) += *site_visits(seat, registers) < STACKS_OF_SITE;
        return;
    }
    use.tag = lock_is_of_glibc(seat) ? read_tag(&use) : 0;
    bool is_busy = lock_looks_busy(seat, &use);
    if (is_busy && is_reentry(seat, &use)) {
        use.flags |= LOCK_IS_NESTED;
        lock_await(seat, registers, use, NULL);
        return;
    }
    /* The stack is taken before the lock, so that it is not held for longer. */
    if (!is_busy && wants_stack(seat, registers, &use)) {
        struct call_place place = hook_place(registers);
        use.flags |= LOCK_HAS_STACK;
        lock_write_ask(seat, &use, &place);
    }
    if (!is_busy && lock_is_of_glibc(seat) && may_take(registers, &use)) {
        is_busy = !glibc_take(use.address, lock_use_kind(&use), seat->tid);
        if (!is_busy) {
            lock_add_held(seat, use);
            registers->frame.operand = (uint64_t)lock_succeed;
            return;
        }
    }
    if (is_busy && !(use.flags & LOCK_IS_TRY))
        use.flags |= LOCK_IS_BUSY | (use.flags & LOCK_HAS_STACK ? LOCK_IS_REPEATED : LOCK_HAS_STACK);
    lock_await(seat, registers, use, NULL);
}

/* Returns where to go on, or 0 if the lock is not to be had at once. */
LOCK_INLINE uint64_t acquire_quickly(struct wire_seat *seat, const struct probe_registers *registers,
                                     struct lock_use *use)
{
    const struct glibc_mutex *mutex = (const struct glibc_mutex *)use->address;
    if (likely(may_take(registers, use)) && likely(glibc_take(use->address, lock_use_kind(use), seat->tid))) {
        use->flags |= lock_use_kind(use) == LOCK_MUTEX ? LOCK_IS_TAKEN : 0;
        return (uint64_t)lock_succeed;
    }
    if (use->flags & LOCK_IS_WRAPPER)
        return 0;
    if (lock_use_kind(use) == LOCK_MUTEX && (mutex->kind & GLIBC_TYPE_MASK) == GLIBC_RECURSIVE &&
        mutex->owner == seat->tid)
        use->flags |= LOCK_IS_NESTED;
    else if (use->flags & LOCK_IS_TRY || may_take(registers, use) || glibc_looks_busy(use->address, use->flags))
        return 0;
    return probe_frame_body(&registers->frame);
}

LOCK_INLINE void acquire(struct probe_registers *registers, struct wire_seat *seat, uint32_t flags)
{
    struct lock_use use = {registers->arguments[0], registers->frame.return_address, 0, flags};
    if (likely(lock_is_of_glibc(seat) && seat->locks.held_count < MAX_HELD_LOCKS && use.address &&
               *site_visits(seat, registers) >= STACKS_OF_SITE && !lock_is_hot(use.address))) {
        use.tag = read_tag(&use);
        uint64_t next = unlikely(lock_order_is_new(seat, &use)) ? 0 : acquire_quickly(seat, registers, &use);
        if (likely(next)) {
            lock_push_held(&seat->locks, use);
            registers->frame.operand = next;
            return;
        }
    }
    acquire_slowly(registers);
}

__attribute__((noinline)) static void acquire_otherwise(struct probe_registers *registers, struct wire_seat *seat,
                                                        uint32_t flags)
{
    if (flags == LOCK_MUTEX)
        acquire(registers, seat, LOCK_MUTEX);
    else
        acquire(registers, seat, flags);
}

/* The usual cases get copies of their own, without the tests that they do not need. */
__attribute__((used)) static void on_lock(struct probe_registers *registers)
{
    struct wire_seat *seat = seat_cached();
    uint32_t flags = (uint32_t)registers->frame.operand;
    if (unlikely(!seat))
        acquire_slowly(registers);
    else if (likely(flags == LOCK_MUTEX && !seat->locks.held_count))
        acquire(registers, seat, LOCK_MUTEX);
    else if (flags == (LOCK_RWLOCK | LOCK_IS_SHARED) && !seat->locks.held_count)
        acquire(registers, seat, LOCK_RWLOCK | LOCK_IS_SHARED);
    else if (flags == LOCK_SPINLOCK && !seat->locks.held_count)
        acquire(registers, seat, LOCK_SPINLOCK);
    else
        acquire_otherwise(registers, seat, flags);
}
ARCH_DEFINE_ROUTINE(probe_lock, on_lock);
