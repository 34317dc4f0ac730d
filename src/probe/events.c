#include "probe/events.h"

/* A record stays unsealed for good if a signal handler came in between and left by longjmp, or the thread was killed.
 * Its length is not known then, so the next seal is searched for. */
bool seat_skip_event(struct seat *seat, bool is_padding, size_t units)
{
    if (!is_padding && !seat->has_ended && !seat->is_past_hole &&
        seat->event_head - seat->event_tail < EVENT_HOLE_PATIENCE)
        return false;
    seat->event_tail += is_padding ? units : 1;
    const struct event_header *next = &seat->shared->events[seat->event_tail % EVENT_RING_UNITS];
    seat->is_past_hole =
        !is_padding && seat->event_tail < seat->event_head && next->seal != event_seal(seat->event_tail);
    atomic_store_explicit(&seat->shared->event_tail, seat->event_tail, memory_order_release);
    return true;
}
