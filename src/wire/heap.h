/* What the heap hooks and their collector share. docs/heap.md tells how the parts are used. */
#pragma once

#include <stdbool.h>

#include "wire/events.h"

/* A hook's operand: how the function takes its arguments. */
enum heap_form {
    HEAP_MALLOC,         /* (size) */
    HEAP_CALLOC,         /* (count, size) */
    HEAP_MEMALIGN,       /* (alignment, size) */
    HEAP_POSIX_MEMALIGN, /* (&block, alignment, size) */
    HEAP_REALLOC,        /* (block, size) */
    HEAP_REALLOCARRAY,   /* (block, count, size) */
    HEAP_XALLOCX,        /* (block, size, extra): in place, and gives the size that it has now */
    HEAP_FREE,           /* (block) */
    HEAP_MMAP,
};

/* Each has a struct heap_payload. A block is given up before the call and gained after it, so the events of one address
 * are in order whichever threads make them. A free may be told twice, as when delete calls free. */
enum heap_event_kind {
    HEAP_EVENT_ALLOCATED = HOOK_EVENTS_OF_HEAP,
    HEAP_EVENT_FREED,
    HEAP_EVENT_RESIZING, /* like a free, until one of the next two says how it went */
    HEAP_EVENT_RESIZED,
    HEAP_EVENT_NOT_RESIZED,
    HEAP_EVENT_MAPPED,
};

/* Fields that are 0 at the end may be left out. */
struct heap_payload {
    uint64_t address;
    uint64_t size;   /* for a block that is given up: 1 if allocations were passed over since the last sample */
    uint64_t points; /* when sampling: those that the block covers */
};

/* Sampling lays a thread's allocations end to end, and puts a point at a random place in each stretch of HEAP_STRETCH
 * bytes. A block that is as long as a stretch is always taken, and takes up no room. The padding gives tiny blocks
 * a chance, so that counts come out as well as bytes. */
enum { HEAP_STRETCH = 128 * 1024, HEAP_PADDING = 192 };

static inline bool heap_is_always_sampled(uint64_t size)
{
    return size >= HEAP_STRETCH - HEAP_PADDING;
}
