/* Takes samples of allocations, as wire/heap.h describes, and records the frees of those alone.
 *
 * A call that is passed over leaves no trace, so a call within it cannot know that it is nested. Hence of allocators
 * that call one another the innermost counts here: it voids the sample of any that it is within. */
#include "agent/heap.h"

/* One thread's place among the points. */
struct sampler {
    uint64_t to_point;      /* the bytes before the next point */
    uint64_t after_point;   /* from there to the end of its stretch */
    uint64_t random;        /* 0 until the thread's first allocation */
    uint64_t to_point_then; /* at the latest sample */
    uint64_t is_in_call;    /* whose return is awaited, or was a moment ago */
};
_Static_assert(sizeof(struct sampler) <= sizeof(((struct wire_seat *)0)->heap_words), "a seat has room for a sampler");

/* A call that is passed over costs what it misses in the caches, and finding the seat misses five times. So a thread
 * keeps its sampler in the lane that its base leads to, unless another thread has come first. */
enum { LANE_BITS = 6 };
struct lane {
    _Alignas(64) _Atomic uint64_t owner;
    struct sampler sampler;
};

/* The sampled blocks that are live are in buckets. A bucket that has overflowed keeps a count for good, and all of its
 * frees are recorded. */
enum { BUCKET_BITS = 15, BUCKET_SIZE = 8, BUCKET_GROUPS = 2048 };
static _Atomic uint8_t filled[1 << BUCKET_BITS];
static _Atomic bool has_overflowed[1 << BUCKET_BITS];
static _Atomic uint64_t buckets[1 << BUCKET_BITS][BUCKET_SIZE];

/* All that most calls look at. */
static struct {
    bool has_lanes;
    _Atomic uint8_t filled_by_group[BUCKET_GROUPS];
    struct lane lanes[1 << LANE_BITS];
} hot __attribute__((aligned(ARCH_PAGE_SIZE)));

__attribute__((always_inline)) static inline struct lane *lane_of(uint64_t base)
{
    return &hot.lanes[(uint32_t)(base >> 12) * 0x9e3779b1U >> (32 - LANE_BITS)];
}

static struct sampler *sampler_of(struct wire_seat *seat)
{
    struct lane *lane = lane_of(seat->thread_base);
    uint64_t nobody = 0;
    if (!lane->owner && probe_session->base_source == BASE_BY_REGISTER &&
        atomic_compare_exchange_strong(&lane->owner, &nobody, seat->thread_base))
        hot.has_lanes = true;
    return seat->thread_base && lane->owner == seat->thread_base ? &lane->sampler : (struct sampler *)seat->heap_words;
}

/* Blocks that are used together lie together, and so share a line of the cache here. */
__attribute__((always_inline)) static inline uint32_t bucket_of(uint64_t address)
{
    return (uint32_t)((address >> 7) + (address >> 12) + (address >> 22)) % (1 << BUCKET_BITS);
}

__attribute__((always_inline)) static inline bool may_be_sampled(uint64_t address)
{
    uint32_t bucket = bucket_of(address);
    return address && unlikely(hot.filled_by_group[bucket % BUCKET_GROUPS]) && filled[bucket];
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
    if (replace_in_bucket(bucket, 0, address) || !atomic_exchange(&has_overflowed[bucket], true)) {
        filled[bucket]++;
        hot.filled_by_group[bucket % BUCKET_GROUPS]++;
    }
}

/* Returns whether the block may have been sampled. */
static bool forget(uint64_t address)
{
    uint32_t bucket = bucket_of(address);
    if (!may_be_sampled(address))
        return false;
    if (!replace_in_bucket(bucket, address, 0))
        return has_overflowed[bucket];
    filled[bucket]--;
    hot.filled_by_group[bucket % BUCKET_GROUPS]--;
    return true;
}

/* Moves the next point into the following stretch. */
static void draw_point(struct sampler *sampler)
{
    sampler->random = sampler->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    uint64_t place = (sampler->random >> 40) % HEAP_STRETCH;
    sampler->to_point += sampler->after_point + place;
    sampler->after_point = HEAP_STRETCH - place;
}

