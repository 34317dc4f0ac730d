/* Takes samples of allocations, as wire/heap.h describes, and records the frees of those alone.
 *
 * A call that is passed over leaves no trace, so a call within it cannot know that it is nested. Hence of allocators
 * that call one another the innermost counts here: it voids the sample of any that it is within. */
#include "agent/heap.h"

/* A seat's `heap_words`. */
enum {
    TO_POINT,      /* the bytes before the next point */
    AFTER_POINT,   /* from there to the end of its stretch */
    RANDOM,        /* 0 until the thread's first allocation */
    TO_POINT_THEN, /* at the latest sample */
};

/* The sampled blocks that are live. A free looks only at `filled`, which is small enough to stay in the cache. A
 * bucket that has overflowed keeps a count for good, and all of its frees are recorded. */
enum { BUCKET_BITS = 15, BUCKET_SIZE = 8 };
static _Atomic uint8_t filled[1 << BUCKET_BITS];
static _Atomic bool has_overflowed[1 << BUCKET_BITS];
static _Atomic uint64_t buckets[1 << BUCKET_BITS][BUCKET_SIZE];

/* Blocks that are used together lie together, and so share a line of the cache here. */
__attribute__((always_inline)) static inline uint32_t bucket_of(uint64_t address)
{
    return (uint32_t)((address >> 7) + (address >> 12) + (address >> 22)) % (1 << BUCKET_BITS);
}

static bool replace_in_bucket(uint32_t bucket, uint64_t old, uint64_t new)
{
    for (size_t i = 0; i < BUCKET_SIZE; i++) {
        uint64_t expected = old;
        if (buckets[bucket][i] == old && atomic_compare_exchange_strong(&buckets[bucket][i], &expected, new))
            return true;
    }
    return false;
}

static void remember(uint64_t address)
{
    uint32_t bucket = bucket_of(address);
    if (replace_in_bucket(bucket, 0, address) || !atomic_exchange(&has_overflowed[bucket], true))
        filled[bucket]++;
}

/* Returns whether the block may have been sampled. */
static bool forget(uint64_t address)
{
    uint32_t bucket = bucket_of(address);
    if (!address || !filled[bucket])
        return false;
    if (!replace_in_bucket(bucket, address, 0))
        return has_overflowed[bucket];
    filled[bucket]--;
    return true;
}

/* Moves the next point into the following stretch. */
static void draw_point(uint64_t *words)
{
    words[RANDOM] = words[RANDOM] * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    uint64_t place = (words[RANDOM] >> 40) % HEAP_STRETCH;
    words[TO_POINT] += words[AFTER_POINT] + place;
    words[AFTER_POINT] = HEAP_STRETCH - place;
}

static uint64_t pass_points(uint64_t *words, uint64_t size)
{
    if (!words[RANDOM]) {
        words[RANDOM] = arch_ticks() * UINT64_C(0x9e3779b97f4a7c15) | 1;
        draw_point(words);
    }
    if (heap_is_always_sampled(size))
        return 1;
    uint64_t points = 0;
    for (; words[TO_POINT] < size + HEAP_PADDING; points++)
        draw_point(words);
    words[TO_POINT] -= size + HEAP_PADDING;
    return points;
}

static void on_allocated(struct wire_seat *seat, const struct pending_call *call, uint64_t result, bool was_left)
{
    struct heap_payload block = heap_read_result(call, result, was_left);
    uint64_t old_block = call->values[CALL_RESIZED_BLOCK];
    enum heap_event_kind kind = old_block ? HEAP_EVENT_RESIZED : HEAP_EVENT_ALLOCATED;
    block.points = call->values[CALL_POINTS];
    if (block.address && block.points) {
        remember(block.address);
        seat->heap_words[TO_POINT_THEN] = seat->heap_words[TO_POINT];
        hook_write(seat, kind, &block, sizeof block, &call->place);
    } else if (old_block && heap_resize_has_failed(block, was_left)) {
        remember(old_block);
        hook_write(seat, HEAP_EVENT_NOT_RESIZED, NULL, 0, NULL);
    } else if (old_block) {
        hook_write(seat, kind, NULL, 0, NULL);
    }
}

static void void_outer_samples(struct wire_seat *seat, const struct probe_registers *registers)
{
    if (!hook_is_within(seat, registers, on_allocated))
        return;
    for (uint32_t i = 0; i < MIN(seat->pending_count, MAX_PENDING_CALLS); i++)
        if (seat->pending[i].on_return == on_allocated)
            seat->pending[i].values[CALL_POINTS] = 0;
}

static struct heap_payload describe_release(const struct wire_seat *seat, uint64_t address)
{
    return (struct heap_payload){address, seat->heap_words[TO_POINT] != seat->heap_words[TO_POINT_THEN]};
}

static void enter_allocator(struct wire_seat *seat, struct probe_registers *registers, enum heap_form form)
{
    void_outer_samples(seat, registers);
    struct heap_request request = heap_read_request(form, registers->arguments);
    struct heap_payload release = describe_release(seat, forget(request.old_block) ? request.old_block : 0);
    uint64_t points = pass_points(seat->heap_words, request.size);
    struct pending_call *call = points || release.address ? heap_await(seat, registers, form, on_allocated) : NULL;
    if (call) {
        call->values[CALL_RESIZED_BLOCK] = release.address;
        call->values[CALL_POINTS] = points;
    }
    if (release.address)
        hook_write(seat, call ? HEAP_EVENT_RESIZING : HEAP_EVENT_FREED, &release, sizeof release, NULL);
}

__attribute__((used)) static void on_entry(struct probe_registers *registers)
{
    uint32_t form;
    struct wire_seat *seat = hook_begin(registers, &form);
    if (!seat)
        return;
    if (form == HEAP_MMAP) {
        heap_enter_mmap(seat, registers);
    } else if (form != HEAP_FREE) {
        enter_allocator(seat, registers, form);
    } else if (forget(registers->arguments[0])) {
        struct heap_payload release = describe_release(seat, registers->arguments[0]);
        hook_write(seat, HEAP_EVENT_FREED, &release, sizeof release, NULL);
    }
}
ARCH_DEFINE_ROUTINE(probe_heap_sample_slowly, on_entry);

/* Returns whether the call is done with. */
__attribute__((always_inline)) static inline bool pass_over(uint64_t size)
{
    struct wire_seat *seat = seat_cached();
    if (unlikely(!seat || seat->pending_count || heap_is_always_sampled(size) ||
                 seat->heap_words[TO_POINT] < size + HEAP_PADDING))
        return false;
    seat->heap_words[TO_POINT] -= size + HEAP_PADDING;
    return true;
}

__attribute__((used)) ARCH_LEAN_ROUTINE static bool can_skip_allocator(uint64_t first, uint64_t second)
{
    uint64_t form = ARCH_FILTERED_PROBE_FRAME()->operand;
    uint64_t size = first;
    if (form == HEAP_CALLOC && (first | second) <= UINT32_MAX)
        size = first * second;
    else if (form == HEAP_REALLOC && !filled[bucket_of(first)])
        size = second;
    else if (form != HEAP_MALLOC)
        return false;
    return pass_over(size);
}
ARCH_DEFINE_FILTERED_ROUTINE(probe_heap_sample, can_skip_allocator, probe_heap_sample_slowly);

__attribute__((used)) ARCH_LEAN_ROUTINE static bool can_skip_free(uint64_t address)
{
    return !address || !filled[bucket_of(address)];
}
ARCH_DEFINE_FILTERED_ROUTINE(probe_heap_sample_free, can_skip_free, probe_heap_sample_slowly);
