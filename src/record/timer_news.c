/* What the timer engine makes of the agents' records and calls. */
#include <errno.h>
#include <stdio.h>

#include "record/timer_state.h"

static void on_thread_start(struct timer_engine *self, struct thread *thread, const struct agent_record *record)
{
    struct cursor cursor = cursor_over(record->payload);
    struct run_address routine = {cursor_u64(&cursor)};
    struct process *process = thread->process;
    thread->timer->has_slot = true;
    if (!routine.value)
        return;
    if (!process->timer->mappings_time || !address_space_find(&process->space, routine))
        timer_read_mappings(self, process);
    thread->timer->kin = thread->timer->routine = ingest_frame(&self->recording->ingest, &process->space, routine);
}

static void on_farewell(struct timer_engine *self, struct thread *thread, const struct agent_record *record,
                        uint64_t time)
{
    struct cursor cursor = cursor_over(record->payload);
    uint64_t cpu_time = cursor_u64(&cursor);
    struct bytes name_bytes = cursor_bytes(&cursor, sizeof thread->name);
    if (cursor.failed)
        return;
    char name[sizeof thread->name] = {0};
    memcpy(name, name_bytes.data, sizeof name - 1);
    tasks_name_thread(&self->recording->tasks, thread, name, time);
    thread->timer->schedule.run_time = cpu_time;
    thread->timer->end = MAX(time, 1);
    thread->timer->has_slot = false;
}

static void on_exit_record(struct timer_engine *self, const struct process *process, uint32_t status, uint64_t time)
{
    vec_for(thread, &process->threads)
        if (!(*thread)->timer->end || (*thread)->timer->end > time)
            (*thread)->timer->end = MAX(time, 1);
    /* Older kernels forget it as soon as the parent has asked. */
    if (process->pid != self->recording->tasks.command_pid)
        writer_add_fact(self->recording->writer,
                        (struct fact_row){FACT_PROCESS_STATUS, process->id, time, (status & 0xff) << 8});
}

static void on_no_timer(struct timer_engine *self, struct thread *thread, int code)
{
    /* It ended while it was being adopted. */
    if (code == EINVAL || code == ESRCH)
        return;
    thread->timer->has_slot = false;
    thread->process->timer->is_refused = true;
    notices_warn(&self->recording->ingest.notices, "%s cannot have a timer, so its time is [unsampled]: %s",
                 thread->name, code == EAGAIN ? "the limit on pending signals (ulimit -i) is too low" : strerror(code));
}

static void on_retired(struct process *process)
{
    process->timer->is_retired = true;
    vec_for(thread, &process->threads)
        (*thread)->timer->has_slot = false;
}

static void on_record(void *context, const struct agent_record *record)
{
    struct timer_engine *self = context;
    struct recording *recording = self->recording;
    uint64_t time = time_between(recording->origin, record->time);
    struct process *process = tasks_find_process(&recording->tasks, record->link->pid);
    bool is_start = record->kind == RECORD_THREAD_START;
    struct thread *thread =
        process ? timer_find_thread(self, process, record->tid, is_start ? time : TIME_NEVER) : NULL;
    if (!thread)
        return;
    process->timer->rests_until = 0;
    switch (record->kind) {
    case RECORD_THREAD_START:
        on_thread_start(self, thread, record);
        break;
    case RECORD_THREAD_END:
        on_farewell(self, thread, record, time);
        break;
    case RECORD_EXIT:
        on_farewell(self, thread, record, time);
        on_exit_record(self, process, record->value, time);
        break;
    case RECORD_UNLOADED:
        process->timer->mappings_time = 0;
        break;
    case RECORD_RETIRED:
        on_retired(process);
        break;
    case RECORD_TICK:
        timer_charge_tick(self, thread, record, time);
        thread->timer->last_activity = time;
        break;
    case RECORD_NO_TIMER:
        on_no_timer(self, thread, (int)record->value);
        break;
    case RECORD_TICKS_MISSED:
        writer_add_fact(recording->writer, (struct fact_row){FACT_LOST, 0, time, record->value});
        thread->timer->has_missed_ticks = true;
        break;
    }
}

/* It differs from any frame's ID. */
static uint64_t kin_of_process(const char *name, bool is_new_program)
{
    uint64_t kin = is_new_program;
    for (; *name; name++)
        kin = kin * 131 + (uint8_t)*name;
    return kin | UINT64_C(1) << 63;
}

static void on_joined(struct timer_engine *self, struct process *process, bool is_new_program)
{
    struct timer_process *timer = process->timer;
    if (is_new_program)
        timer_greet_program(self, process);
    timer->has_had_agent = true;
    timer->is_refused = false;
    timer->patience = PATIENCE_WITH_PRELOAD;
    /* No sample can stand for what came before the agent. */
    struct thread *thread = process->threads.items[0];
    if (timer_read_schedule(thread))
        timer_write_off(self, thread, thread->timer->schedule.run_time, MAX(self->now, thread->timer->birth));
    thread->timer->silence_checked = thread->timer->cpu_time;
    thread->timer->blockage = (struct blockage){0};
    thread->timer->kin = kin_of_process(thread->name, is_new_program);
    tasks_read_arguments(&self->recording->tasks, self->now, recording_now(self->recording));
}

/* The last chance to read its threads' clocks and names, and to find a child that has yet to call. */
static void on_exiting(struct timer_engine *self, struct process *process, bool has_children)
{
    for (size_t i = 0; has_children && i < process->threads.count; i++)
        timer_find_children(self, process->threads.items[i]);
    if (process->threads.count > 1) {
        timer_read_names(self, process);
        timer_watch_process(self, process, true);
    }
}

/* An agent in another PID namespace gives an ID that is some stranger's here. */
static bool is_in_family(struct timer_engine *self, pid_t pid)
{
    struct process_status status;
    const struct tasks *tasks = &self->recording->tasks;
    return tasks_find_process(tasks, pid) ||
           (process_read_status(pid, 0, &status) && tasks_find_process(tasks, status.parent));
}

static void on_call(void *context, const struct wire_call *call, int problem)
{
    struct timer_engine *self = context;
    bool has_joined = !problem && (call->kind == CALL_STARTED || call->kind == CALL_FORKED);
    self->recording->tasks.has_escapees |= problem || call->kind == CALL_LEAVING;
    struct process *process = has_joined || is_in_family(self, call->pid) ? timer_find_process(self, call->pid) : NULL;
    if (!process) {
        if (has_joined)
            agents_drop(&self->agents, call->pid);
        return;
    }
    process->timer->rests_until = 0;
    if (has_joined) {
        on_joined(self, process, call->kind == CALL_STARTED);
    } else if (call->kind == CALL_EXITING) {
        on_exiting(self, process, call->argument);
    } else if (call->kind == CALL_LEAVING) {
        process->timer->leaving_time = self->now;
        snprintf(process->timer->next_name, sizeof process->timer->next_name, "%s", call->name);
        self->hurry_until = self->now + MAX_HURRY;
        self->next_look = 0;
    }
}

static void on_damage(void *context, pid_t pid)
{
    struct timer_engine *self = context;
    notices_warn(&self->recording->ingest.notices,
                 "process %d has overwritten the agent's memory, so some of its time is [unsampled]", pid);
}

struct agent_listener timer_listener(struct timer_engine *self)
{
    return (struct agent_listener){self, on_record, on_call, on_damage};
}
