/* Reads the events that hooks have written into a seat. */
#pragma once

#include "base/cursor.h"
#include "probe/desk.h"

struct seat_event {
    struct event_header header;
    struct bytes payload;
    struct stack_change change;
    const uint64_t *added; /* in the ring, like the payload */
    size_t units;
};

/* The slow part of seat_peek_event. Returns whether it is worth looking again. */
bool seat_skip_event(struct seat *seat, bool is_padding, size_t units);

/* The oldest of those that were there at the desk's update. It stays in the ring. */
static inline bool seat_peek_event(struct seat *seat, struct seat_event *event)
{
    while (seat->event_tail < seat->event_head) {
        size_t start = seat->event_tail % EVENT_RING_UNITS;
        const struct event_header *header = &seat->shared->events[start];
        __builtin_prefetch(header + 64, 0, 0);
        bool is_sealed = __atomic_load_n(&header->seal, __ATOMIC_ACQUIRE) == event_seal(seat->event_tail);
        event->header = *header;
        size_t size = event->header.payload_size;
        bool has_stack = event->header.flags & EVENT_HAS_STACK;
        event->units = event_units(size, has_stack);
        if (likely(is_sealed && event->header.kind && start + event->units <= EVENT_RING_UNITS)) {
            const uint64_t *words = (const uint64_t *)(header + 1) + (size + 7) / 8;
            uint64_t change = has_stack ? *words : 0;
            event->change = (struct stack_change){(uint32_t)change, (uint32_t)(change >> 32)};
            event->payload = (struct bytes){(const uint8_t *)(header + 1), size};
            event->added = words + 1;
            event->units = event_units(size, has_stack + (size_t)event->change.added);
            if (likely(start + event->units <= EVENT_RING_UNITS))
                return true;
        }
        if (!seat_skip_event(seat, is_sealed && !event->header.kind, event->units))
            break;
    }
    return false;
}

/* The agent is told of the room in bulk, since it reads that line. */
static inline void seat_consume_event(struct seat *seat, const struct seat_event *event)
{
    uint64_t before = seat->event_tail;
    seat->event_tail += event->units;
    if (unlikely((before ^ seat->event_tail) >= EVENT_RING_UNITS / 32))
        atomic_store_explicit(&seat->shared->event_tail, seat->event_tail, memory_order_release);
}
