#include "record/hooked.h"

#include "base/min_heap.h"
#include "inject/agent_merge.h"
#include "os/process.h"

enum { KNOWN_CALL_BITS = 14 };

/* The engine may be a moment behind. Only the perf engine's tasks can be added from here, and not a static command that
 * is still being launched. */
static struct thread *discover(struct recording *recording, pid_t pid, pid_t tid)
{
    bool is_alive = recording->tasks.switch_source != SWITCHES_FROM_PROC && recording->tasks.processes.count && tid &&
                    process_inner_tid(pid, tid);
    return is_alive ? tasks_discover(&recording->tasks, pid, tid, recording_now(recording)) : NULL;
}

struct process_hooks *process_hooks_create(struct recording *recording, struct desk *desk)
{
    struct process_hooks *self = xmalloc(sizeof *self);
    const struct process *process = tasks_find_process(&recording->tasks, desk->pid);
    const struct thread *thread = process ? NULL : discover(recording, desk->pid, desk->pid);
    process = thread ? thread->process : process;
    *self = (struct process_hooks){
        {desk->pid, process ? process->id : 0, .is_forked = desk->is_forked, .was_running = desk->was_running},
        recording,
        desk,
        1,
        .calls = xcalloc(1 << KNOWN_CALL_BITS, sizeof *self->calls)};
    return self;
}

void process_hooks_destroy(struct process_hooks *self)
{
    address_space_clear(&self->process.space, &self->recording->ingest.objects);
    vec_deinit(&self->sources);
    free(self->calls);
    free(self);
}

void thread_hooks_destroy(struct thread_hooks *self)
{
    vec_deinit(&self->stacks);
    free(self);
}

void process_hooks_scan_mappings(struct process_hooks *self)
{
    pid_t tid = self->process.pid;
    const struct process *process = tasks_find_process(&self->recording->tasks, tid);
    ingest_scan_mappings(&self->recording->ingest, &self->process.space, 0,
                         process ? process->threads.items[0]->tid : tid, 0);
    if (self->calls_generation != self->process.space.generation)
        memset(self->calls, 0, sizeof *self->calls << KNOWN_CALL_BITS);
    self->calls_generation = self->process.space.generation;
    self->may_rescan = false;
}

static uint32_t intern_call(struct process_hooks *self, uint32_t parent, uint64_t return_address)
{
    struct ingest *ingest = &self->recording->ingest;
    struct run_address site = call_site_of((struct return_address){return_address});
    if (self->may_rescan && !address_space_find(&self->process.space, site))
        process_hooks_scan_mappings(self);
    return ingest_stack(ingest, parent, ingest_frame(ingest, &self->process.space, site));
}

static inline uint32_t push_call(struct process_hooks *self, uint32_t parent, uint64_t return_address)
{
    uint64_t hash = (return_address + ((uint64_t)parent << 20)) * UINT64_C(0x9e3779b97f4a7c15);
    struct known_call *known = &self->calls[hash >> (64 - KNOWN_CALL_BITS)];
    if (unlikely(known->return_address != return_address || known->parent != parent || !known->stack)) {
        uint32_t stack = intern_call(self, parent, return_address);
        *known = (struct known_call){return_address, parent, stack};
    }
    return known->stack;
}

static uint32_t truncated_stack(struct ingest *ingest)
{
    return ingest_stack(ingest, 0, ingest_marker(ingest, MARKER_TRUNCATED));
}

uint32_t hooked_caller_stack(struct recording *recording, struct hooked_process *process, uint64_t address)
{
    return push_call((struct process_hooks *)process, truncated_stack(&recording->ingest), address);
}

const struct wire_seat *hooked_seat(const struct hooked_thread *thread)
{
    const struct desk *desk = ((const struct process_hooks *)thread->process)->desk;
    return desk->seats.items[((const struct thread_hooks *)thread)->seat].shared;
}

uint64_t hooked_duration(const struct hooked_process *process, uint64_t stamps)
{
    return (uint64_t)((double)MIN(stamps, UINT64_MAX / 4) * ((const struct process_hooks *)process)->time_per_stamp);
}

