/* What a thread can wait for. These numbers are stored in files. */
#pragma once

#include <stdbool.h>

enum lock_kind {
    LOCK_MUTEX = 0,
    LOCK_RWLOCK = 1,
    LOCK_SPINLOCK = 2,
    LOCK_CONDITION = 3,
    LOCK_SEMAPHORE = 4,
    LOCK_BARRIER = 5,
    LOCK_JOIN = 6,
    LOCK_KIND_COUNT
};

/* To wait for one of these is contention. To wait for any other may just as well be idleness. */
static inline bool lock_kind_has_holder(unsigned kind)
{
    return kind <= LOCK_SPINLOCK;
}
