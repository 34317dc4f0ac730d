#include "record/perf_reader.h"

#include <unistd.h>

#include "os/process.h"

void perf_reader_init(struct perf_reader *self, struct recording *recording, uint32_t cpu_limit, uint64_t period,
                      bool sees_machine)
{
    *self = (struct perf_reader){recording, .burst.steady_period = period, .sees_machine = sees_machine,
                                 .own_pid = getpid()};
    off_cpu_init(&self->off_cpu, recording);
    ticks_init(&self->ticks, &self->off_cpu, cpu_limit, period);
    self->ticks.are_per_cpu = sees_machine;
}

void perf_reader_deinit(struct perf_reader *self)
{
    ticks_deinit(&self->ticks);
}

/* NULL for one that is not ours to follow. Events on a whole CPU go on reporting a task after its exit. */
static struct thread *find_thread(struct perf_reader *self, pid_t pid, pid_t tid, uint64_t time)
{
    struct tasks *tasks = &self->recording->tasks;
    if (pid <= 0 || tid <= 0)
        return NULL;
    struct thread *thread = tasks_find_thread(tasks, pid, tid);
    if (thread)
        return thread;
    struct process_status status;
    bool is_ours =
        self->sees_machine ? process_read_status(pid, tid, &status) && !status.is_exiting : pid != self->own_pid;
    return is_ours ? tasks_discover(tasks, pid, tid, time) : NULL;
}

