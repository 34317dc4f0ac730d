#include "record/tracer.h"

#include "ingest/call_trace.h"
#include "inject/agent_merge.h"
#include "record/collectors.h"

/* A ring lasts a thread that does nothing but call for 2 ms. */
#define IDLE_INTERVAL (4 * MILLISECOND)
#define ACTIVE_INTERVAL MILLISECOND
#define BUSY_INTERVAL (100 * MICROSECOND)
#define COUNT_INTERVAL (50 * MILLISECOND)
/* How long a thread's records wait for the engine to hear of the thread. */
#define STRANGER_PATIENCE (20 * MILLISECOND)
enum { BUSY_RECORDS = CALL_RING_RECORDS / 16 };

struct traced_thread {
    uint32_t row;
    bool is_known;
    uint64_t first_seen;
    uint64_t counted_until;
    struct call_trace *trace; /* NULL until it has a record */
};

struct tracer {
    struct recording *recording;
    struct prober prober;
    struct collectors *collectors;   /* NULL if there are none */
    VEC(struct traced_probe) probes; /* by ID */
    VEC(uint32_t) counted;           /* the IDs of those that only count */
    bool traces;
    bool is_paused;
    bool is_finishing;

    const char *last_path;
    uint32_t last_object; /* the row of that */

    /* Of the current drain. */
    uint64_t now;
    uint64_t drain_before;
    bool must_count;
    bool must_flush;
    bool must_close;
    size_t records;
    uint64_t next_count;
};

static void on_warning(void *context, const char *text)
{
    struct tracer *self = context;
    notices_warn(&self->recording->ingest.notices, "%s", text);
}

static void on_refusal(void *context, const struct probe *probe, const char *reason, bool is_counted)
{
    struct tracer *self = context;
    SCOPED_FREE char *text = xformat("%s%s", is_counted ? "counted, but not timed: " : "", reason);
    call_trace_declare_refusal(self->recording->writer, probe->name, probe->path, text);
}

/* The frame is named here, and not by its address: that could be the start of an inlined call, or have an alias. */
static void on_probe(void *context, uint32_t id, const struct probe *probe, const struct mapping_report *report,
                     struct object_offset offset)
{
    struct tracer *self = context;
    struct recording *recording = self->recording;
    if (!self->last_object || self->last_path != probe->path)
        self->last_object = objects_find_mapped(&recording->ingest.objects, report)->id;
    self->last_path = probe->path;
    uint32_t frame = writer_add_frame(recording->writer, (struct frame_row){self->last_object, offset.value});
    writer_name_frame(recording->writer, frame, (struct source_frames){&(struct source_frame){probe->name}, 1});
    call_trace_declare_probe(recording->writer, frame, probe->kind == PROBE_TRACE);
    if (id >= self->probes.count)
        vec_resize(&self->probes, id + 1);
    self->probes.items[id] = (struct traced_probe){frame, probe->values};
    if (probe->kind == PROBE_COUNT)
        vec_push(&self->counted, id);
}

static struct stamp_clock read_clock(const struct tracer *self)
{
    const struct agents *agents = self->prober.agents;
    struct stamp_reading now = agent_read_stamp(&agents->settings);
    return (struct stamp_clock){now.stamp, time_between(self->recording->origin, now.time),
                                agent_time_per_stamp(agents, now)};
}

static void take_records(struct tracer *self, struct seat *seat, struct traced_thread *thread)
{
    struct stamp_clock clock = seat->tail == seat->head ? (struct stamp_clock){0} : read_clock(self);
    const struct call_record *records;
    for (size_t count; (count = seat_peek(seat, &records)); seat_consume(seat, count)) {
        self->records += count;
        if (self->is_paused)
            continue;
        if (!thread->trace)
            thread->trace = call_trace_create(&self->recording->ingest, thread->row);
        call_trace_feed(thread->trace, records, count, self->probes.items, self->probes.count, clock);
    }
}

static void take_counts(struct tracer *self, struct seat *seat, struct traced_thread *thread, uint64_t time)
{
    vec_for(id, &self->counted) {
        uint64_t calls = seat_take_count(seat, *id);
        if (calls && !self->is_paused)
            call_trace_count(&self->recording->ingest, thread->row, self->probes.items[*id].frame, calls,
                             MIN(thread->counted_until, time), time);
    }
    thread->counted_until = time;
}

static void on_seat(void *context, struct seat *seat)
{
    struct tracer *self = context;
    if (!seat->user) {
        struct traced_thread fresh = {.first_seen = self->now, .counted_until = self->drain_before};
        seat->user = xmemdup(&fresh, sizeof fresh);
    }
    struct traced_thread *thread = seat->user;
    uint64_t end = TIME_NEVER;
    if (!thread->is_known || seat->has_ended) {
        uint32_t row = tasks_recall_thread(&self->recording->tasks, seat->pid, seat->tid, &end);
        if (!row && !seat->has_ended && !self->is_finishing && self->now < thread->first_seen + STRANGER_PATIENCE)
            return;
        if (!thread->is_known)
            thread->row = row ? row
                              : tasks_add_stranger(&self->recording->tasks, seat->pid, seat->tid, thread->counted_until,
                                                   self->now);
        thread->is_known = true;
    }
    take_records(self, seat, thread);
    /* The thread may have gone on to make calls in another program. */
    if (seat->program_end)
        end = MIN(end, time_between(self->recording->origin, seat->program_end));
    uint64_t time = MIN(end, self->now);
    if (self->must_count || seat->has_ended)
        take_counts(self, seat, thread, time);
    if (thread->trace && (seat->has_ended || self->must_close))
        call_trace_close(thread->trace, time);
    else if (thread->trace && self->must_flush)
        call_trace_flush(thread->trace, time);
    if (seat->has_ended) {
        if (self->collectors)
            collectors_end_thread(self->collectors, seat, time);
        call_trace_release(&thread->trace);
        free(TAKE(seat->user));
    }
}

