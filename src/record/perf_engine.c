/* The engine that samples through perf_event, with nothing inside the target. */
#include <unistd.h>

#include "os/process.h"
#include "record/burst.h"
#include "record/engine.h"
#include "record/perf_events.h"
#include "record/perf_record.h"
#include "record/ticks.h"

#define DRAIN_INTERVAL (8 * MILLISECOND)
#define SETTLE_INTERVAL (20 * MILLISECOND)
/* For this long after a stack outgrew its copy, each sample is fetched as soon as it is due. */
#define DEEP_STACK_ALERT (50 * MILLISECOND)
/* A task that is born while the timers are being swapped can inherit the old setting, so it is set twice. */
#define REPEAT_SWAP_AFTER (5 * MILLISECOND)

struct perf_engine {
    struct engine engine;
    struct recording *recording;
    pid_t own_pid;
    uint64_t clock_offset; /* from the kernel's clock to the recording's */

    struct perf_events events;
    struct perf_merge merge;
    struct ticks ticks;
    struct burst burst;

    uint64_t next_settlement;
    uint64_t repeat_swap_at; /* or 0 */
    uint64_t last_deep_sample;
    uint64_t last_sample;
    bool lost_task_records;
    /* In the current pass. */
    bool saw_thread_news;
    bool saw_process_news;
};

static bool is_real_task(const struct perf_engine *self, const struct perf_record *record)
{
    return record->pid > 0 && record->tid > 0 && record->pid != self->own_pid;
}

static struct thread *thread_of(struct perf_engine *self, const struct perf_record *record)
{
    struct tasks *tasks = &self->recording->tasks;
    struct thread *thread = tasks_find_thread(tasks, record->pid, record->tid);
    return thread ? thread : tasks_discover(tasks, record->pid, record->tid, record->time);
}

static uint32_t user_stack(struct perf_engine *self, struct thread *thread, const struct perf_record *record)
{
    const struct perf_sample *sample = &record->sample;
    struct ingest *ingest = &self->recording->ingest;
    struct run_address pc = {sample->registers.values[ARCH_PC]};
    /* In the midst of exec or exit, the user registers describe nothing. */
    if (sample->in_kernel && (!sample->stack.bytes.size || !address_space_find(&thread->process->space, pc)))
        return 0;
    if (sample->is_32_bit) {
        notices_warn(&ingest->notices, "%s is a 32-bit program: its functions are named, but not their callers",
                     thread->name);
        return ingest_stack(ingest, ingest_stack(ingest, 0, ingest_marker(ingest, MARKER_TRUNCATED)),
                            ingest_frame(ingest, &thread->process->space, pc));
    }
    uint64_t live_walks = self->recording->builder.live_walks;
    uint32_t stack = recording_stack(self->recording, thread, record->time, &sample->registers, sample->stack);
    if (self->recording->builder.live_walks != live_walks)
        self->last_deep_sample = record->time;
    return stack;
}

static uint32_t add_kernel_frames(struct ingest *ingest, uint32_t stack, struct bytes chain)
{
    stack = ingest_stack(ingest, stack, ingest_marker(ingest, MARKER_KERNEL));
    struct cursor cursor = cursor_over(chain);
    for (size_t i = chain.size / sizeof(uint64_t); i-- > 0;) {
        cursor_seek(&cursor, i * sizeof(uint64_t));
        uint64_t value = cursor_u64(&cursor);
        /* Item 0 is the mark of the kernel's context, and item 1 the interrupted instruction. */
        struct run_address address = i > 1 ? call_site_of((struct return_address){value}) : (struct run_address){value};
        if (value < (uint64_t)PERF_CONTEXT_MAX)
            stack = ingest_stack(ingest, stack, ingest_kernel_frame(ingest, address));
    }
    return stack;
}

static void on_sample(struct perf_engine *self, uint32_t cpu, const struct perf_record *record)
{
    struct thread *thread = thread_of(self, record);
    uint32_t stack = user_stack(self, thread, record);
    if (record->sample.in_kernel)
        stack = add_kernel_frames(&self->recording->ingest, stack, record->sample.kernel_chain);
    ticks_observe(&self->ticks, cpu, thread, record->stream, record->time);
    ticks_sample(&self->ticks, cpu, record->sample.period, stack);
    self->recording->samples++;
    self->last_sample = record->time;
}

static void on_switch(struct perf_engine *self, uint32_t cpu, const struct perf_record *record)
{
    ticks_observe(&self->ticks, cpu, thread_of(self, record), record->stream, record->time);
    if (record->context_switch.is_out)
        ticks_leave(&self->ticks, cpu);
}

