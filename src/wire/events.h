/* The records that hooks on the heap, locks and I/O write, each thread into a ring of its own.
 *
 * A record's place is claimed in one step and the record is sealed in another, so a signal handler may come between and
 * write records of its own. A stack is given as a change to the thread's last one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { EVENT_RING_UNITS = 128 * 1024, MAX_EVENT_PAYLOAD = 8192, MAX_EVENT_FRAMES = 1024, MAX_STACK_DEPTH = 65536 };

/* A writer whose ring is full goes on once no more than EVENT_RING_RESUME units are unread. So the reader must give up
 * on an unsealed record with fewer than that behind it, or each would wait for the other. */
enum { EVENT_RING_RESUME = EVENT_RING_UNITS / 2, EVENT_HOLE_PATIENCE = EVENT_RING_RESUME / 2 };

/* Each collector numbers its own kinds from its first. */
enum { HOOK_EVENT_STACK = 1, HOOK_EVENTS_OF_HEAP = 64, HOOK_EVENTS_OF_LOCKS = 128, HOOK_EVENTS_OF_IO = 192 };

enum event_flag {
    EVENT_HAS_STACK = 1,   /* a struct stack_change follows the payload, which is padded to whole words */
    EVENT_IS_CUT = 2,      /* the stack's outermost frame is not the thread's first */
    EVENT_STANDS_ALONE = 4 /* the stack is whole by itself, and leaves the thread's last one as it is */
};

/* One unit. The payload follows. A record never wraps: one of kind 0 fills the end of the ring instead. */
struct event_header {
    uint32_t seal; /* written last */
    uint8_t kind;
    uint8_t flags;
    uint16_t payload_size;
    uint64_t stamp;
};

/* Return addresses follow, outermost first. */
struct stack_change {
    uint32_t kept; /* of the outermost frames */
    uint32_t added;
};

static inline uint32_t event_seal(uint64_t position)
{
    return (uint32_t)position ^ 0xa5c3e187U;
}

/* The length of a record. `stack_words` counts the struct stack_change too. */
static inline size_t event_units(size_t payload_size, size_t stack_words)
{
    return 1 + ((payload_size + 7) / 8 + stack_words + 1) / 2;
}