static void on_desk(void *context, struct desk *desk, enum desk_moment moment)
{
    struct tracer *self = context;
    if (self->collectors)
        self->records += collectors_take(self->collectors, desk, moment);
}

static void check_program(void *context, const struct process *process)
{
    struct recording *recording = ((struct tracer *)context)->recording;
    if (process->exec_time && !process->has_escaped &&
        !probes_have_entered(recording->probes, process->pid, recording->origin + process->exec_time))
        notices_warn(&recording->ingest.notices,
                     "%s had no probes: sonde could not get in as it started, as when Go or a stripped static program "
                     "starts one",
                     process->program);
}

struct error *tracer_create(struct recording *recording, struct agents *agents, const struct probing *probing,
                            const struct collector_options *collecting, void (*tell)(struct error *err))
{
    struct tracer *self = recording->tracer = xcalloc(1, sizeof *self);
    self->recording = recording;
    self->prober.tell = tell;
    vec_for(request, &probing->requests)
        self->traces |= request->kind == PROBE_TRACE;
    TRY(prober_init(&self->prober, agents, probing, DESK_TRACES,
                    (struct probes_listener){{self, on_refusal, on_warning}, on_probe, on_seat, on_desk}));
    recording->probes = self->prober.probes;
    /* An engine that works through agents learns of an exec too late to tell. */
    recording->tasks.on_program_end = agents ? NULL : check_program;
    recording->tasks.context = self;
    struct catalog *catalog = probes_catalog(recording->probes);
    self->collectors = collectors_create((struct collector_context){recording, collecting, &catalog->settings, tell},
                                         catalog, self->prober.agents);
    if (probing->requests.count)
        call_trace_declare_metrics(recording->writer, self->traces);
    const char *metric = self->collectors ? collectors_default_metric(self->collectors)
                         : self->traces   ? "call-time"
                                          : "calls";
    writer_add_fact(recording->writer, (struct fact_row){FACT_DEFAULT_METRIC, .text = text_bytes(metric)});
    return NULL;
}

void tracer_destroy(struct tracer *tracer)
{
    tracer->recording->probes = NULL;
    tracer->recording->tracer = NULL;
    tracer->recording->tasks.on_program_end = NULL;
    if (tracer->prober.probes && !tracer->is_finishing) {
        tracer->is_paused = tracer->is_finishing = true;
        probes_detach(tracer->prober.probes);
    }
    if (tracer->collectors)
        collectors_destroy(tracer->collectors);
    prober_deinit(&tracer->prober);
    vec_deinit(&tracer->probes);
    vec_deinit(&tracer->counted);
    free(tracer);
}

struct prober *tracer_prober(struct tracer *tracer)
{
    return &tracer->prober;
}

static void drain(struct tracer *self, bool must_flush)
{
    self->drain_before = self->now;
    self->now = recording_now(self->recording);
    self->must_flush = must_flush;
    self->must_count = must_flush || self->now >= self->next_count;
    self->records = 0;
    prober_drain(&self->prober);
    if (must_flush && self->collectors)
        collectors_flush(self->collectors, self->now);
    /* Going through many counters of many threads may take a fiftieth of the time. */
    if (self->must_count)
        self->next_count = self->now + MAX(COUNT_INTERVAL, 50 * (recording_now(self->recording) - self->now));
}

uint64_t tracer_drain(struct tracer *tracer)
{
    drain(tracer, recording_now(tracer->recording) >= tracer->recording->next_flush);
    if (tracer->records)
        return tracer->now + (tracer->records > BUSY_RECORDS ? BUSY_INTERVAL : ACTIVE_INTERVAL);
    return tracer->now + (tracer->traces || tracer->collectors ? IDLE_INTERVAL : COUNT_INTERVAL / 5);
}

void tracer_set_paused(struct tracer *tracer, bool paused)
{
    tracer->must_close = true;
    drain(tracer, true);
    tracer->must_close = false;
    tracer->is_paused = paused;
    if (tracer->collectors)
        collectors_set_paused(tracer->collectors, paused, tracer->now);
}

void tracer_finish(struct tracer *tracer)
{
    tracer->is_finishing = true;
    drain(tracer, false);
    prober_finish(&tracer->prober);
    if (tracer->collectors)
        collectors_finish(tracer->collectors, recording_now(tracer->recording));
    struct probes *probes = tracer->prober.probes;
    call_trace_declare_costs(tracer->recording->writer, tracer->traces ? probes_measure_cost(probes, PROBE_TRACE) : 0,
                             tracer->counted.count ? probes_measure_cost(probes, PROBE_COUNT) : 0);
}
