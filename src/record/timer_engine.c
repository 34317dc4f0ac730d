/* The engine that samples from inside the target, for where perf_event is forbidden. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "os/machine.h"
#include "record/agent_inject.h"
#include "record/timer_state.h"

#define LOOK_INTERVAL (5 * MILLISECOND)
#define MAX_LOOK_INTERVAL (200 * MILLISECOND)
#define DRAIN_INTERVAL (10 * MILLISECOND)
/* While a program is starting that the agent has to be injected into. */
#define HURRIED_INTERVAL (200 * MICROSECOND)
#define MAX_HURRY (10 * MILLISECOND)
/* An exec that has not shown by then has failed. */
#define MAX_EXEC_TIME SECOND
/* Looks take no more than one part in this many of a CPU. */
enum { LOOK_SHARE = 30 };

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
    thread->timer->routine = ingest_frame(&self->recording->ingest, &process->space, routine);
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
    if (is_start)
        on_thread_start(self, thread, record);
    else if (record->kind == RECORD_TICK)
        timer_charge_tick(self, thread, record, time);
    else if (record->kind == RECORD_TICKS_MISSED)
        writer_add_fact(recording->writer, (struct fact_row){FACT_LOST, 0, time, record->value});
    else if (record->kind == RECORD_UNLOADED)
        process->timer->mappings_time = 0;
    else if (record->kind == RECORD_THREAD_END || record->kind == RECORD_EXIT)
        on_farewell(self, thread, record, time);

    if (record->kind == RECORD_TICKS_MISSED)
        thread->timer->has_missed_ticks = true;
    if (record->kind == RECORD_EXIT)
        on_exit_record(self, process, record->value, time);
}

