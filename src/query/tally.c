#include "query/tally.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "query/reducer.h"

enum { MAX_WORKERS = 8 };

/* The least payload that repays a thread's start and its own copy of the sums. */
#define BYTES_PER_WORKER (512 * KIB)

struct job {
    const struct experiment *experiment;
    const struct metric *metric;
    struct event_selection selection;
    const bool *is_cut; /* by stack */
    VEC(const struct chunk *) chunks;
    atomic_size_t next_chunk;
};

struct worker {
    struct job *job;
    pthread_t thread;
    struct tally tally;
    struct error *err;
};

void tally_deinit(struct tally *tally)
{
    free(tally->by_stack);
    free(tally->by_thread);
    *tally = (struct tally){0};
}

static uint64_t saturating_add(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static uint64_t value_of(const struct metric *metric, uint32_t kind, const struct event *event)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < metric->term_count; i++)
        if (metric->terms[i].event_kind == kind)
            sum = saturating_add(sum, event->values[metric->terms[i].value]);
    return sum;
}

/* Returns whether the event is selected, and if so clips its value. */
static bool select_event(const struct event_selection *selection, const struct event *event, uint64_t *value)
{
    if ((selection->threads && !selection->threads[event->thread]) ||
        (selection->stacks && !selection->stacks[event->stack]))
        return false;
    if (!selection->scope)
        return true;
    struct task_id thread = {LEVEL_THREAD, event->thread};
    struct span span = {event->time, event->duration};
    *value = scope_part(selection->scope, thread, span, *value);
    return *value || scope_touches(selection->scope, thread, span);
}

static void add_events(const struct job *job, uint32_t kind, const struct event_batch *batch, struct tally *tally)
{
    const struct filters *filters = job->selection.filters;
    bool selects_cpus = filters && filters->cpus.count;
    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        uint64_t value = value_of(job->metric, kind, event);
        if (!select_event(&job->selection, event, &value))
            continue;
        if (selects_cpus && (!event->cpu_plus_one || !filters_have_cpu(filters, event->cpu_plus_one - 1))) {
            tally->value_without_cpu += event->cpu_plus_one ? 0 : value;
            continue;
        }
        tally->by_stack[event->stack] += value;
        tally->by_thread[event->thread] += value;
        tally->total = saturating_add(tally->total, value);
        tally->events++;
        tally->cut_events += job->is_cut[event->stack];
        tally->cut_value += job->is_cut[event->stack] ? value : 0;
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct job *job = worker->job;
    /* Summed locally, since neighbouring workers share cache lines. */
    struct tally tally = {.by_stack = xcalloc(job->experiment->stacks.count, sizeof(uint64_t)),
                          .by_thread = xcalloc(job->experiment->threads.count, sizeof(uint64_t))};
    SCOPED(event_batch_deinit) struct event_batch batch = {0};
    size_t next;
    while (!worker->err && (next = atomic_fetch_add(&job->next_chunk, 1)) < job->chunks.count) {
        const struct chunk *chunk = job->chunks.items[next];
        worker->err = experiment_read_events(job->experiment, chunk, &batch);
        if (batch.count)
            add_events(job, chunk->header.subkind, &batch, &tally);
    }
    worker->tally = tally;
    return NULL;
}

/* Waits for `other`, and moves its result into `worker`. */
static void join_worker(struct worker *worker, struct worker *other)
{
    pthread_join(other->thread, NULL);
    const struct experiment *experiment = worker->job->experiment;
    struct tally *sum = &worker->tally;
    for (size_t i = 0; i < experiment->stacks.count; i++)
        sum->by_stack[i] += other->tally.by_stack[i];
    for (size_t i = 0; i < experiment->threads.count; i++)
        sum->by_thread[i] += other->tally.by_thread[i];
    sum->total = saturating_add(sum->total, other->tally.total);
    sum->events += other->tally.events;
    sum->cut_events += other->tally.cut_events;
    sum->cut_value += other->tally.cut_value;
    sum->value_without_cpu += other->tally.value_without_cpu;
    tally_deinit(&other->tally);
    if (!worker->err)
        worker->err = TAKE(other->err);
    error_release(&other->err);
}

static bool has_kind(const struct metric *metric, uint32_t kind)
{
    for (size_t i = 0; i < metric->term_count; i++)
        if (metric->terms[i].event_kind == kind)
            return true;
    return false;
}

static void add_derived(void *context, enum event_kind kind, const struct event *event)
{
    struct worker *worker = context;
    if (has_kind(worker->job->metric, kind))
        add_events(worker->job, kind, &(struct event_batch){event, 1}, &worker->tally);
}

static bool wants_chunk(const struct job *job, const struct chunk_header *header)
{
    const struct scope *scope = job->selection.scope;
    if (scope && (header->first_time >= scope->hull.to || header->last_time < scope->hull.from))
        return false;
    return has_kind(job->metric, header->subkind);
}

static size_t count_workers(const struct job *job)
{
    size_t bytes = 0;
    vec_for(chunk, &job->chunks)
        bytes += (*chunk)->header.raw_size;
    size_t wanted = MIN(bytes / BYTES_PER_WORKER, job->chunks.count);
    cpu_set_t cpus;
    if (wanted > 1 && sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        wanted = MIN(wanted, (size_t)CPU_COUNT(&cpus));
    return CLAMP(wanted, 1, MAX_WORKERS);
}

static bool *find_cut_stacks(const struct experiment *experiment)
{
    bool *is_cut = xcalloc(experiment->stacks.count, sizeof *is_cut);
    for (size_t i = 1; i < experiment->stacks.count; i++) {
        const struct stack_row *stack = &experiment->stacks.items[i];
        if (stack->parent) {
            is_cut[i] = is_cut[stack->parent];
            continue;
        }
        const struct experiment_object *object =
            &experiment->objects.items[experiment->frames.items[stack->frame].object];
        is_cut[i] = object->kind == OBJECT_MARKER && strcmp(object->path, MARKER_TRUNCATED) == 0;
    }
    return is_cut;
}

struct error *tally_metric(const struct experiment *experiment, const struct metric *metric,
                           struct event_selection selection, struct tally *tally)
{
    SCOPED_FREE bool *is_cut = find_cut_stacks(experiment);
    struct job job = {experiment, metric, selection, is_cut};
    vec_for(chunk, &experiment->event_chunks)
        if (wants_chunk(&job, &chunk->header))
            vec_push(&job.chunks, chunk);

    /* The calling thread is the first worker, and takes on the share of any that cannot be started. */
    struct worker workers[MAX_WORKERS] = {{.job = &job}};
    size_t started = 1;
    for (size_t wanted = count_workers(&job); started < wanted; started++) {
        workers[started].job = &job;
        if (pthread_create(&workers[started].thread, NULL, work, &workers[started]) != 0)
            break;
    }
    work(&workers[0]);
    for (size_t i = 1; i < started; i++)
        join_worker(&workers[0], &workers[i]);
    vec_deinit(&job.chunks);
    struct time_range range = selection.scope ? selection.scope->hull : (struct time_range){0, TIME_NEVER};
    if (!workers[0].err)
        workers[0].err = metric_derive(experiment, metric, range, (struct event_sink){&workers[0], add_derived});

    *tally = workers[0].tally;
    if (!workers[0].err && tally->total > TOTAL_MAX)
        return error_create("%s: the total of %s is too large to be counted", experiment->path, metric->name);
    return workers[0].err;
}