static void end_thread(struct perf_engine *self, struct thread *thread, uint64_t time)
{
    ledger_close_thread(&self->recording->ledger, thread, time);
    if (thread->cpu_plus_one)
        ticks_leave(&self->ticks, thread->cpu_plus_one - 1);
    tasks_end_thread(&self->recording->tasks, thread, time);
}

static void on_fork(struct perf_engine *self, const struct perf_record *record)
{
    struct tasks *tasks = &self->recording->tasks;
    const struct thread *parent = tasks_find_thread(tasks, record->parent.pid, record->parent.tid);
    struct process *process = tasks_find_process(tasks, record->pid);
    if (record->pid == record->tid && !process)
        tasks_add_process(tasks, record->pid, parent, record->time);
    else if (process && !tasks_find_thread(tasks, record->pid, record->tid))
        tasks_add_thread(tasks, process, record->tid, parent, record->time);
}

static void on_exit_record(struct perf_engine *self, uint32_t cpu, const struct perf_record *record)
{
    struct thread *thread = tasks_find_thread(&self->recording->tasks, record->pid, record->tid);
    if (!thread)
        return;
    ticks_observe(&self->ticks, cpu, thread, 0, record->time);
    ticks_exit(&self->ticks, cpu);
    burst_note_exit(&self->burst, thread->account.total);
    end_thread(self, thread, record->time);
}

static void on_name(struct perf_engine *self, uint32_t cpu, const struct perf_record *record)
{
    struct tasks *tasks = &self->recording->tasks;
    struct thread *thread = thread_of(self, record);
    if (!record->name.is_exec) {
        tasks_name_thread(tasks, thread, record->name.text, record->time);
        return;
    }
    /* The command's events come on here, while it is already on a CPU. */
    ticks_observe(&self->ticks, cpu, thread, 0, record->time);
    tasks_exec(tasks, thread, record->name.text, record->time);
}

static void on_mapping(struct perf_engine *self, const struct perf_record *record)
{
    struct process *process = thread_of(self, record)->process;
    ingest_mapping(&self->recording->ingest, &process->space, process->id, record->time, &record->mapping);
}

static void note_gap(struct perf_engine *self, const struct perf_ring *ring)
{
    ledger_note_loss(&self->recording->ledger);
    if (ring < self->events.rings.items + self->events.cpus.count)
        ticks_leave(&self->ticks, ring->cpu);
    else
        self->lost_task_records = true;
}

static void on_task_record(struct perf_engine *self, uint32_t cpu, const struct perf_record *record)
{
    bool is_thread_news = record->type != PERF_RECORD_MMAP2 && record->pid != record->tid;
    self->saw_thread_news |= is_thread_news;
    self->saw_process_news |= !is_thread_news;
    if (record->type == PERF_RECORD_FORK)
        on_fork(self, record);
    else if (record->type == PERF_RECORD_EXIT)
        on_exit_record(self, cpu, record);
    else if (record->type == PERF_RECORD_COMM)
        on_name(self, cpu, record);
    else if (record->type == PERF_RECORD_MMAP2)
        on_mapping(self, record);
}

static void on_record(struct perf_engine *self, const struct perf_ring *ring, const struct perf_record *record)
{
    if (record->type == PERF_RECORD_LOST) {
        writer_add_fact(self->recording->writer, (struct fact_row){FACT_LOST, 0, record->time, record->lost});
        note_gap(self, ring);
    } else if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE) {
        self->ticks.cpus.items[ring->cpu].is_throttled = record->type == PERF_RECORD_THROTTLE;
        notices_warn(&self->recording->ingest.notices,
                     "the kernel throttled sampling, so some time is [unsampled]: use a lower -F");
    } else if (!is_real_task(self, record)) {
        return;
    } else if (record->type == PERF_RECORD_SWITCH) {
        on_switch(self, ring->cpu, record);
    } else if (record->type == PERF_RECORD_SAMPLE) {
        on_sample(self, ring->cpu, record);
    } else {
        on_task_record(self, ring->cpu, record);
    }
}

/* After records of tasks were lost, /proc is the only witness of who is alive and what is mapped. */
static void recover_tasks(struct perf_engine *self, uint64_t now)
{
    struct tasks *tasks = &self->recording->tasks;
    struct process_status status;
    for (size_t i = tasks->threads.count; i-- > 0;) {
        struct thread *thread = tasks->threads.items[i];
        if (!process_read_status(thread->process->pid, thread->tid, &status) || status.state == 'Z')
            end_thread(self, thread, now);
    }
    vec_for(process, &tasks->processes)
        tasks_scan_mappings(tasks, *process, now);
    self->lost_task_records = false;
}

