#include "query/heap_replay.h"

#include "experiment/heap_steps.h"
#include "query/heap_runtime.h"
#include "util/id_map.h"

/* `at_peak` is brought up to date only when `live` is about to change: until then `live` is what the site held at
 * every peak since `peak_number`. */
struct site {
    uint32_t thread;
    uint32_t stack;
    uint64_t peak_number;
    struct heap_amount live;
    struct heap_amount at_peak;
};

struct block {
    uint64_t size;
    uint64_t born;
    uint32_t site;
    uint32_t count; /* 0 in a vacant slot */
};

struct heap {
    uint32_t index;
    uint32_t process;
    bool has_reached_range;
    uint64_t time;
    uint64_t bytes;
    uint64_t peak;
    uint64_t peak_time;
    uint64_t peak_number;
    VEC(struct site) sites;
    VEC(struct block) slots;
    VEC(uint32_t) vacant;
};

/* The highest of the programs that a process has run. */
struct process_peak {
    uint64_t bytes;
    uint64_t time;
    VEC(struct site) holders;
};

struct replay {
    const struct experiment *experiment;
    struct time_range range;
    const struct heap_listener *listener;
    struct id_map heap_by_number;
    VEC(struct heap) heaps;
    struct process_peak *peaks; /* by process */
    struct runtime_judge judge;
};

static void heap_clear(struct heap *heap)
{
    vec_deinit(&heap->sites);
    vec_deinit(&heap->slots);
    vec_deinit(&heap->vacant);
    *heap = (struct heap){heap->index, heap->process};
}

static void replay_deinit(struct replay *replay)
{
    vec_for(heap, &replay->heaps)
        heap_clear(heap);
    vec_deinit(&replay->heaps);
    id_map_deinit(&replay->heap_by_number);
    for (size_t i = 0; i < replay->experiment->processes.count; i++)
        vec_deinit(&replay->peaks[i].holders);
    free(replay->peaks);
    runtime_judge_deinit(&replay->judge);
}

static inline void tell(const struct replay *replay, const struct heap *heap, enum heap_fate fate,
                        const struct block *block)
{
    const struct site *site = &heap->sites.items[block->site];
    if (replay->listener->on_change)
        replay->listener->on_change(replay->listener->sink.context,
                                    &(struct heap_change){fate, heap->index, heap->time, site->thread, site->stack,
                                                          block->born, block->size, block->count});
}

static void emit(const struct replay *replay, enum event_kind kind, const struct site *site, uint64_t time,
                 struct heap_amount amount)
{
    struct event event = {time, 0, site->thread, site->stack};
    event.values[HEAP_VALUE_BLOCKS] = amount.blocks;
    event.values[HEAP_VALUE_BYTES] = amount.bytes;
    replay->listener->sink.take(replay->listener->sink.context, kind, &event);
}

static inline void look_for_peak(const struct replay *replay, struct heap *heap, uint64_t time)
{
    if (heap->bytes > heap->peak && heap->has_reached_range && time < replay->range.to) {
        heap->peak = heap->bytes;
        heap->peak_time = time;
        heap->peak_number++;
    }
}

static inline void advance(const struct replay *replay, struct heap *heap, uint64_t time)
{
    heap->time = time;
    if (unlikely(!heap->has_reached_range) && time >= replay->range.from) {
        heap->has_reached_range = true;
        look_for_peak(replay, heap, replay->range.from);
    }
}

static inline struct site *settle_site(struct heap *heap, size_t index)
{
    struct site *site = &heap->sites.items[index];
    if (site->peak_number != heap->peak_number) {
        site->peak_number = heap->peak_number;
        site->at_peak = site->live;
    }
    return site;
}

static inline void allocate(const struct replay *replay, struct heap *heap, struct block block)
{
    if (heap->vacant.count)
        heap->slots.items[heap->vacant.items[--heap->vacant.count]] = block;
    else
        vec_push(&heap->slots, block);
    struct site *site = settle_site(heap, block.site);
    site->live.blocks += block.count;
    site->live.bytes += block.count * block.size;
    heap->bytes += block.count * block.size;
    look_for_peak(replay, heap, heap->time);
    tell(replay, heap, BLOCK_ALLOCATED, &block);
}

static inline void vacate(const struct replay *replay, struct heap *heap, uint32_t slot)
{
    struct block *block = &heap->slots.items[slot];
    struct site *site = settle_site(heap, block->site);
    site->live.blocks -= block->count;
    site->live.bytes -= block->count * block->size;
    heap->bytes -= block->count * block->size;
    tell(replay, heap, BLOCK_FREED, block);
    block->count = 0;
    vec_push(&heap->vacant, slot);
}

