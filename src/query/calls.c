#include "query/calls.h"

#include <inttypes.h>

#include "experiment/call_steps.h"

#define HOT static inline __attribute__((always_inline))

struct running_call {
    struct call_stats *stats; /* NULL if it is hidden */
    uint64_t start;
    uint64_t callees; /* their time, on the thread's clock */
    uint64_t start_clock;
    bool is_in_focus;
    bool counts;
};

struct thread_state {
    VEC(struct running_call) calls; /* item 0 stands for being in none */
    uint64_t time;                  /* of its latest step */
    uint64_t end;                   /* of its latest row */
    uint64_t clock;                 /* runs only while the thread passes the filters */
};

struct walk {
    struct stack_merger *merger;
    struct profile *profile;
    const struct experiment *experiment;
    const struct selection *selection;
    struct call_stats **stats; /* by frame, once it has been met */
    struct thread_state *threads;
    uint32_t thread; /* the current one */
};

const char *calls_metric_name(const struct experiment *experiment)
{
    if (experiment_find_metric(experiment, "call-time"))
        return "call-time";
    return experiment_find_metric(experiment, "calls") ? "calls" : NULL;
}

struct error *calls_check_presence(const struct experiment *experiment)
{
    if (calls_metric_name(experiment))
        return NULL;
    return error_advise(error_create("%s holds no calls", experiment->path),
                        "Record them with: sonde record --calls PATTERN -- COMMAND");
}

struct probe_facts calls_probe_facts(const struct experiment *experiment)
{
    struct probe_facts facts = {.refused = experiment->refusals.count,
                                .traced_cost = experiment->facts[FACT_TRACED_CALL_COST].number,
                                .counted_cost = experiment->facts[FACT_COUNTED_CALL_COST].number};
    vec_for(probe, &experiment->probes)
        facts.traced += probe->is_traced;
    facts.counted = experiment->probes.count - facts.traced;
    return facts;
}

struct error *calls_malformed(const struct experiment *experiment, const struct chunk *chunk)
{
    return error_create("%s: chunk at byte %" PRIu64 ": its calls are malformed", experiment->path, chunk->offset);
}

static struct call_stats *meet_frame(struct walk *walk, uint32_t frame)
{
    if (walk->selection->hidden_objects[walk->experiment->frames.items[frame].object])
        return NULL;
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    uint32_t function = stack_merger_function(walk->merger, frame_level_function(walk->experiment, frame, 0, &scratch));
    if (function == walk->profile->calls.count)
        vec_push(&walk->profile->calls, (struct call_stats){.min = TIME_NEVER});
    return walk->stats[frame] = &walk->profile->calls.items[function];
}

/* NULL if the frame is hidden. */
HOT struct call_stats *stats_of(struct walk *walk, uint32_t frame)
{
    return likely(walk->stats[frame]) ? walk->stats[frame] : meet_frame(walk, frame);
}

/* By value, so that the caller's copy has no address and can stay in registers. */
static __attribute__((noinline)) struct thread_state with_more_room(struct thread_state thread)
{
    vec_reserve(&thread.calls, thread.calls.count + 1);
    return thread;
}

/* The steps are taken by two copies of the code, so that a walk without filters does not pay for them. */

HOT void advance(const struct walk *walk, struct thread_state *thread, uint64_t time, bool is_filtered)
{
    struct span span = {thread->time, time - thread->time};
    if (!is_filtered)
        thread->clock = time;
    else if (vec_last(&thread->calls)->is_in_focus)
        thread->clock +=
            scope_part(&walk->selection->scope, (struct task_id){LEVEL_THREAD, walk->thread}, span, span.duration);
    thread->time = time;
}

HOT void enter(struct walk *walk, struct thread_state *thread, uint64_t step, bool is_filtered)
{
    uint32_t frame = (uint32_t)(step >> ENTRY_BITS);
    struct call_stats *stats = stats_of(walk, frame);
    bool is_in_focus = !is_filtered || vec_last(&thread->calls)->is_in_focus || walk->selection->frames[frame];
    bool counts = !is_filtered || (is_in_focus && stats &&
                                   scope_touches(&walk->selection->scope, (struct task_id){LEVEL_THREAD, walk->thread},
                                                 (struct span){thread->time}));
    if (unlikely((step & ENTRY_MASK) == ENTRY_UNTIMED)) {
        if (counts)
            stats->untimed++;
        return;
    }
    if (!is_filtered || stats)
        stats->running++;
    if (unlikely(thread->calls.count == thread->calls.capacity))
        *thread = with_more_room(*thread);
    thread->calls.items[thread->calls.count++] =
        (struct running_call){stats, thread->time, 0, thread->clock, is_in_focus, counts};
}

static void note_slowest(const struct walk *walk, struct call_stats *stats, uint64_t start, uint64_t duration)
{
    const struct experiment_thread *thread = &walk->experiment->threads.items[walk->thread];
    stats->max = duration;
    stats->slowest.start = start;
    stats->slowest.pid = walk->experiment->processes.items[thread->process].pid;
    stats->slowest.tid = thread->tid;
}