/* Handles every record up to the time that it returns. */
static uint64_t read_rings(struct perf_engine *self, bool settle)
{
    struct recording *recording = self->recording;
    if (settle)
        ledger_read_clocks(&recording->ledger);
    uint64_t now = recording->builder.now = recording_now(recording);
    self->saw_thread_news = self->saw_process_news = false;

    perf_merge_begin(&self->merge, self->events.rings.items, self->events.rings.count, now + self->clock_offset);
    struct bytes bytes;
    struct perf_record record;
    for (const struct perf_ring *ring; (ring = perf_merge_next(&self->merge, &bytes));) {
        if (!perf_record_parse(bytes, &record))
            continue;
        record.time = time_between(self->clock_offset, record.time);
        on_record(self, ring, &record);
    }
    tasks_read_arguments(&recording->tasks, now, recording_now(recording));

    vec_for(ring, &self->events.rings)
        if (ring->was_full)
            note_gap(self, ring);
    ticks_advance(&self->ticks, now);
    if (settle) {
        if (self->lost_task_records)
            recover_tasks(self, now);
        ledger_settle(&recording->ledger, now);
        self->next_settlement = now + SETTLE_INTERVAL;
    }
    return now;
}

static void swap_timers(struct perf_engine *self)
{
    bool in_burst = self->burst.period != 0;
    perf_events_enable(&self->events, in_burst ? PERF_BURST : PERF_STEADY, true);
    perf_events_enable(&self->events, in_burst ? PERF_STEADY : PERF_BURST, false);
}

static void adapt_period(struct perf_engine *self, uint64_t now)
{
    uint64_t before = self->burst.period;
    burst_judge(&self->burst, now, self->recording->ledger.running);
    uint64_t after = self->burst.period;
    if (after && after != before) {
        perf_events_set_burst_period(&self->events, after);
        self->ticks.period = after;
    }
    if (!after != !before) {
        swap_timers(self);
        ticks_change_period(&self->ticks, after ? after : self->events.period);
        self->repeat_swap_at = now + REPEAT_SWAP_AFTER;
    } else if (self->repeat_swap_at && now >= self->repeat_swap_at) {
        swap_timers(self);
        self->repeat_swap_at = 0;
    }
}

/* `start` and `end` are those of the pass that has just been made. */
static struct engine_wish next_wish(const struct perf_engine *self, uint64_t start, uint64_t end)
{
    struct engine_wish wish = {start + DRAIN_INTERVAL, self->events.ring_fds.items, self->events.ring_fds.count};
    if (self->last_deep_sample && start < self->last_deep_sample + DEEP_STACK_ALERT) {
        uint64_t period = self->ticks.period;
        uint64_t due = end + period - (end - self->last_sample) % period + 20 * MICROSECOND;
        /* Very deep stacks take long to walk, and must not cost more than a fifth of a core. */
        wish.deadline = MIN(wish.deadline, MAX(due, end + 4 * (end - start)));
    }
    if (self->recording->tasks.has_unread_arguments)
        wish.deadline = MIN(wish.deadline, end + 200 * MICROSECOND);
    /* Nothing about a thread is urgent, so a stream of them is not allowed to wake the recorder for each. */
    if (self->saw_thread_news && !self->saw_process_news) {
        wish.deadline = MIN(wish.deadline, end + MILLISECOND);
        wish.fd_count = self->events.cpus.count;
    }
    return wish;
}

static struct engine_wish drain(struct engine *engine)
{
    struct perf_engine *self = (struct perf_engine *)engine;
    uint64_t start = read_rings(self, recording_now(self->recording) >= self->next_settlement);
    adapt_period(self, start);
    return next_wish(self, start, recording_now(self->recording));
}

static void finish(struct engine *engine)
{
    read_rings((struct perf_engine *)engine, true);
}

static void destroy(struct engine *engine)
{
    struct perf_engine *self = (struct perf_engine *)engine;
    perf_events_close(&self->events);
    perf_merge_deinit(&self->merge);
    ticks_deinit(&self->ticks);
    free(self);
}

struct error *perf_engine_create(struct recording *recording, uint64_t period, struct engine **engine)
{
    struct perf_events events;
    TRY(perf_events_open(&events, period));
    /* The first perf event on an idle machine takes milliseconds to open, which are no part of the run. */
    recording->origin = time_now();

    struct perf_engine *self = xmalloc(sizeof *self);
    *self = (struct perf_engine){.engine = {"perf", drain, finish, destroy},
                                 .recording = recording,
                                 .own_pid = getpid(),
                                 .clock_offset = recording->origin - machine_clock_offset(),
                                 .events = events,
                                 .burst.steady_period = period};
    ticks_init(&self->ticks, &recording->ledger, (uint32_t)*vec_last(&events.cpus) + 1, period);
    if (events.is_cramped)
        notices_warn(&recording->ingest.notices,
                     "the limit on locked memory (ulimit -l) leaves rings of only %zu KB, so samples may be lost",
                     events.ring_size / KIB);
    *engine = &self->engine;
    return NULL;
}
