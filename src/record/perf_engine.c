/* The engine that samples through perf_event, with nothing inside the target. */
#include "os/file.h"
#include "record/perf_attach.h"
#include "record/perf_reader.h"

#define DRAIN_INTERVAL (8 * MILLISECOND)
#define PAUSED_DRAIN_INTERVAL (100 * MILLISECOND)
#define SETTLE_INTERVAL (20 * MILLISECOND)
/* The kernel goes through all threads of a process to read its clock. */
#define SETTLE_INTERVAL_PER_THREAD (200 * MICROSECOND)
/* For this long after a stack outgrew its copy, each sample is fetched as soon as it is due. */
#define DEEP_STACK_ALERT (50 * MILLISECOND)
/* A task that is born while the timers are being switched can inherit the old setting, so it is set twice. */
#define REPEAT_SWITCH_AFTER (5 * MILLISECOND)

enum settlement { SETTLE_NONE, SETTLE_ACTIVE, SETTLE_ALL };

struct perf_engine {
    struct engine engine;
    struct recording *recording;
    uint64_t clock_offset; /* from the kernel's clock to the recording's */

    struct perf_events events;
    struct perf_merge merge;
    struct perf_reader reader;

    uint64_t next_settlement;
    uint64_t repeat_switch_at; /* or 0 */
};

static bool is_paused(const struct perf_engine *self)
{
    return self->reader.counts_from == TIME_NEVER;
}

static void note_gap(struct perf_engine *self, const struct perf_ring *ring)
{
    perf_reader_note_gap(&self->reader, ring->cpu, ring >= self->events.rings.items + self->events.cpus.count);
}

static void read_records(struct perf_engine *self, uint64_t until)
{
    self->reader.saw_thread_news = self->reader.saw_process_news = false;
    perf_merge_begin(&self->merge, self->events.rings.items, self->events.rings.count, until + self->clock_offset);
    struct bytes bytes;
    struct perf_record record;
    for (const struct perf_ring *ring; (ring = perf_merge_next(&self->merge, &bytes));) {
        if (!perf_record_parse(bytes, &record))
            continue;
        record.time = time_between(self->clock_offset, record.time);
        perf_reader_take(&self->reader, ring->cpu, &record);
        /* What follows the last record of a full ring is lost, and other rings go on to later times. */
        if (record.type == PERF_RECORD_LOST || (ring->was_full && ring->tail + bytes.size == ring->head))
            note_gap(self, ring);
    }
    vec_for(ring, &self->events.rings)
        if (ring->was_full)
            note_gap(self, ring);
}

/* Handles every record up to the time that it returns. */
static uint64_t catch_up(struct perf_engine *self, enum settlement settlement)
{
    struct recording *recording = self->recording;
    /* Most of a machine's processes are met in mid-life, with no reading of their clock to start from. */
    if (settlement && !is_paused(self) && self->events.scope != ENGINE_MACHINE)
        ledger_read_clocks(&recording->ledger, settlement == SETTLE_ALL);
    uint64_t now = recording->builder.now = recording_now(recording);
    read_records(self, now);
    tasks_read_arguments(&recording->tasks, now, recording_now(recording));
    if (settlement && self->reader.lost_task_records)
        perf_reader_recover_tasks(&self->reader, now);
    ticks_advance(&self->reader.ticks, now);
    if (settlement) {
        ledger_settle(&recording->ledger, now);
        self->next_settlement = now + SETTLE_INTERVAL + recording->tasks.threads.count * SETTLE_INTERVAL_PER_THREAD;
    }
    return now;
}

/* The one that comes on does so first. */
static void switch_timers(struct perf_engine *self)
{
    bool in_burst = self->reader.burst.period != 0;
    perf_events_enable(&self->events, in_burst ? PERF_BURST : PERF_STEADY, !is_paused(self));
    perf_events_enable(&self->events, in_burst ? PERF_STEADY : PERF_BURST, false);
}

static void adapt_period(struct perf_engine *self, uint64_t now)
{
    struct perf_reader *reader = &self->reader;
    uint64_t before = reader->burst.period;
    burst_judge(&reader->burst, now, self->recording->ledger.running);
    uint64_t after = reader->burst.period;
    if (after && after != before) {
        perf_events_set_burst_period(&self->events, after);
        reader->ticks.period = after;
    }
    if (!after != !before) {
        switch_timers(self);
        ticks_change_period(&reader->ticks, after ? after : self->events.period);
        self->repeat_switch_at = now + REPEAT_SWITCH_AFTER;
    }
}

