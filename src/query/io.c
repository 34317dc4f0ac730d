#include "query/io.h"

struct summing {
    struct profile *profile;
    const struct experiment *experiment;
    const struct selection *selection;
    const struct metric *metric;
    struct id_map by_name; /* from the profile's strings to its `io` */
    uint32_t *by_key;      /* likewise from the experiment's strings, plus one */
};

struct error *io_check_presence(const struct experiment *experiment)
{
    if (experiment_find_metric(experiment, "io-time"))
        return NULL;
    return error_advise(error_create("%s holds no I/O calls", experiment->path),
                        "Record them with: sonde record --io -- COMMAND");
}

static void summing_deinit(struct summing *self)
{
    id_map_deinit(&self->by_name);
    free(self->by_key);
}

static struct io_stats *stats_of(struct summing *self, uint64_t key)
{
    struct profile *profile = self->profile;
    if (!self->by_key[key]) {
        const char *name = key ? self->experiment->strings.items[key] : "[no file]";
        uint32_t string = string_pool_intern(&profile->strings, text_bytes(name));
        uint32_t index = id_map_intern(&self->by_name, string, (uint32_t)profile->io.count);
        if (index == profile->io.count)
            vec_push(&profile->io, (struct io_stats){string_pool_text(&profile->strings, string)});
        self->by_key[key] = index + 1;
    }
    return &profile->io.items[self->by_key[key] - 1];
}

static void count_error(struct io_stats *stats, uint32_t error)
{
    stats->errors++;
    vec_for(known, &stats->by_error) {
        if (known->error == error) {
            known->count++;
            return;
        }
    }
    vec_push(&stats->by_error, (struct io_error_count){error, 1});
}

/* `part` has the event's values within the scope, and `counts` is whether the call itself falls within it. */
static void add_to_flow(struct io_flow *flow, const struct event *event, const uint64_t *part, bool counts)
{
    flow->calls += counts;
    flow->bytes += part[IO_VALUE_BYTES];
    flow->time += part[IO_VALUE_TIME];
    if (!counts || (event->error && !event->values[IO_VALUE_REQUEST]))
        return;
    if (!flow->by_size)
        flow->by_size = xcalloc(IO_SIZE_CLASSES, sizeof *flow->by_size);
    flow->by_size[io_size_class(event->values[IO_VALUE_REQUEST])]++;
}

static void add_event(struct summing *self, uint32_t kind, const struct event *event)
{
    const struct selection *selection = self->selection;
    struct task_id thread = {LEVEL_THREAD, event->thread};
    struct span span = {event->time, event->duration};
    if (!selection->threads[event->thread] || (selection->stacks && !selection->stacks[event->stack]))
        return;
    bool counts = scope_part(&selection->scope, thread, span, 1);
    if (!counts && !scope_touches(&selection->scope, thread, span))
        return;
    uint64_t part[EVENT_VALUE_COUNT];
    for (size_t i = 0; i < EVENT_VALUE_COUNT; i++)
        part[i] = scope_part(&selection->scope, thread, span, event->values[i]);

    struct io_stats *stats = stats_of(self, event->key);
    for (size_t i = 0; i < self->metric->term_count; i++)
        stats->value += self->metric->terms[i].event_kind == kind ? part[self->metric->terms[i].value] : 0;
    stats->operations += part[IO_VALUE_CALLS];
    stats->time += part[IO_VALUE_TIME];
    stats->longest = MAX(stats->longest, event->values[IO_VALUE_TIME]);
    if (kind == EVENT_IO_READ || kind == EVENT_IO_WRITE)
        add_to_flow(&stats->flows[kind == EVENT_IO_READ ? IO_INWARD : IO_OUTWARD], event, part, counts);
    stats->syncs += kind == EVENT_IO_SYNC && counts;
    stats->sync_time += kind == EVENT_IO_SYNC ? part[IO_VALUE_TIME] : 0;
    if (event->error && part[IO_VALUE_CALLS] && event->error <= EVENT_ERROR_UNKNOWN)
        count_error(stats, event->error);
    else if (event->error && part[IO_VALUE_CALLS])
        stats->unfinished++;
}

struct error *io_add(struct profile *profile, const struct experiment *experiment, const struct selection *selection,
                     const struct filters *filters)
{
    /* Calls have no CPU. */
    if (filters->cpus.count)
        return NULL;
    SCOPED(summing_deinit)
    struct summing self = {profile, experiment, selection, experiment_find_metric(experiment, profile->metric),
                           .by_key = xcalloc(experiment->strings.count, sizeof(uint32_t))};
    for (uint32_t i = 0; i < profile->io.count; i++)
        id_map_set(&self.by_name, string_pool_find(&profile->strings, text_bytes(profile->io.items[i].file)), i);

    SCOPED(event_batch_deinit) struct event_batch batch = {0};
    vec_for(chunk, &experiment->event_chunks) {
        uint32_t kind = chunk->header.subkind;
        if (kind < EVENT_IO_READ || kind > EVENT_IO_OTHER)
            continue;
        TRY(experiment_read_events(experiment, chunk, &batch));
        for (const struct event *event = batch.events; event < batch.events + batch.count; event++) {
            if (event->key >= experiment->strings.count)
                return error_create("%s is damaged: an I/O call is about a file that has no name", experiment->path);
            add_event(&self, kind, event);
        }
    }
    return NULL;
}
