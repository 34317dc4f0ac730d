/* The timer engine's knowledge of which tasks there are, and of the programs that they run. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "os/file.h"
#include "record/timer_state.h"

/* Values of `program`. */
enum { PROGRAM_UNKNOWN, PROGRAM_HIDDEN };
/* Descriptors are kept only below this, to leave room under a low limit. */
enum { SPARE_DESCRIPTORS = 64 };

bool timer_read_schedule(struct thread *thread)
{
    struct timer_thread *timer = thread->timer;
    SCOPED_FD int opened = -1;
    if (timer->schedule_fd < 0) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/task/%d/schedstat", thread->process->pid, thread->tid);
        if ((opened = open(path, O_RDONLY | O_CLOEXEC)) < 0)
            return errno != ENOENT && errno != ESRCH;
    }
    char text[96];
    ssize_t size = pread(MAX(opened, timer->schedule_fd), text, sizeof text - 1, 0);
    if (size <= 0)
        return false;
    text[size] = '\0';
    char *at = text;
    timer->schedule.run_time = strtoull(at, &at, 10);
    timer->schedule.delay = strtoull(at, &at, 10);
    timer->schedule.arrivals = strtoull(at, &at, 10);
    if (opened >= 0 && opened + SPARE_DESCRIPTORS < sysconf(_SC_OPEN_MAX)) {
        timer->schedule_fd = opened;
        opened = -1;
    }
    return true;
}

static struct thread *equip_thread(struct thread *thread, uint64_t birth)
{
    thread->timer = xmalloc(sizeof *thread->timer);
    *thread->timer = (struct timer_thread){.schedule_fd = -1, .birth = birth, .last_activity = birth, .has_run = true};
    timer_restart_waits(thread, birth);
    return thread;
}

static void equip_process(struct process *process, uint64_t program, uint64_t patience)
{
    process->timer = xmalloc(sizeof *process->timer);
    *process->timer = (struct timer_process){.program = program, .patience = patience};
}

/* No later than this, since it may have slept too. TIME_NEVER if there is no such thread. */
static uint64_t estimate_birth(const struct timer_engine *self, pid_t pid, pid_t tid)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    if (!file_read(&text, "/proc/%d/task/%d/schedstat", pid, tid))
        return TIME_NEVER;
    char *at = (char *)buffer_text(&text);
    uint64_t run_time = strtoull(at, &at, 10);
    return time_between(run_time + strtoull(at, &at, 10), recording_now(self->recording));
}

