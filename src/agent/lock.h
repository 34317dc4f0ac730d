/* What the hooks on locks share. While nobody contends for a lock, they only keep a list of what each thread holds. */
#pragma once

#include "agent/hook.h"
#include "agent/lock_layout.h"

/* What is known of the locks whose addresses hash alike. To mix them up only costs time. */
struct lock_cell {
    _Alignas(8) _Atomic uint16_t waiters;
    volatile uint16_t heat; /* how many more acquisitions are to have their stacks */
    volatile bool is_told;  /* the recorder knows one of them by its address alone */
};

enum { LOCK_CELL_BITS = 14, STACKS_OF_SITE = 4 };

extern struct lock_cell lock_cells[1 << LOCK_CELL_BITS] __attribute__((visibility("hidden")));
/* Changes when the orders that threads have seen may have come to be of other locks. */
extern _Atomic uint32_t lock_epoch __attribute__((visibility("hidden")));

/* Routines. */
void probe_lock(void);
ARCH_LEAN_ROUTINE void probe_unlock(uint64_t address);
void probe_lock_wait(void);
void probe_lock_signal(void);
void probe_lock_forget(void);

LOCK_INLINE uint64_t lock_mix(uint64_t value)
{
    return value * UINT64_C(0x9e3779b97f4a7c15);
}

LOCK_INLINE struct lock_cell *lock_cell(uint64_t address)
{
    return &lock_cells[lock_mix(address) >> (64 - LOCK_CELL_BITS)];
}

LOCK_INLINE bool lock_is_hot(uint64_t address)
{
    const struct lock_cell *cell = lock_cell(address);
    return cell->heat | atomic_load_explicit(&cell->waiters, memory_order_relaxed);
}

/* Returns whether it was hot. */
static inline bool lock_spend_heat(uint64_t address)
{
    struct lock_cell *cell = lock_cell(address);
    uint16_t heat = cell->heat;
    if (heat && !cell->waiters)
        cell->heat = heat - 1;
    return heat || cell->waiters;
}

LOCK_INLINE bool lock_is_of_glibc(const struct wire_seat *seat)
{
    return seat->locks.library == LOCK_LIBRARY_GLIBC;
}

/* There must be room. The place is claimed first, out of the reach of a signal handler's hooks. */
LOCK_INLINE void lock_push_held(struct lock_seat *locks, struct lock_use use)
{
    struct lock_use *hold = &locks->held[locks->held_count++];
    atomic_signal_fence(memory_order_seq_cst);
    *hold = use;
}

LOCK_INLINE uint64_t lock_identity(const struct lock_use *use)
{
    return use->address + ((uint64_t)use->tag << 32) + (use->flags & LOCK_IS_SHARED) / LOCK_IS_SHARED;
}

/* A hash of the thread, of all that it holds, and of what it asks for. */
LOCK_INLINE uint64_t lock_order_key(const struct wire_seat *seat, const struct lock_use *use)
{
    uint64_t salt = (uint64_t)atomic_load_explicit(&lock_epoch, memory_order_relaxed) << 32 | (uint32_t)seat->tid;
    uint64_t key = lock_mix(lock_mix(salt) + lock_identity(use));
    for (uint32_t i = 0; i < seat->locks.held_count; i++)
        key = lock_mix((key ^ key >> 29) + lock_identity(&seat->locks.held[i]));
    return key;
}

/* Two keys can share a place. */
LOCK_INLINE uint32_t *lock_order_place(struct wire_seat *seat, uint64_t key)
{
    return &seat->lock_orders[key >> (64 - LOCK_ORDER_BITS) & ~UINT64_C(1)];
}

/* What cannot block for good cannot close a cycle. */
LOCK_INLINE bool lock_order_is_new(struct wire_seat *seat, const struct lock_use *use)
{
    if (likely(!seat->locks.held_count) || use->flags & (LOCK_IS_TRY | LOCK_IS_TIMED) ||
        seat->locks.order_count >= MAX_LOCK_ORDERS)
        return false;
    uint64_t key = lock_order_key(seat, use);
    const uint32_t *place = lock_order_place(seat, key);
    return place[0] != (uint32_t)(key >> 16) && place[1] != (uint32_t)(key >> 16);
}

/* lock_held.c */

/* Stands in for the body of a function whose work has been done here. */
int lock_succeed(void) __attribute__((visibility("hidden")));
/* Like hook_begin, but also NULL within a call whose wait is being seen to. */
struct wire_seat *lock_begin(struct probe_registers *registers, struct lock_use *use);
bool lock_looks_busy(const struct wire_seat *seat, const struct lock_use *use);
/* The innermost hold, or NULL. */
struct lock_use *lock_find_held(struct wire_seat *seat, uint64_t address);
void lock_add_held(struct wire_seat *seat, struct lock_use use);
/* Due before the lock is let go. */
void lock_release(struct wire_seat *seat, uint64_t address, enum lock_kind kind);
/* Due before a lock is named in an event. */
void lock_give_tag(const struct wire_seat *seat, struct lock_use *use);
/* Writes `use` and all that the thread holds. */
void lock_write_with_held(struct wire_seat *seat, enum lock_event_kind kind, const struct lock_use *use,
                          const struct call_place *place);
/* Writes LOCK_EVENT_ASK, with the order if that is new. */
void lock_write_ask(struct wire_seat *seat, struct lock_use *use, const struct call_place *place);

/* lock_acquire.c */

/* Sees to a call that may wait from here to its return. `mutex` is that of a condition variable, or NULL. */
void lock_await(struct wire_seat *seat, struct probe_registers *registers, struct lock_use use,
                const struct lock_use *mutex);
return_handler lock_on_return;
