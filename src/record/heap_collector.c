/* Pairs each free with its allocation by address. A block that is not known, because it is older than the recording or
 * the fork, or was allocated during a pause, is freed without a trace. */
#include "record/heap_collector.h"

#include "ingest/heap_trace.h"
#include "record/heap_blocks.h"
#include "record/heap_functions.h"
#include "wire/heap.h"

/* No allocator gives more, so a larger size is not from a hook. */
#define MAX_BLOCK_SIZE (UINT64_C(1) << 48)

struct heap {
    struct heap_trace trace;
    struct heap_blocks blocks;
};

struct heap_thread {
    uint32_t row;
    uint64_t last_address; /* of the block that it allocated last, or 0 */
    struct heap_allocation last;
    /* The block that it is resizing, whose address another thread may get before the call returns. */
    struct heap_payload resized;
    uint32_t resized_slot;
};

/* Events wait in a batch while what they will look up is fetched into the cache. */
enum { BATCH_SIZE = 64 };

struct heap_event {
    struct heap *heap;
    struct heap_thread *thread;
    uint64_t time;
    unsigned kind;
    uint32_t stack;
    struct heap_payload block;
};

struct heap_collector {
    struct collector base;
    struct recording *recording;
    bool is_sampled;
    bool is_paused;
    bool has_allocations;
    uint32_t heaps_begun;
    uint64_t random;
    VEC(struct heap *) heaps;
    size_t batched;
    struct heap_event batch[BATCH_SIZE];
};

static struct heap_collector *self_of(struct collector *base)
{
    return (struct heap_collector *)base;
}

static void begin_process(struct collector *base, struct hooked_process *process, uint64_t time)
{
    (void)time;
    struct heap_collector *self = self_of(base);
    struct heap *heap = process->parts[COLLECTOR_HEAP] = xcalloc(1, sizeof *heap);
    heap_trace_init(&heap->trace, self->recording->writer, ++self->heaps_begun, process->row);
    heap->trace.is_sampled = self->is_sampled;
    vec_push(&self->heaps, heap);
}

/* How many blocks a sample stands for, rounded up or down at random so that there is no bias. */
static uint64_t weigh_sample(struct heap_collector *self, const struct heap_payload *block)
{
    if (heap_is_always_sampled(block->size))
        return 1;
    uint64_t length = block->size + HEAP_PADDING;
    self->random = self->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (CLAMP(block->points, 1, 2) * HEAP_STRETCH + (self->random >> 33) % length) / length;
}

static inline void allocate(struct heap_collector *self, const struct heap_event *event)
{
    struct heap *heap = event->heap;
    struct heap_thread *thread = event->thread;
    const struct heap_payload *block = &event->block;
    thread->last_address = 0;
    if (unlikely(self->is_paused || !block->address || block->size > MAX_BLOCK_SIZE))
        return;
    thread->last_address = block->address;
    thread->last = (struct heap_allocation){heap_trace_site(&heap->trace, event->thread->row, event->stack),
                                            block->size, self->is_sampled ? weigh_sample(self, block) : 1};
    /* A block that is still there was freed in a way that has no hook. */
    uint32_t occupant = heap_blocks_take(&heap->blocks, block->address);
    if (unlikely(occupant != ID_NONE))
        heap_trace_free(&heap->trace, occupant, event->time);
    heap_blocks_put(&heap->blocks, block->address, heap_trace_allocate(&heap->trace, &thread->last, event->time));
    self->has_allocations = true;
}

static inline void release(struct heap *heap, struct heap_thread *thread, const struct heap_payload *block,
                           uint32_t slot, uint64_t time)
{
    if (slot == ID_NONE)
        return;
    if (block->address == thread->last_address && !block->size) {
        heap_trace_count_temporary(&heap->trace, &thread->last, time);
        thread->last_address = 0;
    }
    heap_trace_free(&heap->trace, slot, time);
}

static void add_mapping(struct heap_collector *self, const struct heap_event *event)
{
    struct event mapped = {event->time, 0, event->thread->row, event->stack};
    mapped.values[HEAP_VALUE_BLOCKS] = 1;
    mapped.values[HEAP_VALUE_BYTES] = event->block.size;
    if (!self->is_paused && event->block.size <= MAX_BLOCK_SIZE)
        writer_add_event(self->recording->writer, EVENT_MAPPED, &mapped);
}

static inline uint64_t read_field(struct bytes payload, size_t offset)
{
    struct cursor cursor = cursor_over(payload);
    cursor_skip(&cursor, offset);
    return cursor_u64(&cursor);
}

static struct heap_thread *thread_of(struct hooked_thread *hooked)
{
    if (unlikely(!hooked->parts[COLLECTOR_HEAP])) {
        struct heap_thread *thread = hooked->parts[COLLECTOR_HEAP] = xcalloc(1, sizeof *thread);
        thread->row = hooked->row;
        thread->resized_slot = ID_NONE;
        ((struct heap *)hooked->process->parts[COLLECTOR_HEAP])->trace.process = hooked->process->row;
    }
    return hooked->parts[COLLECTOR_HEAP];
}