/* The auxiliary vector holds addresses that change at random with each exec. */
static uint64_t identify_program(const struct process *process)
{
    SCOPED(buffer_deinit) struct buffer vector = {0};
    struct process_status status;
    pid_t tid = process->threads.items[0]->tid;
    if (!file_read(&vector, "/proc/%d/auxv", tid)) {
        bool is_hidden = process_read_status(process->pid, tid, &status) && !status.is_exiting;
        return is_hidden ? PROGRAM_HIDDEN : PROGRAM_UNKNOWN;
    }
    uint64_t hash = 0;
    for (struct cursor cursor = cursor_over(buffer_bytes(&vector)); cursor_left(&cursor);)
        hash = (hash ^ hash >> 29 ^ cursor_u64(&cursor)) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

void timer_take_up_command(struct timer_engine *self)
{
    struct tasks *tasks = &self->recording->tasks;
    struct thread *thread = tasks->command ? tasks_find_thread(tasks, tasks->command_pid, tasks->command_pid) : NULL;
    if (!thread)
        return;
    bool is_preloaded = self->command_obstacle == PRELOAD_POSSIBLE;
    equip_process(thread->process, PROGRAM_UNKNOWN, is_preloaded ? PATIENCE_WITH_PRELOAD : 0);
    tasks->has_escapees |= thread->process->timer->is_awaited = !is_preloaded;
    char name[sizeof thread->name];
    snprintf(name, sizeof name, "%s", path_base_name(tasks->command[0]));
    tasks_exec(tasks, equip_thread(thread, 0), name, 0);
}

void timer_take_up_process(struct timer_engine *self, pid_t pid)
{
    SCOPED_VEC pid_list tids = {0};
    process_list_threads(pid, &tids);
    struct process *process = NULL;
    vec_for(tid, &tids) {
        struct process_status status;
        if (!process_read_status(pid, *tid, &status) || status.is_exiting)
            continue;
        struct thread *thread = equip_thread(tasks_discover(&self->recording->tasks, pid, *tid, 0), 0);
        process = thread->process;
        timer_read_schedule(thread);
        timer_restart_waits(thread, recording_now(self->recording));
        thread->timer->cpu_time = thread->timer->silence_checked = thread->timer->schedule.run_time;
    }
    if (process)
        equip_process(process, identify_program(process), 0);
}

struct process *timer_find_process(struct timer_engine *self, pid_t pid)
{
    struct tasks *tasks = &self->recording->tasks;
    struct process *process = tasks_find_process(tasks, pid);
    struct process_status status;
    if (process || !process_read_status(pid, 0, &status) || status.is_exiting)
        return process;
    uint64_t birth = estimate_birth(self, pid, pid);
    if (birth == TIME_NEVER)
        return NULL;

    struct process *parent = tasks_find_process(tasks, status.parent);
    if (!parent) {
        process = equip_thread(tasks_discover(tasks, pid, pid, birth), birth)->process;
        equip_process(process, identify_program(process), PATIENCE_WITH_PRELOAD);
        return process;
    }
    const struct agent_link *link = agents_find(&self->agents, parent->pid);
    process = equip_thread(tasks_add_process(tasks, pid, parent->threads.items[0], birth), birth)->process;
    equip_process(process, parent->timer->program, link && !link->image ? PATIENCE_WITH_PRELOAD : PATIENCE_WITHOUT);
    process->timer->is_retired = parent->timer->is_retired;
    return process;
}

struct thread *timer_find_thread(struct timer_engine *self, struct process *process, pid_t tid, uint64_t birth)
{
    struct tasks *tasks = &self->recording->tasks;
    struct thread *thread = tasks_find_thread(tasks, process->pid, tid);
    if (thread)
        return thread->process == process ? thread : NULL;
    if (birth == TIME_NEVER && (birth = estimate_birth(self, process->pid, tid)) == TIME_NEVER)
        return NULL;
    process->timer->has_had_threads = true;
    return equip_thread(tasks_add_thread(tasks, process, tid, process->threads.items[0], birth), birth);
}

void timer_find_threads(struct timer_engine *self, struct process *process)
{
    struct tasks *tasks = &self->recording->tasks;
    SCOPED_VEC pid_list tids = {0};
    process_list_threads(process->pid, &tids);
    /* A first thread that has ended stays listed. */
    vec_for(tid, &tids)
        if (*tid != process->pid && !tasks_find_thread(tasks, process->pid, *tid))
            timer_find_thread(self, process, *tid, TIME_NEVER);
}

static void free_thread_part(struct thread *thread)
{
    if (thread->timer)
        fd_close(&thread->timer->schedule_fd);
    free(TAKE(thread->timer));
}

/* It was too quick to be seen in the program that it announced, or to be entered. */
static void note_missed_program(struct timer_engine *self, struct thread *thread, uint64_t time)
{
    const struct timer_process *timer = thread->process->timer;
    if (timer->leaving_time)
        tasks_exec(&self->recording->tasks, thread, timer->next_name, MIN(timer->leaving_time, time));
    if (timer->leaving_time || (timer->is_awaited && !timer->has_had_agent && !timer->is_refused))
        notices_warn(&self->recording->ingest.notices,
                     "%s ended before the agent could enter it, so its time is [unsampled]", thread->name);
}

void timer_end_thread(struct timer_engine *self, struct thread *thread)
{
    struct recording *recording = self->recording;
    struct timer_thread *timer = thread->timer;
    struct process *process = thread->process;
    uint64_t time = MAX(timer->end ? timer->end : self->now, timer->birth);
    timer_charge_rest(self, thread, timer->schedule.run_time, time);
    timer_flush_waits(self, thread, true, time);
    ledger_close_thread(&recording->ledger, thread, time);

    struct agent_link *link = agents_find(&self->agents, process->pid);
    if (process->threads.count == 1) {
        note_missed_program(self, thread, time);
        agents_drop(&self->agents, process->pid);
        free(TAKE(process->timer));
    } else if (link && timer->has_slot) {
        agent_link_forget_thread(link, thread->tid);
    }
    free_thread_part(thread);
    tasks_end_thread(&recording->tasks, thread, time);
}

/* Only the thread that called exec is left, and it has taken the first thread's ID. */
static struct thread *find_survivor(struct timer_engine *self, struct process *process)
{
    bool had_others = process->threads.count > 1 || process->timer->has_had_threads;
    for (size_t i = process->threads.count; i-- > 0 && process->threads.count > 1;)
        if (process->threads.items[i]->tid != process->pid)
            timer_end_thread(self, process->threads.items[i]);
    struct thread *thread = tasks_find_thread(&self->recording->tasks, process->pid, process->pid);
    struct timer_thread *timer = thread->timer;
    if (had_others || timer->end) {
        /* Its clock may be another's now. */
        timer_flush_waits(self, thread, false, self->now);
        fd_close(&timer->schedule_fd);
        timer_read_schedule(thread);
        timer_restart_waits(thread, self->now);
        timer->cpu_time = timer->schedule.run_time;
    }
    timer->end = timer->kin = timer->sampled_stack = timer->routine = 0;
    timer->is_gone = timer->has_slot = false;
    timer->silence_checked = timer->schedule.run_time;
    return thread;
}

void timer_begin_program(struct timer_engine *self, struct process *process)
{
    struct timer_process *timer = process->timer;
    struct thread *thread = find_survivor(self, process);
    *timer = (struct timer_process){identify_program(process), timer->leaving_time ? 0 : timer->patience,
                                    timer->leaving_time != 0};
    struct process_status status = {0};
    bool exists = process_read_status(process->pid, 0, &status);
    tasks_exec(&self->recording->tasks, thread, exists ? status.name : "?", MAX(self->now, thread->timer->birth));
}

void timer_greet_program(struct timer_engine *self, struct process *process)
{
    struct timer_process *timer = process->timer;
    uint64_t program = identify_program(process);
    if (timer->has_had_agent || (timer->program != PROGRAM_UNKNOWN && timer->program != program))
        timer_begin_program(self, process);
    timer->program = program;
}

bool timer_check_program(struct timer_engine *self, struct process *process)
{
    struct timer_process *timer = process->timer;
    uint64_t program = identify_program(process);
    /* A program can hide by itself, too. */
    bool is_same = program == PROGRAM_UNKNOWN || program == timer->program ||
                   (program == PROGRAM_HIDDEN && timer->has_had_agent && !timer->leaving_time);
    if (is_same)
        return false;
    if (timer->program == PROGRAM_UNKNOWN) {
        timer->program = program;
        return false;
    }
    agents_drop(&self->agents, process->pid);
    timer_begin_program(self, process);
    return true;
}

void timer_release_tasks(struct timer_engine *self)
{
    vec_for(thread, &self->recording->tasks.threads)
        free_thread_part(*thread);
    vec_for(process, &self->recording->tasks.processes)
        free(TAKE((*process)->timer));
}
