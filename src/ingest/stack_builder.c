#include "ingest/stack_builder.h"

#include "base/clock.h"
#include "decode/prologue.h"

enum { RULE_CACHE_ENTRIES = 16384, MAX_DEPTH = 1 << 20, MAX_WINDOWS = 4096, BATCH = 128 };

#define SMALLEST_PAGE (4 * KIB)
#define LARGEST_COPY (64 * KIB)
#define WINDOW_SIZE (32 * KIB)
#define MAX_WINDOW_SIZE (2 * MIB)
/* An older stack says too little about what the thread's outer frames are now. */
#define MAX_RECALL_AGE (100 * MILLISECOND)

/* What lies outside the frames that were walked. */
struct stack_base {
    bool is_whole;
    size_t shared; /* this many of the history's frames */
    uint64_t time; /* when that part was seen */
};

static bool find_code(void *context, struct run_address address, struct code_region *region)
{
    const struct stack_builder *builder = context;
    const struct mapping *mapping = address_space_find(builder->sample->space, address);
    if (!mapping)
        return false;
    *region = (struct code_region){mapping->start, mapping->end, mapping->bias,
                                   mapping->can_unwind ? object_unwind_module(mapping->known->object) : NULL};
    return true;
}

static size_t read_code(void *context, struct run_address address, uint8_t *code, size_t size)
{
    const struct stack_builder *builder = context;
    return builder->read_memory ? builder->read_memory(builder->sample->tid, address.value, code, size) : 0;
}

void stack_history_deinit(struct stack_history *history)
{
    vec_deinit(&history->frames);
}

void stack_builder_init(struct stack_builder *builder, struct ingest *ingest)
{
    *builder = (struct stack_builder){
        .ingest = ingest,
        .unwinder = {.find_code = find_code,
                     .frame_pointer_offset = prologue_frame_pointer_offset,
                     .read_code = read_code},
    };
    builder->cache_memory = xcalloc(1, rule_cache_size(RULE_CACHE_ENTRIES));
    builder->unwinder.cache = rule_cache_init(builder->cache_memory, RULE_CACHE_ENTRIES);
    builder->window = xmalloc(MAX_WINDOW_SIZE);
}

void stack_builder_deinit(struct stack_builder *builder)
{
    free(builder->cache_memory);
    free(builder->window);
    vec_deinit(&builder->frames);
}

/* Goes up to `most` frames outward, and notes where they lie. WALK_FULL means that the walk can go on. */
static enum walk_end advance(struct stack_builder *builder, struct walk *walk, const struct stack_window *window,
                             size_t most)
{
    if (builder->frames.count >= MAX_DEPTH)
        return WALK_STUCK;
    struct run_address addresses[BATCH];
    uint64_t stack_pointers[BATCH];
    struct frame_list list = {addresses, 0, most, stack_pointers};
    enum walk_end end = walk_frames(&builder->unwinder, walk, window, &list);
    for (size_t i = 0; i < list.count; i++)
        vec_push(&builder->frames, (struct placed_frame){addresses[i], stack_pointers[i]});
    return end;
}

/* Whether the history holds the last frame walked, at the same place. If so, `shared` counts the frames outside it. */
static bool meets_history(const struct stack_builder *builder, const struct stack_history *history, size_t *shared)
{
    const struct placed_frame *frame = vec_last(&builder->frames);
    const struct placed_frame *known = history->frames.items;
    size_t low = 0;
    for (size_t high = history->frames.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (known[middle].stack_pointer > frame->stack_pointer)
            low = middle + 1;
        else
            high = middle;
    }
    *shared = low;
    return low < history->frames.count && known[low].stack_pointer == frame->stack_pointer &&
           known[low].address.value == frame->address.value;
}

static size_t read_stack(const struct stack_builder *builder, pid_t tid, uint64_t address, void *data, size_t size)
{
    size = builder->read_memory(tid, address, data, size);
    if (builder->sample->prepare)
        builder->sample->prepare(builder->sample->context, data, size);
    return size;
}

/* Whether the thread still has the return address of the walk's last frame in its slot. */
static bool frame_still_stands(const struct stack_builder *builder, pid_t tid, const struct walk *walk)
{
    uint64_t slot = 0;
    return !walk->in_call ||
           (read_stack(builder, tid, walk->registers.values[ARCH_SP] - sizeof slot, &slot, sizeof slot) &&
            slot == walk->registers.values[ARCH_PC]);
}

/* Moves the window, or enlarges it if it is there already. False if that brings nothing new. */
static bool read_window(const struct stack_builder *builder, pid_t tid, uint64_t start, struct stack_window *window)
{
    size_t had = window->start == start ? window->bytes.size : 0;
    size_t size = read_stack(builder, tid, start, builder->window, MIN(MAX(4 * had, WINDOW_SIZE), MAX_WINDOW_SIZE));
    *window = (struct stack_window){start, {builder->window, size}, .stale = true};
    return size > had;
}