static void on_joined(struct timer_engine *self, struct process *process, bool is_new_program)
{
    struct timer_process *timer = process->timer;
    if (is_new_program)
        timer_greet_program(self, process);
    timer->has_had_agent = true;
    timer->is_refused = false;
    tasks_read_arguments(&self->recording->tasks, self->now, recording_now(self->recording));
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
    } else if (has_joined) {
        on_joined(self, process, call->kind == CALL_STARTED);
    } else if (call->kind == CALL_FLUSH && process->threads.count > 1) {
        timer_read_names(self, process);
        timer_watch_process(self, process, true);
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

static void take_records(struct timer_engine *self)
{
    self->now = self->recording->builder.now = recording_now(self->recording);
    timer_take_up_command(self);
    agents_drain(&self->agents);
}

/* A thread's last records may follow the look that missed it, so it is ended only after another drain. */
static void end_gone_threads(struct timer_engine *self)
{
    struct tasks *tasks = &self->recording->tasks;
    bool is_drained = false;
    for (size_t i = tasks->threads.count; i-- > 0;) {
        if (i >= tasks->threads.count || !tasks->threads.items[i]->timer->is_gone)
            continue;
        if (is_drained) {
            timer_end_thread(self, tasks->threads.items[i]);
            continue;
        }
        take_records(self);
        is_drained = true;
        i = tasks->threads.count;
    }
}

static void watch(struct timer_engine *self, bool at_all)
{
    struct tasks *tasks = &self->recording->tasks;
    for (size_t i = 0; i < tasks->processes.count; i++) {
        struct process *process = tasks->processes.items[i];
        timer_watch_process(self, process, at_all);
        if (self->now > process->timer->leaving_time + MAX_EXEC_TIME)
            process->timer->leaving_time = 0;
    }
    end_gone_threads(self);
    tasks_read_arguments(tasks, self->now, recording_now(self->recording));
}

static void watch_and_enter(struct timer_engine *self)
{
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    watch(self, false);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    vec_for(process, &self->recording->tasks.processes)
        timer_enter(self, *process);

    /* One costly pass, as when a library is opened, says nothing about the next. */
    uint64_t interval = CLAMP(LOOK_SHARE * MIN(cost, self->look_cost), LOOK_INTERVAL, MAX_LOOK_INTERVAL);
    self->look_cost = cost;
    self->next_look = self->now + (self->now < self->hurry_until ? HURRIED_INTERVAL : interval);
}

static struct engine_wish drain(struct engine *engine)
{
    struct timer_engine *self = (struct timer_engine *)engine;
    struct recording *recording = self->recording;
    bool must_flush = recording_now(recording) >= recording->next_flush;
    take_records(self);
    if (self->now >= self->next_look)
        watch_and_enter(self);
    if (must_flush)
        vec_for(thread, &recording->tasks.threads)
            timer_flush_waits(self, *thread, false, self->now);
    return (struct engine_wish){MIN(self->next_look, self->now + DRAIN_INTERVAL), &self->bell, 1};
}

/* Charges all up to now. */
static void settle(struct timer_engine *self)
{
    take_records(self);
    watch(self, true);
    uint64_t now = recording_now(self->recording);
    vec_for(entry, &self->recording->tasks.threads) {
        struct thread *thread = *entry;
        uint64_t time = thread->timer->end ? thread->timer->end : now;
        timer_charge_rest(self, thread, thread->timer->schedule.run_time, time);
        timer_flush_waits(self, thread, true, time);
        timer_restart_waits(thread, now);
        thread->timer->silence_checked = thread->timer->cpu_time;
    }
}

static void set_paused(struct engine *engine, bool paused)
{
    struct timer_engine *self = (struct timer_engine *)engine;
    settle(self);
    self->is_paused = paused;
    agents_set_paused(&self->agents, paused);
}

static void finish(struct engine *engine)
{
    struct timer_engine *self = (struct timer_engine *)engine;
    struct recording *recording = self->recording;
    settle(self);
    vec_for(process, &recording->tasks.processes)
        timer_read_names(self, *process);
    if (self->estimated_time * 100 > recording->ledger.charged)
        notices_warn(&recording->ingest.notices,
                     "%.0f%% of the CPU time was spent in threads too short for a tick: it is under " MARKER_ESTIMATED
                     ", with the stacks of threads that started in the same function",
                     100.0 * (double)self->estimated_time / (double)recording->ledger.charged);
}

static void destroy(struct engine *engine)
{
    struct timer_engine *self = (struct timer_engine *)engine;
    while (self->agents.links.count)
        agent_withdraw(&self->agents, self->agents.links.items[0]->pid);
    agents_deinit(&self->agents);
    timer_release_tasks(self);
    id_map_deinit(&self->estimates);
    id_map_deinit(&self->left_out);
    free(self);
}

static char *const *environment(struct engine *engine, char *const *command)
{
    struct timer_engine *self = (struct timer_engine *)engine;
    char *const *entries = agents_environment(&self->agents, command[0], &self->command_obstacle);
    if (self->command_obstacle != PRELOAD_POSSIBLE)
        self->hurry_until = recording_now(self->recording) + MAX_HURRY;
    return entries;
}

/* The agent goes in before anything is added to the recording, so that a refusal leaves no trace. */
static struct error *attach(struct timer_engine *self, const pid_list *pids)
{
    vec_for(pid, pids) {
        struct error *err = agent_inject(&self->agents, *pid, NULL, 0);
        if (err && error_code(err) != EAGAIN && error_code(err) != ESRCH)
            return error_wrap(err, "cannot attach to process %d", *pid);
        error_destroy(err);
    }
    self->recording->origin = time_now();
    pid_list all = {0};
    process_list_all(&all);
    vec_for(pid, &all)
        id_map_set(&self->left_out, (uint64_t)*pid, 0);
    vec_deinit(&all);
    vec_for(pid, pids)
        timer_take_up_process(self, *pid);
    return NULL;
}

static struct error *start(struct timer_engine *self, const struct engine_request *request)
{
    TRY(agents_init(&self->agents, (struct agent_listener){self, on_record, on_call, on_damage}, request->period));
    if (access("/proc/self/schedstat", R_OK) != 0)
        return error_advise(error_from_errno(errno, "the timer engine needs /proc/self/schedstat"),
                            "Use a kernel with CONFIG_SCHED_INFO.");
    self->bell = (struct pollfd){.fd = agent_hub_fd(self->agents.hub), .events = POLLIN};
    return request->scope == ENGINE_PROCESS ? attach(self, &request->pids) : NULL;
}

struct error *timer_engine_create(struct recording *recording, const struct engine_request *request,
                                  struct engine **engine)
{
    if (request->scope == ENGINE_MACHINE)
        return error_advise(error_create("the timer engine cannot record the whole machine"), "Use --engine perf.");
    struct timer_engine *self = xmalloc(sizeof *self);
    *self = (struct timer_engine){.engine = {drain, set_paused, finish, destroy, environment},
                                  .recording = recording,
                                  .longest_gap = request->period + 2 * machine_tick()};
    struct error *err = start(self, request);
    if (err)
        destroy(&self->engine);
    else
        *engine = &self->engine;
    return err;
}
