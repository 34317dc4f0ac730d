/* Looks at a process's threads through /proc, which they do not notice. */
#include <stdio.h>
#include <sys/stat.h>

#include "os/file.h"
#include "record/blocked.h"
#include "record/timer_state.h"

/* A thread that sleeps on is looked at ever more rarely, down to once in this much for each thread that there is. */
#define REST_PER_THREAD (250 * MICROSECOND)
#define MAX_REST (400 * MILLISECOND)
/* Between two readings of a running thread's name and children. */
#define MIN_INSPECTION_INTERVAL (4 * MILLISECOND)
#define MAX_INSPECTION_INTERVAL (20 * MILLISECOND)

/* A thread that has used less is not likely to have started a process. */
#define MIN_PARENT_RUN_TIME (250 * MICROSECOND)
/* Among more threads than this, one that sleeps is not expected to be renamed. */
enum { MAX_NAMES_READ_AGAIN = 128 };
/* Reading the clock of a process costs as much as looks at one in this many of its threads. */
enum { THREADS_PER_LOOK = 8 };

static void read_name(struct timer_engine *self, struct thread *thread)
{
    SCOPED(buffer_deinit) struct buffer name = {0};
    if (!file_read(&name, "/proc/%d/task/%d/comm", thread->process->pid, thread->tid) || !name.size)
        return;
    name.size--;
    tasks_name_thread(&self->recording->tasks, thread, buffer_text(&name), self->now);
}

void timer_read_names(struct timer_engine *self, struct process *process)
{
    vec_for(thread, &process->threads)
        if (!(*thread)->timer->end && ((*thread)->timer->has_run || process->threads.count <= MAX_NAMES_READ_AGAIN))
            read_name(self, *thread);
}

void timer_find_children(struct timer_engine *self, const struct thread *thread)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    file_read(&text, "/proc/%d/task/%d/children", thread->process->pid, thread->tid);
    char *at = (char *)buffer_text(&text);
    for (pid_t pid; (pid = (pid_t)strtol(at, &at, 10)) > 0;)
        if (id_map_get(&self->left_out, (uint64_t)pid) == ID_NONE)
            timer_find_process(self, pid);
}

/* Returns whether it was due. */
static bool inspect(struct timer_engine *self, struct thread *thread)
{
    struct timer_thread *timer = thread->timer;
    if (!timer->has_run || timer->end || self->now < timer->next_inspection)
        return false;
    uint64_t age = time_between(timer->birth, self->now);
    timer->next_inspection = self->now + CLAMP(age / 4, MIN_INSPECTION_INTERVAL, MAX_INSPECTION_INTERVAL);
    timer->has_run = false;
    read_name(self, thread);
    if (timer->schedule.run_time >= MIN_PARENT_RUN_TIME || thread->tid == thread->process->pid)
        timer_find_children(self, thread);
    return true;
}

static bool is_zombie(const struct thread *thread)
{
    struct process_status status;
    return thread->tid == thread->process->pid &&
           (!process_read_status(thread->tid, thread->tid, &status) || status.state == 'Z' || status.state == 'X');
}

static struct blockage capture(struct timer_engine *self, struct thread *thread)
{
    struct recording *recording = self->recording;
    struct blockage blockage = {0};
    if (!thread->process->timer->mappings_time)
        timer_read_mappings(self, thread->process);
    uint64_t before = thread->history.time;
    size_t known = thread->process->space.mappings.count;
    if (!blocked_capture(recording, thread, &blockage))
        return (struct blockage){0};
    /* Only a whole stack becomes the history. The rest may lie in a library that has just been loaded. */
    if (thread->history.time == before && timer_read_mappings(self, thread->process) &&
        thread->process->space.mappings.count != known)
        blocked_capture(recording, thread, &blockage);
    return blockage;
}

static void mark_gone(struct timer_engine *self, struct timer_thread *timer)
{
    timer->is_gone = true;
    timer->end = timer->end ? timer->end : self->now;
}

static void look(struct timer_engine *self, struct thread *thread)
{
    struct timer_thread *timer = thread->timer;
    struct schedule before = timer->schedule;
    if (!timer_read_schedule(thread) || (timer->end && is_zombie(thread))) {
        mark_gone(self, timer);
        return;
    }
    if (timer->end) {
        /* What it takes to exit lies after its end. */
        timer->schedule = before;
        return;
    }
    uint64_t time = recording_now(self->recording);
    uint64_t progress = timer->schedule.run_time - before.run_time;
    if (progress || timer->schedule.arrivals != before.arrivals) {
        timer->has_run = true;
        timer->last_activity = time;
    } else if (timer->blockage.stack) {
        timer->last_look = time;
        return;
    }

    struct blockage blockage = {0};
    bool is_busy = timer->schedule.arrivals == before.arrivals && progress >= time - timer->last_look;
    if (!is_busy && !self->is_paused)
        blockage = capture(self, thread);
    bool is_doubtful = blockage.stack ? blockage.stack == self->recording->ledger.kernel_stack : !progress;
    if (is_doubtful && is_zombie(thread)) {
        mark_gone(self, timer);
    } else if (!self->is_paused) {
        /* Only now is its run time exact. Should it have moved on meanwhile, the next look must see that. */
        uint64_t arrivals = timer->schedule.arrivals;
        if (blockage.stack && timer_read_schedule(thread))
            timer->schedule.arrivals = arrivals;
        timer_charge_waits(self, thread, blockage, recording_now(self->recording));
    }
}