static inline void apply(struct heap_collector *self, const struct heap_event *event)
{
    struct heap *heap = event->heap;
    struct heap_thread *thread = event->thread;
    switch (event->kind) {
    case HEAP_EVENT_ALLOCATED:
        allocate(self, event);
        break;
    case HEAP_EVENT_FREED:
        release(heap, thread, &event->block, heap_blocks_take(&heap->blocks, event->block.address), event->time);
        break;
    case HEAP_EVENT_RESIZING:
        release(heap, thread, &thread->resized, thread->resized_slot, event->time);
        thread->resized = event->block;
        thread->resized_slot = heap_blocks_take(&heap->blocks, event->block.address);
        break;
    case HEAP_EVENT_RESIZED:
        release(heap, thread, &thread->resized, thread->resized_slot, event->time);
        thread->resized_slot = ID_NONE;
        allocate(self, event);
        break;
    case HEAP_EVENT_NOT_RESIZED:
        if (thread->resized_slot != ID_NONE)
            heap_blocks_put(&heap->blocks, thread->resized.address, thread->resized_slot);
        thread->resized_slot = ID_NONE;
        break;
    case HEAP_EVENT_MAPPED:
        add_mapping(self, event);
        break;
    default:
        break;
    }
}

static void apply_batch(struct heap_collector *self)
{
    for (size_t i = 0; i < self->batched; i++)
        heap_blocks_prefetch_block(&self->batch[i].heap->blocks, self->batch[i].block.address);
    for (size_t i = 0; i < self->batched; i++)
        apply(self, &self->batch[i]);
    self->batched = 0;
}

static void on_event(struct collector *base, const struct hook_event *hooked)
{
    struct heap_collector *self = self_of(base);
    struct heap_event *event = &self->batch[self->batched++];
    event->heap = hooked->thread->process->parts[COLLECTOR_HEAP];
    event->thread = thread_of(hooked->thread);
    event->time = hooked->time;
    event->kind = hooked->kind;
    event->stack = hooked->stack;
    event->block.address = read_field(hooked->payload, offsetof(struct heap_payload, address));
    event->block.size = read_field(hooked->payload, offsetof(struct heap_payload, size));
    event->block.points = read_field(hooked->payload, offsetof(struct heap_payload, points));
    heap_blocks_prefetch_chain(&event->heap->blocks, event->block.address);
    if (self->batched == BATCH_SIZE)
        apply_batch(self);
}

static void end_thread(struct collector *base, struct hooked_thread *thread, uint64_t time)
{
    (void)time;
    apply_batch(self_of(base));
    free(TAKE(thread->parts[COLLECTOR_HEAP]));
}

static void destroy_heap(struct heap *heap)
{
    heap_trace_deinit(&heap->trace);
    heap_blocks_deinit(&heap->blocks);
    free(heap);
}

static void end_process(struct collector *base, struct hooked_process *process, enum process_end how, uint64_t time)
{
    static const enum heap_end ENDS[] = {
        [PROCESS_ENDED] = HEAP_EXITED, [PROCESS_REPLACED] = HEAP_REPLACED, [PROCESS_RUNS_ON] = HEAP_LEFT};
    struct heap_collector *self = self_of(base);
    struct heap *heap = TAKE(process->parts[COLLECTOR_HEAP]);
    apply_batch(self);
    heap_trace_flush(&heap->trace, ENDS[how], time);
    if (how == PROCESS_RUNS_ON && heap->blocks.count)
        notices_warn(&self->recording->ingest.notices,
                     "the recording ended before a process did, so what counts as its leaks may yet be freed");
    for (size_t i = self->heaps.count; i-- > 0;)
        if (self->heaps.items[i] == heap)
            vec_swap_remove(&self->heaps, i);
    destroy_heap(heap);
}

static void flush(struct collector *base, uint64_t now)
{
    apply_batch(self_of(base));
    vec_for(heap, &self_of(base)->heaps)
        heap_trace_flush(&(*heap)->trace, HEAP_GOES_ON, now);
}

static void set_paused(struct collector *base, bool paused, uint64_t now)
{
    flush(base, now);
    self_of(base)->is_paused = paused;
}

static void finish(struct collector *base, uint64_t now)
{
    (void)now;
    struct heap_collector *self = self_of(base);
    if (!self->has_allocations)
        notices_warn(&self->recording->ingest.notices,
                     "no allocation was %s: the target made %s, or has an allocator that --heap cannot see, as Go "
                     "programs and static programs without symbols do",
                     self->is_sampled ? "sampled" : "seen", self->is_sampled ? "few" : "none");
}

static void destroy(struct collector *base)
{
    struct heap_collector *self = self_of(base);
    vec_for(heap, &self->heaps)
        destroy_heap(*heap);
    vec_deinit(&self->heaps);
    free((void *)base->hooks);
    free(self);
}

struct collector *heap_collector_create(const struct collector_context *context)
{
    struct heap_collector *self = xcalloc(1, sizeof *self);
    self->recording = context->recording;
    self->is_sampled = context->options->samples_heap;
    self->random = time_now();
    self->base = (struct collector){.kind = COLLECTOR_HEAP,
                                    .default_metric = "alloc-bytes",
                                    .hooks = heap_list_hooks(self->is_sampled),
                                    .begin_process = begin_process,
                                    .on_event = on_event,
                                    .end_thread = end_thread,
                                    .end_process = end_process,
                                    .flush = flush,
                                    .set_paused = set_paused,
                                    .finish = finish,
                                    .destroy = destroy};
    heap_trace_declare_metrics(self->recording->writer);
    if (self->is_sampled)
        notices_warn(&self->recording->ingest.notices,
                     "the heap was sampled, once in %d KiB on average, so its figures are estimates",
                     HEAP_STRETCH / 1024);
    return &self->base;
}
