#include "ingest/heap_trace.h"

#define WINDOW (20 * MILLISECOND)
#define ROW_STEP_BYTES (64 * KIB)

/* An event costs as much as dozens of allocations, so a window with many sites lasts longer: WINDOW for this many. */
enum { SITES_PER_WINDOW = 2048 };

void heap_trace_declare_metrics(struct writer *writer)
{
    static const struct {
        const char *name;
        const char *unit;
        const char *description;
        enum event_kind kind;
        uint32_t value;
    } METRICS[] = {
        {"alloc-bytes", "bytes", "bytes asked of allocators", EVENT_ALLOCATIONS, HEAP_VALUE_BYTES},
        {"allocs", "count", "allocations", EVENT_ALLOCATIONS, HEAP_VALUE_BLOCKS},
        {"peak-bytes", "bytes", "bytes held when a process's heap was largest", EVENT_HELD_AT_PEAK, HEAP_VALUE_BYTES},
        {"leak-bytes", "bytes", "bytes still allocated at exit", EVENT_LEAKED, HEAP_VALUE_BYTES},
        {"leaks", "count", "blocks still allocated at exit", EVENT_LEAKED, HEAP_VALUE_BLOCKS},
        {"temporary-allocs", "count", "blocks that their thread freed before it allocated another", EVENT_ALLOCATIONS,
         HEAP_VALUE_TEMPORARIES},
        {"mmap-bytes", "bytes", "bytes of anonymous mappings", EVENT_MAPPED, HEAP_VALUE_BYTES},
        {"runtime-bytes", "bytes", "bytes that the C and C++ runtimes kept for themselves at exit",
         EVENT_KEPT_BY_RUNTIME, HEAP_VALUE_BYTES},
    };
    for (size_t i = 0; i < COUNT_OF(METRICS); i++)
        writer_add_metric(writer,
                          (struct metric_row){text_bytes(METRICS[i].name), text_bytes(METRICS[i].unit),
                                              text_bytes(METRICS[i].description), METRICS[i].kind, METRICS[i].value});
}

void heap_trace_init(struct heap_trace *trace, struct writer *writer, uint32_t number, uint32_t process)
{
    *trace = (struct heap_trace){writer, number, process};
}

void heap_trace_deinit(struct heap_trace *trace)
{
    vec_deinit(&trace->sites);
    id_map_deinit(&trace->site_by_key);
    vec_deinit(&trace->seen);
    vec_deinit(&trace->vacant);
    buffer_deinit(&trace->new_sites);
    buffer_deinit(&trace->steps);
    buffer_deinit(&trace->delays);
    buffer_deinit(&trace->sizes);
    buffer_deinit(&trace->counts);
}

uint32_t heap_trace_find_site(struct heap_trace *trace, uint32_t thread, uint32_t stack)
{
    uint32_t site = id_map_intern(&trace->site_by_key, id_pair(thread, stack), (uint32_t)trace->sites.count);
    if (unlikely(site == trace->sites.count)) {
        uint64_t previous = site ? vec_last(&trace->sites)->stack : 0;
        buffer_append_varint(&trace->new_sites, thread);
        buffer_append_varint(&trace->new_sites, zigzag_encode(stack - previous));
        vec_push(&trace->sites, (struct heap_site){thread, stack, TIME_NEVER});
    }
    return trace->recent_sites[heap_site_hash(thread, stack)] = site;
}

static void write_row(struct heap_trace *trace, enum heap_end end)
{
    struct heap_row row = {.heap = trace->number,
                           .process = trace->process,
                           .end = end,
                           .time = trace->first_tick * HEAP_TICK,
                           .duration = (trace->tick - trace->first_tick) * HEAP_TICK,
                           .sites = buffer_bytes(&trace->new_sites),
                           .steps = buffer_bytes(&trace->steps),
                           .delays = buffer_bytes(&trace->delays),
                           .sizes = buffer_bytes(&trace->sizes),
                           .counts = buffer_bytes(&trace->counts)};
    writer_add_heap(trace->writer, &row);
    trace->new_sites.size = trace->steps.size = trace->delays.size = trace->sizes.size = trace->counts.size = 0;
    trace->first_tick = trace->tick;
    trace->last_vacated = 0;
}

static void write_window(struct heap_trace *trace)
{
    vec_for(index, &trace->seen) {
        struct heap_site *site = &trace->sites.items[*index];
        struct event event = {site->first, site->last - site->first, site->thread, site->stack};
        event.values[HEAP_VALUE_BLOCKS] = site->blocks;
        event.values[HEAP_VALUE_BYTES] = site->bytes;
        event.values[HEAP_VALUE_TEMPORARIES] = site->temporaries;
        writer_add_event(trace->writer, EVENT_ALLOCATIONS, &event);
        *site = (struct heap_site){site->thread, site->stack, TIME_NEVER};
    }
    trace->seen.count = 0;
}

static void turn_window(struct heap_trace *trace, uint64_t time)
{
    trace->window_end = trace->window_start + trace->seen.count * (WINDOW / SITES_PER_WINDOW);
    if (time < trace->window_end)
        return;
    write_window(trace);
    trace->window_start = time;
    trace->window_end = time + WINDOW;
}

static inline struct heap_site *see_site(struct heap_trace *trace, uint32_t index, uint64_t time)
{
    if (unlikely(time >= trace->window_end))
        turn_window(trace, time);
    struct heap_site *site = &trace->sites.items[index];
    if (unlikely(site->first == TIME_NEVER)) {
        vec_push(&trace->seen, index);
        site->first = time;
    }
    site->last = MAX(time, site->first);
    return site;
}

static inline void add_step(struct heap_trace *trace, uint64_t step, uint64_t time)
{
    uint64_t tick = MAX(time / HEAP_TICK, trace->tick);
    if (unlikely(!trace->steps.size))
        trace->first_tick = trace->tick = tick;
    buffer_append_varint(&trace->steps, step);
    buffer_append_varint(&trace->delays, tick - trace->tick);
    trace->tick = tick;
    if (unlikely(trace->steps.size >= ROW_STEP_BYTES))
        write_row(trace, HEAP_GOES_ON);
}

uint32_t heap_trace_allocate(struct heap_trace *trace, const struct heap_allocation *allocation, uint64_t time)
{
    struct heap_site *site = see_site(trace, allocation->site, time);
    site->blocks += allocation->count;
    site->bytes += allocation->count * allocation->size;
    buffer_append_varint(&trace->sizes, allocation->size);
    if (trace->is_sampled)
        buffer_append_varint(&trace->counts, allocation->count);
    add_step(trace, heap_step_of_allocation(allocation->site), time);
    return trace->vacant.count ? trace->vacant.items[--trace->vacant.count] : trace->slot_count++;
}

void heap_trace_free(struct heap_trace *trace, uint32_t slot, uint64_t time)
{
    uint64_t step = heap_step_of_free(slot, trace->last_vacated);
    trace->last_vacated = slot;
    vec_push(&trace->vacant, slot);
    add_step(trace, step, time);
}

void heap_trace_count_temporary(struct heap_trace *trace, const struct heap_allocation *allocation, uint64_t time)
{
    see_site(trace, allocation->site, time)->temporaries += allocation->count;
}

void heap_trace_flush(struct heap_trace *trace, enum heap_end end, uint64_t time)
{
    write_window(trace);
    if (end != HEAP_GOES_ON)
        trace->tick = MAX(trace->tick, time / HEAP_TICK);
    if (trace->steps.size || (end != HEAP_GOES_ON && trace->sites.count))
        write_row(trace, end);
}