static uint32_t follow_stack(struct process_hooks *self, struct thread_hooks *thread, const struct seat_event *event)
{
    struct stack_change change = event->change;
    if (unlikely(event->header.flags & EVENT_STANDS_ALONE))
        return hooked_caller_stack(self->recording, &self->process, change.added ? event->added[0] : 0);
    /* The record that had the outer frames has been lost. */
    bool is_lost = change.kept && (change.kept >= thread->stacks.count || change.kept > MAX_STACK_DEPTH);
    size_t depth = is_lost ? 0 : change.kept;
    vec_reserve(&thread->stacks, depth + change.added + 1);
    uint32_t *stacks = thread->stacks.items;
    if (depth == 0)
        stacks[0] = is_lost || event->header.flags & EVENT_IS_CUT ? truncated_stack(&self->recording->ingest) : 0;
    for (uint32_t i = 0; i < change.added; i++, depth++)
        stacks[depth + 1] = push_call(self, stacks[depth], event->added[i]);
    thread->stacks.count = is_lost ? 0 : depth + 1;
    return stacks[depth];
}

static struct thread_hooks *thread_of(struct process_hooks *self, struct seat *seat)
{
    if (seat->hooks)
        return seat->hooks;
    const struct process *process = self->process.row ? NULL : tasks_find_process(&self->recording->tasks, seat->pid);
    if (process)
        self->process.row = process->id;
    uint64_t end;
    uint32_t row = tasks_recall_thread(&self->recording->tasks, seat->pid, seat->tid, &end);
    const struct thread *thread = row ? NULL : discover(self->recording, seat->pid, seat->tid);
    struct thread_hooks fresh = {{&self->process, seat->tid, seat->inner_tid, thread ? thread->id : row},
                                 (size_t)(seat - self->desk->seats.items)};
    return seat->hooks = xmemdup(&fresh, sizeof fresh);
}

/* A stamp from the future must not hold up the ring for good. */
static inline bool advance(struct event_source *source, const struct agents *agents, uint64_t watermark)
{
    if (!seat_peek_event(source->seat, &source->next))
        return false;
    uint64_t *stamp = &source->next.header.stamp;
    if (unlikely(*stamp > watermark) && (source->seat->has_ended || *stamp > agent_read_stamp(&agents->settings).stamp))
        *stamp = watermark;
    return *stamp <= watermark;
}

DEFINE_MIN_HEAP(sources, struct event_source, .next.header.stamp)

static void gather_sources(struct process_hooks *self, const struct agents *agents, uint64_t watermark)
{
    self->sources.count = 0;
    vec_for(seat, &self->desk->seats) {
        struct event_source source = {seat};
        if (seat->inner_tid && advance(&source, agents, watermark)) {
            thread_of(self, seat);
            vec_push(&self->sources, source);
        }
    }
    sources_build(self->sources.items, self->sources.count);
}

size_t process_hooks_merge(struct process_hooks *self, const struct agents *agents,
                           struct collector *const by_kind[COLLECTOR_KINDS])
{
    /* The clock is read first, so whatever led to an event before it is in the rings too. */
    struct stamp_reading watermark = agent_read_stamp(&agents->settings);
    desk_update(self->desk);
    uint64_t now = time_between(self->recording->origin, watermark.time);
    self->time_per_stamp = agent_time_per_stamp(agents, watermark);
    self->may_rescan = true;
    gather_sources(self, agents, watermark.stamp);

    size_t units = 0;
    struct event_source *heap = self->sources.items;
    for (size_t count = self->sources.count; count; sources_settle(heap, count, 0)) {
        const struct seat_event *next = &heap->next;
        struct thread_hooks *thread = heap->seat->hooks;
        struct hook_event event = {
            &thread->thread,
            time_between(hooked_duration(&self->process, watermark.stamp - next->header.stamp), now),
            next->header.kind,
            next->header.flags & EVENT_HAS_STACK ? follow_stack(self, thread, next) : 0,
            {next->payload.data, next->header.payload_size}};
        /* Events are in order within a pass, but the clocks are read anew for each. */
        event.time = self->last_time = MAX(event.time, self->last_time);
        struct collector *collector =
            event.kind < HOOK_EVENTS_OF_HEAP ? NULL : by_kind[event.kind / HOOK_EVENTS_OF_HEAP - 1];
        if (collector)
            collector->on_event(collector, &event);
        units += next->units;
        seat_consume_event(heap->seat, next);
        if (!advance(heap, agents, watermark.stamp))
            *heap = heap[--count];
    }
    return units;
}