/* A history from after the sample is nearer to it than the thread's memory is now, so the walk ends where it meets
 * one. That also spares the samples of one batch from each walking the same deep stack. */
static struct stack_base walk_live(struct stack_builder *builder, const struct stack_sample *sample, struct walk *walk)
{
    const struct stack_history *history = sample->history;
    bool may_share = history->time >= sample->time;
    struct stack_base shared = {.is_whole = true, .time = history->time};
    if (may_share && meets_history(builder, history, &shared.shared))
        return shared;
    if (!builder->read_memory || !frame_still_stands(builder, sample->tid, walk))
        return (struct stack_base){0};

    struct stack_window window = {0};
    enum walk_end end = WALK_NEEDS_MEMORY;
    for (int i = 0; i < MAX_WINDOWS && end == WALK_NEEDS_MEMORY; i++) {
        if (!read_window(builder, sample->tid, walk->wanted, &window))
            break;
        while ((end = advance(builder, walk, &window, may_share ? 1 : BATCH)) == WALK_FULL)
            if (may_share && meets_history(builder, history, &shared.shared))
                return shared;
    }
    return (struct stack_base){.is_whole = end == WALK_COMPLETE, .time = builder->now};
}

/* The kernel's copy stops at a page that was never touched, as in a large buffer. Reading such pages maps the shared
 * page of zeroes there, which takes no memory, and lets later copies through. */
static void fill_holes(const struct stack_builder *builder, const struct stack_sample *sample)
{
    uint64_t end = sample->copy.start + sample->copy.bytes.size;
    if (builder->read_memory && end % SMALLEST_PAGE == 0 && sample->copy.bytes.size < LARGEST_COPY)
        builder->read_memory(sample->tid, end, builder->window, LARGEST_COPY - sample->copy.bytes.size);
}

static struct stack_base walk_beyond_copy(struct stack_builder *builder, const struct stack_sample *sample,
                                          struct walk *walk)
{
    size_t certain = builder->frames.count;
    builder->live_walks++;
    struct stack_base base = walk_live(builder, sample, walk);
    fill_holes(builder, sample);
    if (base.is_whole)
        return base;

    builder->frames.count = certain;
    base.time = sample->history->time;
    base.is_whole = time_between(base.time, sample->time) <= MAX_RECALL_AGE &&
                    meets_history(builder, sample->history, &base.shared);
    builder->recalled += base.is_whole;
    return base;
}

static uint32_t push_frame(struct stack_builder *builder, const struct stack_sample *sample, uint32_t stack,
                           struct run_address address)
{
    return ingest_stack(builder->ingest, stack, ingest_frame(builder->ingest, sample->space, address));
}

static uint32_t intern_truncated(struct stack_builder *builder, const struct stack_sample *sample)
{
    uint32_t stack = ingest_stack(builder->ingest, 0, ingest_marker(builder->ingest, MARKER_TRUNCATED));
    for (size_t i = builder->frames.count; i-- > 0;)
        stack = push_frame(builder, sample, stack, builder->frames.items[i].address);
    return stack;
}

/* The stack becomes the history. Outer frames that have not changed keep their IDs without a lookup. */
static uint32_t intern_whole(struct stack_builder *builder, const struct stack_sample *sample, struct stack_base base)
{
    struct stack_history *history = sample->history;
    size_t comparable = history->frames.count;
    size_t depth = base.shared;
    vec_resize(&history->frames, depth + builder->frames.count);
    history->time = base.time;

    uint32_t stack = depth ? history->frames.items[depth - 1].stack : 0;
    for (size_t i = builder->frames.count; i-- > 0; depth++) {
        struct placed_frame frame = builder->frames.items[i];
        struct placed_frame *known = &history->frames.items[depth];
        if (depth >= comparable || known->address.value != frame.address.value) {
            comparable = 0;
            known->stack = push_frame(builder, sample, stack, frame.address);
        }
        frame.stack = stack = known->stack;
        *known = frame;
    }
    return stack;
}

uint32_t stack_builder_build(struct stack_builder *builder, const struct stack_sample *sample)
{
    if (sample->history->generation != sample->space->generation) {
        sample->history->generation = sample->space->generation;
        sample->history->frames.count = 0;
    }
    builder->unwinder.context = builder;
    builder->sample = sample;
    builder->frames.count = 0;

    struct walk walk;
    walk_init(&walk, &sample->registers);
    enum walk_end end = WALK_FULL;
    while (end == WALK_FULL)
        end = advance(builder, &walk, &sample->copy, BATCH);

    struct stack_base base = {.is_whole = end == WALK_COMPLETE, .time = sample->time};
    if (end == WALK_NEEDS_MEMORY && builder->frames.count)
        base = walk_beyond_copy(builder, sample, &walk);
    return base.is_whole ? intern_whole(builder, sample, base) : intern_truncated(builder, sample);
}