static uint64_t pass_points(struct sampler *sampler, uint64_t size)
{
    if (!sampler->random) {
        sampler->random = arch_ticks() * UINT64_C(0x9e3779b97f4a7c15) | 1;
        draw_point(sampler);
    }
    if (heap_is_always_sampled(size))
        return 1;
    uint64_t points = 0;
    for (; sampler->to_point < size + HEAP_PADDING; points++)
        draw_point(sampler);
    sampler->to_point -= size + HEAP_PADDING;
    return points;
}

static void on_allocated(struct wire_seat *seat, const struct pending_call *call, uint64_t result, bool was_left)
{
    struct heap_payload block = heap_read_result(call, result, was_left);
    uint64_t old_block = call->values[CALL_RESIZED_BLOCK];
    enum heap_event_kind kind = old_block ? HEAP_EVENT_RESIZED : HEAP_EVENT_ALLOCATED;
    block.points = call->values[CALL_POINTS];
    struct sampler *sampler = sampler_of(seat);
    sampler->is_in_call = seat->pending_count > 1;
    if (block.address && block.points) {
        remember(block.address);
        sampler->to_point_then = sampler->to_point;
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

static struct heap_payload describe_release(const struct sampler *sampler, uint64_t address)
{
    return (struct heap_payload){address, sampler->to_point != sampler->to_point_then};
}

static void enter_allocator(struct wire_seat *seat, struct probe_registers *registers, enum heap_form form)
{
    struct sampler *sampler = sampler_of(seat);
    void_outer_samples(seat, registers);
    struct heap_request request = heap_read_request(form, registers->arguments);
    struct heap_payload release = describe_release(sampler, forget(request.old_block) ? request.old_block : 0);
    uint64_t points = pass_points(sampler, request.size);
    struct pending_call *call = points || release.address ? heap_await(seat, registers, form, on_allocated) : NULL;
    sampler->is_in_call = seat->pending_count != 0;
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
        struct heap_payload release = describe_release(sampler_of(seat), registers->arguments[0]);
        hook_write(seat, HEAP_EVENT_FREED, &release, sizeof release, NULL);
    }
}
ARCH_DEFINE_ROUTINE(probe_heap_sample_slowly, on_entry);

__attribute__((always_inline)) static inline struct sampler *find_sampler_quickly(void)
{
    if (likely(hot.has_lanes)) {
        uint64_t base = arch_thread_base();
        struct lane *lane = lane_of(base);
        if (likely(atomic_load_explicit(&lane->owner, memory_order_relaxed) == base))
            return &lane->sampler;
    }
    struct wire_seat *seat = seat_cached();
    return seat ? (struct sampler *)seat->heap_words : NULL;
}

/* Returns whether the call is done with. */
__attribute__((always_inline)) static inline bool pass_over(uint64_t size)
{
    struct sampler *sampler = find_sampler_quickly();
    if (unlikely(!sampler || sampler->is_in_call || heap_is_always_sampled(size) ||
                 sampler->to_point < size + HEAP_PADDING))
        return false;
    sampler->to_point -= size + HEAP_PADDING;
    return true;
}

__attribute__((used)) ARCH_LEAN_ROUTINE static bool can_skip_allocator(uint64_t first, uint64_t second)
{
    uint64_t form = ARCH_FILTERED_PROBE_FRAME()->operand;
    uint64_t size = first;
    if (form == HEAP_CALLOC && (first | second) <= UINT32_MAX)
        size = first * second;
    else if (form == HEAP_REALLOC && !may_be_sampled(first))
        size = second;
    else if (form != HEAP_MALLOC)
        return false;
    return pass_over(size);
}
ARCH_DEFINE_FILTERED_ROUTINE(probe_heap_sample, can_skip_allocator, probe_heap_sample_slowly);

__attribute__((used)) ARCH_LEAN_ROUTINE static bool can_skip_free(uint64_t address)
{
    return !may_be_sampled(address);
}
ARCH_DEFINE_FILTERED_ROUTINE(probe_heap_sample_free, can_skip_free, probe_heap_sample_slowly);