static uint32_t user_stack(struct perf_reader *self, struct thread *thread, const struct perf_record *record)
{
    const struct perf_sample *sample = &record->sample;
    struct run_address pc = {sample->registers.values[ARCH_PC]};
    /* In the midst of exec or exit, the user registers describe nothing. */
    if (sample->in_kernel && (!sample->stack.bytes.size || !address_space_find(&thread->process->space, pc)))
        return 0;
    if (sample->is_32_bit)
        return recording_flat_stack(self->recording, thread, pc);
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

/* That of a task that has exited, or lies outside our PID namespace. */
static void on_stray_sample(struct perf_reader *self, uint32_t cpu, const struct perf_record *record)
{
    struct ingest *ingest = &self->recording->ingest;
    uint32_t stack = record->sample.in_kernel ? add_kernel_frames(ingest, 0, record->sample.kernel_chain)
                                              : ingest_stack(ingest, 0, ingest_marker(ingest, MARKER_UNREADABLE));
    writer_add_event(ingest->writer, EVENT_CPU_SAMPLE,
                     &(struct event){record->time, .stack = stack, cpu + 1, .values = {record->sample.period}});
}

static void on_sample(struct perf_reader *self, uint32_t cpu, const struct perf_record *record)
{
    struct thread *thread = find_thread(self, record->pid, record->tid, record->time);
    if (!thread) {
        if (self->sees_machine)
            on_stray_sample(self, cpu, record);
        return;
    }
    uint32_t stack = user_stack(self, thread, record);
    if (record->sample.in_kernel)
        stack = add_kernel_frames(&self->recording->ingest, stack, record->sample.kernel_chain);
    ticks_observe(&self->ticks, cpu, thread, record->stream, record->time);
    ticks_sample(&self->ticks, cpu, record->sample.period, stack);
    self->recording->samples++;
    self->last_sample = record->time;
}

static void on_switch(struct perf_reader *self, uint32_t cpu, const struct perf_record *record)
{
    struct thread *thread = find_thread(self, record->pid, record->tid, record->time);
    if (!thread)
        return;
    if (!record->context_switch.is_out) {
        ticks_arrive(&self->ticks, cpu, thread, record->stream, record->time);
        return;
    }
    ticks_observe(&self->ticks, cpu, thread, record->stream, record->time);
    resources_count_switch(&self->recording->tasks, thread->process, record->context_switch.is_preempted);
    ticks_leave(&self->ticks, cpu, record->context_switch.is_preempted ? ABSENCE_PREEMPTED : ABSENCE_BLOCKED);
}

static void end_thread(struct perf_reader *self, struct thread *thread, uint64_t time)
{
    ledger_close_thread(&self->recording->ledger, thread, time);
    if (thread->cpu_plus_one)
        ticks_leave(&self->ticks, thread->cpu_plus_one - 1, ABSENCE_NONE);
    off_cpu_end(&self->off_cpu, thread, time);
    waits_clear_thread(&self->recording->waits, thread, time);
    tasks_end_thread(&self->recording->tasks, thread, time);
}

static void on_fork(struct perf_reader *self, const struct perf_record *record)
{
    struct tasks *tasks = &self->recording->tasks;
    const struct thread *parent = find_thread(self, record->parent.pid, record->parent.tid, record->time);
    struct process *process = tasks_find_process(tasks, record->pid);
    struct thread *thread = NULL;
    if (record->pid == record->tid && !process)
        thread = tasks_add_process(tasks, record->pid, parent, record->time);
    else if (process && !tasks_find_thread(tasks, record->pid, record->tid))
        thread = tasks_add_thread(tasks, process, record->tid, parent, record->time);
    if (thread && record->time >= self->counts_from)
        off_cpu_begin(&self->off_cpu, thread, ABSENCE_PREEMPTED, record->time);
}

static void on_exit_record(struct perf_reader *self, uint32_t cpu, const struct perf_record *record)
{
    struct thread *thread = tasks_find_thread(&self->recording->tasks, record->pid, record->tid);
    if (!thread)
        return;
    /* The kernel takes the events away in the midst of the exec, before anything is mapped, and calls that an exit. */
    if (thread->is_in_exec && !self->recording->ledger.lost_lately)
        tasks_note_escape(&self->recording->tasks, thread->process, thread->name);
    if (record->time >= self->counts_from) {
        ticks_observe(&self->ticks, cpu, thread, 0, record->time);
        ticks_exit(&self->ticks, cpu);
        burst_note_exit(&self->burst, thread->account.total);
    }
    end_thread(self, thread, record->time);
}

static void on_name(struct perf_reader *self, uint32_t cpu, const struct perf_record *record)
{
    struct tasks *tasks = &self->recording->tasks;
    struct thread *thread = find_thread(self, record->pid, record->tid, record->time);
    if (!thread)
        return;
    if (!record->name.is_exec) {
        tasks_name_thread(tasks, thread, record->name.text, record->time);
        return;
    }
    /* The command's events come on here, while it is already on a CPU. Until then it ran, which its clock will show, or
     * waited to. */
    if (tasks->command && record->pid == tasks->command_pid && self->counts_from == 0 && !thread->cpu_plus_one)
        off_cpu_begin(&self->off_cpu, thread, ABSENCE_PREEMPTED, 0);
    if (record->time >= self->counts_from)
        ticks_observe(&self->ticks, cpu, thread, 0, record->time);
    tasks_exec(tasks, thread, record->name.text, record->time);
    thread->is_in_exec = !self->sees_machine;
}

static void on_mapping(struct perf_reader *self, const struct perf_record *record)
{
    struct thread *thread = find_thread(self, record->pid, record->tid, record->time);
    if (!thread)
        return;
    thread->is_in_exec = false;
    ingest_mapping(&self->recording->ingest, &thread->process->space, thread->process->id, record->time,
                   &record->mapping);
}

static void on_task_record(struct perf_reader *self, uint32_t cpu, const struct perf_record *record)
{
    if (record->pid <= 0 || (record->pid == self->own_pid && !self->sees_machine))
        return;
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

void perf_reader_take(struct perf_reader *self, uint32_t cpu, const struct perf_record *record)
{
    switch (record->type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (record->time >= self->counts_from)
            on_switch(self, cpu, record);
        break;
    case PERF_RECORD_SAMPLE:
        if (record->time >= self->counts_from)
            on_sample(self, cpu, record);
        break;
    case PERF_RECORD_LOST:
        writer_add_fact(self->recording->writer, (struct fact_row){FACT_LOST, 0, record->time, record->lost});
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        self->ticks.cpus.items[cpu].is_throttled = record->type == PERF_RECORD_THROTTLE;
        notices_warn(&self->recording->ingest.notices,
                     "the kernel throttled sampling, so some time is [unsampled]: use a lower -F");
        break;
    default:
        on_task_record(self, cpu, record);
    }
}

void perf_reader_note_gap(struct perf_reader *self, uint32_t cpu, bool is_of_tasks)
{
    ledger_note_loss(&self->recording->ledger);
    if (is_of_tasks)
        self->lost_task_records = true;
    else
        ticks_leave(&self->ticks, cpu, ABSENCE_BLOCKED);
}

/* The time up to which the thread is known to have lived. */
static uint64_t last_sign_of_life(const struct perf_reader *self, const struct thread *thread, uint64_t now)
{
    if (thread->cpu_plus_one)
        return self->ticks.cpus.items[thread->cpu_plus_one - 1].since;
    return thread->absence.kind == ABSENCE_NONE ? now : thread->absence.charged_until;
}

void perf_reader_recover_tasks(struct perf_reader *self, uint64_t now)
{
    struct tasks *tasks = &self->recording->tasks;
    struct process_status status;
    for (size_t i = tasks->threads.count; i-- > 0;) {
        struct thread *thread = tasks->threads.items[i];
        if (!process_read_status(thread->process->pid, thread->tid, &status) || status.state == 'Z')
            end_thread(self, thread, last_sign_of_life(self, thread, now));
    }
    vec_for(process, &tasks->processes)
        tasks_scan_mappings(tasks, *process, now);
    self->lost_task_records = false;
}

void perf_reader_pause(struct perf_reader *self, uint64_t now)
{
    vec_for(thread, &self->recording->tasks.threads)
        ledger_clear_thread(&self->recording->ledger, *thread, now);
    for (uint32_t cpu = 0; cpu < self->ticks.cpus.count; cpu++)
        ticks_leave(&self->ticks, cpu, ABSENCE_NONE);
    off_cpu_close(&self->off_cpu, now);
    self->counts_from = TIME_NEVER;
}

void perf_reader_resume(struct perf_reader *self, uint64_t now)
{
    ledger_reset_clocks(&self->recording->ledger);
    vec_for(thread, &self->recording->tasks.threads)
        off_cpu_begin(&self->off_cpu, *thread, ABSENCE_ASSUMED, now);
    self->off_cpu.round_start = self->counts_from = now;
}