/* `start` and `end` are those of the pass that has just been made. */
static struct engine_wish next_wish(const struct perf_engine *self, uint64_t start, uint64_t end)
{
    const struct perf_reader *reader = &self->reader;
    struct engine_wish wish = {start + (is_paused(self) ? PAUSED_DRAIN_INTERVAL : DRAIN_INTERVAL),
                               self->events.ring_fds.items, self->events.ring_fds.count};
    if (reader->last_deep_sample && start < reader->last_deep_sample + DEEP_STACK_ALERT) {
        uint64_t period = reader->ticks.period;
        uint64_t due = end + period - (end - reader->last_sample) % period + 20 * MICROSECOND;
        /* Very deep stacks take long to walk, and must not cost more than a fifth of a core. */
        wish.deadline = MIN(wish.deadline, MAX(due, end + 4 * (end - start)));
    }
    if (self->recording->tasks.has_unread_arguments)
        wish.deadline = MIN(wish.deadline, end + 200 * MICROSECOND);
    /* Nothing about a thread is urgent, so a stream of them is not allowed to wake the recorder for each. */
    if (reader->saw_thread_news && !reader->saw_process_news) {
        wish.deadline = MIN(wish.deadline, end + MILLISECOND);
        wish.fd_count = self->events.cpus.count;
    }
    return wish;
}

static struct engine_wish drain(struct engine *engine)
{
    struct perf_engine *self = (struct perf_engine *)engine;
    struct recording *recording = self->recording;
    uint64_t start = catch_up(self, recording_now(recording) >= self->next_settlement ? SETTLE_ACTIVE : SETTLE_NONE);
    if (start >= recording->next_flush)
        off_cpu_catch_up(&self->reader.off_cpu, start);
    uint64_t next_look = off_cpu_look(&self->reader.off_cpu, start);

    if (self->events.fds[PERF_BURST].count && !is_paused(self))
        adapt_period(self, start);
    /* Every exec switches the steady timer on. */
    bool is_undone = self->reader.saw_process_news && is_paused(self);
    if (is_undone || (self->repeat_switch_at && start >= self->repeat_switch_at)) {
        switch_timers(self);
        self->repeat_switch_at = 0;
    }
    struct engine_wish wish = next_wish(self, start, recording_now(recording));
    wish.deadline = MIN(wish.deadline, next_look);
    return wish;
}

static void set_paused(struct engine *engine, bool paused)
{
    struct perf_engine *self = (struct perf_engine *)engine;
    uint64_t now = catch_up(self, SETTLE_ALL);
    if (paused)
        perf_reader_pause(&self->reader, now);
    else
        perf_reader_resume(&self->reader, now);
    self->recording->tasks.switch_source = paused ? SWITCHES_UNKNOWN : SWITCHES_FROM_ENGINE;
    switch_timers(self);
    self->repeat_switch_at = now + REPEAT_SWITCH_AFTER;
}

static void finish(struct engine *engine)
{
    struct perf_engine *self = (struct perf_engine *)engine;
    perf_reader_pause(&self->reader, catch_up(self, SETTLE_ALL));
}

static void destroy(struct engine *engine)
{
    struct perf_engine *self = (struct perf_engine *)engine;
    perf_events_close(&self->events);
    perf_merge_deinit(&self->merge);
    perf_reader_deinit(&self->reader);
    free(self);
}

/* Beyond the kernel's limit, timers would be throttled in every tick. */
static uint64_t allowed_period(struct recording *recording, uint64_t period)
{
    if (period >= MILLISECOND)
        return period;
    uint64_t limit = (uint64_t)MAX(file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", INT32_MAX), 1);
    if (SECOND / period <= limit)
        return period;
    notices_warn(&recording->ingest.notices, "sampling at %llu Hz, which is kernel.perf_event_max_sample_rate",
                 (unsigned long long)limit);
    return SECOND / limit;
}

static struct error *open_events(struct recording *recording, const struct engine_request *request,
                                 struct perf_events *events)
{
    TRY(perf_events_open(events, request->scope, allowed_period(recording, request->period)));
    struct error *err =
        request->scope == ENGINE_PROCESS ? perf_attach(events, &recording->tasks, &request->pids) : NULL;
    if (err)
        perf_events_close(events);
    else if (events->is_cramped)
        notices_warn(&recording->ingest.notices,
                     "the limit on locked memory (ulimit -l) leaves rings of only %zu KB, so samples may be lost",
                     events->ring_size / KIB);
    return err;
}

struct error *perf_engine_create(struct recording *recording, const struct engine_request *request,
                                 struct engine **engine)
{
    struct perf_events events;
    TRY(open_events(recording, request, &events));
    /* The first perf event on an idle machine takes milliseconds to open, which are no part of the run. */
    recording->origin = time_now();
    recording->tasks.switch_source = SWITCHES_FROM_ENGINE;

    struct perf_engine *self = xmalloc(sizeof *self);
    *self = (struct perf_engine){.engine = {drain, set_paused, finish, destroy},
                                 .recording = recording,
                                 .clock_offset = recording->origin - machine_clock_offset(),
                                 .events = events};
    perf_reader_init(&self->reader, recording, (uint32_t)*vec_last(&events.cpus) + 1, events.period,
                     request->scope == ENGINE_MACHINE);
    self->reader.burst.fixed_period = events.fixed_burst_period;
    if (request->scope != ENGINE_CHILDREN) {
        perf_reader_resume(&self->reader, 0);
        switch_timers(self);
        self->repeat_switch_at = REPEAT_SWITCH_AFTER;
    }
    *engine = &self->engine;
    return NULL;
}
