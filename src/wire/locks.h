/* What the hooks on locks keep in a thread's seat, and the events that they write. docs/locks.md tells when. */
#pragma once

#include "base/lock_kind.h"
#include "wire/events.h"

/* A hook's operand is an enum lock_kind with some of the first few of these. */
enum lock_flag {
    LOCK_KIND_MASK = 0xf,
    LOCK_IS_SHARED = 1 << 4, /* the read side of an rwlock */
    LOCK_IS_TRY = 1 << 5,
    LOCK_IS_TIMED = 1 << 6,
    LOCK_IS_WRAPPER = 1 << 7,   /* the function calls another that is hooked */
    LOCK_IS_BROADCAST = 1 << 8, /* of a condition variable's signal */
    LOCK_IS_NESTED = 1 << 9,    /* the thread was holding it already */
    LOCK_HAS_STACK = 1 << 10,   /* the recorder keeps the stack that acquired it */
    LOCK_IS_WATCHED = 1 << 11,  /* the recorder wants to hear of its release */
    LOCK_IS_BUSY = 1 << 12,     /* the thread is about to wait */
    LOCK_IS_ORDERED = 1 << 13,  /* the locks that the thread holds follow */
    LOCK_IS_REPEATED = 1 << 14, /* this takes the place of the thread's last event */
    LOCK_IS_TAKEN = 1 << 15,    /* by the hook itself, and as a mutex */
};

/* One acquisition, or one wait. */
struct lock_use {
    uint64_t address;
    uint64_t caller;
    uint32_t tag; /* tells a lock from an earlier one at its address; 0 if it has none yet, or can have none */
    uint32_t flags;
};

static inline enum lock_kind lock_use_kind(const struct lock_use *use)
{
    return use->flags & LOCK_KIND_MASK;
}

enum { MAX_HELD_LOCKS = 64, LOCK_SITE_BITS = 10, LOCK_ORDER_BITS = 16, MAX_LOCK_ORDERS = 200000 };

enum lock_library { LOCK_LIBRARY_UNSEEN, LOCK_LIBRARY_GLIBC, LOCK_LIBRARY_OTHER };

struct lock_seat {
    uint32_t held_count;
    uint32_t library;
    uint32_t order_count; /* of those that it has written */
    uint64_t awaited;     /* the address of what it waits for, or 0 */
    struct lock_use held[MAX_HELD_LOCKS];
    uint8_t site_visits[1 << LOCK_SITE_BITS]; /* by a hash of the caller and the depth */
};

enum lock_event_kind {
    /* A struct lock_use, with the stack. The mutex of a condition variable, or with LOCK_IS_ORDERED all that is held,
     * follows in the same form. */
    LOCK_EVENT_ASK = HOOK_EVENTS_OF_LOCKS,
    LOCK_EVENT_DONE,      /* a struct lock_outcome */
    LOCK_EVENT_RELEASE,   /* a struct lock_use, as it was acquired; `caller` is 0 if that was not seen */
    LOCK_EVENT_SIGNAL,    /* a struct lock_use, and then all that is held */
    LOCK_EVENT_FORGET,    /* a struct lock_use: it is being destroyed or initialised */
    LOCK_EVENT_NO_ORDERS, /* nothing: the thread has written MAX_LOCK_ORDERS */
};

struct lock_outcome {
    uint64_t address;
    uint64_t unforeseen_wait; /* in stamps: it looked free, and yet the call took so long */
    uint32_t has_succeeded;
    uint32_t was_last; /* to arrive at a barrier, so it did not wait */
};