static bool add_sites(const struct experiment *experiment, struct heap *heap, struct bytes sites)
{
    for (struct cursor cursor = cursor_over(sites); cursor_left(&cursor);) {
        uint64_t thread = cursor_varint(&cursor);
        uint64_t stack = zigzag_decode(cursor_varint(&cursor));
        stack += heap->sites.count ? vec_last(&heap->sites)->stack : 0;
        if (cursor.failed || thread >= experiment->threads.count || stack >= experiment->stacks.count)
            return false;
        vec_push(&heap->sites, (struct site){(uint32_t)thread, (uint32_t)stack});
    }
    return true;
}

static bool take_steps(const struct replay *replay, struct heap *heap, const struct heap_row *row)
{
    struct cursor steps = cursor_over(row->steps);
    struct cursor delays = cursor_over(row->delays);
    struct cursor sizes = cursor_over(row->sizes);
    struct cursor counts = cursor_over(row->counts);
    uint64_t slot = 0;
    for (uint64_t time = row->time; cursor_left(&steps);) {
        uint64_t step = cursor_varint(&steps);
        time += cursor_varint(&delays) * HEAP_TICK;
        if (time < heap->time || time > row->time + row->duration)
            return false;
        advance(replay, heap, time);
        if (heap_step_is_free(step)) {
            slot = heap_step_slot(step, slot);
            if (slot >= heap->slots.count || !heap->slots.items[slot].count)
                return false;
            vacate(replay, heap, (uint32_t)slot);
        } else {
            uint64_t count = row->counts.size ? cursor_varint(&counts) : 1;
            if (heap_step_site(step) >= heap->sites.count || count - 1 >= UINT32_MAX)
                return false;
            allocate(replay, heap,
                     (struct block){cursor_varint(&sizes), time, (uint32_t)heap_step_site(step), (uint32_t)count});
        }
    }
    return !steps.failed && !delays.failed && !sizes.failed;
}

static void keep_peak(struct replay *replay, struct heap *heap)
{
    struct process_peak *peak = &replay->peaks[heap->process];
    if (heap->peak <= peak->bytes)
        return;
    peak->bytes = heap->peak;
    peak->time = heap->peak_time;
    peak->holders.count = 0;
    for (size_t i = 0; i < heap->sites.count; i++)
        if (settle_site(heap, i)->at_peak.blocks)
            vec_push(&peak->holders, heap->sites.items[i]);
}

static void end_heap(struct replay *replay, struct heap *heap, enum heap_end end, uint64_t time)
{
    advance(replay, heap, MAX(heap->time, time));
    keep_peak(replay, heap);
    vec_for(block, &heap->slots) {
        if (!block->count)
            continue;
        const struct site *site = &heap->sites.items[block->site];
        tell(replay, heap, BLOCK_OUTLIVED_HEAP, block);
        if (end != HEAP_REPLACED)
            emit(replay, runtime_owns(&replay->judge, site->stack) ? EVENT_KEPT_BY_RUNTIME : EVENT_LEAKED, site,
                 block->born, (struct heap_amount){block->count, block->count * block->size});
    }
    heap_clear(heap);
}

static struct error *take_row(struct replay *replay, const struct heap_row *row)
{
    uint32_t index = id_map_intern(&replay->heap_by_number, row->heap, (uint32_t)replay->heaps.count);
    if (index == replay->heaps.count)
        vec_push(&replay->heaps, (struct heap){index, row->process});
    struct heap *heap = &replay->heaps.items[index];
    if (!add_sites(replay->experiment, heap, row->sites) || !take_steps(replay, heap, row))
        return error_create("%s: the allocations of heap %u are malformed", replay->experiment->path, row->heap);
    if (row->end != HEAP_GOES_ON)
        end_heap(replay, heap, row->end, row->time + row->duration);
    return NULL;
}

struct error *heap_replay(const struct experiment *experiment, struct time_range range,
                          const struct heap_listener *listener)
{
    SCOPED(replay_deinit) struct replay replay = {experiment, range, listener, .judge = {experiment}};
    replay.peaks = xcalloc(experiment->processes.count, sizeof *replay.peaks);
    SCOPED(event_batch_deinit) struct event_batch scratch = {0};
    vec_for(chunk, &experiment->heap_chunks) {
        const struct heap_row *rows;
        size_t count;
        TRY(experiment_read_heap(experiment, chunk, &scratch, &rows, &count));
        for (size_t i = 0; i < count; i++)
            TRY(take_row(&replay, &rows[i]));
    }
    vec_for(heap, &replay.heaps)
        end_heap(&replay, heap, HEAP_LEFT, experiment->duration);
    for (const struct process_peak *peak = replay.peaks; peak < replay.peaks + experiment->processes.count; peak++)
        vec_for(holder, &peak->holders)
            emit(&replay, EVENT_HELD_AT_PEAK, holder, peak->time, holder->at_peak);
    return NULL;
}

struct error *heap_reduce(const struct experiment *experiment, struct time_range range, struct event_sink sink)
{
    return heap_replay(experiment, range, &(struct heap_listener){sink});
}
