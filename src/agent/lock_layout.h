/* What the hooks know of the insides of locks, on x86-64. Static initialisers make most of this a part of glibc's ABI.
 * Any other C library is taken for musl, and its locks are only ever read. */
#pragma once

#include <stdatomic.h>

#include "base/macros.h"
#include "wire/locks.h"

enum { GLIBC_TID_OFFSET = 0x2d0 }; /* in a thread's descriptor */

enum glibc_mutex_kind {
    GLIBC_RECURSIVE = 1,
    GLIBC_ERROR_CHECK = 2,
    GLIBC_TYPE_MASK = 3,
    GLIBC_PRIORITY_PROTECT = 64,
    GLIBC_NO_ELISION = 512,
};

struct glibc_mutex {
    _Atomic uint32_t word;
    uint32_t count;
    volatile int32_t owner;
    uint32_t users;
    uint32_t kind;
    uint32_t unused[3];
    _Atomic uint32_t tag; /* a link in the list of robust mutexes, and so free in any other */
};

enum { GLIBC_WRITE_LOCKED = 2, GLIBC_READER = 8, GLIBC_STRICTLY_PREFERS_WRITERS = 2 };

struct glibc_rwlock {
    volatile uint32_t readers;
    uint32_t unused[5];
    volatile int32_t writer;
    uint32_t is_process_shared;
    uint64_t padding;
    _Atomic uint32_t tag; /* more padding */
    uint32_t rest_of_padding;
    uint32_t preference;
};

enum { OWNER_MASK = 0x3fffffff, BELOW_CEILING_MASK = 0x7ffff, MUSL_WRITE_LOCKED = 0x7fffffff };

#define LOCK_INLINE __attribute__((always_inline)) static inline

/* Not robust, not shared between processes, not elided, and with no priority protocol. */
LOCK_INLINE bool glibc_mutex_is_plain(const struct glibc_mutex *mutex)
{
    return !(mutex->kind & ~(uint32_t)(GLIBC_TYPE_MASK | GLIBC_NO_ELISION));
}

/* A spare word, which every way to make a new lock clears, even a C++ constructor. NULL if there is none. */
LOCK_INLINE _Atomic uint32_t *glibc_tag_word(uint64_t address, enum lock_kind kind)
{
    struct glibc_mutex *mutex = (struct glibc_mutex *)address;
    struct glibc_rwlock *rwlock = (struct glibc_rwlock *)address;
    if (likely(kind == LOCK_MUTEX))
        return likely(glibc_mutex_is_plain(mutex)) ? &mutex->tag : NULL;
    return kind == LOCK_RWLOCK && !rwlock->is_process_shared ? &rwlock->tag : NULL;
}

LOCK_INLINE bool glibc_can_take(uint64_t address, enum lock_kind kind)
{
    return likely(kind == LOCK_MUTEX) ? glibc_mutex_is_plain((struct glibc_mutex *)address) : kind == LOCK_SPINLOCK;
}

/* Does what glibc does with a free lock. To look first and leave that to glibc would miss a thread that comes between.
 */
LOCK_INLINE bool glibc_take(uint64_t address, enum lock_kind kind, int32_t tid)
{
    struct glibc_mutex *mutex = (struct glibc_mutex *)address;
    uint32_t vacant = kind == LOCK_SPINLOCK;
    if (unlikely(!atomic_compare_exchange_strong(&mutex->word, &vacant, !vacant)))
        return false;
    if (likely(kind == LOCK_MUTEX)) {
        if (unlikely((mutex->kind & GLIBC_TYPE_MASK) == GLIBC_RECURSIVE))
            mutex->count = 1;
        mutex->owner = tid;
        mutex->users++;
    }
    return true;
}

/* Does what glibc does with a normal mutex that nobody sleeps on, which is quicker than to go on to it. */
LOCK_INLINE bool glibc_let_go(struct glibc_mutex *mutex)
{
    int32_t owner = mutex->owner;
    uint32_t unawaited = 1;
    if (unlikely(mutex->kind & ~(uint32_t)GLIBC_NO_ELISION))
        return false;
    mutex->owner = 0;
    mutex->users--;
    if (likely(atomic_compare_exchange_strong(&mutex->word, &unawaited, 0)))
        return true;
    mutex->owner = owner;
    mutex->users++;
    return false;
}

/* For a lock or a semaphore. */
LOCK_INLINE bool glibc_looks_busy(uint64_t address, uint32_t flags)
{
    const struct glibc_rwlock *rwlock = (const struct glibc_rwlock *)address;
    uint32_t word = rwlock->readers;
    switch (flags & LOCK_KIND_MASK) {
    case LOCK_MUTEX:
        return word &
               (((const struct glibc_mutex *)address)->kind & GLIBC_PRIORITY_PROTECT ? BELOW_CEILING_MASK : OWNER_MASK);
    case LOCK_RWLOCK:
        if (!(flags & LOCK_IS_SHARED))
            return word & GLIBC_WRITE_LOCKED || word >= GLIBC_READER;
        /* While readers have it, a writer that waits keeps out new ones only if it is strictly preferred. */
        return word & GLIBC_WRITE_LOCKED && (word & 1 || rwlock->preference == GLIBC_STRICTLY_PREFERS_WRITERS);
    default:
        return (int32_t)word <= 0;
    }
}

static inline bool musl_looks_busy(uint64_t address, uint32_t flags)
{
    const volatile uint32_t *words = (const volatile uint32_t *)address;
    switch (flags & LOCK_KIND_MASK) {
    case LOCK_MUTEX:
        return words[1] & OWNER_MASK;
    case LOCK_SEMAPHORE:
        return words[0] == UINT32_MAX || !(words[0] & INT32_MAX);
    default:
        return flags & LOCK_IS_SHARED ? (words[0] & INT32_MAX) == MUSL_WRITE_LOCKED : words[0] != 0;
    }
}