HOT void leave(struct walk *walk, struct thread_state *thread, uint64_t step, bool is_filtered)
{
    const struct running_call *call = &thread->calls.items[--thread->calls.count];
    struct running_call *caller = vec_last(&thread->calls);
    if (is_filtered && !call->stats) {
        caller->callees += call->callees;
        return;
    }
    struct call_stats *stats = call->stats;
    uint64_t elapsed = thread->clock - call->start_clock;
    caller->callees += elapsed;
    stats->self += elapsed - call->callees;
    stats->total += --stats->running ? 0 : elapsed;
    if (is_filtered && !call->counts)
        return;

    uint64_t duration = thread->time - call->start;
    if (unlikely(duration > stats->max || !stats->timed))
        note_slowest(walk, stats, call->start, duration);
    stats->timed++;
    stats->min = MIN(stats->min, duration);
    histogram_add(&stats->durations, duration);
    if (unlikely(step != STEP_RETURNED)) {
        stats->left += step == STEP_LEFT;
        stats->unfinished += step == STEP_UNFINISHED;
    }
}

static void add_to_running(struct walk *walk, int change)
{
    vec_for(call, &walk->threads[walk->thread].calls)
        if (call->stats)
            call->stats->running += (uint64_t)change;
}

static struct thread_state *switch_to(struct walk *walk, uint32_t id)
{
    struct thread_state *thread = &walk->threads[id];
    if (!thread->calls.count)
        vec_push(&thread->calls, (struct running_call){.is_in_focus = !walk->selection->frames});
    if (id != walk->thread) {
        add_to_running(walk, -1);
        walk->thread = id;
        add_to_running(walk, 1);
    }
    return thread;
}

HOT bool take_row(struct walk *walk, const struct calls_row *row, bool is_filtered)
{
    struct thread_state thread = *switch_to(walk, row->thread);
    struct step_reader reader = step_reader_over(row, thread.time, walk->experiment->frames.count);
    for (uint64_t step; step_reader_next(&reader, thread.calls.count - 1, &step);) {
        advance(walk, &thread, reader.time, is_filtered);
        if (step & ENTRY_MASK)
            enter(walk, &thread, step, is_filtered);
        else if (step != STEP_VALUE)
            leave(walk, &thread, step, is_filtered);
    }
    thread.end = reader.end;
    walk->threads[row->thread] = thread;
    return !step_reader_failed(&reader);
}

static __attribute__((noinline)) bool take_rows(struct walk *walk, const struct calls_row *rows, size_t count)
{
    for (const struct calls_row *row = rows; row < rows + count; row++)
        if (walk->selection->threads[row->thread] &&
            !(walk->profile->is_filtered ? take_row(walk, row, true) : take_row(walk, row, false)))
            return false;
    return true;
}

static struct error *add_traced(struct walk *walk)
{
    const struct experiment *experiment = walk->experiment;
    SCOPED(event_batch_deinit) struct event_batch scratch = {0};
    vec_for(chunk, &experiment->call_chunks) {
        const struct calls_row *rows;
        size_t count;
        TRY(experiment_read_calls(experiment, chunk, &scratch, &rows, &count));
        if (!take_rows(walk, rows, count))
            return calls_malformed(experiment, chunk);
    }
    for (uint32_t id = 0; id < experiment->threads.count; id++) {
        struct thread_state *thread = switch_to(walk, id);
        advance(walk, thread, thread->end, true);
        while (thread->calls.count > 1)
            leave(walk, thread, STEP_UNFINISHED, true);
    }
    return NULL;
}

static struct error *add_counted(struct walk *walk, const struct filters *filters)
{
    static const struct metric COUNTED = {.name = "calls", .terms = {{EVENT_COUNTED_CALLS}}, .term_count = 1};
    const struct experiment *experiment = walk->experiment;
    SCOPED(tally_deinit) struct tally tally = {0};
    TRY(tally_metric(experiment, &COUNTED, selection_of_events(walk->selection, filters), &tally));
    for (size_t i = 0; i < experiment->stacks.count; i++) {
        struct call_stats *stats = tally.by_stack[i] ? stats_of(walk, experiment->stacks.items[i].frame) : NULL;
        if (stats)
            stats->untimed += tally.by_stack[i];
    }
    return NULL;
}

static void add_probes(struct walk *walk)
{
    vec_for(probe, &walk->experiment->probes) {
        struct call_stats *stats = stats_of(walk, probe->frame);
        if (stats)
            stats->is_traced |= probe->is_traced;
    }
    /* Several files are mostly runs with the same probes, so their numbers are not added up. */
    struct probe_facts *all = &walk->profile->probes;
    struct probe_facts own = calls_probe_facts(walk->experiment);
    *all = (struct probe_facts){MAX(all->traced, own.traced), MAX(all->counted, own.counted),
                                MAX(all->refused, own.refused), MAX(all->traced_cost, own.traced_cost),
                                MAX(all->counted_cost, own.counted_cost)};
}

struct error *calls_add(struct stack_merger *merger, const struct experiment *experiment,
                        const struct selection *selection, const struct filters *filters)
{
    /* So that the stats never move during the walk. */
    vec_reserve(&merger->profile->calls, merger->profile->calls.count + experiment->frames.count);
    SCOPED_FREE struct call_stats **stats = xcalloc(experiment->frames.count, sizeof(struct call_stats *));
    SCOPED_FREE struct thread_state *threads = xcalloc(experiment->threads.count, sizeof *threads);
    struct walk walk = {merger, merger->profile, experiment, selection, stats, threads};
    add_probes(&walk);
    struct error *err = add_counted(&walk, filters);
    /* A call has no CPU. */
    if (!err && !filters->cpus.count)
        err = add_traced(&walk);
    for (size_t i = 0; i < experiment->threads.count; i++)
        vec_deinit(&threads[i].calls);
    return err;
}
