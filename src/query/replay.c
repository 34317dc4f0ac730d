#include "query/replay.h"

#include "query/calls.h"
#include "query/naming.h"
#include "query/replay_thread.h"

/* Many short threads share a few chunks, which should not be decoded again for each. */
enum { CACHED_CHUNKS = 16 };

struct decoded_chunk {
    const struct chunk *chunk;
    struct event_batch scratch;
    const struct calls_row *rows;
    size_t count;
};

struct row_place {
    uint32_t chunk;
    uint32_t row;
};

struct thread_rows {
    VEC(struct row_place) places;
};

struct replay {
    const struct experiment *experiment;
    struct replay_query query;
    struct selection selection;
    struct decoded_chunk cache[CACHED_CHUNKS];

    /* Chunks are scanned only as far as needed, so the first thread is told while the others' rows are found. */
    uint32_t scanned_count;
    struct thread_rows *rows; /* by thread */
    VEC(uint32_t) threads;
};

static struct error *check_query(const struct experiment *experiment, const struct filters *filters)
{
    TRY(calls_check_presence(experiment));
    if (!experiment_find_metric(experiment, "call-time"))
        return error_advise(error_create("%s has counts of calls, but not their sequence", experiment->path),
                            "Record with --calls in place of --count, or see: sonde report --view calls");
    if (filters->has_ranks || filters->cpus.count)
        return error_advise(
            error_create("the calls in %s have no %s", experiment->path, filters->has_ranks ? "rank" : "CPU"),
            "Choose them with --process or --thread.");
    return NULL;
}

struct error *replay_create(struct experiment *experiment, struct replay_query query, struct replay **replay)
{
    TRY(check_query(experiment, query.filters));
    name_missing_frames(experiment);
    SCOPED(replay_release) struct replay *self = xcalloc(1, sizeof *self);
    self->experiment = experiment;
    self->query = query;
    self->rows = xcalloc(experiment->threads.count, sizeof *self->rows);
    SCOPED(selector_deinit) struct selector selector;
    selector_init(&selector, query.filters);
    TRY(selector_apply(&selector, experiment, &self->selection));
    TRY(selector_check(&selector, NULL));
    *replay = TAKE(self);
    return NULL;
}

void replay_destroy(struct replay *replay)
{
    selection_deinit(&replay->selection);
    for (size_t i = 0; i < CACHED_CHUNKS; i++)
        event_batch_deinit(&replay->cache[i].scratch);
    for (size_t i = 0; i < replay->experiment->threads.count; i++)
        vec_deinit(&replay->rows[i].places);
    free(replay->rows);
    vec_deinit(&replay->threads);
    free(replay);
}

static struct error *decode(struct replay *replay, uint32_t index, const struct decoded_chunk **decoded)
{
    struct decoded_chunk *slot = &replay->cache[index % CACHED_CHUNKS];
    const struct chunk *chunk = &replay->experiment->call_chunks.items[index];
    *decoded = slot;
    if (slot->chunk == chunk)
        return NULL;
    slot->chunk = chunk;
    return experiment_read_calls(replay->experiment, chunk, &slot->scratch, &slot->rows, &slot->count);
}

static struct error *scan_chunk(struct replay *replay)
{
    const struct decoded_chunk *decoded;
    TRY(decode(replay, replay->scanned_count, &decoded));
    for (uint32_t i = 0; i < decoded->count; i++) {
        uint32_t thread = decoded->rows[i].thread;
        if (!replay->selection.threads[thread])
            continue;
        if (!replay->rows[thread].places.count)
            vec_push(&replay->threads, thread);
        vec_push(&replay->rows[thread].places, (struct row_place){replay->scanned_count, i});
    }
    replay->scanned_count++;
    return NULL;
}

/* Scans until `*count`, which scanning raises, is above `index`, or the file ends. */
static struct error *scan_for(struct replay *replay, const size_t *count, size_t index)
{
    while (*count <= index && replay->scanned_count < replay->experiment->call_chunks.count)
        TRY(scan_chunk(replay));
    return NULL;
}

static struct error *run_thread(struct replay *replay, struct thread_replay *thread)
{
    const struct thread_rows *rows = &replay->rows[thread->thread];
    for (size_t i = 0; i < rows->places.count && !thread->is_stopped; i++) {
        const struct decoded_chunk *decoded;
        TRY(decode(replay, rows->places.items[i].chunk, &decoded));
        uint32_t row = rows->places.items[i].row;
        if (row >= decoded->count || !thread_replay_take(thread, &decoded->rows[row]))
            return calls_malformed(replay->experiment, decoded->chunk);
        if (!thread->is_stopped)
            TRY(scan_for(replay, &rows->places.count, i + 1));
    }
    thread_replay_finish(thread);
    return NULL;
}

struct error *replay_run(struct replay *replay, replay_sink *sink, void *context)
{
    TRY(scan_for(replay, &replay->threads.count, 0));
    for (size_t i = 0; i < replay->threads.count; i++) {
        SCOPED(thread_replay_deinit)
        struct thread_replay thread = {replay->experiment,      &replay->selection, replay->query, sink, context,
                                       replay->threads.items[i]};
        TRY(run_thread(replay, &thread));
        if (thread.is_stopped)
            break;
    }
    return NULL;
}
