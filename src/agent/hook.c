#include "agent/hook.h"

#include "agent/agent.h"
#include "agent/stack.h"

/* The ring keeps this many units free, for signal handlers that come after the check for room. */
enum { RING_SLACK = 8192 };

enum { SHORT_NAPS = 2, MAX_NAP_IN_UNITS = 40 };
#define NAP_UNIT (100 * MICROSECOND)

struct record {
    unsigned kind;
    unsigned flags;
    const void *payload;
    size_t size;
    struct stack_change change;
    const struct tracked_frame *added;
};

static void end_top_call(struct wire_seat *seat, uint64_t result, bool was_left)
{
    /* It keeps its place meanwhile, out of the reach of a signal handler's hooks. */
    uint32_t count = seat->pending_count;
    const struct pending_call *call = &seat->pending[(count - 1) % MAX_PENDING_CALLS];
    call->on_return(seat, call, result, was_left);
    atomic_signal_fence(memory_order_seq_cst);
    seat->pending_count = count - 1;
}

static const struct pending_call *top_call(const struct wire_seat *seat)
{
    return seat->pending_count ? &seat->pending[(seat->pending_count - 1) % MAX_PENDING_CALLS] : NULL;
}

static void hooks_leave(struct wire_seat *seat, uint64_t slot)
{
    for (const struct pending_call *call; (call = top_call(seat)) && call->place.slot <= slot;)
        end_top_call(seat, 0, true);
}

void hooks_return(struct wire_seat *seat, uint64_t slot, uint64_t result)
{
    uint32_t depth = MIN(seat->pending_count, MAX_PENDING_CALLS);
    while (depth && seat->pending[depth - 1].place.slot != slot)
        depth--;
    while (depth && seat->pending_count > depth)
        end_top_call(seat, 0, true);
    for (const struct pending_call *call; depth && (call = top_call(seat)) && call->place.slot == slot;)
        end_top_call(seat, result, false);
}

struct pending_call *hook_await_return(struct wire_seat *seat, struct probe_registers *registers,
                                       return_handler *on_return)
{
    struct probe_frame *frame = &registers->frame;
    struct call_place place = hook_place(registers);
    bool is_tail = is_in_stub(frame->return_address);
    /* A call whose slot is being used again has been left in some way that went unseen. */
    if (unlikely(seat->pending_count) && !is_tail && top_call(seat)->place.slot == place.slot)
        hooks_leave(seat, place.slot);
    uint32_t count = seat->pending_count;
    uint64_t stub = is_tail ? 0 : stub_find(frame->return_address, probe_frame_body(frame));
    if (unlikely(count >= MAX_PENDING_CALLS || (!is_tail && !stub))) {
        probe_session->desk->lost++;
        return NULL;
    }
    if (stub) {
        frame->operand = stub;
        arch_local_add(&seat->open_stubs, 1);
    }
    struct pending_call *call = &seat->pending[count];
    call->place.slot = 0;
    atomic_signal_fence(memory_order_seq_cst);
    seat->pending_count = count + 1;
    seat->limit = 0;
    atomic_signal_fence(memory_order_seq_cst);
    call->on_return = on_return;
    call->open_stubs = seat->open_stubs;
    call->place = place;
    return call;
}

bool hook_is_within(struct wire_seat *seat, const struct probe_registers *registers, return_handler *on_return)
{
    uint64_t slot = hook_place(registers).slot;
    for (uint32_t i = MIN(seat->pending_count, MAX_PENDING_CALLS); i-- > 0;) {
        const struct pending_call *call = &seat->pending[i];
        if (call->on_return == on_return &&
            (call->place.slot > slot || (call->place.slot == slot && is_in_stub(registers->frame.return_address))))
            return true;
    }
    return false;
}

uint64_t hook_caller(struct call_place place)
{
    return behind_stub(*(const uint64_t *)place.slot);
}

/* A thread that has had to wait goes on waiting until it can make a long run, and looks ever more rarely. Otherwise
 * threads that outnumber the recorder would spend their time in switches and in cold caches. */
__attribute__((noinline)) static bool await_room(struct wire_seat *seat)
{
    _Atomic uint32_t nobody = 0;
    for (uint64_t naps = 0;; naps++) {
        uint64_t tail = seat->event_tail;
        seat->event_limit = tail + EVENT_RING_UNITS - RING_SLACK;
        if (seat->event_head < (naps ? tail + EVENT_RING_RESUME : seat->event_limit))
            return true;
        if (!desk_is_live())
            return false;
        if (naps < SHORT_NAPS || agent_is_retired)
            desk_nap();
        else
            kernel_wait(&nobody, 0, MIN(naps * naps, MAX_NAP_IN_UNITS) * NAP_UNIT);
    }
}