/* `clock` is that of the whole process, or 0. While it stands still, so do all the threads. */
static void look_if_changed(struct timer_engine *self, struct thread *thread, uint64_t clock)
{
    struct timer_thread *timer = thread->timer;
    if (clock && clock == timer->process_clock && timer->blockage.stack && !timer->end)
        timer->last_look = MAX(timer->last_look, self->now);
    else
        look(self, thread);
    timer->process_clock = clock;
}

static uint64_t longest_rest(const struct timer_engine *self)
{
    return CLAMP(self->recording->tasks.threads.count * REST_PER_THREAD, 1, MAX_REST);
}

/* Spares the passes in between from going through the threads. */
static void plan_rest(const struct timer_engine *self, struct process *process)
{
    uint64_t rest = longest_rest(self);
    vec_for(thread, &process->threads)
        if ((*thread)->timer->end || time_between((*thread)->timer->last_activity, self->now) / 2 < rest)
            return;
    process->timer->rests_until = self->now - self->now % rest + rest;
}

static bool is_due(const struct timer_engine *self, const struct thread *thread)
{
    const struct timer_thread *timer = thread->timer;
    uint64_t rest = longest_rest(self);
    uint64_t short_rest = time_between(timer->last_activity, self->now) / 2;
    /* Those that have slept for long are all due together. */
    return timer->end || (short_rest < rest ? self->now >= timer->last_look + short_rest
                                            : self->now / rest != timer->last_look / rest);
}

static uint64_t read_clock_if_useful(const struct timer_engine *self, const struct process *process)
{
    size_t due = 0;
    vec_for(thread, &process->threads)
        due += is_due(self, *thread);
    uint64_t clock = 0;
    if (due > THREADS_PER_LOOK + process->threads.count / THREADS_PER_LOOK)
        process_cpu_time(process->pid, &clock);
    return clock;
}

/* The folder has a link for each thread. */
static bool has_unknown_threads(const struct process *process)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", process->pid);
    struct stat status;
    size_t listed = 1;
    vec_for(thread, &process->threads)
        listed += !(*thread)->timer->is_gone && (*thread)->tid != process->pid;
    return stat(path, &status) == 0 && status.st_nlink > 2 + listed;
}

static void watch_process(struct timer_engine *self, struct process *process, bool at_all)
{
    const struct agent_link *link = agents_find(&self->agents, process->pid);
    bool has_hooks = link && !link->image && !process->timer->leaving_time && !process->timer->is_retired;
    if (process->timer->leaving_time || !process->timer->program)
        timer_check_program(self, process);

    uint64_t clock = at_all ? 0 : read_clock_if_useful(self, process);
    bool was_inspected = false;
    bool is_active = false;
    bool may_have_execed = false;
    for (size_t i = 0; i < process->threads.count; i++) {
        struct thread *thread = process->threads.items[i];
        if (thread->timer->is_gone || !(at_all || is_due(self, thread)))
            continue;
        bool had_ended = thread->timer->end;
        look_if_changed(self, thread, clock);
        /* A thread that vanishes without a word may have taken the others with it. */
        bool has_vanished = thread->timer->is_gone && !had_ended;
        at_all |= has_vanished && (has_hooks || thread->tid == process->pid);
        may_have_execed |= has_vanished;
        is_active |= thread->timer->has_run || thread->timer->is_gone;
        was_inspected |= inspect(self, thread);
    }
    /* Go makes the system call itself, and so bypasses the hooks. */
    may_have_execed |= has_hooks ? was_inspected && process->timer->has_had_threads : is_active;
    if (may_have_execed)
        timer_check_program(self, process);
    /* A process that is gone in a moment is not worth it. */
    process->timer->has_run |= is_active;
    if (process->timer->has_run && process->timer->mappings_time && timer_refresh_mappings(self, process))
        process->timer->has_run = false;
    process->timer->may_have_new_threads |= has_hooks ? was_inspected || at_all : is_active;
    /* While threads are being started, there is always one that has yet to announce itself. */
    bool is_growing = self->now < (*vec_last(&process->threads))->timer->birth + MAX_INSPECTION_INTERVAL;
    if (!process->timer->may_have_new_threads || (has_hooks && is_growing && !at_all))
        return;
    process->timer->may_have_new_threads = false;
    if (has_unknown_threads(process))
        timer_find_threads(self, process);
}

void timer_watch_process(struct timer_engine *self, struct process *process, bool at_all)
{
    if (!at_all && self->now < process->timer->rests_until)
        return;
    process->timer->rests_until = 0;
    watch_process(self, process, at_all);
    if (!process->timer->leaving_time && !process->timer->may_have_new_threads)
        plan_rest(self, process);
}
