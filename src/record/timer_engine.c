/* The engine that samples from inside the target, for where perf_event is forbidden. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "inject/agent_errand.h"
#include "inject/agent_inject.h"
#include "os/machine.h"
#include "record/timer_state.h"

#define LOOK_INTERVAL (5 * MILLISECOND)
#define MAX_LOOK_INTERVAL (200 * MILLISECOND)
#define INTERVAL_PER_THREAD (15 * MICROSECOND)
#define DRAIN_INTERVAL (20 * MILLISECOND)
#define HURRIED_INTERVAL (200 * MICROSECOND)
/* An exec that has not shown by then has failed. */
#define MAX_EXEC_TIME SECOND
/* /proc counts the time of children in steps of 10 ms. */
#define MIN_MISSED_TIME (30 * MILLISECOND)
/* Looks take no more than one part in this many of a CPU. */
enum { LOOK_SHARE = 30 };
/* A thread that runs in short turns meets ticks by chance, and seldom misses more than this many. */
enum { GAP_TICKS = 6 };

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
    bool is_any_awake = false;
    for (size_t i = 0; i < tasks->processes.count; i++) {
        struct process *process = tasks->processes.items[i];
        timer_watch_process(self, process, at_all);
        is_any_awake |= !process->timer->rests_until;
        if (self->now > process->timer->leaving_time + MAX_EXEC_TIME)
            process->timer->leaving_time = 0;
    }
    if (is_any_awake)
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
    uint64_t interval =
        MAX(LOOK_SHARE * MIN(cost, self->look_cost), INTERVAL_PER_THREAD * self->recording->tasks.threads.count);
    interval = CLAMP(interval, LOOK_INTERVAL, MAX_LOOK_INTERVAL);
    self->look_cost = cost;
    self->next_look = self->now + (self->now < self->hurry_until ? HURRIED_INTERVAL : interval);
}

static void flush(struct timer_engine *self)
{
    vec_for(thread, &self->recording->tasks.threads)
        timer_flush_waits(self, *thread, false, self->now);
    /* It replaces the rate that was asked for. */
    if (self->highest_rate)
        writer_add_fact(self->recording->writer, (struct fact_row){FACT_FREQUENCY, 0, self->now, self->highest_rate});
    self->highest_rate = 0;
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
        flush(self);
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
    /* What children use during a pause cannot be told from what was missed. */
    if (paused)
        self->attached.count = 0;
    agents_set_paused(&self->agents, paused);
}

/* A command's total is checked against the kernel's when it ends, but nobody reports on a process that runs on. */
static void note_missed_children(struct timer_engine *self)
{
    struct recording *recording = self->recording;
    uint64_t reaped = 0;
    uint64_t seen = recording->ledger.running;
    vec_for(attached, &self->attached) {
        const struct process *process = tasks_find_process(&recording->tasks, attached->pid);
        struct process_status status;
        if (process && process_read_status(attached->pid, 0, &status)) {
            reaped += time_between(attached->reaped_time, status.reaped_time);
            seen = time_between(process->account.total, seen);
        }
    }
    uint64_t missed = time_between(seen, reaped);
    if (missed > MAX(MIN_MISSED_TIME, recording->ledger.running / 20))
        notices_warn(
            &recording->ingest.notices,
            "child processes used %.2f s of CPU time that is not in the recording: they were too short for "
            "the timer engine to find, or older than the recording. Start the program under sonde to see them all",
            (double)missed / SECOND);
}

static void finish(struct engine *engine)
{
    struct timer_engine *self = (struct timer_engine *)engine;
    struct recording *recording = self->recording;
    settle(self);
    vec_for(process, &recording->tasks.processes)
        timer_read_names(self, *process);
    note_missed_children(self);
    if (self->estimated_time * 20 > recording->ledger.charged)
        notices_warn(&recording->ingest.notices,
                     "%.0f%% of the CPU time was spent in threads too short for a tick: it is under " MARKER_ESTIMATED
                     ", with the stacks of threads that started in the same function or program",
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
    vec_deinit(&self->attached);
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

/* A process is entered only once it runs. */
static struct error *attach(struct timer_engine *self, const pid_list *pids)
{
    vec_for(pid, pids) {
        struct error *err = errand_check(*pid);
        if (err && error_code(err) != ESRCH)
            return error_wrap(err, "cannot attach to process %d", *pid);
        error_destroy(err);
    }
    self->recording->origin = time_now();
    pid_list all = {0};
    process_list_all(&all);
    vec_for(pid, &all)
        id_map_set(&self->left_out, (uint64_t)*pid, 0);
    vec_deinit(&all);
    vec_for(pid, pids) {
        struct process_status status;
        if (process_read_status(*pid, 0, &status))
            vec_push(&self->attached, (struct attached_process){*pid, status.reaped_time});
        timer_take_up_process(self, *pid);
    }
    return NULL;
}

static struct error *check_schedstat(void)
{
    if (access("/proc/self/schedstat", R_OK) == 0)
        return NULL;
    return error_advise(error_from_errno(errno, "the timer engine needs /proc/self/schedstat"),
                        "Use a kernel with CONFIG_SCHED_INFO.");
}

struct error *timer_engine_check(void)
{
    struct agents agents;
    struct error *err = agents_init(&agents, (struct agent_listener){0}, 0);
    agents_deinit(&agents);
    TRY(err);
    TRY(check_schedstat());
    timer_t timer;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &timer) != 0)
        return error_advise(
            error_from_errno(errno, "timer_create"),
            "Allow that call in the seccomp filter, or raise the limit on pending signals (ulimit -i).");
    timer_delete(timer);
    return NULL;
}

static struct error *start(struct timer_engine *self, const struct engine_request *request)
{
    TRY(agents_init(&self->agents, timer_listener(self), request->period));
    TRY(check_schedstat());
    self->engine.agents = &self->agents;
    self->bell = (struct pollfd){.fd = agent_hub_fd(self->agents.hub), .events = POLLIN};
    return request->scope == ENGINE_PROCESS ? attach(self, &request->pids) : NULL;
}

struct error *timer_engine_create(struct recording *recording, const struct engine_request *request,
                                  struct engine **engine)
{
    if (request->scope == ENGINE_MACHINE)
        return error_advise(error_create("the timer engine cannot record the whole machine"), "Use --engine perf.");
    uint64_t tick = machine_tick();
    struct timer_engine *self = xmalloc(sizeof *self);
    *self = (struct timer_engine){.engine = {drain, set_paused, finish, destroy, environment},
                                  .recording = recording,
                                  .longest_gap = request->period + GAP_TICKS * tick,
                                  .highest_rate = request->period < tick ? SECOND / tick : 0};
    struct error *err = start(self, request);
    if (err)
        destroy(&self->engine);
    else
        *engine = &self->engine;
    return err;
}