static void seal(volatile struct event_header *header, uint64_t position, unsigned kind, unsigned flags, size_t size)
{
    header->kind = (uint8_t)kind;
    header->flags = (uint8_t)flags;
    header->payload_size = (uint16_t)size;
    header->seal = event_seal(position);
}

/* Returns the word after the last. */
static volatile uint64_t *copy_payload(volatile uint64_t *to, const uint8_t *from, size_t size)
{
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, from += sizeof word) {
        __builtin_memcpy(&word, from, sizeof word);
        *to++ = word;
    }
    for (size_t i = 0; i < size; i++)
        ((volatile uint8_t *)to)[i] = from[i];
    return to + (size != 0);
}

__attribute__((always_inline)) static inline void write_record(struct wire_seat *seat, const struct record *record)
{
    size_t units = event_units(record->size, record->flags & EVENT_HAS_STACK ? 1 + record->change.added : 0);
    uint64_t position;
    for (;;) {
        if (unlikely(seat->event_head >= seat->event_limit) && !await_room(seat))
            return;
        position = arch_local_fetch_add(&seat->event_head, units);
        if (likely(position % EVENT_RING_UNITS + units <= EVENT_RING_UNITS))
            break;
        seal(&seat->events[position % EVENT_RING_UNITS], position, 0, 0, (units - 1) * sizeof(struct event_header));
    }
    volatile struct event_header *header = &seat->events[position % EVENT_RING_UNITS];
    volatile uint64_t *word = copy_payload((volatile uint64_t *)(header + 1), record->payload, record->size);
    if (record->flags & EVENT_HAS_STACK) {
        *word++ = record->change.kept | (uint64_t)record->change.added << 32;
        for (uint32_t i = 0; i < record->change.added; i++)
            *word++ = record->added[i].return_address;
    }
    header->stamp = desk_stamp();
    seal(header, position, record->kind, record->flags, record->size);
}

/* Deep stacks go out in several records. */
__attribute__((noinline)) static size_t write_outer_frames(struct wire_seat *seat, const struct stack_tracker *tracker,
                                                           size_t kept)
{
    for (; tracker->depth - kept > MAX_EVENT_FRAMES; kept += MAX_EVENT_FRAMES)
        write_record(seat, &(struct record){HOOK_EVENT_STACK, EVENT_HAS_STACK | (tracker->is_cut ? EVENT_IS_CUT : 0),
                                            .change = {(uint32_t)kept, MAX_EVENT_FRAMES}, &tracker->frames[kept]});
    return kept;
}

void hook_write(struct wire_seat *seat, unsigned kind, const void *payload, size_t size, const struct call_place *place)
{
    struct record record = {kind, 0, payload, MIN(size, MAX_EVENT_PAYLOAD)};
    struct stack_tracker *tracker = place ? tracker_of(seat) : NULL;
    struct tracked_frame caller;
    if (tracker && unlikely(tracker->tid != seat->tid)) {
        tracker->tid = seat->tid;
        tracker->depth = tracker->readable_start = tracker->readable_end = 0;
        tracker->is_busy = false;
    }
    if (tracker && likely(!tracker->is_busy)) {
        tracker->is_busy = true;
        atomic_signal_fence(memory_order_seq_cst);
        size_t kept = tracker_update(tracker, *place);
        if (unlikely(tracker->depth - kept > MAX_EVENT_FRAMES))
            kept = write_outer_frames(seat, tracker, kept);
        record.flags = EVENT_HAS_STACK | (tracker->is_cut ? EVENT_IS_CUT : 0);
        record.change = (struct stack_change){(uint32_t)kept, (uint32_t)(tracker->depth - kept)};
        record.added = &tracker->frames[kept];
    } else if (place) {
        tracker = NULL;
        caller.return_address = hook_caller(*place);
        record.flags = EVENT_HAS_STACK | EVENT_IS_CUT | EVENT_STANDS_ALONE;
        record.change.added = 1;
        record.added = &caller;
    }
    write_record(seat, &record);
    atomic_signal_fence(memory_order_seq_cst);
    if (tracker)
        tracker->is_busy = false;
}

void hooks_escape(struct wire_seat *seat, uint64_t stack_pointer)
{
    /* A signal handler may be leaving a hook that it has interrupted. */
    if (seat->tracker && seat->tracker->is_busy)
        seat->tracker->tid = 0;
    hooks_leave(seat, stack_pointer - 1);
}

uint64_t hooks_unwind(struct wire_seat *seat)
{
    const struct pending_call *call = top_call(seat);
    uint64_t slot = call && call->open_stubs == seat->open_stubs ? call->place.slot : 0;
    if (slot)
        hooks_leave(seat, slot);
    return slot;
}
